package hashrope

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/hashrope/rope/index"
	"github.com/hashrope/rope/intern"
	"github.com/hashrope/rope/segment"
)

// A rewritten frame ends once it has this much text or this many events.
const (
	compactFrameText   = 128 << 10
	compactFrameEvents = 512
)

// rewriter rewrites full segments without their dead events' text.
type rewriter struct {
	s          *Store
	everything bool // not only the segments that need it
	level      zstd.EncoderLevel
	progress   Progress

	size    uint64 // events in the full segments
	dead    map[uint64]index.Fate
	needed  map[intern.Addr]*intern.Ranges // of dead events' texts
	changed []uint64                       // dead events that are to lose something, in order
	sampled map[uint64][]*dictionary       // by segment
	encoder *zstd.Encoder
}

func (w *rewriter) run(ctx context.Context) error {
	if err := w.mark(ctx); err != nil {
		return err
	}
	var todo []segment.Info
	var done, total uint64
	for _, seg := range w.s.log.Segments() {
		if seg.From < seg.To && seg.To <= w.size && w.wants(seg) {
			todo, total = append(todo, seg), total+seg.To-seg.From
		}
	}
	w.encoder = newZstd(w.level, zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), maxPackers)))
	for _, seg := range slices.Backward(todo) {
		advance := func(events int) {
			done += uint64(events)
			w.progress.report(done, total)
		}
		// Under the gate, so that no repair of the index replays a log that is changing.
		if _, err := w.s.enter(func() error { return w.s.log.Rewrite(seg, w.frames(ctx, seg, advance)) }); err != nil {
			return err
		}
	}
	return nil
}

// mark finds the parts of dead events' texts that live events are read from.
// It decodes the records after the first dead event, but none of their text.
func (w *rewriter) mark(ctx context.Context) error {
	if len(w.dead) == 0 {
		return nil
	}
	w.needed, w.sampled = map[intern.Addr]*intern.Ranges{}, map[uint64][]*dictionary{}
	var dead []*event
	for frame, err := range w.s.log.Scan(slices.Min(slices.Collect(maps.Keys(w.dead))) - 1) {
		var events []*event
		if err == nil {
			events, err = w.survey(frame)
		}
		if err == nil {
			err = w.s.interrupted(ctx)
		}
		if err != nil {
			return err
		}
		for _, e := range events {
			if w.dead[e.number] != index.Gone {
				dead = append(dead, e)
				continue
			}
			for _, rope := range e.texts {
				w.need(rope, intern.Range{To: rope.Len()})
			}
		}
		if frame.First+uint64(frame.Count) >= w.size {
			break
		}
	}
	// A text refers only to earlier ones, so one pass backwards passes each need on.
	for _, e := range slices.Backward(dead) {
		changed := w.dead[e.number] == index.Dropped
		for which := detailText; which >= 0; which-- {
			rope, addr := e.texts[which], e.addr(which)
			parts := w.needed[addr].List()
			w.need(rope, parts...)
			changed = changed || !bytes.Equal(rope.AppendTo(nil, addr), rope.Trim(parts).AppendTo(nil, addr))
		}
		if changed {
			w.changed = append(w.changed, e.number)
		}
	}
	slices.Reverse(w.changed)
	return nil
}

// survey returns a frame's events without text, and notes its dictionary.
func (w *rewriter) survey(frame segment.Frame) ([]*event, error) {
	if frame.Context != nil {
		d, err := dictionaryOf(frame.Context)
		if err != nil {
			return nil, frameDamage(frame, err)
		}
		known := w.sampled[frame.Place.Segment]
		if !slices.ContainsFunc(known, func(k *dictionary) bool { return k.first == d.first && k.last == d.last }) {
			w.sampled[frame.Place.Segment] = append(known, &dictionary{first: d.first, last: d.last})
		}
	}
	events, _, err := decodeRecords(frame)
	return events, err
}

