package seal

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/note"
)

// PrivateKeyPrefix is how the text of every private key begins.
const PrivateKeyPrefix = "PRIVATE+KEY+"

const maxKeyName = 256

// Signer is a private key that knows its public key.
type Signer interface {
	note.Signer
	Verifier() note.Verifier
}

type keyPair struct {
	note.Signer
	verifier note.Verifier
}

func (k keyPair) Verifier() note.Verifier { return k.verifier }

// GenerateKey returns the two texts of a new Ed25519 key. The name says whose it
// is, and shows in all that it signs. A nil random means crypto/rand.
func GenerateKey(random io.Reader, name string) (private, public string, err error) {
	if name == "" || len(name) > maxKeyName || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool {
		return r == '+' || unicode.IsSpace(r) || unicode.IsControl(r)
	}) {
		return "", "", fmt.Errorf(`key name %q: it needs 1 to %d bytes of UTF-8, with no space, "+" or control character`, name, maxKeyName)
	}
	return note.GenerateKey(random, name)
}

// ParseSigner reads the content of a private key file. White space and a byte
// order mark are ignored. No error repeats any of data.
func ParseSigner(data []byte) (Signer, error) {
	text := keyText(data)
	signer, err := note.NewSigner(text)
	if err != nil {
		if _, err := note.NewVerifier(text); err == nil {
			return nil, errors.New(`this is a public key; signing needs the private one, the file without ".pub"`)
		}
		return nil, errors.New(`not a private key, or a damaged one: expected one line, "` + PrivateKeyPrefix + `NAME+ID+KEY"`)
	}
	verifier, err := publicHalf(text, signer.Name())
	if err != nil {
		return nil, err
	}
	return keyPair{signer, verifier}, nil
}

// ParseVerifier reads the content of a public key file, as ParseSigner does a private one.
func ParseVerifier(data []byte) (note.Verifier, error) {
	text := keyText(data)
	if strings.Contains(text, PrivateKeyPrefix) {
		return nil, errors.New(`this is a private key, to be kept secret; checking needs the public one, the file that ends in ".pub"`)
	}
	verifier, err := note.NewVerifier(text)
	if err != nil {
		return nil, errors.New(`not a public key, or a damaged one: expected one line, "NAME+ID+KEY"`)
	}
	return verifier, nil
}

// keyText undoes what editors and mail do to a key, which has no white space of
// its own. Undecodable data becomes the empty text, which is no key.
func keyText(data []byte) string {
	text, _ := signedText(data)
	return strings.Join(strings.Fields(text), "")
}

// publicHalf derives the verifier of a valid private key, which package note does not offer.
func publicHalf(private, name string) (note.Verifier, error) {
	key, err := base64.StdEncoding.DecodeString(strings.SplitN(private, "+", 5)[4])
	if err != nil {
		return nil, err
	}
	seed := key[1:] // after the algorithm
	public, err := note.NewEd25519VerifierKey(name, ed25519.PublicKey(ed25519.NewKeyFromSeed(seed)[ed25519.SeedSize:]))
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(public)
}

// keyID names a key the way its public text begins.
func keyID(name string, hash uint32) string { return fmt.Sprintf("%s+%08x", name, hash) }
