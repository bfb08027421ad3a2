package remote_test

import (
	"testing"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/internal/servertest"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/server"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/remote"
	"github.com/hashrope/rope/store/storetest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func connect(tb testing.TB, address string, opts remote.Options) *remote.Store {
	tb.Helper()
	s, err := remote.Open(tb.Context(), address, opts)
	check(tb, err)
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

func engine(tb testing.TB) *hashrope.Store {
	s := must(hashrope.Open(tb.TempDir(), hashrope.Options{}))
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

// served returns a client of a new server.
func served(tb testing.TB, s store.Store, opts server.Options) *remote.Store {
	socket, _ := servertest.Start(tb, "unix:"+servertest.Socket(tb), s, opts)
	return connect(tb, "unix:"+socket, remote.Options{})
}

func child(parent *node.Node, payload any) *node.Node {
	return must(node.New(node.Spec{Parent: parent.ID(), Kind: node.ModelCall, Payload: must(canon.Marshal(payload))}))
}

// The suite's reopen restarts the server and the engine. Batches over 1 MiB are streamed.
func TestConformance(t *testing.T) {
	storetest.Run(t, func(tb testing.TB) (store.Store, storetest.Reopen) {
		dir, address, clock := tb.TempDir(), "unix:"+servertest.Socket(tb), storetest.Clock(tb)
		shutDown := func() {}
		tb.Cleanup(func() { shutDown() })
		reopen := func() (store.Store, error) {
			shutDown()
			s, err := hashrope.Open(dir, hashrope.Options{Clock: clock})
			if err != nil {
				return nil, err
			}
			_, stop := servertest.Start(tb, address, s, server.Options{MaxBatchBytes: 1 << 20})
			shutDown = func() {
				stop()
				check(tb, s.Close())
			}
			return remote.Open(tb.Context(), address, remote.Options{})
		}
		return must(reopen()), reopen
	})
}
