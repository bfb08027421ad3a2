package custody_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/hashrope/rope/custody"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
)

func Example() {
	dir, err := os.MkdirTemp("", "custody")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory
	path := filepath.Join(dir, "custody.jsonl")

	private, _, err := seal.GenerateKey(nil, "ops@example.com")
	if err != nil {
		log.Panic(err)
	}
	key, err := seal.ParseSigner([]byte(private))
	if err != nil {
		log.Panic(err)
	}

	// A real root and its seal come from store.Resolve and store.Seal.
	record := seal.RunRecord([16]byte{}, node.ID{1}, node.Digest{2}, time.Now())
	if _, err := custody.Append(context.Background(), path, record, custody.Options{Signer: key}); err != nil {
		log.Panic(err)
	}

	for r, err := range custody.Read(path, key.Verifier()) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(r.Sequence, r.Algorithm)
	}
	// Output: 1 sha256:pollard/v1:seal
}
