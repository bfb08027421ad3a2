package transfer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// VerifyFile checks a subtree manifest, an operation log or an SQLite recording
// by itself. A file that is empty, cut short or none of the three is a finding.
// An error means that it could not be read, or is of a version that is not known.
func VerifyFile(ctx context.Context, f File) (*Report, error) {
	var s source
	report, err := s.check(ctx, f, ignoreOp)
	if err = s.finish(err); err != nil {
		return nil, err
	}
	return report, nil
}

// ImportReport says what a file held.
type ImportReport struct {
	Format   Format    `json:"format"`
	Nodes    int       `json:"nodes"`
	NewNodes int       `json:"new_nodes"` // those that the store did not have
	Runs     []RunSeal `json:"runs"`      // as in the file; the store may have more nodes in them
	// BudgetRecordsLeft counts a recording's budget state, which was not imported.
	BudgetRecordsLeft int `json:"budget_records_left_out"`
}

// Import stores the nodes of a file in one batch, all or none. Before it writes,
// it checks the whole file as VerifyFile does, and fails with
//
//   - a *DamageError if that has findings;
//   - store.ErrNotFound if the parent of a manifest's top is not in dst;
//   - a *store.ResultConflictError if dst has one of the nodes with another result.
//
// A node that dst has keeps its metadata, except for the patches in a log. Merge
// reconciles stores that differ.
func Import(ctx context.Context, dst store.Store, f File) (ImportReport, error) {
	var s source
	report, err := s.importTo(ctx, dst, f)
	if err = s.finish(err); err != nil {
		return ImportReport{}, err
	}
	return report, nil
}

func (s *source) importTo(ctx context.Context, dst store.Store, f File) (ImportReport, error) {
	var refusal error
	first := true
	report, err := s.check(ctx, f, func(op store.Op) {
		if put, ok := op.(store.Put); ok && put.Strict && refusal == nil {
			refusal, first = admit(ctx, dst, put.Node, first), false
		}
	})
	if err != nil {
		return ImportReport{}, err
	}
	if err := cmp.Or(report.Err(), refusal); err != nil {
		return ImportReport{}, err
	}
	budget, err := budgetRecords(ctx, s.recording)
	if err != nil {
		return ImportReport{}, err
	}

	// The second scan checks everything again, in case the file changed in between.
	report = newReport()
	receipt, err := store.ApplyStream(ctx, dst, func(yield func(store.Op, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		wanted := true
		err := s.scan(ctx, report, func(op store.Op) {
			if wanted = wanted && yield(op, nil); !wanted {
				stop()
			}
		})
		if err = cmp.Or(err, report.Err()); err != nil && wanted {
			yield(nil, err)
		}
	})
	return ImportReport{Format: s.format, Nodes: report.Nodes, NewNodes: receipt.Added, Runs: report.Runs, BudgetRecordsLeft: budget}, err
}

// admit says why dst cannot take n. It is stricter than a strict put, which lets an
// absent result pass for any: the run would then not have the seal of the file.
func admit(ctx context.Context, dst store.Reader, n *node.Node, top bool) error {
	if top && n.Kind() != node.Root {
		if exists, err := dst.Exists(ctx, n.Parent()); err != nil || !exists {
			return cmp.Or(err, fmt.Errorf("import the run above this subtree first: its parent %w", store.NodeNotFound(n.Parent())))
		}
	}
	old, err := lookUp(ctx, dst, n.ID())
	if old != nil && !old.Result().Equal(n.Result()) {
		return &store.ResultConflictError{Node: n.ID()}
	}
	return err
}
