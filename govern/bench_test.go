package govern_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store/memory"
	"github.com/hashrope/rope/transfer"
)

type tinyRequest struct {
	Model string `json:"model"`
	Step  int    `json:"step"`
}

type tinyReply struct {
	Text  string       `json:"text"`
	Usage govern.Usage `json:"usage"`
}

func tinyStep(b *testing.B, run *govern.Run, i int) {
	if _, err := govern.Model(ctx, run, tinyRequest{"m", i}, func(context.Context) (tinyReply, error) {
		return tinyReply{"ok", govern.Usage{Input: 7, Output: 3}}, nil
	}); err != nil {
		b.Error(err)
	}
}

func BenchmarkRecordInMemory(b *testing.B) {
	for _, c := range [][2]string{{"unlimited", ""}, {"budgeted", "steps=1e9"}} {
		b.Run(c[0], func(b *testing.B) {
			run := open(memory.New(), govern.Options{}, c[1])
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				tinyStep(b, run, i)
			}
		})
	}
}

// BenchmarkReplayFromDisk opens a store and replays one whole run, for each iteration.
func BenchmarkReplayFromDisk(b *testing.B) {
	for _, steps := range []int{1000, 100_000} {
		b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) {
			recording, dir := memory.New(), b.TempDir()
			run := open(recording, govern.Options{}, "")
			for i := range steps {
				tinyStep(b, run, i)
			}
			s := must(hashrope.Open(dir, hashrope.Options{}))
			must(transfer.Merge(ctx, s, recording, transfer.MergeOptions{}))
			ok(b, s.Close())
			for b.Loop() {
				b.StopTimer()
				s = must(hashrope.Open(dir, hashrope.Options{ReadOnly: true}))
				b.StartTimer()
				run = open(s, replaying, "")
				for i := range steps {
					tinyStep(b, run, i)
				}
				b.StopTimer()
				ok(b, s.Close())
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*steps), "ns/step")
		})
	}
}

// BenchmarkReplayInMemory is the part of a replayed step that is not the store's,
// with the result decoded and left as it is.
func BenchmarkReplayInMemory(b *testing.B) {
	const steps = 1000
	s := memory.New()
	run := open(s, govern.Options{}, "")
	for i := range steps {
		tinyStep(b, run, i)
	}
	for name, step := range map[string]func(i int){
		"typed": func(i int) { tinyStep(b, run, i) },
		"raw":   func(i int) { must(run.Do(ctx, govern.Call{Kind: node.ModelCall, Input: tinyRequest{"m", i}}, nil)) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%steps == 0 {
					run = open(s, replaying, "")
				}
				step(i % steps)
			}
		})
	}
}

func BenchmarkBudgetedOnDisk(b *testing.B) {
	for _, workers := range []int{1, 64} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			s := must(hashrope.Open(b.TempDir(), hashrope.Options{}))
			run := open(s, govern.Options{}, "steps=1e9")
			var next atomic.Int64
			var all sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for worker := range workers {
				all.Go(func() {
					branch := must(run.Branch(ctx, uint64(worker), unlimited))
					for i := int(next.Add(1)); i <= b.N; i = int(next.Add(1)) {
						tinyStep(b, branch, i)
					}
				})
			}
			all.Wait()
			b.StopTimer()
			ok(b, s.Close())
		})
	}
}
