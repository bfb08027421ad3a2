package govern

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// Run is a cursor in an execution tree, and the budgets that apply to its steps.
// Each step becomes a child of the cursor, and then the cursor.
//
// A Run takes one step at a time; another meanwhile is ErrBusy. For work in
// parallel give each goroutine a Run of its own, from Branch or At, which may be
// called at any time.
type Run struct {
	rt     *Runtime
	tree   *tree
	limits limits

	mu     sync.Mutex
	cursor position
	busy   bool
}

// Root returns the id of the run's root.
func (r *Run) Root() node.ID { return r.tree.root.ID() }

// Label returns the run's label.
func (r *Run) Label() string { return r.tree.root.Label() }

// Attempt returns which attempt of its label the run is.
func (r *Run) Attempt() uint64 { return r.tree.root.Attempt() }

// Cursor returns the parent of the next step.
func (r *Run) Cursor() node.ID { return r.position().id }

func (r *Run) position() position {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cursor
}

// enter claims the cursor until leave.
func (r *Run) enter() (position, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy {
		return position{}, ErrBusy
	}
	r.busy = true
	return r.cursor, nil
}

func (r *Run) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.busy = false
}

func (r *Run) moveTo(p position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cursor = p
}

// advance moves to a child of the cursor.
func (r *Run) advance(id node.ID) {
	r.mu.Lock()
	p := position{id, r.cursor.depth + 1}
	r.cursor = p
	r.mu.Unlock()
	r.tree.arrive(p)
}

func (r *Run) fork(p position) *Run { return &Run{rt: r.rt, tree: r.tree, limits: r.limits, cursor: p} }

// Note records a fact as a step without a result. payload must give a JSON object.
// A note is not charged, and only a limit on depth refuses it.
func (r *Run) Note(ctx context.Context, payload any) error {
	value, err := canon.MarshalWrapped(payload)
	if err != nil {
		return fmt.Errorf("note: %w", err)
	}
	_, err = r.note(ctx, value, 0)
	return err
}

func (r *Run) note(ctx context.Context, payload canon.Value, attempt uint64) (fresh bool, _ error) {
	at, err := r.enter()
	if err != nil {
		return false, err
	}
	defer r.leave()
	pending, err := node.New(node.Spec{Parent: at.id, Kind: node.Note, Attempt: attempt, Payload: payload})
	if err != nil {
		return false, err
	}
	if r.rt.opts.Mode == Replay {
		_, err = r.replay(ctx, pending)
		return false, err
	}
	if refusal := r.limits.checkDepth(at.depth + 1); refusal != nil {
		return false, r.refuse(ctx, blockOf(pending), refusal)
	}
	return r.put(ctx, pending)
}

// put stores a step that has no charges, and moves to it.
func (r *Run) put(ctx context.Context, n *node.Node) (fresh bool, _ error) {
	n, err := n.WithMeta(facts{created: r.rt.opts.Clock()}.meta())
	if err != nil {
		return false, err
	}
	receipt, _, err := r.rt.apply(ctx, store.Put{Node: n})
	if err == nil {
		r.advance(n.ID())
	}
	return receipt.Added > 0, err
}

var branchPayload, _ = canon.Parse([]byte(`{"branch":true}`))

// Branch returns a Run below a branch note under the cursor, which stays where it
// is. Branches of one cursor are told apart by attempt, so number them in a way
// that a replay can repeat. The branch's steps count against budget and against
// all the budgets of r.
func (r *Run) Branch(ctx context.Context, attempt uint64, budget Budget) (*Run, error) {
	branch := r.fork(r.position())
	if _, err := r.rt.narrow(r.limits, budget, node.ComputeID(branch.cursor.id, node.Note, attempt, branchPayload)); err != nil {
		return nil, err
	}
	fresh, err := branch.note(ctx, branchPayload, attempt)
	if err == nil {
		err = branch.limit(ctx, budget, fresh)
	}
	if err != nil {
		return nil, err
	}
	return branch, nil
}

// At returns a Run with the budgets of r and its cursor at any node of the run. It
// stores nothing. Ancestors that were not seen before are read and verified, once.
func (r *Run) At(ctx context.Context, id node.ID) (*Run, error) {
	var unseen []node.ID
	known, ok := r.tree.visit(id)
	for next := id; !ok; known, ok = r.tree.visit(next) {
		n, err := r.rt.verified(ctx, next)
		if err != nil {
			return nil, err
		}
		if n.Kind() == node.Root {
			return nil, fmt.Errorf("node %s is not in run %q: %w", id, r.Label(), store.ErrNotFound)
		}
		unseen, next = append(unseen, next), n.Parent()
	}
	p := position{id, known.depth}
	for _, id := range slices.Backward(unseen) {
		p = position{id, p.depth + 1}
		r.tree.verified(p)
	}
	return r.fork(p), nil
}

// Rollback moves the cursor back to itself or an ancestor, such as an earlier value
// of Cursor. The steps in between stay recorded and charged.
func (r *Run) Rollback(ctx context.Context, to node.ID) error {
	at, err := r.enter()
	if err != nil {
		return err
	}
	defer r.leave()
	target, known := r.tree.visit(to) // every ancestor of the cursor is
	for known && at.depth > target.depth {
		n, err := r.rt.reader.Get(ctx, at.id)
		if err != nil {
			return err
		}
		at = position{n.Parent(), at.depth - 1}
	}
	if at.id != to {
		return fmt.Errorf("cannot roll back to %s, which is not an ancestor of the cursor", to)
	}
	r.moveTo(at)
	return nil
}

// Prune marks the cursor's node and all below it for collection. What they were
// charged stays spent. In Replay it does nothing.
func (r *Run) Prune(ctx context.Context) error {
	if r.rt.writer == nil {
		return nil
	}
	_, _, err := r.rt.apply(ctx, store.Prune(r.Cursor()))
	return err
}
