package arbiter_test

import (
	"context"
	"fmt"
	"time"

	"github.com/hashrope/rope/arbiter"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/memory"
)

func Example() {
	ctx, s := context.Background(), memory.New()
	tenCents := arbiter.Charges{"usd": arbiter.MustParse("0.10")}
	team := arbiter.Budget{Scope: "team", Limits: arbiter.Charges{"usd": arbiter.MustParse("0.30")}, Estimates: tenCents}

	for _, id := range []string{"a", "b", "c", "d"} {
		_, err := s.Apply(ctx, store.Reserve{ID: id, Budgets: []arbiter.Budget{team}, Lease: time.Minute})
		if err == nil {
			// The paid call goes here.
			_, err = s.Apply(ctx, store.Settle{ID: id, Charges: tenCents})
		}
		fmt.Println(id, err)
	}
	// Output:
	// a <nil>
	// b <nil>
	// c <nil>
	// d budget "team" refuses 0.1 usd: 0 remaining
}
