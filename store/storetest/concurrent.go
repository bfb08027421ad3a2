package storetest

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

const workers = 8

// race runs work on several goroutines at once, and fails if any of them does.
func (f *fixture) race(work func(worker int) error) {
	f.Helper()
	errs := make([]error, workers)
	start := make(chan struct{})
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			<-start
			errs[w] = work(w)
		})
	}
	close(start)
	wg.Wait()
	f.ok(errors.Join(errs...))
}

func testRacingPuts(f *fixture) {
	root := f.chain("run", 1)[0]
	for range 10 {
		n := f.child(root)
		var added, conflicted, winner atomic.Int64
		f.race(func(w int) error {
			receipt, err := f.s.Apply(f.ctx, store.Put{Node: withResult(n, fmt.Sprint(w))}, patch(n, fmt.Sprintf(`{"w%d":true}`, w)))
			added.Add(int64(receipt.Added))
			conflicted.Add(int64(receipt.Conflicts))
			winner.Add(int64(w * receipt.Added))
			return err
		})
		got, err := f.s.Get(f.ctx, n.ID())
		f.ok(err)
		var fields map[string]any
		f.ok(got.Meta().Decode(&fields))
		listed, _ := fields["result_conflicts"].([]any)
		if added.Load() != 1 || conflicted.Load() != workers-1 || len(listed) != workers-1 || len(fields) != workers+1 {
			f.Fatalf("%d racing puts added %d nodes and %d conflicts, and left %s", workers, added.Load(), conflicted.Load(), got.Meta())
		}
		f.expect(withMeta(withResult(n, fmt.Sprint(winner.Load())), got.Meta().String()))
	}
}

func testReadersSeeWholeBatches(f *fixture) {
	const size = 4
	root := f.chain("run", 1)[0]
	var batches [workers / 2][20][]*node.Node
	for w := range batches {
		for i := range batches[w] {
			for range size {
				batches[w][i] = append(batches[w][i], f.child(root))
			}
			f.expect(batches[w][i]...)
		}
	}
	var finished atomic.Int64
	write := func(w int) error {
		defer finished.Add(1)
		for _, batch := range batches[w] {
			if _, err := f.s.Apply(f.ctx, append(puts(batch[0]), nil)...); !errors.Is(err, store.ErrInvalid) {
				return errors.Join(errors.New("a bad batch was not refused as invalid"), err)
			}
			if _, err := f.s.Apply(f.ctx, puts(batch...)...); err != nil {
				return err
			}
			if _, err := f.s.Get(f.ctx, batch[size-1].ID()); err != nil {
				return fmt.Errorf("just after its put: %w", err)
			}
		}
		return nil
	}
	f.race(func(w int) error {
		if w < len(batches) {
			return write(w)
		}
		for before := 0; finished.Load() < int64(len(batches)); runtime.Gosched() {
			children, err := f.s.Children(f.ctx, root.ID())
			if err := errors.Join(err, errOf(store.Seal(f.ctx, f.s, root.ID()))); err != nil {
				return err
			}
			if len(children)%size != 0 || len(children) < before {
				return fmt.Errorf("saw %d children after %d, though each batch adds %d", len(children), before, size)
			}
			before = len(children)
		}
		return nil
	})
}

// testCloseAmongWriters checks that a put which races Close is either stored or refused.
func testCloseAmongWriters(f *fixture) {
	root := f.chain("run", 1)[0]
	var nodes [workers][20]*node.Node
	for w := range nodes {
		for i := range nodes[w] {
			nodes[w][i] = f.child(root)
		}
	}
	var stored [workers]int
	f.race(func(w int) error {
		for i, n := range nodes[w] {
			if w < 2 && i == 5 {
				return f.s.Close()
			}
			switch err := f.s.Put(f.ctx, n); {
			case errors.Is(err, store.ErrClosed) && !errors.Is(err, store.ErrOutcomeUnknown):
				return nil
			case err != nil:
				return err
			}
			stored[w]++
		}
		return nil
	})
	f.close()
	for w, count := range stored {
		f.expect(nodes[w][:count]...)
	}
}

// testRacingSwaps extends one chain by compare-and-swap. A lost update would fork it.
func testRacingSwaps(f *fixture) {
	const each = 8
	chain := f.chain("run", workers*each+1)
	next := map[node.ID]*node.Node{}
	for _, n := range chain[1:] {
		next[n.Parent()] = n
	}
	f.apply(store.Receipt{Dropped: workers * each}, drop(chain[1]), setRef("head", chain[0]))
	f.race(func(int) error {
		for wins := 0; wins < each; {
			head, err := f.s.Ref(f.ctx, "head")
			if err != nil {
				return err
			}
			n := next[head]
			receipt, err := f.s.Apply(f.ctx, store.Put{Node: n}, store.CheckRef{Name: "head", Node: head}, setRef("head", n))
			if _, lost := errors.AsType[*store.RefConflictError](err); lost {
				continue
			}
			if err != nil || receipt.Added != 1 {
				return errors.Join(fmt.Errorf("the swap from %s added %d nodes", head, receipt.Added), err)
			}
			wins++
		}
		return nil
	})
	f.want.Refs["head"] = chain[workers*each].ID()
}
