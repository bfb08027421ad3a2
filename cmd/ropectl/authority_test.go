package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/hashrope/rope/authority"
	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/hashrope"
)

// An effect that is admitted and sent after the store was opened is not unauthorized.
func TestReconcileBesideALiveDispatcher(t *testing.T) {
	ctx, dir, task := t.Context(), t.TempDir(), authority.Scope("acme").Task("task")
	open := func(opts hashrope.Options) *hashrope.Store {
		s, err := hashrope.Open(dir, opts)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	live := authority.New(open(hashrope.Options{}), authority.Options{Verifier: func(context.Context, authority.Case) error { return nil }})
	_, defineErr := live.Update(ctx, authority.Define(task, authority.Contract{}))
	reader := open(hashrope.Options{ReadOnly: true})

	brief, beginErr := live.Begin(ctx, task)
	_, admitErr := live.Admit(ctx, "worker", brief.Propose("e", canon.Int(1)))
	drainErr := live.Drain(ctx, func(_ context.Context, c authority.Command) (canon.Value, error) { return c.Action, nil }, authority.DispatchOptions{})
	if err := errors.Join(defineErr, beginErr, admitErr, drainErr); err != nil {
		t.Fatal(err)
	}
	journal := &refreshAtEnd{ctx, strings.NewReader(`{"effect_id":"e"}`), reader}
	if r, err := authority.New(reader, authority.Options{}).Reconcile(ctx, journal); err != nil || !r.OK || r.Matched != 1 {
		t.Fatalf("got %+v and %v, want one match", r, err)
	}
}
