package storetest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store/memory"
	"github.com/hashrope/rope/store/storetest"
)

// A test of its own, such as one of recovery, can use the suite's way of comparing stores.
func ExampleState_Check() {
	ctx := context.Background()
	original, recovered := memory.New(), memory.New()
	root, err := node.NewRoot("demo")
	if err == nil {
		err = original.Put(ctx, root)
	}
	if err != nil {
		log.Fatal(err)
	}

	want, err := storetest.Snapshot(ctx, original)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(want.Check(ctx, original))
	fmt.Println(want.Check(ctx, recovered) != nil)
	// Output:
	// <nil>
	// true
}
