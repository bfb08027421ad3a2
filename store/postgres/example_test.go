package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/postgres"
)

// The address is like postgres://agent@db.example/agents?schema=hashrope.
func Example() {
	ctx := context.Background()
	s, err := postgres.Open(ctx, os.Getenv("HASHROPE_STORE"), postgres.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = s.Close() }()

	root, _ := node.NewRoot("support-1")
	// Of all the hosts that try this, one succeeds.
	receipt, err := s.Apply(ctx, store.CheckRef{Name: "current"}, store.Put{Node: root}, store.SetRef{Name: "current", Node: root.ID()})
	fmt.Println(receipt.Added, err)
}

// An address that could be misread is refused before any connection is made, and no
// error repeats a password.
func ExampleOpen() {
	_, err := postgres.Open(context.Background(), "postgres://agent:pass/word@db.example/agents", postgres.Options{})
	fmt.Println(err)
	// Output: the PostgreSQL address is ambiguous: in a name or a password, write @ as %40, / as %2F, ? as %3F and # as %23
}
