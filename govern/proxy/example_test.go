package proxy_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/govern/proxy"
	"github.com/hashrope/rope/store/memory"
)

func Example() {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Println("the provider is called")
		fmt.Fprint(w, `{"choices":[{"message":{"content":"Hello"}}]}`)
	}))

	s := memory.New()
	for _, mode := range []govern.Mode{govern.Record, govern.Replay} {
		p, err := proxy.New(s, proxy.Options{Runtime: govern.Options{Mode: mode}, Budget: govern.MustBudget("steps=10")})
		if err != nil {
			log.Fatal(err)
		}
		client := &http.Client{Transport: p.Transport("greeting")} // give this to an SDK
		resp, err := client.Post(provider.URL+"/v1/chat/completions", "application/json",
			strings.NewReader(`{"model":"small","messages":[{"role":"user","content":"Hi"}]}`))
		if err != nil {
			log.Fatal(err)
		}
		answer, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		fmt.Printf("%s: %s\n", mode, answer)
	}
	provider.Close()
	// Output:
	// the provider is called
	// record: {"choices":[{"message":{"content":"Hello"}}]}
	// replay: {"choices":[{"message":{"content":"Hello"}}]}
}
