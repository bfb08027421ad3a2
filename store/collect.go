package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/hashrope/rope/node"
)

// GCOptions configures GC.
type GCOptions struct {
	// DryRun reports what would be dropped and kept, and changes nothing.
	DryRun bool
	// Progress, if not nil, is told how much of the erasure is done.
	Progress func(done, total uint64)
}

// GCReport says what GC did.
type GCReport struct {
	Dropped []Subtree `json:"dropped"`
	Nodes   int       `json:"nodes"` // in all of Dropped
	Kept    []Kept    `json:"kept"`
	// Unerased counts, in a dry run, the events that are dropped already and that GC would erase too.
	Unerased int `json:"unerased"`
	// FreedBytes is by how much the store's files shrank, if it can tell.
	FreedBytes int64 `json:"freed_bytes"`
}

// Subtree is a node and the number of nodes from it down.
type Subtree struct {
	Top    node.ID `json:"top"`
	Nodes  int     `json:"nodes"`
	Pruned node.ID `json:"pruned"` // the node with the mark: Top, or one above it
}

// Kept is a node in a pruned subtree that stays, with its ancestors, because it is held.
type Kept struct {
	Pruned node.ID `json:"pruned"`
	Node   node.ID `json:"node"`
	By     string  `json:"by"`
}

// Collector is a store that does more in GC than to drop nodes.
type Collector interface {
	// GC does what DropPruned does, and frees the space of all that has been dropped.
	GC(ctx context.Context, opts GCOptions) (GCReport, error)
}

// PrunedLister is a store that can find pruned nodes without a walk.
type PrunedLister interface {
	// Pruned yields the nodes whose metadata has "pruned": true, each before any below it.
	Pruned(ctx context.Context) iter.Seq2[node.ID, error]
}

var (
	prunedMark, _   = node.ParseMeta([]byte(`{"pruned":true}`))
	unprunedMark, _ = node.ParseMeta([]byte(`{"pruned":false}`))
)

// Prune returns the operation that marks a subtree for GC.
func Prune(top node.ID) Op { return PatchMeta{Node: top, Patch: prunedMark} }

// Unprune returns the operation that takes Prune's mark off a node.
func Unprune(top node.ID) Op { return PatchMeta{Node: top, Patch: unprunedMark} }

// RunsBefore lists the runs whose newest event was committed before a time.
// It fails with errors.ErrUnsupported on a store that keeps no times.
func RunsBefore(ctx context.Context, r Reader, before time.Time) (old []Run, err error) {
	for run, err := range Runs(ctx, r, "") {
		switch {
		case err != nil:
			return nil, err
		case run.Updated.IsZero():
			return nil, errors.Join(errors.New("this store does not record when a run changed"), errors.ErrUnsupported)
		case run.Updated.Before(before):
			old = append(old, run)
		}
	}
	return old, nil
}

// GC drops the pruned subtrees of any store, through Collector where there is one.
func GC(ctx context.Context, s Store, opts GCOptions) (GCReport, error) {
	if c, ok := s.(Collector); ok {
		return c.GC(ctx, opts)
	}
	return DropPruned(ctx, s, opts.DryRun)
}

// DropPruned drops each subtree whose top has "pruned": true in its metadata,
// except for held nodes and their ancestors. It is safe beside other writers.
func DropPruned(ctx context.Context, s Store, dryRun bool) (GCReport, error) {
	c := collection{report: GCReport{Dropped: []Subtree{}, Kept: []Kept{}}, covered: map[node.ID]bool{}}
	var tops []node.ID
	for top, err := range Pruned(ctx, s) {
		if err != nil {
			return GCReport{}, err
		}
		tops = append(tops, top)
	}
	var err error
	if len(tops) > 0 {
		c.holds, err = holds(ctx, s)
	}
	for i := 0; err == nil && i < len(tops); i++ {
		if !c.covered[tops[i]] {
			err = c.plan(ctx, s, tops[i])
		}
	}
	if err == nil && !dryRun {
		err = c.drop(ctx, s)
	}
	if err != nil {
		return GCReport{}, err
	}
	for _, subtree := range c.report.Dropped {
		c.report.Nodes += subtree.Nodes
	}
	return c.report, nil
}

