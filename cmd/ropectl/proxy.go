package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/govern/proxy"
	"github.com/hashrope/rope/internal/human"
	"github.com/hashrope/rope/internal/netrule"
	"github.com/hashrope/rope/server"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/memory"
)

// proxyTokenVariable is not the store's token, which would let an agent rewrite its own record.
const proxyTokenVariable = "HASHROPE_PROXY_TOKEN"

type proxyFlags struct {
	listen, upstream, mode, budget, prices string
	certFile, keyFile                      string
	credentials                            []string
	bodyMiB                                uint32
	drain                                  time.Duration
}

func init() {
	register(groupServe, func(a *app) *cobra.Command {
		var f proxyFlags
		cmd := &cobra.Command{
			Use:   "proxy",
			Short: "Record, replay and budget an agent by changing its base URL",
			Long: `Record, replay and budget model traffic until interrupted.

A request to /runs/LABEL/REST goes to the upstream at /REST, as a call of the run LABEL.
Record mode asks the upstream each time, replay never does, and hybrid does where there is no answer yet.

To listen beyond loopback it needs TLS and a token in ` + proxyTokenVariable + `,
which clients send in the header ` + proxy.HeaderToken + `.`,
			Example: `  ropectl proxy --upstream https://api.openai.com --budget steps=50
  OPENAI_BASE_URL=http://127.0.0.1:8787/runs/first/v1 python agent.py`,
			Args: between(0, 0),
			RunE: func(*cobra.Command, []string) error { return a.proxy(&f) },
		}
		flags := cmd.Flags()
		flags.StringVar(&f.listen, "listen", "127.0.0.1:8787", "`HOST:PORT` to listen on")
		flags.StringVar(&f.upstream, "upstream", "", "the provider's `URL`; replay needs none")
		flags.StringVar(&f.mode, "mode", govern.Record.String(), "record, hybrid or replay")
		flags.StringVar(&f.budget, "budget", "", "`limits` of each run, as in steps=50,tokens=200000,usd=2.50")
		flags.StringVar(&f.prices, "prices", "", "JSON `FILE` with each model's dollars for a million tokens")
		flags.StringSliceVar(&f.credentials, "credential", nil, "`NAME` of one more header or query parameter that holds a secret")
		flags.Uint32Var(&f.bodyMiB, "body-mib", proxy.DefaultMaxBody>>20, "largest request or reply")
		flags.DurationVar(&f.drain, "drain-timeout", server.DefaultDrainTimeout, "time for calls to finish after a signal")
		flags.StringVar(&f.certFile, "tls-cert", "", "certificate chain `FILE`, in PEM")
		flags.StringVar(&f.keyFile, "tls-key", "", "the certificate's private key `FILE`")
		cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
		return cmd
	})
}

func (f *proxyFlags) options(logger *slog.Logger) (opts proxy.Options, err error) {
	opts = proxy.Options{Credentials: f.credentials, MaxBody: int64(f.bodyMiB) << 20, Logger: logger}
	if opts.Runtime.Mode, err = govern.ParseMode(f.mode); err != nil {
		return opts, err
	}
	if opts.Budget, err = govern.ParseBudget(f.budget); err == nil && f.prices != "" {
		opts.Runtime.Prices, err = govern.ReadPrices(f.prices, nil)
	}
	return opts, err
}

func (a *app) proxy(f *proxyFlags) error {
	// The certificate and the log are set up as for serve.
	common, err := (&serveFlags{certFile: f.certFile, keyFile: f.keyFile}).options(a)
	if err != nil {
		return err
	}
	opts, err := f.options(common.Logger)
	if err != nil {
		return err
	}
	token := os.Getenv(proxyTokenVariable)
	build := func(s store.Reader) (p *proxy.Proxy, h http.Handler, err error) {
		if p, err = proxy.New(s, opts); err == nil {
			h, err = p.Handler(f.upstream, token)
		}
		return p, h, err
	}
	if _, _, err := build(memory.New()); err != nil { // first, so that a mistake creates no store
		return fmt.Errorf("%w\nsee \"ropectl proxy --help\"", err)
	}
	listener, err := listenForAgents(a.ctx, f.listen, token, common.TLS)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // serving has, if it got that far

	mode := creating
	if opts.Runtime.Mode == govern.Replay {
		mode = reading
	}
	return a.withStore(mode, func(s store.Store) error {
		p, h, err := build(s)
		if err != nil {
			return err
		}
		address := clientAddress(listener.Addr(), common.TLS != nil)
		_ = a.print(fields{"address": address, "mode": f.mode}, func() { a.line("%s mode at %s/runs/LABEL", f.mode, address) })
		_ = a.out.Flush() // a.out keeps the error
		if err := serveAgents(a.ctx, listener, h, f.drain, common.Logger); err != nil || mode != reading {
			return err
		}
		unused, err := p.Unused(context.WithoutCancel(a.ctx))
		for _, label := range slices.Sorted(maps.Keys(unused)) {
			a.warn("run %s: %s not replayed, from %s on", label, human.Count(len(unused[label]), "recorded call"), short(unused[label][0]))
		}
		return err
	})
}

func listenForAgents(ctx context.Context, address, token string, secure *tls.Config) (net.Listener, error) {
	switch host, _, err := net.SplitHostPort(address); {
	case err != nil:
		return nil, fmt.Errorf("--listen %s is not HOST:PORT", address)
	case !netrule.IsLoopback(host) && (token == "" || secure == nil):
		return nil, fmt.Errorf("listen on %s: beyond loopback the proxy needs a token and TLS, since it hands out stored answers\n"+
			"listen on 127.0.0.1, or set %s and give --tls-cert and --tls-key", address, proxyTokenVariable)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err == nil && secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, err
}

// serveAgents serves until ctx ends, and gives the calls in progress some time to
// finish. When it returns, those that did not are recorded as unknown outcomes.
func serveAgents(ctx context.Context, listener net.Listener, h http.Handler, drain time.Duration, logger *slog.Logger) error {
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	var conns sync.WaitGroup // one is closed only after its handler has returned
	web := &http.Server{
		Handler: h, ReadHeaderTimeout: server.DefaultStallTimeout, IdleTimeout: 5 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return alive },
		ErrorLog:    slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed:
				conns.Done()
			}
		},
	}
	ended := make(chan error, 1)
	go func() { ended <- web.Serve(listener) }()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(alive, drain)
	defer cancel()
	if errors.Is(web.Shutdown(grace), context.DeadlineExceeded) {
		logger.Warn("ending the calls that are still in progress", "after", drain)
	}
	kill()
	_ = web.Close() // Shutdown has closed the listener
	conns.Wait()
	return err
}
