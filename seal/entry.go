package seal

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/hashrope/rope/node"
)

// Algorithm names the run seal in manifests and custody records.
const Algorithm = "sha256:pollard/v1:seal"

// Chain is a run seal in the making. The zero Chain has no entries, and a copy
// is independent. After each node of a subtree is appended in walk order, Digest
// is the subtree's run seal.
type Chain struct {
	Count  uint64      // the number of entries
	Digest node.Digest // the last entry
}

// Append adds the entry of the next node. A zero parent or result is absent.
func (c *Chain) Append(id, parent node.ID, kind node.Kind, result node.Digest) {
	// The entry is canonical JSON as written: its keys are in order, and no value
	// needs an escape. The longest takes 384 bytes.
	var buf [384]byte
	b := append(buf[:0], "pollard/v1:seal\n"+`{"index":`...)
	b = strconv.AppendUint(b, c.Count, 10)
	b = append(append(b, `,"kind":"`...), kind.String()...)
	b = hex.AppendEncode(append(b, `","node_id":"`...), id[:])
	b = appendOptional(append(b, `","parent_id":"`...), parent)
	b = appendOptional(append(b, `","previous":"`...), c.Digest)
	b = appendOptional(append(b, `","result_digest":"`...), result)
	c.Digest = sha256.Sum256(append(b, `"}`...))
	c.Count++
}

// appendOptional appends a hash in hex, or nothing if it is zero.
func appendOptional(b []byte, hash [32]byte) []byte {
	if hash == [32]byte{} {
		return b
	}
	return hex.AppendEncode(b, hash[:])
}
