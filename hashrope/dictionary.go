package hashrope

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/s2"

	"github.com/hashrope/rope/segment"
)

// dictionary is recent text, against which a small frame is compressed. It is a
// copy, so it records which events it came from: erasing one of them means
// rewriting each segment that has the dictionary.
type dictionary struct {
	first, last uint64
	s2          *s2.Dict
	context     *segment.Context
}

type dictionaryRecord struct {
	_           struct{} `cbor:",toarray"`
	First, Last uint64
	Text        []byte // zstd
}

// dictionaryOf decodes a frame's context, once.
func dictionaryOf(c *segment.Context) (*dictionary, error) {
	if c == nil {
		return nil, errors.New("it needs a dictionary, and has none")
	}
	if d, ok := c.Decoded.Load().(*dictionary); ok {
		return d, nil
	}
	var r dictionaryRecord
	var text []byte
	err := cbor.Unmarshal(c.Body, &r)
	if err == nil {
		text, err = unpackers().DecodeAll(r.Text, make([]byte, 0, s2.MaxDictSize+unpackSlack))
	}
	if err != nil {
		return nil, fmt.Errorf("its dictionary: %w", err)
	}
	if len(text) < s2.MinDictSize || len(text) > s2.MaxDictSize {
		return nil, fmt.Errorf("its dictionary has %d bytes", len(text))
	}
	d := &dictionary{r.First, r.Last, s2.MakeDict(text, nil), c}
	c.Decoded.Store(d)
	return d, nil
}

// A dictionary is made after firstTraining bytes of small frames. Each lasts
// five times as long as the one before, up to longestTraining.
const (
	firstTraining   = 16 << 10
	longestTraining = 4 << 20
)

// trainer keeps the current dictionary, and gathers the text for the next.
type trainer struct {
	current atomic.Pointer[dictionary]

	mu             sync.Mutex
	sample         []byte
	first          uint64 // the first event in sample
	seen, interval int
}

// reset starts over with d, which may be nil.
func (t *trainer) reset(d *dictionary) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current.Store(d)
	t.sample, t.seen, t.interval = nil, 0, firstTraining
	if d != nil {
		t.interval *= 25
	}
}

// learn takes in the events of a small frame that has been committed.
func (t *trainer) learn(events []*event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range events {
		if t.seen += e.literalLen(); t.seen < t.interval-s2.MaxDictSize {
			continue
		}
		if len(t.sample) == 0 {
			t.first = e.number
		}
		for _, rope := range e.texts {
			t.sample = append(t.sample, rope.Literal()...)
		}
		if t.seen >= t.interval {
			t.train(e.number)
		}
	}
}

func (t *trainer) train(last uint64) {
	text := slices.Clone(t.sample[max(0, len(t.sample)-s2.MaxDictSize):])
	t.sample, t.seen, t.interval = t.sample[:0], 0, min(5*t.interval, longestTraining)
	body, err := recordEncoding.Marshal(dictionaryRecord{First: t.first, Last: last, Text: fastZstd().EncodeAll(text, nil)})
	if err != nil {
		panic(err) // integers and a byte string always encode
	}
	d := &dictionary{t.first, last, s2.MakeDict(text, nil), &segment.Context{Body: body}}
	d.context.Decoded.Store(d)
	t.current.Store(d)
}
