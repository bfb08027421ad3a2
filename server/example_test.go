package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/hashrope/rope/server"
	"github.com/hashrope/rope/store/memory"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	opts := server.Options{Token: "a-long-random-text"}
	listener, err := server.Listen(ctx, "127.0.0.1:0", opts)
	if err != nil {
		panic(err)
	}
	go func() {
		defer stop()
		reply, err := http.Get("http://" + listener.Addr().String() + "/healthz")
		if err != nil {
			panic(err)
		}
		text, _ := io.ReadAll(reply.Body)
		fmt.Print(string(text))
	}()
	fmt.Println(server.Serve(ctx, listener, memory.New(), opts))
	// Output:
	// {"ok":true}
	// <nil>
}
