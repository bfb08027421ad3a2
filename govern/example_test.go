package govern_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/store/memory"
)

func Example() {
	ctx, s := context.Background(), memory.New()
	for _, mode := range []govern.Mode{govern.Record, govern.Replay} {
		rt, err := govern.New(s, govern.Options{Mode: mode})
		if err != nil {
			log.Fatal(err)
		}
		run, err := rt.Start(ctx, "greeter", govern.MustBudget("steps=1"))
		if err != nil {
			log.Fatal(err)
		}
		for _, prompt := range []string{"hello", "again"} {
			answer, err := govern.Model(ctx, run, map[string]any{"model": "m", "prompt": prompt}, func(context.Context) (string, error) {
				fmt.Println("calling the model")
				return "hi", nil
			})
			if refusal, ok := errors.AsType[*govern.RefusalError](err); ok {
				answer = "out of " + refusal.Meter
			} else if err != nil {
				log.Fatal(err)
			}
			fmt.Println(mode, answer)
		}
	}
	// Output:
	// calling the model
	// record hi
	// record out of steps
	// replay hi
	// replay out of steps
}