// Pruned yields the marked nodes of any store, through PrunedLister where there is one.
func Pruned(ctx context.Context, r Reader) iter.Seq2[node.ID, error] {
	if l, ok := r.(PrunedLister); ok {
		return l.Pruned(ctx)
	}
	return func(yield func(node.ID, error) bool) {
		for root, err := range r.Roots(ctx) {
			if err != nil {
				yield(root, err)
				return
			}
			for n, err := range r.Walk(ctx, root) {
				if err != nil && !errors.Is(err, ErrNotFound) {
					yield(root, err)
					return
				}
				if err == nil && n.Meta().Pruned() && !yield(n.ID(), nil) {
					return
				}
			}
		}
	}
}

// holds returns what holds each node.
func holds(ctx context.Context, r Reader) (map[node.ID][]string, error) {
	all := map[node.ID][]string{}
	for ref, err := range r.Refs(ctx, "") {
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		}
		if err == nil {
			all[ref.Node] = append(all[ref.Node], RefHold(ref).By)
		}
	}
	reserved, err := LedgerHolds(ctx, r)
	for _, hold := range reserved {
		all[hold.Node] = append(all[hold.Node], hold.By)
	}
	return all, err
}

type collection struct {
	report  GCReport
	holds   map[node.ID][]string
	covered map[node.ID]bool // pruned nodes below one that is planned
}

// plan adds the largest subtrees under a pruned node that nothing holds.
func (c *collection) plan(ctx context.Context, r Reader, top node.ID) error {
	type visit struct {
		Subtree
		held bool
		free int // where its finished children start in c.report.Dropped
	}
	var path []visit
	leave := func() {
		v := path[len(path)-1]
		if path = path[:len(path)-1]; !v.held {
			c.report.Dropped = append(c.report.Dropped[:v.free], v.Subtree)
		}
		if n := len(path); n > 0 {
			path[n-1].Nodes += v.Nodes
			path[n-1].held = path[n-1].held || v.held
		}
	}
	start := len(c.report.Dropped)
	for n, err := range r.Walk(ctx, top) {
		if errors.Is(err, ErrNotFound) { // someone else has dropped it
			c.report.Dropped = c.report.Dropped[:start]
			return nil
		}
		if err != nil {
			return err
		}
		for len(path) > 0 && path[len(path)-1].Top != n.Parent() {
			leave()
		}
		if n.Meta().Pruned() {
			c.covered[n.ID()] = true
		}
		for _, by := range c.holds[n.ID()] {
			c.report.Kept = append(c.report.Kept, Kept{Pruned: top, Node: n.ID(), By: by})
		}
		path = append(path, visit{Subtree{n.ID(), 1, top}, len(c.holds[n.ID()]) > 0, len(c.report.Dropped)})
	}
	for len(path) > 0 {
		leave()
	}
	return nil
}

// drop carries the plan out, less any subtree that has come to be held, or lost its mark, meanwhile.
func (c *collection) drop(ctx context.Context, s Store) error {
	done := []Subtree{}
	for part := range slices.Chunk(c.report.Dropped, 256) {
		for len(part) > 0 {
			ops := make([]Op, len(part))
			for i, subtree := range part {
				ops[i] = Drop{Top: subtree.Top, IfPruned: subtree.Pruned}
			}
			_, err := s.Apply(ctx, ops...)
			var held *HeldError
			if err == nil {
				break
			}
			if !errors.As(err, &held) || !slices.ContainsFunc(part, func(s Subtree) bool { return s.Top == held.Top }) {
				return err
			}
			c.report.Kept = append(c.report.Kept, Kept{Pruned: held.Top, Node: held.Node, By: held.By})
			part = slices.DeleteFunc(part, func(s Subtree) bool { return s.Top == held.Top })
		}
		for _, subtree := range part {
			stays, err := s.Exists(ctx, subtree.Top)
			if err != nil {
				return err
			}
			if !stays {
				done = append(done, subtree)
			}
		}
	}
	c.report.Dropped = done
	return nil
}
