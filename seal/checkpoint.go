package seal

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	originPrefix = "hashrope/"
	maxLogSize   = 1<<len(Frontier{}.Peaks) - 1
)

// Checkpoint is the log seal of a store at one moment: the number of events and
// the root of their Merkle tree.
type Checkpoint struct {
	Store [16]byte // the store's id
	Tree  tlog.Tree
}

func (c Checkpoint) text() string {
	return fmt.Sprintf("%s%x\n%d\n%s\n", originPrefix, c.Store, c.Tree.N, c.Tree.Hash)
}

func (c Checkpoint) validate() error {
	if c.Tree.N < 0 || c.Tree.N > maxLogSize {
		return fmt.Errorf("no log has %d events", c.Tree.N)
	}
	return nil
}

// Sign returns c as a signed note in the C2SP tlog-checkpoint format.
func (c Checkpoint) Sign(signer note.Signer) ([]byte, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: c.text()}, signer)
}

// Extends returns nil if c's log is earlier's with nothing but events appended,
// and ErrMismatch if it is shorter, differs, or is another store's. hashes reads
// c's log; an error from it is returned as it is.
func (c Checkpoint) Extends(earlier Checkpoint, hashes tlog.HashReader) error {
	if err := errors.Join(c.validate(), earlier.validate()); err != nil {
		return err
	}
	now, then := c.Tree, earlier.Tree
	var extends bool
	switch {
	case c.Store != earlier.Store:
		return mismatch("this is store %x, but the checkpoint is of store %x", c.Store, earlier.Store)
	case now.N < then.N:
		return mismatch("the log has %d events, but had %d at the checkpoint", now.N, then.N)
	case now.N == then.N:
		extends = now == then
	case then.N == 0:
		extends = then == new(Frontier).Tree()
	case hashes == nil:
		return errors.New("comparing checkpoints needs the hashes of the log")
	default:
		proof, err := tlog.ProveTree(now.N, then.N, hashes)
		if err != nil {
			return err
		}
		extends = tlog.CheckTree(proof, now.N, now.Hash, then.N, then.Hash) == nil
	}
	if !extends {
		return mismatch("the first %d events of the log are not those of the checkpoint", then.N)
	}
	return nil
}

// OpenCheckpoint reads a checkpoint file and checks that verifier's key signed it.
// Line endings, a byte order mark, blank lines and white space around a line do not
// count as changes. Any fault of the file matches ErrMismatch.
func OpenCheckpoint(data []byte, verifier note.Verifier) (Checkpoint, error) {
	s, err := parseCheckpoint(data)
	if err == nil {
		err = s.verify(verifier)
	}
	if err != nil {
		return Checkpoint{}, err
	}
	return s.Checkpoint, nil
}

// ParseCheckpointUnverified is OpenCheckpoint without the check of the signature.
// What it returns is only what the file claims.
func ParseCheckpointUnverified(data []byte) (Checkpoint, error) {
	s, err := parseCheckpoint(data)
	return s.Checkpoint, err
}

// signedCheckpoint is a checkpoint file, not yet verified.
type signedCheckpoint struct {
	Checkpoint
	file      string // as Sign wrote it
	signer    string
	signature []byte
}

func (s signedCheckpoint) verify(verifier note.Verifier) error {
	return checkSignature("the checkpoint", []byte(s.text()), s.signature, s.signer, verifier)
}

// parseCheckpoint is stricter than package note, which lets unknown signatures
// and the spare bits of base64 pass: here no edit goes unnoticed.
func parseCheckpoint(data []byte) (signedCheckpoint, error) {
	malformed := func(why string) (signedCheckpoint, error) {
		return signedCheckpoint{}, mismatch("not a checkpoint, or an edited one: %s", why)
	}
	text, err := signedText(data)
	if err != nil {
		return malformed(err.Error())
	}
	lines := strings.Split(text, "\n")
	switch {
	case text == "":
		return malformed("the file is empty")
	case len(lines) != 5:
		return malformed("expected an origin, a size, a root hash and one signature, each on a line")
	}
	text = strings.Join(slices.Insert(lines, 3, ""), "\n") // the blank line before a note's signature
	var unverified *note.UnverifiedNoteError
	if _, err := note.Open([]byte(text), nil); !errors.As(err, &unverified) {
		return malformed(`expected UTF-8 text that ends in a signature, "— NAME BASE64"`)
	}
	sig := unverified.Note.UnverifiedSigs[0]
	s := signedCheckpoint{file: text, signer: keyID(sig.Name, sig.Hash)}
	// A field that does not parse stays zero, and so is not written back the same.
	decodeHex(s.Store[:], strings.TrimPrefix(lines[0], originPrefix))
	s.Tree.N, _ = strconv.ParseInt(lines[1], 10, 64)
	s.Tree.Hash, _ = tlog.ParseHash(lines[2])
	if s.text() != unverified.Note.Text || s.validate() != nil {
		return malformed("its origin, size or root hash is malformed")
	}
	raw, err := base64.StdEncoding.Strict().DecodeString(sig.Base64)
	if err != nil {
		return malformed("its signature is malformed")
	}
	s.signature = raw[4:] // after the key's hash
	return s, nil
}
