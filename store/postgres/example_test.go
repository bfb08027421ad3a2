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
