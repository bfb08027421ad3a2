package memory_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/memory"
	"github.com/hashrope/rope/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(t testing.TB) (store.Store, storetest.Reopen) {
		return memory.NewWith(memory.Options{Clock: storetest.Clock(t)}), nil
	})
}

func TestArbiterInRealTime(t *testing.T) {
	storetest.Run(t, func(testing.TB) (store.Store, storetest.Reopen) { return memory.New(), nil }, storetest.Arbiter)
}

// tree returns a root and n nodes below it: each under the one before, or all under the root.
func tree(t testing.TB, n int, deep bool) []*node.Node {
	root, err := node.NewRoot("run")
	nodes := []*node.Node{root}
	for i := 0; i < n && err == nil; i++ {
		parent := root
		if deep {
			parent = nodes[i]
		}
		var next *node.Node
		next, err = node.New(node.Spec{Parent: parent.ID(), Kind: node.Note, Attempt: uint64(i), Payload: root.Payload()})
		nodes = append(nodes, next)
	}
	if err != nil {
		t.Fatal(err)
	}
	return nodes
}

// TestLargeTrees would not finish if any step were quadratic.
func TestLargeTrees(t *testing.T) {
	for _, deep := range []bool{true, false} {
		s, nodes := memory.New(), tree(t, 100_000, deep)
		for _, n := range nodes {
			if err := s.Put(t.Context(), n); err != nil {
				t.Fatal(err)
			}
		}
		var drops []store.Op
		for n, err := range s.Walk(t.Context(), nodes[0].ID()) {
			if err != nil {
				t.Fatal(err)
			}
			drops = append(drops, store.Drop{Top: n.ID()})
		}
		if receipt, err := s.Apply(t.Context(), drops[1:]...); receipt.Dropped != len(nodes)-1 || len(drops) != len(nodes) || err != nil {
			t.Errorf("deep %v: walked %d nodes and dropped %d, %v", deep, len(drops), receipt.Dropped, err)
		}
	}
}

func BenchmarkPut(b *testing.B) {
	for name, deep := range map[string]bool{"deep": true, "wide": false} {
		b.Run(name, func(b *testing.B) {
			s, nodes := memory.New(), tree(b, b.N, deep)
			b.ReportAllocs()
			b.ResetTimer()
			for _, n := range nodes {
				if err := s.Put(b.Context(), n); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func Example() {
	ctx := context.Background()
	s := memory.New()

	root, err := node.NewRoot("demo")
	if err != nil {
		log.Fatal(err)
	}
	payload, err := canon.Parse([]byte(`{"text": "hello"}`))
	if err != nil {
		log.Fatal(err)
	}
	note, err := node.New(node.Spec{Parent: root.ID(), Kind: node.Note, Payload: payload})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := s.Apply(ctx, store.Put{Node: root}, store.Put{Node: note}); err != nil {
		log.Fatal(err)
	}

	for n, err := range s.Walk(ctx, root.ID()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(n.Kind(), n.Payload())
	}
	// Output:
	// root {"run":"demo"}
	// note {"text":"hello"}
}
