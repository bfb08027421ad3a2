package authority

import (
	"context"
	"fmt"
	"time"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
)

// EffectState is how far an admitted effect has got.
type EffectState string

// The states of an effect.
const (
	EffectPending   EffectState = "pending"   // in the outbox, before its first or next try
	EffectSending   EffectState = "sending"   // in the outbox, and leased to a dispatcher
	EffectDelivered EffectState = "delivered" // it happened: this is its receipt
	EffectUncertain EffectState = "uncertain" // it may have happened: an obligation to find out
	EffectVoid      EffectState = "void"      // it was uncertain, and was found not to have happened
	EffectCancelled EffectState = "cancelled" // it was withdrawn before any try
)

func (s EffectState) inOutbox() bool { return s == EffectPending || s == EffectSending }

// Effect is the record of an admitted proposal on its way out.
type Effect struct {
	ID    string      `json:"effect_id,omitzero"`
	Task  Key         `json:"task,omitzero"`
	State EffectState `json:"state"`
	// Admission is the entry with the proposal and the verdict, and AdmissionSeq its place.
	Admission    node.ID `json:"admission,omitzero"`
	AdmissionSeq uint64  `json:"admission_seq,omitzero"`
	// Seq and Time are those of the entry that recorded this state.
	Seq  uint64    `json:"seq,omitzero"`
	Time time.Time `json:"time,omitzero"`

	Tries  int         `json:"tries,omitzero"`  // how often a dispatcher took it
	Lease  string      `json:"lease,omitzero"`  // tells one dispatcher's try from another's
	Due    time.Time   `json:"due,omitzero"`    // when the lease or the backoff ends
	Detail string      `json:"detail,omitzero"` // the last failure, or how it was resolved
	Result canon.Value `json:"result,omitzero"` // what the adapter returned

	// Cancels is set if the effect is a cancellation, which is delivered within the ledger.
	Cancels       string `json:"cancels,omitzero"`
	CancelledBy   string `json:"cancelled_by,omitzero"`
	CompensatedBy string `json:"compensated_by,omitzero"`
}

// undone reports whether an effect will never happen, or is made up for by one that stands.
func (t *txn) undone(f *Effect) bool {
	undone := false
	// Each compensation is newer than its target, which ends the loop on any ledger.
	for f.State != EffectCancelled && f.State != EffectVoid {
		next := t.effect(f.CompensatedBy)
		if next == nil || next.AdmissionSeq <= f.AdmissionSeq {
			return undone
		}
		f, undone = next, !undone
	}
	return !undone
}

// setEffect appends the new state of an effect. The commit gives f its Seq and Time.
func (t *txn) setEffect(f *Effect) {
	f.Seq, f.Time = 0, time.Time{}
	t.append(&entry{Scope: f.Task.Scope, Effect: f})
}

// settle takes an effect out of the outbox.
func (t *txn) settle(f *Effect, state EffectState, detail string) {
	f.State, f.Detail, f.Lease, f.Due = state, clip(detail), "", time.Time{}
	t.setEffect(f)
}

func (t *txn) existingEffect(id string) (*Effect, error) {
	if err := checkName("effect id", id); err != nil {
		return nil, err
	}
	if f := t.effect(id); f != nil {
		return f, nil
	}
	return nil, notFound(fmt.Sprintf("admitted effect %q", id))
}

// Effect returns the state of an effect, or ErrNotFound if none was admitted under that id.
func (a *Authority) Effect(ctx context.Context, id string) (Effect, error) {
	f, err := query(ctx, a, func(t *txn) (*Effect, error) { return t.existingEffect(id) })
	if err != nil {
		return Effect{}, err
	}
	return *f, nil
}

// Resolve discharges the obligation of an uncertain effect, once someone has found
// out whether it happened. If it did, it gets its receipt. If not, it is void, and its
// task can be rerun under a new effect id. The note says how that is known.
//
// To repeat a resolution changes nothing. An effect in any other state is ErrConflict.
func (a *Authority) Resolve(ctx context.Context, id string, happened bool, note string) error {
	state := EffectVoid
	if happened {
		state = EffectDelivered
	}
	return a.transact(ctx, func(t *txn) error {
		f, err := t.existingEffect(id)
		switch {
		case err != nil || f.State == state:
			return err
		case f.State != EffectUncertain:
			return fmt.Errorf("%w: effect %q is %s, not %s", ErrConflict, id, f.State, EffectUncertain)
		}
		t.settle(f, state, note)
		return nil
	})
}
