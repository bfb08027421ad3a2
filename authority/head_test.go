package authority

import (
	"strings"
	"testing"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/store/memory"
)

func TestUpdateIsAllOrNone(t *testing.T) {
	f := newFixture(t)
	a, b := f.define("a"), f.define("b", acme.Task("a"))
	judge := acme.Key(KindVerifier, "judge")
	f.update(Revoke(specialist), Release(judge, "v1"))
	entries, none := f.entries(), uint64(0)
	for name, c := range map[string]struct {
		change Change
		want   error
	}{
		"a cycle":               {Define(a, Contract{Dependencies: []Key{b}}), ErrInvalid},
		"a misspelt dependency": {Define(a, Contract{Dependencies: []Key{acme.Key(KindFact, "rat")}}), ErrNotFound},
		"a choice of verifiers": {Define(a, Contract{Components: [][]Key{{judge, generalist}}}), ErrInvalid},
		"undoing itself":        {Define(a, Contract{Undoes: []string{"a"}}), ErrInvalid},
		"a value for a model":   {Set(generalist, text("x")), ErrInvalid},
		"no value":              {Change{Key: rate}, ErrInvalid},
		"an unknown kind":       {Set(acme.Key("rumour", "x"), text("x")), ErrInvalid},
		"revoking nothing":      {Revoke(acme.Key(KindTool, "x")), ErrNotFound},
		"lifting a revocation":  {Release(specialist, "s1"), ErrConflict},
		"an unexpected version": {Change{Key: rate, Value: text("x"), IfVersion: &none}, ErrConflict},
		"reopening what is not": {Reopen(acme.Task("x")), ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := f.Update(f.ctx, Set(policy, canon.Int(2)), c.change)
			wantErr(t, err, c.want)
			equal(t, "entries", f.entries(), entries)
		})
	}
}

func TestHeads(t *testing.T) {
	f := newFixture(t)
	task, contract := acme.Task("task"), Contract{Dependencies: []Key{rate}}
	heads := must(f.Update(f.ctx, Set(rate, canon.Int(2)), Set(rate, canon.Int(2)), Define(task, contract)))
	equal(t, "a repeated change", []uint64{heads[1].Version, heads[1].Seq, heads[2].Seq}, []uint64{2, 5, 6})
	f.update(Define(task, contract))

	must(f.Head(f.ctx, task)).Contract.Dependencies[0] = policy
	f.begin(task).Contract.Dependencies[0] = policy
	equal(t, "the head, after callers changed their copies", must(f.Head(f.ctx, task)), heads[2])

	var keys []Key
	for _, h := range collect(f.Heads(f.ctx, acme)) {
		keys = append(keys, h.Key)
	}
	equal(t, "heads", keys, []Key{policy, rate, generalist, specialist, task})
	for _, err := range f.Heads(f.ctx, "nowhere") {
		wantErr(t, err, ErrNotFound)
	}
}

func TestARevocationOutlastsLaterReleases(t *testing.T) {
	f := newFixture(t)
	_, err := f.Update(f.ctx, Revoke(specialist), Release(specialist, "s2"), Release(specialist, "s1"))
	wantErr(t, err, ErrConflict)

	f.update(Revoke(specialist), Release(specialist, "s2"), Release(specialist, "s3"))
	moved := New(memory.New(), f.opts)
	copyLedgers(moved.store, f.s)
	must(moved.Rebuild(f.ctx))
	for _, a := range []*Authority{f.Authority, f.other(), moved} {
		_, err = a.Update(f.ctx, Release(specialist, "s1"))
		wantErr(t, err, ErrConflict)
	}

	// A hash that was only replaced can come back, and the revocation is of one component.
	f.update(Release(specialist, "s2"), Release(generalist, "s1"))

	version := must(f.Head(f.ctx, specialist)).Version
	f.update(Change{Key: specialist, Hash: "s1", IfVersion: &version})
	f.update(Release(specialist, "s4"))
	f.update(Release(specialist, "s1"))
	equal(t, "hash", must(f.Head(f.ctx, specialist)).Hash, "s1")
}

func TestTheLongestNamesCanBeRevoked(t *testing.T) {
	f, long := newFixture(t), strings.Repeat("%", MaxName)
	key := Scope(long).Key(KindVerifier, long)
	f.update(Release(key, long), Revoke(key), Release(key, "next"))
	_, err := f.Update(f.ctx, Release(key, long))
	wantErr(t, err, ErrConflict)
}
