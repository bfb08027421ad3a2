// Command first opens a store, puts two nodes and gets one back.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/node"
)

func main() {
	ctx := context.Background()
	s := must(hashrope.Open(".hashrope", hashrope.Options{}))

	root := must(node.NewRoot("first"))
	call := must(node.New(node.Spec{
		Parent:  root.ID(),
		Kind:    node.ModelCall,
		Payload: must(canon.Marshal(map[string]any{"model": "m", "prompt": "Hello"})),
		Result:  must(node.MarshalResult("Hi")),
	}))
	check(s.Put(ctx, root)) // returns once it would survive power loss
	check(s.Put(ctx, call))

	got := must(s.Get(ctx, call.ID()))
	fmt.Println(got.Payload(), got.Result()) // {"model":"m","prompt":"Hello"} "Hi"
	check(s.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