func (w *rewriter) need(rope *intern.Rope, parts ...intern.Range) {
	for addr, part := range rope.Needs(parts...) {
		if number, _ := splitAddr(addr); w.dead[number] == index.Gone {
			continue
		}
		if w.needed[addr] == nil {
			w.needed[addr] = &intern.Ranges{}
		}
		w.needed[addr].Add(part)
	}
}

// wants reports whether a segment is to be rewritten.
func (w *rewriter) wants(seg segment.Info) bool {
	changedIn := func(first, last uint64) bool {
		i, _ := slices.BinarySearch(w.changed, first)
		return i < len(w.changed) && w.changed[i] <= last
	}
	return w.everything || changedIn(seg.From+1, seg.To) ||
		slices.ContainsFunc(w.sampled[seg.Number], func(d *dictionary) bool { return changedIn(d.first, d.last) })
}

// remains returns what is left of a dead event.
func (w *rewriter) remains(e *event) (*event, error) {
	f, err := w.s.plain.sealedFacts(e)
	left := &event{number: e.number, typ: e.typ, erased: true, id: f.leaf.Body}
	for which, rope := range e.texts {
		left.texts[which] = rope.Trim(w.needed[e.addr(which)].List())
	}
	return left, err
}

// fates returns what the index is to say of the dead events once all segments are rewritten.
func (w *rewriter) fates() *index.Layer {
	layer := index.NewLayer()
	for number := range w.dead {
		layer.SetFate(number, index.Gone)
	}
	for addr := range w.needed {
		number, _ := splitAddr(addr)
		layer.SetFate(number, index.Lending)
	}
	layer.SetFate(index.Traces, index.Dropped)
	return layer
}

// maxPackers bounds the memory of a rewrite's compressors.
const maxPackers = 4

// frames yields a segment's new frames. They are compressed on several cores.
func (w *rewriter) frames(ctx context.Context, seg segment.Info, advance func(events int)) iter.Seq2[segment.Frame, error] {
	return func(yield func(segment.Frame, error) bool) {
		type job struct {
			events []*event
			text   chan packed
		}
		var queue []job
		var encoder frameEncoder
		drain := func(keep int) bool {
			for ; len(queue) > keep; queue = queue[1:] {
				if advance(len(queue[0].events)); !yield(encoder.encode(queue[0].events, <-queue[0].text)) {
					return false
				}
			}
			return true
		}
		for events, err := range w.chunks(ctx, seg) {
			if err != nil {
				yield(segment.Frame{}, err)
				return
			}
			j := job{events, make(chan packed, 1)}
			go func() { j.text <- packEvents(events, nil, w.encoder) }()
			if queue = append(queue, j); !drain(maxPackers) {
				return
			}
		}
		drain(0)
	}
}

// chunks yields a segment's events as they are to be, a frame's worth at a time.
func (w *rewriter) chunks(ctx context.Context, seg segment.Info) iter.Seq2[[]*event, error] {
	return func(yield func([]*event, error) bool) {
		var chunk []*event
		text := 0
		for frame, err := range w.s.log.Scan(seg.From) {
			var events []*event
			if err == nil {
				events, err = decodeFrame(frame)
			}
			if err == nil {
				err = w.s.interrupted(ctx)
			}
			for i := 0; err == nil && i < len(events); i++ {
				e := events[i]
				if w.dead[e.number] != index.Gone {
					e, err = w.remains(e)
				}
				if len(chunk) > 0 && (text >= compactFrameText || len(chunk) >= compactFrameEvents || e.literalLen() >= 4*compactFrameText) {
					if !yield(chunk, nil) {
						return
					}
					chunk, text = nil, 0
				}
				chunk, text = append(chunk, e), text+e.literalLen()
			}
			if err != nil || frame.First+uint64(frame.Count) >= seg.To {
				yield(chunk, err)
				return
			}
		}
	}
}
