package main

import (
	"fmt"
	"iter"

	"github.com/hashrope/rope/bench/internal/measure"
	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/internal/workload"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
	"github.com/hashrope/rope/store"
)

func stream(s *hashrope.Store, nodes iter.Seq[*node.Node]) (first, last *node.Node) {
	measure.Must(s.ApplyStream(ctx, func(yield func(store.Op, error) bool) {
		for last = range nodes {
			if first == nil {
				first = last
			}
			if !yield(store.Put{Node: last}, nil) {
				return
			}
		}
	}))
	return first, last
}

func child(parent node.ID, kind node.Kind, payload any) *node.Node {
	return measure.Must(node.New(node.Spec{Parent: parent, Kind: kind, Payload: measure.Must(canon.Marshal(payload))}))
}

// seals times what follows one more put, in a small run and in a large one.
func seals(dir string) {
	private, _, err := seal.GenerateKey(nil, "bench")
	signer := measure.Must(seal.ParseSigner([]byte(measure.Must(private, err))))
	measure.Table("Nodes", "Run seal after an append", "After a branch at the end", "Signed checkpoint")
	for _, nodes := range []int{1000, 1_000_000} {
		s := fresh(dir, hashrope.Options{})
		root, tip := stream(s, workload.TinyChain(*seed, 0, nodes))
		measure.Check(s.Close())
		s = measure.Must(hashrope.Open(dir, hashrope.Options{}))
		series := measure.Series{}
		for i := range 201 {
			f := measure.Figures{}
			tip = child(tip.ID(), node.Note, map[string]int{"i": i})
			measure.Check(s.Put(ctx, tip))
			f["append"] = measure.Seconds(func() { measure.Must(s.Seal(ctx, root.ID())) })
			tip = child(tip.Parent(), node.ToolCall, map[string]int{"i": i})
			measure.Check(s.Put(ctx, tip))
			f["branch"] = measure.Seconds(func() { measure.Must(s.Seal(ctx, root.ID())) })
			f["checkpoint"] = measure.Seconds(func() { measure.Must(measure.Must(s.Checkpoint(ctx)).Sign(signer)) })
			series.Add(f)
		}
		measure.Check(s.Close())
		median := func(name string) string { return measure.Duration(series[name].Median()) }
		measure.Row(fmt.Sprint(nodes), median("append"), median("branch"), median("checkpoint"))
	}
}
