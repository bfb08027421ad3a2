package transfer

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/hashrope/rope/internal/frag"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// MergeOptions adjusts Merge.
type MergeOptions struct {
	// Replay fails the merge with a *store.ResultConflictError, before anything is
	// written, if the source has a result for a node that differs from the destination's.
	Replay bool
	// NodesOnly leaves refs and budgets behind, such as for a destination that has no place for them.
	NodesOnly bool
	// Progress, if not nil, is called after each batch, on the goroutine of Merge.
	Progress func(MergeReport)
}

// MergeReport counts what a merge has committed.
type MergeReport struct {
	Copied          int `json:"copied"`           // nodes that the destination lacked
	Existing        int `json:"existing"`         // nodes that both had
	ResultConflicts int `json:"result_conflicts"` // newly listed
	MetaConflicts   int `json:"meta_conflicts"`   // newly listed
	Refs            int `json:"refs"`             // that the destination lacked
	BudgetRecords   int `json:"budget_records"`   // that changed the destination's ledger
	// BudgetRecordsLeft counts what was not carried: a BudgetKeeper's records, or the budgets under NodesOnly.
	BudgetRecordsLeft int `json:"budget_records_left_out"`
}

// A batch is committed at the first of these bounds.
const (
	mergeNewBytes  = 2 << 20  // of content that the request before did not have
	mergeHeldBytes = 32 << 20 // of whole nodes, for a source whose nodes share no memory
	mergeSteps     = 4096     // nodes and refs
)

// Merge copies the nodes and refs of src that dst lacks, and what src has spent. For a node that both
// have, dst's result stays and another one is listed in "result_conflicts". In the
// metadata objects merge by key, lists become their sorted union, and any other
// difference keeps dst's value and is listed in "merge_conflicts".
//
// Nothing is written if src is a Checker with damage (a *DamageError), if a ref has
// another target in dst (a *store.RefConflictError), if src has refs or budgets and
// dst cannot hold them (errors.ErrUnsupported), or if src has live reservations.
// After that Merge commits in batches: budgets first, so that no run arrives without
// its spending, and refs last. Ledgers that cannot be added up safely stop it
// (arbiter.ErrDiverged). Repeating it changes nothing, so one that failed can be run again.
//
// Metadata is read and then patched: a patch that another writer makes in between,
// to a key that the merge changes, is lost.
func Merge(ctx context.Context, dst store.Store, src store.Reader, opts MergeOptions) (MergeReport, error) {
	m := &merger{dst: dst, opts: opts, payloads: make(map[node.Kind]frag.Text)}
	refs, err := m.prepare(ctx, src)
	if err != nil {
		return MergeReport{}, err
	}
	if m.spent {
		if m.pending.BudgetRecords, err = store.CopyLedger(ctx, dst, src); err != nil {
			return m.pending, fmt.Errorf("merge the budgets: %w", err)
		}
	}
	err = eachNode(ctx, src, func(n *node.Node) error {
		if err := m.node(ctx, n); err != nil {
			return err
		}
		return m.step(ctx)
	})
	for _, ref := range refs {
		if err == nil {
			m.ops = append(m.ops, store.CheckRef{Name: ref.Name}, store.SetRef(ref))
			m.pending.Refs++
			err = m.step(ctx)
		}
	}
	if err == nil {
		err = m.commit(ctx)
	}
	return m.done, err
}

// CheckMerge makes the checks that Merge makes before it writes, and changes nothing.
func CheckMerge(ctx context.Context, dst store.Store, src store.Reader, opts MergeOptions) error {
	_, err := (&merger{dst: dst, opts: opts}).prepare(ctx, src)
	return err
}

type merger struct {
	dst           store.Store
	opts          MergeOptions
	spent         bool        // the source has a ledger to carry
	done, pending MergeReport // without and with the open batch

	ops                        []store.Op
	steps, newBytes, heldBytes int
	copied                     node.ID                 // the latest node that dst lacked
	payloads                   map[node.Kind]frag.Text // of the latest such node of each kind
}

