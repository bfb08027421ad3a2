package authority

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/hashrope"
)

var benchEntries = flag.Uint64("entries", 20_000, "the size of the larger ledger in benchmarks")

// BenchmarkLedger admits and dispatches durably in one scope of the engine, on a new
// ledger and on one of -entries, whose effects have all passed through the outbox.
//
//	go test ./authority -run '^$' -bench Ledger -benchtime 5000x -entries 1000000
func BenchmarkLedger(b *testing.B) {
	fleets := []*fleet{newFleet(b, 0), newFleet(b, *benchEntries)}
	for _, proposers := range []int{1, 64} {
		for _, f := range fleets {
			b.Run(fmt.Sprintf("proposers=%d/entries=%d", proposers, f.size), func(b *testing.B) {
				b.ReportAllocs()
				drafts := f.prepare(b.N)
				b.ResetTimer()
				f.admit(drafts, proposers)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "admissions/s")
			})
		}
	}
	for _, f := range fleets {
		b.Run(fmt.Sprintf("dispatch/entries=%d", f.size), func(b *testing.B) {
			f.dispatch()
			f.admit(f.prepare(b.N), 64)
			b.ResetTimer()
			f.dispatch()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "receipts/s")
		})
	}
}

type fleet struct {
	*fixture
	size  uint64
	tasks int
}

func newFleet(b *testing.B, size uint64) *fleet {
	s := must(hashrope.Open(b.TempDir(), hashrope.Options{}))
	f := &fleet{fixture: fixtureOn(b, s), size: size}
	b.Cleanup(func() { f.ok(s.Close()) })
	for f.entries() < size {
		f.admit(f.prepare(MaxItems), 64)
		f.dispatch()
	}
	return f
}

// prepare defines n tasks, and returns a proposal for each.
func (f *fleet) prepare(n int) []Proposal {
	changes, drafts := make([]Change, n), make([]Proposal, n)
	for i := range changes {
		f.tasks++
		changes[i] = Define(acme.Task(fmt.Sprint("invoice/", f.tasks)), Contract{
			Dependencies: []Key{policy, rate}, Components: [][]Key{{specialist, generalist}},
		})
	}
	for part := range slices.Chunk(changes, MaxItems) {
		f.update(part...)
	}
	for i, c := range changes {
		action := must(canon.Marshal(map[string]any{"pay": c.Key.Name, "cents": 1000 + i}))
		drafts[i] = must(f.Begin(f.ctx, c.Key)).Propose("pay/"+c.Key.Name, action)
	}
	return drafts
}

func (f *fleet) admit(drafts []Proposal, proposers int) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range proposers {
		wg.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(drafts)); i = next.Add(1) - 1 {
				if v := must(f.Admit(f.ctx, "worker", drafts[i])); v.Outcome != Admitted {
					panic(v)
				}
			}
		})
	}
	wg.Wait()
}

func (f *fleet) dispatch() {
	nothing := func(context.Context, Command) (canon.Value, error) { return canon.Value{}, nil }
	f.ok(f.Drain(f.ctx, nothing, DispatchOptions{Concurrency: 64}))
}
