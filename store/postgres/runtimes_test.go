package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hashrope/rope/authority"
	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/govern"
)

func TestGovernedHostsShareABudget(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	const hosts, limit = 3, 20
	var calls, replayed atomic.Int64
	work := func(mode govern.Mode, host int, answers *atomic.Int64) func() error {
		run := must(must(govern.New(s.open(), govern.Options{Mode: mode})).Open(ctx, "run", 0, govern.MustBudget(fmt.Sprint("steps=", limit))))
		return func() error {
			for step := 0; ; step++ {
				_, err := govern.Model(ctx, run, map[string]any{"host": host, "step": step}, func(context.Context) (int64, error) { return calls.Add(1), nil })
				if _, refused := errors.AsType[*govern.RefusalError](err); refused {
					return nil
				}
				if err != nil {
					return err
				}
				answers.Add(1)
			}
		}
	}
	var group errgroup.Group
	for host := range hosts {
		group.Go(work(govern.Record, host, new(atomic.Int64)))
	}
	s.ok(group.Wait())
	for host := range hosts {
		s.ok(work(govern.Replay, host, &replayed)())
	}
	if calls.Load() != limit || replayed.Load() != limit {
		t.Errorf("%d calls were made and %d replayed, under a limit of %d", calls.Load(), replayed.Load(), limit)
	}
}

func TestAuthoritiesAdmitATaskOnce(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	const shop authority.Scope = "shop"
	const tasks = 6
	price := shop.Key(authority.KindFact, "price")
	opts := authority.Options{Verifier: func(context.Context, authority.Case) error { return nil }}
	hosts := []*authority.Authority{authority.New(s.open(), opts), authority.New(s.open(), opts)}
	must(hosts[0].Update(ctx, authority.Set(price, canon.Int(100))))
	var group errgroup.Group
	for i := range tasks {
		task := shop.Task(fmt.Sprint(i))
		must(hosts[0].Update(ctx, authority.Define(task, authority.Contract{Dependencies: []authority.Key{price}, Once: true})))
		brief := must(hosts[1].Begin(ctx, task))
		for host, a := range hosts {
			group.Go(func() error {
				_, err := a.Admit(ctx, "worker", brief.Propose(fmt.Sprint(i, "-", host), brief.Head(price).Value))
				if _, second := errors.AsType[*authority.BlockedError](err); second {
					return nil
				}
				return err
			})
		}
	}
	s.ok(group.Wait())
	var effects atomic.Int64
	for _, a := range hosts {
		s.ok(a.Drain(ctx, func(context.Context, authority.Command) (canon.Value, error) { return canon.Int(effects.Add(1)), nil }, authority.DispatchOptions{}))
	}
	if effects.Load() != tasks {
		t.Errorf("%d tasks had %d effects", tasks, effects.Load())
	}
}
