package seal

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/hashrope/rope/node"
)

// LogAlgorithm names the log seal in custody records.
const LogAlgorithm = "sha256:hashrope/v1:log"

const recordFormat = "hashrope/custody/v1"

// Record is one line of a custody file: a run seal or a checkpoint that a signer
// saw at some time. Make one with RunRecord or Checkpoint.Record.
type Record struct {
	Store     [16]byte  // the store's id; zero for a run seal from a store that has none
	Algorithm string    // Algorithm or LogAlgorithm
	Root      node.ID   // the top of the sealed subtree, in a run seal
	Size      int64     // the number of events, in a checkpoint
	Digest    [32]byte  // the run seal, or the root hash of the log
	Time      time.Time // by the signer's clock

	// These are set by Sign and ReadRecords.
	Sequence int64       // counted from 1
	Signer   string      // the key's name and id, as "NAME+ID"
	Hash     node.Digest // of the signed record, and through it of all before
}

// RunRecord returns the record of a run seal.
func RunRecord(store [16]byte, top node.ID, runSeal node.Digest, now time.Time) Record {
	return Record{Store: store, Algorithm: Algorithm, Root: top, Digest: runSeal, Time: now}
}

// Record returns the record of a checkpoint.
func (c Checkpoint) Record(now time.Time) Record {
	return Record{Store: c.Store, Algorithm: LogAlgorithm, Size: c.Tree.N, Digest: c.Tree.Hash, Time: now}
}

// Checkpoint returns the checkpoint in r, or false if r holds a run seal.
func (r Record) Checkpoint() (Checkpoint, bool) {
	if r.Algorithm != LogAlgorithm {
		return Checkpoint{}, false
	}
	return Checkpoint{Store: r.Store, Tree: tlog.Tree{N: r.Size, Hash: r.Digest}}, true
}

// Validate reports whether r is a complete run seal or a complete checkpoint.
func (r Record) Validate() error {
	c, isCheckpoint := r.Checkpoint()
	switch year := r.Time.UTC().Year(); {
	case r.Time.IsZero() || year < 0 || year > 9999:
		return errors.New("a custody record needs a time")
	case r.Digest == [32]byte{}:
		return errors.New("a custody record needs a digest")
	case isCheckpoint && r.Root.IsZero() && r.Store != [16]byte{}:
		return c.validate()
	case r.Algorithm == Algorithm && !r.Root.IsZero() && r.Size == 0:
		return nil
	}
	return errors.New("a custody record is a run seal with a root id, or a checkpoint with a store id")
}

// Sign makes r the record after previous, which is zero for the first of a
// file. It returns the record as it will be read back, and its line.
func (r Record) Sign(previous Record, signer note.Signer) (Record, []byte, error) {
	if err := r.Validate(); err != nil {
		return Record{}, nil, err
	}
	r.Time = r.Time.UTC()
	r.Sequence, r.Signer = previous.Sequence+1, keyID(signer.Name(), signer.KeyHash())
	l := r.line(previous.Hash)
	message, err := l.message()
	if err != nil {
		return Record{}, nil, err
	}
	signature, err := signer.Sign(message)
	if err != nil {
		return Record{}, nil, err
	}
	l.Signature = base64.StdEncoding.EncodeToString(signature)
	text, err := canonicalJSON(l)
	if err != nil {
		return Record{}, nil, err
	}
	r.Hash = sha256.Sum256(text)
	return r, append(text, '\n'), nil
}

type recordLine struct {
	Format    string `json:"format"`
	Sequence  int64  `json:"sequence"`
	Previous  string `json:"previous"`
	Store     string `json:"store_id"`
	Root      string `json:"root_id,omitempty"`
	Size      *int64 `json:"log_size,omitempty"`
	Algorithm string `json:"algorithm"`
	Digest    string `json:"digest"`
	Time      string `json:"time"`
	Signer    string `json:"signer"`
	Signature string `json:"signature,omitempty"`
}

// line returns r as it is written, without a signature.
func (r Record) line(previous node.Digest) recordLine {
	l := recordLine{
		Format: recordFormat, Sequence: r.Sequence, Algorithm: r.Algorithm, Signer: r.Signer,
		Previous: string(appendOptional(nil, previous)),
		Root:     string(appendOptional(nil, r.Root)),
		Digest:   hex.EncodeToString(r.Digest[:]),
		Time:     r.Time.UTC().Format(time.RFC3339Nano),
	}
	if r.Store != [16]byte{} {
		l.Store = hex.EncodeToString(r.Store[:])
	}
	if r.Algorithm == LogAlgorithm {
		l.Size = &r.Size
	}
	return l
}

// message returns what is signed. Its first line is no checkpoint's, so one key can sign both.
func (l recordLine) message() ([]byte, error) {
	l.Signature = ""
	text, err := canonicalJSON(l)
	return append([]byte(recordFormat+"\n"), text...), err
}

// openRecord verifies the line that follows previous.
func openRecord(text []byte, previous Record, verifiers []note.Verifier) (Record, error) {
	var given recordLine
	if err := json.Unmarshal(text, &given); err != nil {
		return Record{}, mismatch("not a custody record, or an edited one: %v", err)
	}
	if given.Format != recordFormat {
		return Record{}, mismatch("not a custody record that this version reads: its format is %.40q, not %q", given.Format, recordFormat)
	}
	r := Record{Sequence: given.Sequence, Algorithm: given.Algorithm, Signer: given.Signer}
	var follows node.Digest
	decodeHex(follows[:], given.Previous)
	decodeHex(r.Store[:], given.Store)
	decodeHex(r.Root[:], given.Root)
	decodeHex(r.Digest[:], given.Digest)
	r.Time, _ = time.Parse(time.RFC3339Nano, given.Time)
	if given.Size != nil {
		r.Size = *given.Size
	}
	signature, _ := base64.StdEncoding.DecodeString(given.Signature)

	l := r.line(follows)
	l.Signature = base64.StdEncoding.EncodeToString(signature)
	whole, ok := sameJSON(text, l)
	if !ok || r.Validate() != nil {
		return Record{}, mismatch("the record has a field that is missing, added, repeated or malformed")
	}
	message, err := l.message()
	if err != nil {
		return Record{}, fmt.Errorf("encode record: %w", err)
	}
	switch err := checkSignature("the record", message, signature, r.Signer, verifiers...); {
	case err != nil:
		return Record{}, err
	case r.Sequence != previous.Sequence+1:
		return Record{}, mismatch("found record %d where %d belongs: one was removed, moved or repeated", r.Sequence, previous.Sequence+1)
	case follows != previous.Hash:
		return Record{}, mismatch("record %d was signed after another record than the one before it", r.Sequence)
	}
	r.Hash = sha256.Sum256(whole)
	return r, nil
}
