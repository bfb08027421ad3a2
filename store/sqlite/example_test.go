package sqlite_test

import (
	"context"
	"fmt"

	"github.com/hashrope/rope/store/sqlite"
)

func Example() {
	ctx := context.Background()
	s, err := sqlite.Open(ctx, "testdata/governed.db", sqlite.Options{ReadOnly: true})
	if err != nil {
		fmt.Println(err)
		return
	}
	for run, err := range s.Runs(ctx, "") {
		fmt.Println(run.Label, run.Nodes, err)
	}
	fmt.Println(s.Close())
	// Output:
	// governed 11 <nil>
	// <nil>
}
