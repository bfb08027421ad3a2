package storetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
	"github.com/hashrope/rope/store"
)

// testSeals grows and cuts random trees, asking for the seal at random moments,
// since a store that maintains it has more to get wrong the more it is asked.
func testSeals(f *fixture) {
	for i, reach := range []int{2, 12, 1000} { // from nearly a chain to a bush
		rng := rand.New(rand.NewPCG(2, uint64(i)))
		root := f.root(fmt.Sprint("tree ", i))
		children := map[node.ID][]*node.Node{}
		for nodes := []*node.Node{root}; len(nodes) < 600; {
			parent := nodes[len(nodes)-1-rng.IntN(min(reach, len(nodes)))]
			n := f.child(parent)
			if rng.IntN(2) == 0 {
				n = withResult(n, fmt.Sprint(rng.Int()))
			}
			nodes, children[parent.ID()] = append(nodes, n), append(children[parent.ID()], n)
		}
		f.grow(root, children, rng)
	}
}

// grow puts a tree in a random order, parents first.
func (f *fixture) grow(root *node.Node, children map[node.ID][]*node.Node, rng *rand.Rand) {
	// stored returns the part of a subtree that has been put, parents first.
	stored := func(top *node.Node) []*node.Node {
		nodes := []*node.Node{top}
		for i := 0; i < len(nodes); i++ {
			for _, child := range children[nodes[i].ID()] {
				if f.want.Nodes[child.ID()] != nil {
					nodes = append(nodes, child)
				}
			}
		}
		return nodes
	}
	for ready := []*node.Node{root}; len(ready) > 0; {
		var batch []*node.Node
		for size := 1 + rng.IntN(12); len(batch) < size && len(ready) > 0; {
			i := rng.IntN(len(ready))
			n := ready[i]
			batch, ready = append(batch, n), append(slices.Delete(ready, i, i+1), children[n.ID()]...)
		}
		f.put(batch...)
		switch rng.IntN(40) {
		case 0:
			f.restart()
		case 1, 2:
			all := stored(root)
			cut := stored(all[len(all)/2+rng.IntN(len(all)-len(all)/2)])
			f.apply(store.Receipt{Dropped: len(cut)}, drop(cut[0]))
			if cut[0] != root {
				f.wantSeal(root)
			}
			f.put(cut...)
		}
		if rng.IntN(3) == 0 {
			f.wantSeal(root)
		}
	}
}

// wantSeal compares the store's seal with one over its own walk, which check tests.
func (f *fixture) wantSeal(top *node.Node) {
	f.Helper()
	var want seal.Chain
	for n, err := range f.s.Walk(f.ctx, top.ID()) {
		f.ok(err)
		want.Append(n.ID(), n.Parent(), n.Kind(), n.Result().Digest())
	}
	if got, err := store.Seal(f.ctx, f.s, top.ID()); got != want.Digest || err != nil {
		f.Fatalf("Seal of %d nodes = %s, %v; want %s", want.Count, got, err, want.Digest)
	}
}

func testDeepChain(f *fixture) {
	nodes := f.chain("deep", 5000)
	f.want.Known = sample(f.want.Known)
	f.wantSeal(nodes[0])

	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	var last error
	for _, last = range f.s.Walk(ctx, nodes[0].ID()) {
		cancel()
	}
	f.wantErr("a long walk that is cancelled", last, context.Canceled)

	const keep = 300
	f.apply(store.Receipt{Dropped: len(nodes) - keep}, drop(nodes[keep]))
	f.expectGone(nodes[keep:]...)
}
