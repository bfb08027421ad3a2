package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/hashrope/rope/authority"
	"github.com/hashrope/rope/canon"
)

// bank is the outside system. It keeps a journal of its own, and makes each payment
// once for an idempotency key. It takes one request at a time.
type bank struct {
	file    *os.File
	lines   map[string]int // of the journal, by effect id
	repeats int
}

type record struct {
	Effect  string          `json:"effect_id"`
	Payment json.RawMessage `json:"payment"`
}

func openBank(journal string) (*bank, error) {
	f, err := os.OpenFile(journal, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	b := &bank{file: f, lines: map[string]int{}}
	for d := json.NewDecoder(f); d.More(); {
		var r record
		if err := d.Decode(&r); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", journal, err), f.Close())
		}
		b.lines[r.Effect] = len(b.lines) + 1
	}
	return b, nil
}

// pay is the authority.Adapter.
func (b *bank) pay(_ context.Context, c authority.Command) (canon.Value, error) {
	if b.lines[c.Effect] > 0 {
		b.repeats++
	} else {
		if err := json.NewEncoder(b.file).Encode(record{c.Effect, canon.Unwrap(c.Action)}); err != nil {
			return canon.Value{}, err
		}
		b.lines[c.Effect] = len(b.lines) + 1
	}
	if err := b.file.Sync(); err != nil {
		return canon.Value{}, err
	}
	return canon.Marshal(map[string]int{"journal_line": b.lines[c.Effect]})
}
