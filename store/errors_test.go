package store_test

import (
	"errors"
	"io"
	"testing"

	"github.com/hashrope/rope/store"
)

func TestCorruptfKeepsTheCause(t *testing.T) {
	err := store.Corruptf("row %d: %w", 7, io.ErrUnexpectedEOF)
	if !errors.Is(err, store.ErrCorrupt) || !errors.Is(err, io.ErrUnexpectedEOF) || err.Error() != "store is damaged: row 7: unexpected EOF" {
		t.Errorf("got %v", err)
	}
}
