package segment

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
)

// Read returns the frame that holds an entry. Bad bytes are a *Damage.
func (l *Log) Read(entry uint64) (Frame, error) {
	seg, err := l.hold(entry)
	if err != nil {
		return Frame{}, err
	}
	defer seg.release()
	if err := l.loadMarks(&seg); err != nil {
		return Frame{}, err
	}
	want := entry - seg.first
	from, to := seg.locate(want)
	s := scanner{file: seg.file, limit: seg.end, chunk: min(to-from+maxHead, 2*markStride)}
	bad := from
	for offset := from; offset < to; {
		f, ok, err := s.headAt(offset)
		if !ok && err == nil {
			bad = offset
			f, _, ok, err = s.find(offset)
		}
		if err != nil {
			return Frame{}, err
		}
		if !ok || f.first > want {
			break
		}
		if offset = f.end; want >= f.first+f.count {
			continue
		}
		body, ok, err := s.body(f)
		if err != nil {
			return Frame{}, err
		}
		if ok {
			return l.frame(&seg, f, body)
		}
		bad = f.at
		break
	}
	d := seg.damage(bad, "checksum mismatch")
	d.From, d.To = entry, entry+1
	return Frame{}, d
}

// hold returns the segment that has an entry. The caller releases it.
func (l *Log) hold(entry uint64) (segment, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].first > entry }) - 1
	var place Place
	if i >= 0 {
		seg := l.segments[i]
		if entry-seg.first < seg.entries {
			seg.holders.Add(1)
			return seg, nil
		}
		place = Place{seg.number, seg.end}
	}
	return segment{}, &Damage{Place: place, Cause: fmt.Sprintf("entry %d is missing", entry), From: entry, To: entry + 1}
}

// holdAll returns every segment. The caller releases them.
func (l *Log) holdAll() state {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, seg := range l.segments {
		seg.holders.Add(1)
	}
	held := l.state
	held.segments = slices.Clone(l.segments)
	return held
}

// loadMarks gives a full segment the marks from its table. They can be had from
// the frames too, so a bad table costs time but loses nothing; Scan reports it.
func (l *Log) loadMarks(seg *segment) error {
	if seg.marks != nil || seg.entries == 0 {
		return nil
	}
	marks, ok := l.tables.Get(seg.file)
	if !ok {
		var err error
		if marks, ok, err = seg.readTable(); !ok && err == nil {
			var v survey
			v, err = v.extend(seg.file)
			marks = v.marks
		}
		if err != nil {
			return err
		}
		l.tables.Add(seg.file, marks, 16*cap(marks))
	}
	seg.marks = marks
	return nil
}

func (seg *segment) readTable() ([]mark, bool, error) {
	size, err := seg.Size()
	if err != nil {
		return nil, false, err
	}
	s := scanner{file: seg.file, limit: size, chunk: scanChunk}
	f, body, ok, err := s.frameAt(seg.end)
	if !ok || f.typ != tableFrame {
		return nil, false, err
	}
	marks, ok := decodeTable(body, f.at)
	return marks, ok, nil
}

// frame completes an intact frame with its context.
func (l *Log) frame(seg *segment, f rawFrame, body []byte) (Frame, error) {
	frame := Frame{
		Body: body, Count: int(f.count), Commit: f.typ == commitFrame, Saved: int(f.saved),
		First: seg.first + f.first, Place: Place{seg.number, f.at},
	}
	if f.context == 0 {
		return frame, nil
	}
	var err error
	at := f.at - int64(f.context)
	if frame.Context, err = l.context(seg, at); frame.Context == nil && err == nil {
		d := seg.damage(at, "checksum mismatch in a dictionary")
		d.From, d.To = frame.First, frame.First+f.count
		err = d
	}
	return frame, err
}

// context returns the context at offset, or nil if it is damaged.
func (l *Log) context(seg *segment, offset int64) (*Context, error) {
	key := contextKey{seg.salt, offset}
	if c, ok := l.contexts.Get(key); ok {
		return c, nil
	}
	s := scanner{file: seg.file, limit: seg.end}
	f, body, ok, err := s.frameAt(offset)
	if !ok || f.typ != contextFrame {
		return nil, err
	}
	c := &Context{Body: bytes.Clone(body)}
	l.contexts.Add(key, c, len(body)+contextCost)
	return c, nil
}

// contextCost stands for whatever the caller keeps in Context.Decoded.
const contextCost = 96 << 10
