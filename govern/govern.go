// Package govern records an agent's calls as an execution tree, holds them to
// budgets and action gates, and replays them.
//
// The program keeps its own loop, and wraps each call in Model, Tool or Action. A
// step is named by its request and by all the steps before it, so a replay returns
// an answer only to the same question in the same conversation.
package govern

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/govern/registry"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// Mode says what a call does about a step that is, or is not, recorded.
type Mode uint8

const (
	// Record makes every call. A step that is already recorded is ErrRecorded, before anything is paid.
	Record Mode = iota
	// Hybrid returns a recorded result where there is one, and makes the call otherwise.
	Hybrid
	// Replay makes no call and writes nothing. A step that is not recorded is a *MissError.
	Replay
)

var modeNames = []string{"record", "hybrid", "replay"}

// ParseMode reads "record", "hybrid" or "replay".
func ParseMode(name string) (Mode, error) {
	if i := slices.Index(modeNames, name); i >= 0 {
		return Mode(i), nil
	}
	return 0, fmt.Errorf("mode %q is not record, hybrid or replay", name)
}

// String returns the name that ParseMode reads.
func (m Mode) String() string {
	if int(m) < len(modeNames) {
		return modeNames[m]
	}
	return fmt.Sprintf("mode %d", uint8(m))
}

// DefaultLease is the length of a reservation's lease unless Options sets another.
const DefaultLease = time.Minute

// Options configures a Runtime. The zero value records, and measures steps, depth,
// seconds and tokens.
type Options struct {
	Mode Mode

	// Prices adds the meter "usd".
	Prices Prices
	// Meters adds meters. One with the name of a built-in meter replaces it.
	Meters []Meter
	// Estimate guesses the tokens of a model call beforehand. The default is EstimateUsage.
	Estimate func(request canon.Value) Usage
	// Lease is how long a reservation outlives a worker that has died. It is
	// renewed while a call runs. Keep it above the longest stall of the store.
	Lease time.Duration

	// Registry, if set, lists the only tools that may be called.
	Registry *registry.Registry
	// Policies judge each call that the Registry accepts.
	Policies []Policy
	// DryRun records the Registry's actions that have side effects without running them.
	DryRun bool

	// Observer, if set, is told of each call.
	Observer Observer
	// Clock gives the times in metadata and times leases. The default is time.Now.
	Clock func() time.Time
	// Rand supplies the ids of reservations. The default is crypto/rand.
	Rand io.Reader
}

// Observer is called as a call begins, with its node as yet without a result. It
// returns the context for the call, and a function that gets what Run.Do returns.
type Observer func(ctx context.Context, pending *node.Node) (context.Context, func(*Step, error))

// Runtime opens runs in one store. It is safe for concurrent use, and holds
// nothing that needs closing.
type Runtime struct {
	opts   Options
	reader store.Reader
	writer store.Store // nil in replay
	meters []Meter     // by name
	randMu sync.Mutex
}

// New returns a Runtime over s, which must be a store.Store unless the mode is Replay.
func New(s store.Reader, opts Options) (*Runtime, error) {
	rt := &Runtime{reader: s}
	if opts.Mode != Replay {
		rt.writer, _ = s.(store.Store)
	}
	switch {
	case s == nil:
		return nil, errors.New("a runtime needs a store")
	case opts.Mode > Replay:
		return nil, fmt.Errorf("unknown %s", opts.Mode)
	case opts.Mode != Replay && rt.writer == nil:
		return nil, fmt.Errorf("%s mode: %w", opts.Mode, store.ErrReadOnly)
	case opts.Lease < 0:
		return nil, fmt.Errorf("a lease of %s is negative", opts.Lease)
	case opts.Registry == nil && (opts.DryRun || len(opts.Policies) > 0):
		return nil, errors.New("policies and a dry run apply to registered actions, and there is no registry")
	}
	opts.Lease, opts.Rand = cmp.Or(opts.Lease, DefaultLease), cmp.Or(opts.Rand, rand.Reader)
	opts.Policies = slices.Clone(opts.Policies)
	if opts.Clock == nil {
		opts.Clock = time.Now
	}
	if opts.Estimate == nil {
		opts.Estimate = EstimateUsage
	}
	var err error
	if rt.meters, err = meters(opts); err != nil {
		return nil, err
	}
	rt.opts = opts
	return rt, nil
}

// newID returns a name for a reservation or an event. It starts with the time, so that
// a ledger's newest keys lie together, and ends with 96 random bits.
func (rt *Runtime) newID() (string, error) {
	var id [8 + 12]byte
	binary.BigEndian.PutUint64(id[:], uint64(rt.opts.Clock().UnixMilli()))
	rt.randMu.Lock()
	defer rt.randMu.Unlock()
	if _, err := io.ReadFull(rt.opts.Rand, id[8:]); err != nil {
		return "", fmt.Errorf("make a reservation id: %w", err)
	}
	return hex.EncodeToString(id[2:]), nil
}

// apply commits a batch that is safe to repeat, and repeats it once if the store
// cannot tell whether it was committed.
func (rt *Runtime) apply(ctx context.Context, ops ...store.Op) (r store.Receipt, repeated bool, err error) {
	r, err = rt.writer.Apply(ctx, ops...)
	if !errors.Is(err, store.ErrOutcomeUnknown) || ctx.Err() != nil {
		return r, false, err
	}
	r, again := rt.writer.Apply(ctx, ops...)
	if again != nil {
		return r, true, fmt.Errorf("%w; tried again: %w", err, again)
	}
	return r, true, nil
}

// detach returns a context for a write that must not end with the caller's. A
// caller who can cancel still does not wait for ever on a stalled store.
func (rt *Runtime) detach(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Done() == nil {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), max(rt.opts.Lease, DefaultLease))
}
