package hashrope_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/node"
)

// An agent that keeps its history in a canon.List encodes each message once, and
// the store keeps each once.
func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir) //nolint:errcheck // an example
	ctx := context.Background()

	s := try(hashrope.Open(dir, hashrope.Options{}))
	defer s.Close() //nolint:errcheck // an example

	root := try(node.NewRoot("support-42"))
	check(s.Put(ctx, root))
	var history canon.List
	for at := root; history.Len() < 100; {
		check(history.Append(try(canon.Marshal(map[string]any{"role": "user", "content": fmt.Sprint("Question ", history.Len())}))))
		request := try(canon.Marshal(map[string]any{"model": "m", "messages": history}))
		at = try(node.New(node.Spec{Parent: at.ID(), Kind: node.ModelCall, Payload: request}))
		check(s.Put(ctx, at))
	}

	stats := try(s.Stats(ctx))
	fmt.Printf("%d nodes, %d%% of their bytes shared\n", stats.Nodes, 100*stats.SavedByInterning/stats.LogicalBytes)
	fmt.Println(try(hashrope.Verify(ctx, dir, hashrope.Options{}, hashrope.VerifyOptions{})).OK)
	// Output:
	// 101 nodes, 97% of their bytes shared
	// true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func try[T any](v T, err error) T {
	check(err)
	return v
}
