package hashrope

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/intern"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
	"github.com/hashrope/rope/segment"
)

// A frame's body is one CBOR record for each event, then the events' literal
// text, packed together. docs/format.md has the details.

// record is an event as it is stored. An erased event that lends no text is
// stored as a byte string instead: its leaf.
type record struct {
	_       struct{} `cbor:",toarray"`
	Tag     uint8    // erasedTag, the type times 8, and the kind
	Time    uint64   // since the record before, in the frame
	ID      []byte
	Parent  uint64 // how many events back, or 0 for none
	Root    uint64 // how many events back
	Attempt uint64
	Check   uint32
	Payload []byte
	Result  []byte
	Detail  []byte
}

const (
	erasedTag   = 1 << 6
	bareLeafLen = 1 + len(node.ID{})
)

var recordEncoding = func() cbor.UserBufferEncMode {
	opts := cbor.CoreDetEncOptions()
	opts.NilContainers = cbor.NilContainerAsEmpty
	mode, err := opts.UserBufferEncMode()
	if err != nil {
		panic(err)
	}
	return mode
}()

// frameEncoder makes frames, and reuses its memory.
type frameEncoder struct {
	buf    bytes.Buffer
	record record
}

// encode returns the frame for consecutive events whose literal text is packed in text.
func (f *frameEncoder) encode(events []*event, text packed) (segment.Frame, error) {
	f.buf.Reset()
	var time int64
	for _, e := range events {
		var item any = &f.record
		if r := &f.record; e.erased && !e.hasText() {
			item = append([]byte{byte(e.typ)}, e.id[:]...)
		} else {
			*r = record{
				Tag: uint8(e.typ)<<3 | uint8(e.kind), ID: e.id[:], Attempt: e.attempt, Check: e.check,
				Parent: back(e.number, e.parent), Root: back(e.number, e.root),
				Payload: e.texts[payloadText].AppendTo(r.Payload[:0], e.addr(payloadText)),
				Result:  e.texts[resultText].AppendTo(r.Result[:0], e.addr(resultText)),
				Detail:  e.texts[detailText].AppendTo(r.Detail[:0], e.addr(detailText)),
			}
			if e.erased {
				r.Tag |= erasedTag
			} else {
				r.Time, time = uint64(e.time-time), e.time
			}
		}
		if err := recordEncoding.MarshalToBuffer(item, &f.buf); err != nil {
			return segment.Frame{}, err
		}
	}
	body := make([]byte, 0, f.buf.Len()+len(text.bytes))
	body = append(append(body, f.buf.Bytes()...), text.bytes...)
	if len(body) > segment.MaxBody {
		return segment.Frame{}, fmt.Errorf("a frame of %d bytes is %w", len(body), canon.TooLarge(segment.MaxBody))
	}
	return segment.Frame{Body: body, Count: len(events), Saved: text.saved, Context: text.dictionary}, nil
}

func back(number, earlier uint64) uint64 {
	if earlier == 0 {
		return 0
	}
	return number - earlier
}

// decodeRecords returns a frame's events without their literal text, and that text still packed.
func decodeRecords(f segment.Frame) (events []*event, text []byte, err error) {
	events, text = make([]*event, 0, min(f.Count, 4096)), f.Body
	var r record
	var time int64
	for i := range f.Count {
		e := &event{number: f.First + uint64(i) + 1}
		if len(text) > 0 && text[0]>>5 == 2 { // CBOR's major type for byte strings
			text, err = e.fromLeaf(text)
		} else if text, err = cbor.UnmarshalFirst(text, &r); err == nil {
			err = e.fromRecord(&r, &time)
		}
		if err != nil {
			return nil, nil, frameDamage(f, fmt.Errorf("event %d: %w", e.number, err))
		}
		events = append(events, e)
	}
	return events, text, nil
}

func frameDamage(f segment.Frame, cause error) error {
	return &segment.Damage{Place: f.Place, Cause: cause.Error(), From: f.First, To: f.First + uint64(f.Count)}
}

var errRecord = errors.New("malformed record")

func (e *event) fromLeaf(b []byte) (rest []byte, err error) {
	var leaf []byte
	if rest, err = cbor.UnmarshalFirst(b, &leaf); err != nil || len(leaf) != bareLeafLen {
		return nil, errors.Join(errRecord, err)
	}
	e.erased, e.typ, e.id = true, seal.EventType(leaf[0]), node.ID(leaf[1:])
	return rest, nil
}

func (e *event) fromRecord(r *record, time *int64) (err error) {
	if len(r.ID) != len(e.id) || r.Parent >= e.number || r.Root >= e.number || r.Tag >= 2*erasedTag || *time+int64(r.Time) < *time {
		return errRecord
	}
	e.erased, e.typ, e.kind = r.Tag&erasedTag != 0, seal.EventType(r.Tag>>3&7), node.Kind(r.Tag&7)
	e.id, e.attempt, e.check = node.ID(r.ID), r.Attempt, r.Check
	if r.Parent > 0 {
		e.parent = e.number - r.Parent
	}
	if r.Root > 0 || e.kind == node.Root {
		e.root = e.number - r.Root
	}
	if *time += int64(r.Time); !e.erased {
		e.time = *time
	}
	for i, b := range [...][]byte{r.Payload, r.Result, r.Detail} {
		if e.texts[i], err = intern.Decode(b, e.addr(i)); err != nil {
			return err
		}
	}
	if !e.wellFormed() {
		return errRecord
	}
	return nil
}

// wellFormed reports whether the event has the fields of its type, and no others.
func (e *event) wellFormed() bool {
	plain := e.kind == 0 && e.attempt == 0
	detailOnly := plain && e.logicalLen() == 0 && e.texts[detailText] != nil
	switch {
	case e.logicalLen()+e.texts[detailText].Len() > canon.MaxSize:
		return false
	case e.erased:
		return plain && e.parent == 0 && e.root == 0 && e.check == 0
	case e.typ == seal.NodeEvent && e.kind == node.Root:
		return e.texts[payloadText] != nil && e.parent == 0 && e.root == e.number
	case e.typ == seal.NodeEvent:
		return e.texts[payloadText] != nil && e.kind.Valid() && e.root != 0 && e.parent >= e.root
	case e.typ == seal.MetaEvent, e.typ == seal.DropEvent:
		return detailOnly && e.root != 0 && e.parent >= e.root
	case e.typ == seal.RefEvent:
		return detailOnly && e.root == 0 && e.id.IsZero() == (e.parent == 0)
	}
	return e.typ == seal.LedgerEvent && detailOnly && e.root == 0 && e.parent == 0 && e.id.IsZero()
}

// decodeFrame returns a frame's events, whole.
func decodeFrame(f segment.Frame) ([]*event, error) {
	events, packedText, err := decodeRecords(f)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, e := range events {
		size += e.literalLen()
	}
	scratch := buffers.Get().(*[]byte)
	defer releaseBuffer(scratch)
	text, err := unpack(scratch, packedText, size, f.Context)
	if err != nil {
		return nil, frameDamage(f, err)
	}
	for _, e := range events {
		// Each gets its own copy, so that a cached event keeps no more alive than it counts.
		for _, rope := range e.texts {
			rope.SetLiteral(strings.Clone(text[:rope.LiteralLen()]))
			text = text[rope.LiteralLen():]
		}
	}
	return events, nil
}
