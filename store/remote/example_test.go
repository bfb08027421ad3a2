package remote_test

import (
	"context"
	"fmt"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/server"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/memory"
	"github.com/hashrope/rope/store/remote"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// This stands for "ropectl serve".
	opts := server.Options{Token: "a-long-random-text"}
	listener := must(server.Listen(ctx, "127.0.0.1:0", opts))
	go server.Serve(ctx, listener, memory.New(), opts) //nolint:errcheck // Open would fail

	s, err := remote.Open(ctx, "http://"+listener.Addr().String(), remote.Options{Token: opts.Token})
	if err != nil {
		panic(err)
	}
	defer func() { _ = s.Close() }()
	root := must(node.NewRoot("first"))
	receipt, err := s.Apply(ctx, store.Put{Node: root}, store.SetRef{Name: "head", Node: root.ID()})
	fmt.Println(receipt.Added, err)
	// Output: 1 <nil>
}
