package httpapi_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/hashrope/rope/authority"
	"github.com/hashrope/rope/authority/httpapi"
	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/store/memory"
)

func check[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx, task := context.Background(), authority.Scope("shop").Task("restock")
	a := authority.New(memory.New(), authority.Options{
		Verifier: func(context.Context, authority.Case) error { return nil },
	})
	check(a.Update(ctx, authority.Define(task, authority.Contract{})))

	token := rand.Text()
	server := httptest.NewServer(check(httpapi.NewHandler(a, httpapi.Options{
		Credentials: []httpapi.Credential{{Submitter: "agent-1", Token: token}},
	})))
	defer server.Close()

	worker := &httpapi.Client{URL: server.URL, Token: token}
	brief := check(worker.Begin(ctx, task))
	verdict := check(worker.Admit(ctx, brief.Propose("order-1", canon.Int(12))))
	fmt.Println(verdict.Outcome, "from", verdict.Submitter)

	_, err := worker.Update(ctx, authority.Reopen(task))
	fmt.Println(err)
	// Output:
	// admitted from agent-1
	// forbidden: "agent-1" may only propose
}
