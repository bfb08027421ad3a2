// Budget has workers race for one dollar limit. Each tries one model call of a
// known cost, from its own branch of one run, and exactly as many get through as
// the limit pays for. It needs no network.
//
//	go run ./examples/budget --store DIR --workers 50 --limit 100 --cost 7
//
// Each invocation records a new attempt of the run "budget", with a limit of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashrope/rope/arbiter"
	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/hashrope"
)

type config struct {
	dir         string
	workers     uint
	limit, cost arbiter.Amount
}

func race(ctx context.Context, out io.Writer, c config) (err error) {
	s, err := hashrope.Open(c.dir, hashrope.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	// A meter with only an estimate is exact: what it reserves is what it charges.
	flatRate := govern.Meter{Name: govern.USD, Estimate: func(*govern.Metered) (arbiter.Amount, error) { return c.cost, nil }}
	rt, err := govern.New(s, govern.Options{Meters: []govern.Meter{flatRate}})
	if err != nil {
		return err
	}
	run, err := rt.Start(ctx, "budget", govern.Budget{Limits: arbiter.Charges{govern.USD: c.limit}})
	if err != nil {
		return err
	}

	var calls, refusals atomic.Int64
	var workers sync.WaitGroup
	failures := make([]error, c.workers)
	for i := range c.workers {
		workers.Go(func() {
			branch, err := run.Branch(ctx, uint64(i), govern.Budget{})
			if err == nil {
				_, err = govern.Model(ctx, branch, map[string]any{"model": "flat-rate", "worker": i}, func(context.Context) (string, error) {
					calls.Add(1)
					return "done", nil
				})
			}
			if _, refused := errors.AsType[*govern.RefusalError](err); refused {
				refusals.Add(1)
			} else {
				failures[i] = err
			}
		})
	}
	workers.Wait()

	report, err := run.Report(ctx)
	if err = errors.Join(append(failures, err)...); err != nil {
		return err
	}
	spent := report.Spent[govern.USD]
	fmt.Fprintf(out, "admitted %d, refused %d, spent %s of %s, remaining %s\n", calls.Load(), refusals.Load(), spent, c.limit, c.limit.Sub(spent))
	return nil
}

func parse(args []string) (c config, _ error) {
	flags := flag.NewFlagSet("budget", flag.ContinueOnError)
	flags.StringVar(&c.dir, "store", ".hashrope", "`directory` of the store")
	flags.UintVar(&c.workers, "workers", 50, "number of goroutines")
	flags.TextVar(&c.limit, "limit", arbiter.Whole(100), "the run's limit, in `dollars`")
	flags.TextVar(&c.cost, "cost", arbiter.Whole(7), "the cost of a call, in `dollars`")
	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
		fmt.Fprintln(flags.Output(), err)
	}
	return c, err
}

func main() {
	c, err := parse(os.Args[1:])
	if err == nil {
		if err = race(context.Background(), os.Stdout, c); err != nil {
			fmt.Fprintln(os.Stderr, "budget:", err)
		}
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		os.Exit(2)
	}
}