// prepare makes the checks that come before any write, and returns the refs to
// copy. They are read before the nodes, so that their targets will be met.
func (m *merger) prepare(ctx context.Context, src store.Reader) (refs []store.Ref, err error) {
	report := newReport()
	if err := checkWhole(ctx, src, report); err != nil {
		return nil, err
	}
	if err := report.Err(); err != nil {
		return nil, fmt.Errorf("the source is %w", err)
	}
	if !m.opts.NodesOnly {
		if m.spent, err = checkLedgers(ctx, m.dst, src); err == nil {
			refs, err = missingRefs(ctx, m.dst, src)
		}
	}
	if err == nil && !m.spent {
		m.pending.BudgetRecordsLeft, err = budgetRecords(ctx, src)
	}
	if err != nil || !m.opts.Replay {
		return refs, err
	}
	return refs, eachNode(ctx, src, func(n *node.Node) error {
		old, err := lookUp(ctx, m.dst, n.ID())
		if old != nil && resultsDiffer(old, n) {
			return &store.ResultConflictError{Node: n.ID()}
		}
		return err
	})
}

func missingRefs(ctx context.Context, dst store.Store, src store.Reader) (missing []store.Ref, _ error) {
	for ref, err := range src.Refs(ctx, "") {
		if err != nil {
			return nil, err
		}
		switch target, err := dst.Ref(ctx, ref.Name); {
		case errors.Is(err, store.ErrNotFound):
			missing = append(missing, ref)
		case err != nil:
			return nil, err
		case target != ref.Node:
			return nil, fmt.Errorf("the stores disagree: %w", &store.RefConflictError{Name: ref.Name, Want: ref.Node, Got: target})
		}
	}
	if len(missing) == 0 {
		return nil, nil
	}
	// A check writes nothing, and fails on a store that has no place for refs.
	if _, err := dst.Apply(ctx, store.CheckRef{Name: missing[0].Name}); err != nil {
		return nil, fmt.Errorf("the source has refs, such as %q, that the destination cannot take: %w", missing[0].Name, err)
	}
	return missing, nil
}

func eachNode(ctx context.Context, r store.Reader, f func(*node.Node) error) error {
	return eachTop(ctx, r, nil, func(_ node.ID, nodes iter.Seq2[*node.Node, error]) error {
		for n, err := range nodes {
			if err == nil {
				err = f(n)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// lookUp returns a node, or nil if it is not stored.
func lookUp(ctx context.Context, r store.Reader, id node.ID) (*node.Node, error) {
	n, err := r.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return n, err
}

func resultsDiffer(old, incoming *node.Node) bool {
	return !incoming.Result().IsZero() && !incoming.Result().Equal(old.Result())
}

// node adds to the batch what dst needs of n.
func (m *merger) node(ctx context.Context, n *node.Node) (err error) {
	var old *node.Node
	if n.Kind() == node.Root || n.Parent() != m.copied { // dst has no child of a node that it lacked
		if old, err = lookUp(ctx, m.dst, n.ID()); err != nil {
			return err
		}
	}
	if old == nil {
		payload := n.Payload().Fragments()
		size := n.Size() + len(n.Meta().String())
		m.newBytes, m.heldBytes = m.newBytes+size-payload.CommonPrefix(m.payloads[n.Kind()]), m.heldBytes+size
		m.ops, m.copied, m.payloads[n.Kind()] = append(m.ops, store.Put{Node: n, Strict: m.opts.Replay}), n.ID(), payload
		m.pending.Copied++
		return nil
	}
	if m.opts.Replay && resultsDiffer(old, n) { // it appeared after the check
		return &store.ResultConflictError{Node: n.ID()}
	}
	patch, err := reconcile(old, n, &m.pending)
	if err != nil {
		return fmt.Errorf("merge the metadata of %s: %w", n.ID(), err)
	}
	if m.pending.Existing++; !patch.IsZero() {
		m.ops = append(m.ops, store.PatchMeta{Node: n.ID(), Patch: patch})
		m.newBytes += len(patch.String())
	}
	return nil
}

// step counts a node or a ref, and commits the batch if it is full.
func (m *merger) step(ctx context.Context) error {
	if m.steps++; m.steps < mergeSteps && m.newBytes < mergeNewBytes && m.heldBytes < mergeHeldBytes {
		return nil
	}
	return m.commit(ctx)
}

func (m *merger) commit(ctx context.Context) error {
	if len(m.ops) > 0 {
		if _, err := m.dst.Apply(ctx, m.ops...); err != nil {
			return err
		}
	}
	m.done, m.ops = m.pending, nil
	m.steps, m.newBytes, m.heldBytes = 0, 0, 0
	if m.opts.Progress != nil {
		m.opts.Progress(m.done)
	}
	return nil
}
