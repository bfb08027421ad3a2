package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/internal/flatnode"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// recordKeys are the keys of a node record, sorted.
var recordKeys = []string{"attempt", "id", "kind", "meta", "parent", "payload", "result", "result_digest"}

// recordValues returns the JSON text of a node's values, in the order of recordKeys.
func recordValues(n *node.Node) ([]string, error) {
	f := flatnode.Of(n)
	values := []string{strconv.FormatUint(f.Attempt, 10)}
	for _, s := range []*string{&f.ID, &f.Kind, &f.Meta, f.Parent, &f.Payload, f.Result, f.ResultDigest} {
		if s == nil {
			values = append(values, "null")
			continue
		}
		quoted, err := canon.String(*s)
		if err != nil {
			return nil, fmt.Errorf("node %s: %w", n.ID(), err)
		}
		values = append(values, quoted.String())
	}
	return values, nil
}

// record is a JSON object from a file. Its getters note the first value of the
// wrong type in err.
type record struct {
	values map[string]canon.Value
	err    error
}

func (r *record) wrong(key, want string) {
	if r.err == nil {
		r.err = fmt.Errorf("%q must be %s, found %s", key, want, r.values[key].Type())
	}
}

func (r *record) text(key string) string {
	s, ok := r.values[key].Text()
	if !ok {
		r.wrong(key, "a string")
	}
	return s
}

// optional returns nil for a key that is null or absent.
func (r *record) optional(key string) *string {
	if t := r.values[key].Type(); t == canon.TypeNull || t == canon.TypeNone {
		return nil
	}
	return new(r.text(key))
}

func (r *record) number(key string) uint64 {
	n, err := strconv.ParseUint(r.values[key].String(), 10, 64)
	if err != nil && r.err == nil {
		found := cmp.Or(string(canon.Unwrap(r.values[key])), "nothing")
		r.err = fmt.Errorf("%q must be a whole number from 0 to 2^64-1, found %.30s", key, found)
	}
	return n
}

// node reads a node record. The claim is as complete as it can be after an error
// too, so that one bad record does not make its neighbours look bad.
func (r *record) node() (*node.Node, flatnode.Claim, error) {
	f := flatnode.Fields{
		ID: r.text("id"), Parent: r.optional("parent"), Kind: r.text("kind"), Attempt: r.number("attempt"),
		Payload: r.text("payload"), Result: r.optional("result"), ResultDigest: r.optional("result_digest"), Meta: r.text("meta"),
	}
	claim, _ := f.Claim() // Node gives the same error
	if r.err != nil {
		return nil, claim, r.err
	}
	n, err := f.Node()
	return n, claim, err
}

// textScan is the state that the scans of a manifest and of a log share. Damage to
// a record goes in the report. An error means that the rest cannot be read.
type textScan struct {
	*canon.Decoder
	report *Report
	emit   func(store.Op)
}

var errTooManyFindings = errors.New("too many findings")

// members reads an object. It calls read for the value of each known key, and
// passes over the others.
func (s textScan) members(known []string, read func(key string) error) error {
	if s.report.Truncated {
		return errTooManyFindings
	}
	seen := make([]bool, len(known))
	return s.items(canon.TypeObject, func(int) error {
		key, err := s.Key()
		if err != nil {
			return err
		}
		i := slices.Index(known, key)
		switch {
		case i < 0:
			_, err := s.Raw()
			return err
		case seen[i]: // readers disagree on which one counts
			return fmt.Errorf("line %d: the key %q is repeated", s.Line(), key)
		}
		seen[i] = true
		return read(key)
	})
}

// items calls read with the number of each item of an array or an object.
func (s textScan) items(t canon.Type, read func(i int) error) error {
	if err := s.Enter(t); err != nil {
		return err
	}
	for i := 0; ; i++ {
		more, err := s.More()
		if err != nil {
			return err
		}
		if !more {
			return s.Leave()
		}
		if err := read(i); err != nil {
			return err
		}
	}
}

// record reads an object, and returns the line on which it starts.
func (s textScan) record(known []string) (r *record, line int, err error) {
	if _, err := s.Peek(); err != nil {
		return nil, 0, err
	}
	r, line = newRecord(), s.Line()
	return r, line, s.members(known, func(key string) error { return s.into(r, key) })
}

func newRecord() *record { return &record{values: make(map[string]canon.Value, len(recordKeys))} }

// into reads the next value as a member of r.
func (s textScan) into(r *record, key string) (err error) {
	r.values[key], err = s.Wrapped()
	return err
}
