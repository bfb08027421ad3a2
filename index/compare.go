package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// Comparison is how a stored index differs from one that was built from the same events.
type Comparison struct {
	// Wrong counts the keys that differ in a way that they must not. First describes one.
	Wrong int
	First string
	// Resealed has the roots of the runs whose seal is kept differently. That is
	// fine as long as both come to the same seal.
	Resealed []uint64
}

// Compare flushes fresh, and compares what Pebble holds of the two indexes.
func Compare(stored, fresh *Index) (c Comparison, err error) {
	if err := fresh.Flush(); err != nil {
		return c, err
	}
	a, err := stored.db.NewIter(nil)
	if err != nil {
		return c, stored.classify(err)
	}
	defer func() { err = errors.Join(err, stored.classify(a.Close())) }()
	b, err := fresh.db.NewIter(nil)
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	a.First()
	b.First()
	for a.Error() == nil && (a.Valid() || b.Valid()) {
		switch order := keyOrder(a, b); {
		case order < 0:
			// A stored index may have saved more points, and may not know yet that an erasure is done.
			c.expect(a.Key()[0] == pointKey || a.Key()[0] == deadKey, a.Key(), "should not be there")
			a.Next()
		case order > 0:
			// A drop forgets a name even if an older piece has it too.
			c.expect(b.Key()[0] == pointKey || b.Key()[0] == pieceKey, b.Key(), "is missing")
			b.Next()
		default:
			if !bytes.Equal(a.Value(), b.Value()) {
				c.expect(c.agree(a.Key(), a.Value(), b.Value()), a.Key(), "has the wrong value")
			}
			a.Next()
			b.Next()
		}
	}
	return c, nil
}

func keyOrder(a, b *pebble.Iterator) int {
	switch {
	case !a.Valid():
		return 1
	case !b.Valid():
		return -1
	}
	return bytes.Compare(a.Key(), b.Key())
}

func (c *Comparison) expect(ok bool, key []byte, problem string) {
	if ok {
		return
	}
	if c.Wrong++; c.First == "" {
		c.First = fmt.Sprintf("key %q %x %s", key[0], key[1:min(len(key), 17)], problem)
	}
}

// agree reports whether two different values of a key can both be right.
func (c *Comparison) agree(key, stored, fresh []byte) bool {
	if key[0] != runKey {
		return key[0] == pointKey || key[0] == deadKey
	}
	a, errA := decodeRun(stored)
	b, errB := decodeRun(fresh)
	c.Resealed = append(c.Resealed, numberAt(string(key), 1))
	a.Tip, a.Changed = b.Tip, b.Changed
	return errA == nil && errB == nil && a == b
}

// Trace is what an index remembers of an event that the log has lost.
type Trace struct {
	Parent uint64 // of a node; for a metadata event, its node
	IsMeta bool
	Slot   []byte // the first bytes of a node's id
}

// Recall reads the whole stored index for the events that lost picks.
func (ix *Index) Recall(lost func(event uint64) bool) (_ map[uint64]Trace, err error) {
	it, err := ix.db.NewIter(nil)
	if err != nil {
		return nil, ix.classify(err)
	}
	defer func() { err = errors.Join(err, ix.classify(it.Close())) }()
	traces := map[uint64]Trace{}
	const tagAt = 1 + numberSize
	for it.First(); it.Valid(); it.Next() {
		switch k := it.Key(); {
		case k[0] == familyKey && len(k) > tagAt && k[tagAt] != holdTag:
			if event := numberAt(string(k), tagAt+1); lost(event) {
				traces[event] = Trace{Parent: numberAt(string(k), 1), IsMeta: k[tagAt] == metaTag}
			}
		case k[0] == nodeKey:
			if event, _ := binary.Uvarint(it.Value()); lost(event) {
				traces[event] = Trace{Parent: traces[event].Parent, Slot: bytes.Clone(k[1:])}
			}
		}
	}
	return traces, nil
}
