package seal

import (
	"encoding/hex"
	"encoding/json"
	"fmt"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const proofFormat = "hashrope/proof/v1"

// Proof is what a proof file shows: that Event stored a node, with its result
// digest, at Position in the log that Checkpoint seals. Of other events the file
// holds only hashes.
type Proof struct {
	Checkpoint Checkpoint
	Position   int64 // counted from 0
	Event      Event
}

type proofFile struct {
	Format     string      `json:"format"`
	Checkpoint string      `json:"checkpoint"`
	Position   int64       `json:"position"`
	Time       int64       `json:"time"`
	Node       string      `json:"node_id"`
	Result     string      `json:"result_digest"`
	Detail     string      `json:"meta_digest"`
	Path       []tlog.Hash `json:"path"`
}

func newProofFile(checkpoint string, position int64, e Event, path []tlog.Hash) proofFile {
	return proofFile{
		Format: proofFormat, Checkpoint: checkpoint, Position: position, Time: e.Time,
		Node:   hex.EncodeToString(e.Node[:]),
		Result: string(appendOptional(nil, e.Result)),
		Detail: string(appendOptional(nil, e.Detail)),
		Path:   append([]tlog.Hash{}, path...), // never null
	}
}

func (p Proof) check(path []tlog.Hash) error {
	tree := p.Checkpoint.Tree
	if tlog.CheckRecord(path, tree.N, tree.Hash, p.Position, p.Event.Leaf().Hash()) != nil {
		return mismatch("node %x is not event %d of the signed log", p.Event.Node, p.Position)
	}
	return nil
}

// Prove returns a proof file for a NodeEvent. It does not check the checkpoint's
// signature, which is left to whoever verifies the proof.
//
// hashes reads a log with at least as many events as the checkpoint. If that log,
// or the event, is not what was signed, the error matches ErrMismatch.
func Prove(signedCheckpoint []byte, position int64, event Event, hashes tlog.HashReader) ([]byte, error) {
	s, err := parseCheckpoint(signedCheckpoint)
	switch {
	case err != nil:
		return nil, err
	case event.Type != NodeEvent:
		return nil, fmt.Errorf("only the storing of a node can be proved, not a %s event", event.Type)
	case position < 0 || position >= s.Tree.N:
		return nil, fmt.Errorf("node %x is event %d, but the checkpoint covers only the first %d; sign a newer checkpoint", event.Node, position, s.Tree.N)
	}
	path, err := tlog.ProveRecord(s.Tree.N, position, hashes)
	if err != nil {
		return nil, err
	}
	if err := (Proof{s.Checkpoint, position, event}).check(path); err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(newProofFile(s.file, position, event, path), "", "  ")
	return append(data, '\n'), err
}

// VerifyProof checks a proof file with nothing but the public key. The layout of
// its JSON may have changed, and nothing else. Any fault of the file matches ErrMismatch.
func VerifyProof(data []byte, verifier note.Verifier) (Proof, error) {
	var f proofFile
	text, err := signedText(data)
	if err == nil {
		err = json.Unmarshal([]byte(text), &f)
	}
	if err != nil {
		return Proof{}, mismatch("not a proof, or an edited one: %v", err)
	}
	if f.Format != proofFormat {
		return Proof{}, mismatch("not a proof that this version reads: its format is %.40q, not %q", f.Format, proofFormat)
	}
	s, err := parseCheckpoint([]byte(f.Checkpoint))
	if err == nil {
		err = s.verify(verifier)
	}
	if err != nil {
		return Proof{}, fmt.Errorf("proof: %w", err)
	}
	p := Proof{Checkpoint: s.Checkpoint, Position: f.Position, Event: Event{Type: NodeEvent, Time: f.Time}}
	decodeHex(p.Event.Node[:], f.Node)
	decodeHex(p.Event.Result[:], f.Result)
	decodeHex(p.Event.Detail[:], f.Detail)
	if _, ok := sameJSON([]byte(text), newProofFile(s.file, p.Position, p.Event, f.Path)); !ok {
		return Proof{}, mismatch("the proof has a field that is missing, added, repeated or malformed")
	}
	if err := p.check(f.Path); err != nil {
		return Proof{}, err
	}
	return p, nil
}
