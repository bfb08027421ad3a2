// Package server offers a store.Store over HTTP, so that many processes, in any
// language, can write to one store and share its budgets.
//
// It trusts no client's hashes or JSON: every payload is checked and every id
// recomputed. A batch is applied at most once however often it is sent. Package
// store/remote is the Go client, openapi.json describes the API, and
// docs/server.md is the manual.
package server

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hashrope/rope/internal/cache"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// idleTimeout is longer than that of the clients, so that they are the ones to close.
const idleTimeout = 5 * time.Minute

type server struct {
	store store.Store
	opts  Options
	token [sha256.Size]byte // the hash of opts.Token, which has one length for all

	accepting context.Context // ends when the server is told to stop
	alive     context.Context // ends when the time to drain is up

	requests      *semaphore.Weighted
	streams       *semaphore.Weighted // the turn to apply a streamed batch
	maintenance   *semaphore.Weighted // the turn to verify, collect or compact
	memory, spool *budget
	outcomes      *outcomes
	bases         *cache.Cache[node.ID, *node.Node]
	metrics       *metrics
	stopped       atomic.Bool // the store has said that it takes no more writes
}

// Serve answers requests on a listener until ctx ends. It then takes no more, lets
// those in progress finish within Options.DrainTimeout, signs a last checkpoint if
// it keeps custody, and returns nil.
//
// It closes the listener. The store stays open, and is not used once Serve has returned.
func Serve(ctx context.Context, listener net.Listener, s store.Store, opts Options) error {
	defer func() { _ = listener.Close() }() // a second Close has nothing to say
	opts, err := opts.withDefaults()
	if err == nil {
		err = opts.permit(listener.Addr())
	}
	if err != nil {
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	}
	if opts.TLS != nil && listener.Addr().Network() != "unix" {
		listener = tls.NewListener(listener, opts.TLS)
	}
	accepting, stop := context.WithCancel(ctx)
	defer stop()
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	srv := &server{
		store: s, opts: opts, token: sha256.Sum256([]byte(opts.Token)), accepting: accepting, alive: alive,
		requests: semaphore.NewWeighted(int64(opts.MaxRequests)), streams: semaphore.NewWeighted(1), maintenance: semaphore.NewWeighted(1),
		memory: &budget{what: "memory", total: opts.MemoryBytes}, spool: &budget{what: "spool space", total: opts.SpoolBytes},
		outcomes: newOutcomes(opts.Clock), bases: cache.New[node.ID, *node.Node](basesBytes),
	}
	srv.metrics = newMetrics(srv)
	if err := opts.Registry.Register(srv.metrics); err != nil {
		return fmt.Errorf("register the server's metrics: %w", err)
	}
	defer opts.Registry.Unregister(srv.metrics)
	if opts.Custody.Path == "" {
		return srv.run(listener, kill)
	}
	return srv.keepCustody(func() error { return srv.run(listener, kill) })
}

// run serves until it is told to stop, and then drains. kill ends s.alive.
func (s *server) run(listener net.Listener, kill func()) error {
	conns := &connections{most: 4 * s.opts.MaxRequests, unused: map[net.Conn]bool{}}
	web := &http.Server{
		Handler: s.handler(), Protocols: new(http.Protocols), ConnState: conns.change,
		ReadHeaderTimeout: s.opts.StallTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 32 << 10,
		BaseContext: func(net.Listener) context.Context { return s.alive },
		ErrorLog:    slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelWarn),
	}
	web.Protocols.SetHTTP1(true) // a request to a connection keeps the bounds simple
	web.RegisterOnShutdown(conns.closeUnused)
	ended := make(chan error, 1)
	go func() { ended <- web.Serve(listener) }()
	if s.opts.Ready != nil {
		s.opts.Ready()
	}
	var err error
	select {
	case err = <-ended:
	case <-s.accepting.Done():
	}

	grace, cancel := context.WithTimeout(s.alive, s.opts.DrainTimeout)
	defer cancel()
	if errors.Is(web.Shutdown(grace), context.DeadlineExceeded) {
		s.opts.Logger.Warn("ending the requests that are still in progress", "after", s.opts.DrainTimeout)
	}
	kill()
	_ = web.Close() // Shutdown has closed the listener
	return errors.Join(err, s.requests.Acquire(context.WithoutCancel(s.alive), int64(s.opts.MaxRequests)))
}

// connections bounds the open connections, and knows those that have sent nothing
// yet, which would otherwise hold up a shutdown for seconds.
type connections struct {
	mu         sync.Mutex
	open, most int
	unused     map[net.Conn]bool
}

func (c *connections) change(conn net.Conn, state http.ConnState) {
	if state == http.StateIdle {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.unused, conn)
	switch state {
	case http.StateNew:
		if c.open++; c.open > c.most {
			_ = conn.Close()
		}
		c.unused[conn] = true
	case http.StateClosed:
		c.open--
	}
}

func (c *connections) closeUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.most = 0
	for conn := range c.unused {
		_ = conn.Close()
	}
}
