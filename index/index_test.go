package index_test

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashrope/rope/arbiter"
	"github.com/hashrope/rope/index"
	"github.com/hashrope/rope/internal/simfs"
	"github.com/hashrope/rope/node"
)

func open(fs *simfs.FS, mode index.Mode) *index.Index {
	ix, err := index.Open("/index", mode, index.Options{FS: fs, Logger: slog.New(slog.DiscardHandler), CacheBytes: 1 << 20, FilterBytes: 1 << 10, FlushKeys: 700})
	if err != nil {
		panic(err)
	}
	return ix
}

// A scan merges the caller's layer, the index's layers and Pebble, each with deletions, a page at a time.
func TestScansAgreeWithAMap(t *testing.T) {
	r, model := rand.New(rand.NewPCG(1, 1)), map[string]string{}
	ix := open(simfs.New(), index.ReadWrite)
	defer ix.Close() //nolint:errcheck // nothing is kept
	var mark index.Mark
	for round := range 150 {
		layer := index.NewLayer()
		ledger := index.Ledger{View: ix.View(layer), Layer: layer}
		for range r.IntN(200) {
			key := fmt.Sprint(r.IntN(1500))
			if got, _, err := ledger.Get(key); err != nil || got != model[key] {
				t.Fatalf("round %d: Get(%s) = %q, %v; want %q", round, key, got, err, model[key])
			}
			set := ledger.Set
			if model[key] == "" && r.IntN(4) > 0 {
				set = ledger.Create
			}
			if model[key] = fmt.Sprint(round); r.IntN(2) == 0 {
				_ = set(key, model[key]) // a layer cannot fail
			} else {
				delete(model, key)
				_ = ledger.Delete(key) // likewise
			}
		}
		from, to, limit := fmt.Sprint(r.IntN(50)), fmt.Sprint(r.IntN(100)), 1+r.IntN(1<<r.IntN(10))
		var want []arbiter.KV
		for _, key := range slices.Sorted(maps.Keys(model)) {
			if from <= key && key < to && len(want) < limit {
				want = append(want, arbiter.KV{Key: key, Value: model[key]})
			}
		}
		if got, err := ledger.Scan(from, to, limit); err != nil || !slices.Equal(got, want) {
			t.Fatalf("round %d: Scan(%s, %s, %d) = %v, %v; want %v", round, from, to, limit, got, err, want)
		}
		ledger.View.Close()
		mark.Log.Append([32]byte{1}, nil)
		ix.Publish(layer, &mark)
	}
}

func Example() {
	fs := simfs.New()
	ix := open(fs, index.ReadWrite)
	layer, mark := index.NewLayer(), index.Mark{}
	layer.SetSlot(node.ID{7}, index.Node{Event: 1})
	mark.Log.Append([32]byte{1}, nil)
	ix.Publish(layer, &mark)
	fmt.Println(ix.Flush(), ix.Close())

	reopened := open(fs, index.ReadOnly)
	view := reopened.View()
	fmt.Println(view.Slot(node.ID{7}, 0))
	view.Close()
	fmt.Println(reopened.Size(), reopened.Close())
	// Output:
	// <nil> <nil>
	// {1 0} <nil>
	// 1 <nil>
}
