package proxy

import "runtime/debug"

// catch, when deferred, turns a panic into a failure. The user's code runs on our
// goroutines, where a panic would end the host.
func (p *Proxy) catch(what string, err *error) {
	if v := recover(); v != nil {
		*err = panicked.errorf("%s panicked: %v", what, v)
		// The value may quote a credential, so it is left to report.
		p.opts.Logger.Error(panicked.code, "in", what, "stack", string(debug.Stack()))
	}
}
