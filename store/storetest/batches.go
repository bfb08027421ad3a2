package storetest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

func testBatchSeesItself(f *fixture) {
	old := f.chain("old", 3)
	root := f.root("new")
	a := withResult(f.child(root), `1`)
	brief := f.child(a)
	f.apply(store.Receipt{Added: 3, Conflicts: 1, Dropped: 1},
		append(puts(root, a, a, withResult(a, `2`), brief), patch(a, `{"x":1}`), patch(brief, `{"x":1}`), patch(a, `{"y":2}`), drop(brief))...)
	f.expect(root, withMeta(a, `{"x":1,"y":2,`+conflicts(`2`)+`}`))
	f.check()

	// A drop takes old and new nodes alike, and what is put after it starts afresh.
	again, leaf := withResult(old[1], `"again"`), f.child(old[1])
	f.apply(store.Receipt{Added: 3, Dropped: 3},
		slices.Concat(puts(f.child(old[2])), []store.Op{patch(old[1], `{"x":1}`), drop(old[1])}, puts(again, leaf))...)
	f.expectGone(old[2])
	f.expect(again, leaf)
	f.check()

	f.wantErr("put under a node just dropped", f.refuse(drop(again), store.Put{Node: f.child(leaf)}), store.ErrNotFound)
	f.wantErr("patch of a node just dropped", f.refuse(drop(old[0]), patch(leaf, `{"x":1}`)), store.ErrNotFound)
	f.wantErr("a child before its parent", f.refuse(puts(f.child(brief), brief)...), store.ErrNotFound)

	f.apply(store.Receipt{Added: 3, Dropped: 4}, drop(root), store.Put{Node: root}, store.Put{Node: a}, drop(root), store.Put{Node: root})
	f.expectGone(a)
}

// failing is an operation that fails any batch, and its error.
type failing struct {
	op  store.Op
	err error
}

// refuseAtEachPosition spoils a good batch with each operation at each position.
func (f *fixture) refuseAtEachPosition(good []store.Op, bad ...failing) {
	f.Helper()
	for i := range len(good) + 1 {
		for _, b := range bad {
			err := f.refuse(slices.Insert(slices.Clone(good), i, b.op)...)
			f.wantErr(fmt.Sprintf("%T at position %d", b.op, i), err, b.err)
		}
	}
}

func testAtomicity(f *fixture) {
	kept, doomed := f.chain("kept", 3), f.chain("doomed", 2)
	root, unknown := f.root("new"), f.root("unknown")
	long := `{"message":` + message(rand.New(rand.NewPCG(1, 2)), 3000) + `}`
	added := []*node.Node{root, f.node(root, node.ModelCall, 0, long), withResult(f.child(kept[1]), long)}
	good := append(puts(added...), patch(kept[0], `{"x":1}`), store.Put{Node: withResult(kept[1], `1`)}, drop(kept[2]), drop(doomed[0]))
	f.refuseAtEachPosition(good,
		failing{store.Put{Node: f.child(unknown)}, store.ErrNotFound},
		failing{patch(unknown, `{"x":1}`), store.ErrNotFound},
		failing{store.Put{}, store.ErrInvalid},
		failing{store.Put{Node: new(node.Node)}, store.ErrInvalid},
		failing{nil, store.ErrInvalid})

	// A store that remembered content from a refused batch would now point at nothing.
	f.apply(store.Receipt{Added: 3, Conflicts: 1, Dropped: 3}, good...)
	f.expect(append(added, withMeta(kept[0], `{"x":1}`), withMeta(kept[1], `{`+conflicts(`1`)+`}`))...)
	f.expectGone(kept[2], doomed[0], doomed[1])
}

// stream yields ops, and then what end returns unless that is nil. It can be read once.
func (f *fixture) stream(ops []store.Op, end func() error) iter.Seq2[store.Op, error] {
	read := false
	return func(yield func(store.Op, error) bool) {
		if read {
			f.Errorf("the stream was read twice")
		}
		read = true
		for _, op := range ops {
			if !yield(op, nil) {
				return
			}
		}
		if err := end(); err != nil {
			yield(nil, err)
		}
	}
}

func testStream(f *fixture) {
	rng := rand.New(rand.NewPCG(1, 3))
	nodes := []*node.Node{f.root("run")}
	for range 150 { // 3 MB
		nodes = append(nodes, withResult(f.child(nodes[rng.IntN(len(nodes))]), message(rng, 20_000)))
	}
	brief := f.child(nodes[1])
	ops := slices.Concat(puts(nodes[:2]...), puts(brief), puts(nodes...), []store.Op{patch(nodes[1], `{"x":1}`), drop(brief)})
	done := func() error { return nil }

	errSource := errors.New("the source failed")
	_, err := store.ApplyStream(f.ctx, f.s, f.stream(ops, func() error { return errSource }))
	f.wantErr("a stream that fails", err, errSource)
	_, err = store.ApplyStream(f.ctx, f.s, f.stream(slices.Concat(ops, puts(f.child(brief), brief)), done))
	f.wantErr("a stream with an orphan", err, store.ErrNotFound)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	_, err = store.ApplyStream(ctx, f.s, func(yield func(store.Op, error) bool) {
		for i := 0; i < len(ops) && yield(ops[i], nil); i++ {
			if i == 2 {
				cancel()
			}
		}
	})
	f.wantErr("a stream that is cancelled", err, context.Canceled)
	f.check()

	// Neither a later commit nor a reopen may bring the abandoned batches to life.
	f.chain("later", 2)
	f.restart()
	f.check()

	for _, test := range []struct {
		ops  []store.Op
		want store.Receipt
	}{{nil, store.Receipt{}}, {ops, store.Receipt{Added: len(nodes) + 1, Dropped: 1}}} {
		if got, err := store.ApplyStream(f.ctx, f.s, f.stream(test.ops, done)); got != test.want || err != nil {
			f.Fatalf("ApplyStream = %+v, %v; want %+v", got, err, test.want)
		}
	}
	f.expect(append(nodes, withMeta(nodes[1], `{"x":1}`))...)
}
