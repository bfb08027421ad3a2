package proxy

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/hashrope/rope/arbiter"
	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/node"
)

// catch, when deferred, turns a panic into a failure. The user's code runs on our
// goroutines, where a panic would end the host.
func (p *Proxy) catch(what string, err *error) {
	if v := recover(); v != nil {
		*err = panicked.errorf("%s panicked: %v", what, v)
		// The value may quote a credential, so it is left to report.
		p.opts.Logger.Error(panicked.code, "in", what, "stack", string(debug.Stack()))
	}
}

// guardMeters gives the runtime a meter's panic as that meter's error. Were it to
// unwind the step, a call that is paid for would be neither recorded nor charged.
func (p *Proxy) guardMeters(meters []govern.Meter) []govern.Meter {
	meters = slices.Clone(meters)
	for i, m := range meters {
		what := fmt.Sprintf("meter %q", m.Name)
		meters[i].Estimate, meters[i].Charge = p.guard(what, m.Estimate), p.guard(what, m.Charge)
	}
	return meters
}

type measure = func(*govern.Metered) (arbiter.Amount, error)

func (p *Proxy) guard(what string, f measure) measure {
	if f == nil {
		return nil
	}
	return func(m *govern.Metered) (amount arbiter.Amount, err error) {
		var caught error
		defer func() {
			if caught != nil {
				err = caught
				p.broken.note(m, caught)
			}
		}()
		defer p.catch(what, &caught)
		return f(m)
	}
}

// brokenMeters carries the panic of a meter that had a result to that call's exchange.
// A meter gets no context, so a call is known by its request and its result; two that
// agree in both can stand for each other.
type brokenMeters struct {
	mu     sync.Mutex
	panics map[*govern.Metered]brokenCall
}

type brokenCall struct {
	request canon.Value
	result  node.Result
	err     error
}

func (b *brokenMeters) note(m *govern.Metered, err error) {
	if m.Result.IsZero() { // the request fails anyway
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.panics == nil {
		b.panics = map[*govern.Metered]brokenCall{}
	}
	b.panics[m] = brokenCall{m.Request, m.Result, err}
}

// take returns, once, the panic that was noted for a call, if any.
func (b *brokenMeters) take(request canon.Value, result node.Result) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for m, call := range b.panics {
		if call.result.Equal(result) && call.request.Equal(request) {
			delete(b.panics, m)
			return call.err
		}
	}
	return nil
}
