package seal_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
)

// TestDocumentedExamples pins the formats to the worked examples on their page.
func TestDocumentedExamples(t *testing.T) {
	page := strings.ReplaceAll(string(must(os.ReadFile("../docs/audit-formats.md"))), "\r\n", "\n")
	private, public := keyTexts("ops@example.com", 0)
	key, l := newKey("ops@example.com", 0), newAuditLog(3, -1)
	c := l.checkpoint(3)
	signed := must(c.Sign(key))
	first, firstLine, err1 := c.Record(noon).Sign(seal.Record{}, key)
	_, secondLine, err2 := seal.RunRecord(c.Store, l.events[0].Node, node.Digest{0x5e}, noon).Sign(first, key)
	if err1 != nil || err2 != nil {
		t.Fatal(err1, err2)
	}
	leaf := l.events[1].Leaf()
	for _, example := range []string{
		private + "\n", public + "\n", string(signed), string(must(seal.Prove(signed, 1, l.events[1], l))),
		fmt.Sprintf("body  %x\nleaf  %s\n", leaf.Body, leaf.Hash()), string(firstLine) + string(secondLine),
	} {
		if !strings.Contains(page, "\n"+example+"```") {
			t.Errorf("the page lacks this example:\n<<%s>>", example)
		}
	}
}

func ExampleOpenCheckpoint() {
	private, public, _ := seal.GenerateKey(nil, "ops@example.com")
	signer, _ := seal.ParseSigner([]byte(private))
	verifier, _ := seal.ParseVerifier([]byte(public))

	var log seal.Frontier
	log.Append(seal.Event{Type: seal.NodeEvent, Node: [32]byte{1}}.Leaf().Hash(), nil)
	signed, _ := seal.Checkpoint{Store: [16]byte{1}, Tree: log.Tree()}.Sign(signer)

	checkpoint, err := seal.OpenCheckpoint(signed, verifier)
	fmt.Println(checkpoint.Tree.N, err)

	edited := strings.Replace(string(signed), "\n1\n", "\n2\n", 1)
	_, err = seal.OpenCheckpoint([]byte(edited), verifier)
	fmt.Println(errors.Is(err, seal.ErrMismatch))
	// Output:
	// 1 <nil>
	// true
}
