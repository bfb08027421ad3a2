package govern_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/hashrope/rope/arbiter"
	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/transfer"
)

type object = map[string]any

var (
	ctx       = context.Background()
	unlimited govern.Budget
	replaying = govern.Options{Mode: govern.Replay}
	errBoom   = errors.New("boom")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func as[E error](t testing.TB, err error) E {
	t.Helper()
	e, found := errors.AsType[E](err)
	if !found {
		t.Fatalf("got %v, want a %T", err, e)
	}
	return e
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// readOnly hides all that writes, and every optional interface.
type readOnly struct{ store.Reader }

// open opens attempt 0 of the label "run". A replay gets no way to write.
func open(s store.Reader, opts govern.Options, budget string) *govern.Run {
	if opts.Mode == govern.Replay {
		s = readOnly{s}
	}
	return must(must(govern.New(s, opts)).Open(ctx, "run", 0, govern.MustBudget(budget)))
}

func returns[T any](v T) func(context.Context) (T, error) {
	return func(context.Context) (T, error) { return v, nil }
}

func fails(err error) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return "", err }
}

func never(context.Context) (string, error) { panic("the operation was called") }

// ask makes a model call whose answer is its question.
func ask(run *govern.Run, question string, opts ...govern.Option) error {
	return errOf(govern.Model(ctx, run, object{"q": question}, returns(question), opts...))
}

// recall makes the call of ask, which must not be run.
func recall(run *govern.Run, question string, opts ...govern.Option) (string, error) {
	return govern.Model(ctx, run, object{"q": question}, never, opts...)
}

// untimed prints charges without the seconds.
func untimed(c arbiter.Charges) string {
	c = maps.Clone(c)
	delete(c, govern.Seconds)
	return strings.TrimPrefix(fmt.Sprint(c), "map")
}

// balances prints each account as meter:settled+reserved.
func balances(s store.Reader) string {
	var all []string
	for _, a := range must(store.ReadLedger(ctx, s)).Accounts {
		all = append(all, fmt.Sprintf("%s:%s+%s", a.Meter, a.Settled, a.Reserved))
	}
	return strings.Join(all, " ")
}

func at(s store.Reader, run *govern.Run) *node.Node { return must(s.Get(ctx, run.Cursor())) }

func export(s store.Reader) string {
	var b strings.Builder
	must(transfer.ExportOps(ctx, &b, s))
	return b.String()
}

// flatRate is an exact meter.
func flatRate(cost string) []govern.Meter {
	return []govern.Meter{{Name: govern.USD, Estimate: func(*govern.Metered) (arbiter.Amount, error) { return arbiter.MustParse(cost), nil }}}
}
