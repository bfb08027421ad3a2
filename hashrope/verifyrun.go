package hashrope

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
)

// VerifyRun checks the subtree under top, at a cost that does not depend on the
// rest of the store: its frames, ids and result digests, and the seal that the
// index has for it. If kept is not zero, the subtree must have that run seal, or
// have grown from it. Unlike Verify, it takes the index's word for which nodes there are.
func (s *Store) VerifyRun(ctx context.Context, top node.ID, kept node.Digest) (report Report, err error) {
	err = s.look(ctx, func(r *reader) error {
		p, err := s.mustLocate(top)
		if err != nil {
			return err
		}
		report, err = r.verifyRun(ctx, p.event, kept)
		return err
	})
	return report, err
}

func (r *reader) verifyRun(ctx context.Context, top *event, kept node.Digest) (Report, error) {
	id := r.s.log.Store()
	report := Report{
		StoreID: hex.EncodeToString(id[:]), Runs: 1, Findings: []Finding{}, Matched: []Match{}, Erasures: []Erasure{}, Notes: []string{},
		NotChecked: []string{"other runs, and the index against the log"},
	}
	found := func(place, problem string) {
		run, _ := r.runName(top.root) // without its root it goes by its number
		report.Findings = append(report.Findings, Finding{Place: place, Problem: problem, Runs: []RunName{run}})
	}
	tree := checkedTree{sealTree{ctx: ctx, r: r, size: max(r.view.Size, top.number)}, &report}
	walk, err := seal.Members(&tree, top.number)
	if isLogDamage(err) {
		found("log", explain(err).Error())
		return report, nil
	}
	if err != nil {
		return report, err
	}
	if top.kind == node.Root {
		_, tip, _, err := r.updateSeal(ctx, top.number)
		if err != nil {
			return report, err
		}
		// Either may have seen nodes that came after the other.
		if _, ok := seal.Earlier(walk, tip.Digest); !ok && tip.Count <= uint64(len(walk)) {
			found("index", "it has another seal for the run than its nodes give; "+adviseSalvage)
		}
	}
	if kept.IsZero() {
		report.NotChecked = append(report.NotChecked, "completeness: without a seal kept elsewhere, a run that lost its last nodes looks intact")
	} else if nodes, ok := seal.Earlier(walk, kept); ok {
		report.Matched = append(report.Matched, Match{Top: top.id, Size: uint64(nodes), Newer: uint64(len(walk) - nodes)})
		report.NotChecked = append(report.NotChecked, "metadata and spending: a run seal does not cover them, a checkpoint does")
	} else {
		found(fmt.Sprintf("run seal %s", kept), sealMismatch)
	}
	report.OK = len(report.Findings) == 0
	return report, nil
}

// checkedTree checks each node that it is asked for.
type checkedTree struct {
	sealTree
	report *Report
}

func (t *checkedTree) Member(number uint64) (seal.Member, error) {
	m, err := t.sealTree.Member(number)
	if err != nil {
		return m, err
	}
	e, err := t.r.nodeEvent(number)
	if err == nil {
		err = t.r.checkID(e)
	}
	if err == nil {
		err = t.r.view.Family(number, &t.family)
	}
	for _, number := range append(t.family.MetaEvents, number) {
		if err == nil {
			_, err = t.r.sealedEvent(number)
		}
	}
	if err == nil {
		t.report.Nodes, t.report.LogicalBytes = t.report.Nodes+1, t.report.LogicalBytes+uint64(e.logicalLen())
	}
	return m, err
}
