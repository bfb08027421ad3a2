package authority

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// tip is the last entry of a ledger. The zero tip is that of a scope with no ledger.
type tip struct {
	id  node.ID
	seq uint64
}

func (a *Authority) tipAt(ctx context.Context, id node.ID) (tip, error) {
	if id.IsZero() {
		return tip{}, nil
	}
	e, err := a.entry(ctx, id)
	if err != nil {
		return tip{}, err
	}
	return tip{id, e.Seq}, nil
}

// checkedTip returns the tip of a ledger, or ErrNeedsRebuild if the store has
// entries past it. To append there would fork the ledger and forget its effects.
func (a *Authority) checkedTip(ctx context.Context, scope Scope) (tip, error) {
	id, err := a.ref(ctx, tipRef(scope))
	if err != nil {
		return tip{}, err
	}
	last := id
	if id.IsZero() {
		root, err := rootOf(scope)
		if err != nil {
			return tip{}, err
		}
		last = root.ID()
	}
	next, err := a.store.Children(ctx, last)
	if err != nil {
		return tip{}, err
	}
	if len(next) > 0 {
		// Another writer's entries come with a new tip, and imported ones do not.
		before := id
		if id, err = a.ref(ctx, tipRef(scope)); err != nil {
			return tip{}, err
		}
		if id == before {
			return tip{}, fmt.Errorf("scope %q has imported entries: %w", scope, ErrNeedsRebuild)
		}
	}
	return a.tipAt(ctx, id)
}

var errRebuilding = fmt.Errorf("a rebuild is running or was interrupted: %w", ErrNeedsRebuild)

func (a *Authority) checkBuilt(ctx context.Context) error {
	id, err := a.ref(ctx, rebuildRef)
	if err == nil && !id.IsZero() {
		return errRebuilding
	}
	return err
}

// tips returns the tip of each scope that has refs.
func (a *Authority) tips(ctx context.Context) (map[Scope]tip, error) {
	tips := map[Scope]tip{}
	for ref, err := range a.store.Refs(ctx, tipPrefix) {
		if err != nil {
			return nil, err
		}
		scope, err := url.PathUnescape(strings.TrimPrefix(ref.Name, tipPrefix))
		if err != nil {
			return nil, wrongTarget(ref.Name)
		}
		if tips[Scope(scope)], err = a.tipAt(ctx, ref.Node); err != nil {
			return nil, err
		}
	}
	return tips, nil
}

// Ledger describes the ledger of one scope.
type Ledger struct {
	Scope Scope `json:"scope"`
	// Root is the run to seal, export and verify. Its label is "authority/" and the scope.
	Root     node.ID `json:"root_id"`
	Entries  uint64  `json:"entries"`
	Snapshot node.ID `json:"snapshot"`
}

// Ledgers lists the ledgers in the store, by scope.
func (a *Authority) Ledgers(ctx context.Context) ([]Ledger, error) {
	if err := a.checkBuilt(ctx); err != nil {
		return nil, err
	}
	ledgers, err := a.findLedgers(ctx)
	if err != nil {
		return nil, err
	}
	for i := range ledgers {
		l := &ledgers[i]
		if l.Snapshot, err = a.ref(ctx, snapshotRef(l.Scope)); err != nil {
			return nil, err
		}
		last, err := a.checkedTip(ctx, l.Scope)
		if err != nil {
			return nil, err
		}
		l.Entries = last.seq
	}
	return ledgers, nil
}

// findLedgers returns the scopes and roots of the ledgers, without the help of refs.
func (a *Authority) findLedgers(ctx context.Context) ([]Ledger, error) {
	ledgers := []Ledger{}
	for id, err := range a.candidateRoots(ctx) {
		if err != nil {
			return nil, err
		}
		stored, err := a.store.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		name, labelled := strings.CutPrefix(stored.Label(), labelPrefix)
		version, marked := stored.Payload().Get("ledger")
		if !labelled && stored.Label() > labelPrefix {
			break
		}
		if !labelled || !marked {
			continue
		}
		if root, err := rootOf(Scope(name)); err != nil || root.ID() != id {
			return nil, fmt.Errorf("run %q is a ledger of format %.80s, and this build knows only %q", stored.Label(), version, format)
		}
		ledgers = append(ledgers, Ledger{Scope: Scope(name), Root: id})
	}
	return ledgers, nil
}

// candidateRoots yields roots by label, those of all ledgers among them.
// Without a Catalog, store.Runs would walk each ledger to count it.
func (a *Authority) candidateRoots(ctx context.Context) iter.Seq2[node.ID, error] {
	catalog, ok := a.store.(store.Catalog)
	if !ok {
		return a.store.Roots(ctx)
	}
	return func(yield func(node.ID, error) bool) {
		for run, err := range catalog.Runs(ctx, labelPrefix) {
			if !yield(run.Root, err) {
				return
			}
		}
	}
}
