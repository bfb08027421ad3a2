package proxy

import (
	"container/list"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashrope/rope/govern"
)

// labels is the runs that a Proxy has been asked for.
type labels struct {
	mu      sync.Mutex
	byName  map[string]*label
	idle    list.List // of the labels that have an index and no user, least recently used first
	indexed int       // the weight of those
}

// label outlives the index of its run. It has the little that cannot be read back
// from the store: which attempt is this proxy's, and how far it is replayed.
type label struct {
	// Guarded by labels.mu:
	users  int
	weight int
	idle   *list.Element

	// Guarded by opening while there are users, and otherwise by labels.mu:
	opening sync.Mutex
	begun   bool
	attempt uint64
	served  *served
	run     *run // nil if it is put aside
}

// labelWeight is what an empty index takes, in calls.
const labelWeight = 8

// open returns the run of a label, which stays indexed until release is called.
func (p *Proxy) open(ctx context.Context, name string) (_ *run, release func(), err error) {
	l := p.labels.acquire(name)
	release = func() { p.labels.release(name, l, p.opts.MaxIndex) }
	r, err := p.load(ctx, name, l)
	if err != nil {
		release()
		return nil, nil, err
	}
	return r, release, nil
}

func (p *Proxy) load(ctx context.Context, name string, l *label) (*run, error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	if l.run != nil {
		return l.run, nil
	}
	budget, mode := p.opts.Budget, p.opts.Runtime.Mode
	if budget.Scope == "" {
		first, err := govern.RootID(name, 0)
		if err != nil {
			return nil, err
		}
		budget.Scope = first.String()
	}
	var top *govern.Run
	var err error
	if l.begun {
		top, err = p.rt.Open(ctx, name, l.attempt, budget)
	} else {
		top, err = p.rt.Start(ctx, name, budget)
	}
	if _, isMiss := errors.AsType[*govern.MissError](err); isMiss {
		return nil, missed.errorf("replay missed: there is no run %q", name)
	}
	if err != nil {
		return nil, err
	}
	if !l.begun {
		l.begun, l.attempt, l.served = true, top.Attempt(), new(served)
	}
	l.run, err = readRun(ctx, p.store, top, mode, l.served)
	return l.run, err
}

func (ls *labels) acquire(name string) *label {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byName[name]
	if l == nil {
		l = new(label)
		ls.byName[strings.Clone(name)] = l
	}
	ls.wake(l)
	l.users++
	return l
}

func (ls *labels) wake(l *label) {
	if l.idle != nil {
		ls.idle.Remove(l.idle)
		l.idle, ls.indexed = nil, ls.indexed-l.weight
	}
}

func (ls *labels) release(name string, l *label, limit int) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch l.users--; {
	case l.users > 0:
	case !l.begun:
		delete(ls.byName, name)
	case l.run == nil || l.run.stale.Load():
		l.run = nil
	default:
		l.weight = labelWeight + int(l.run.size.Load())
		l.idle, ls.indexed = ls.idle.PushBack(l), ls.indexed+l.weight
	}
	// The last run stays however large it is, or each of its requests would read it all.
	for ls.indexed > limit && ls.idle.Len() > 1 {
		oldest := ls.idle.Front().Value.(*label)
		ls.wake(oldest)
		oldest.run = nil
	}
}

func (ls *labels) names() []string {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Keys(ls.byName))
}
