package intern

import (
	"slices"

	"github.com/hashrope/rope/internal/frag"
)

// Library is what an Encoder may share text with.
type Library interface {
	Source
	// Piece returns where a piece with this name was stored. It may be wrong, or
	// miss one, but must not point into a text that is going to be trimmed.
	Piece(Name) (Location, bool)
	// Sibling returns the text most likely to hold what came before the text at
	// an address, in whatever it is part of: for a reply, its request.
	Sibling(Addr) Addr
}

// MinShared is the length below which a text shares nothing: hints are not needed for it.
const MinShared = minPiece

const (
	// minSpan is the shortest reference that costs less than its bytes.
	minSpan = 16
	// manyExtents is the number of extents past which a better base is looked for.
	manyExtents = 8
	// A reader has to load the whole literal that an extent points into, so a
	// literal above largeLiteral is shared only in parts of at least 1/largeShare of it.
	largeLiteral = 1 << 20
	largeShare   = 1024
)

// Encoder makes ropes. It is for one goroutine at a time, and reuses its memory.
type Encoder struct {
	reader  *Reader
	lib     Library
	history bool // the text is one that usually goes on from its first hint
	related []related
	matcher matcher
	matches []match
	spans   spanList
	spare   spanList
	pieces  []piece
	offsets []int
	newest  Addr // of the texts in which a piece was found
}

// related is a stored text that the new one may resemble.
type related struct {
	addr    Addr
	rope    *Rope
	text    frag.Text
	matched int
}

// NewEncoder returns an Encoder that reads stored text through r.
func NewEncoder(r *Reader) *Encoder { return &Encoder{reader: r} }

// Encode returns the rope for text, as a draft: see Rope.Settle. hints are the
// texts that it probably has parts of, likeliest first: the previous request,
// say, and the results since. Under Library.Piece's rule, they are not going to be
// trimmed. Whatever cannot be read is not shared, so Encode cannot fail.
func (e *Encoder) Encode(lib Library, text frag.Text, hints []Addr) *Rope {
	return e.encodeBest(lib, text, hints, false)
}

// EncodeHistory is Encode for a text that may go on from one which the hints do not
// name, such as a request. It costs more only if it goes on from none of the hints.
func (e *Encoder) EncodeHistory(lib Library, text frag.Text, hints []Addr) *Rope {
	return e.encodeBest(lib, text, hints, text.Len() >= minHistory)
}

func (e *Encoder) encodeBest(lib Library, text frag.Text, hints []Addr, history bool) *Rope {
	if text.Len() < MinShared {
		return Plain(text.Clone())
	}
	e.lib, e.history = lib, history
	defer e.release()
	for _, addr := range hints {
		e.consider(addr)
	}
	rope := e.encode(text)
	lost := history && !e.continues(text)
	hinted, more := len(e.related), false
	if lost && rope.LiteralLen() >= 2*anchorLen {
		more = e.seekAnchors(rope.literal)
	}
	// Many extents mean that the pieces were known but their order was not. The
	// text that brought the newest of them probably has that order.
	if e.newest != 0 && rope.extents() > manyExtents {
		more = e.consider(lib.Sibling(e.newest)) || more
	}
	if more {
		e.related[0], e.related[hinted] = e.related[hinted], e.related[0]
		if other := e.encode(text); other.cost() < rope.cost() {
			rope = other
		}
	}
	if lost {
		e.anchor(rope, text)
	}
	rope.draft = &text
	return rope
}

// continues reports whether the text just encoded has nearly all of a related one that is most of it.
func (e *Encoder) continues(text frag.Text) bool {
	return slices.ContainsFunc(e.related, func(r related) bool {
		return r.text.Len()-r.matched < 2*anchorLen && r.matched >= text.Len()/4
	})
}

func (e *Encoder) release() {
	clear(e.related)
	e.lib, e.related, e.newest = nil, e.related[:0], 0
	e.matcher.reset()
}

// consider adds a text to the related ones, and reports whether it is new to them.
func (e *Encoder) consider(addr Addr) bool {
	if addr == 0 || slices.ContainsFunc(e.related, func(r related) bool { return r.addr == addr }) {
		return false
	}
	rope, err := e.lib.Rope(addr)
	if err != nil || rope.Len() < MinMatch {
		return false
	}
	text, err := e.reader.Text(e.lib, addr, rope)
	if err == nil {
		e.related = append(e.related, related{addr: addr, rope: rope, text: text})
	}
	return err == nil
}

func (e *Encoder) encode(text frag.Text) *Rope {
	middle, offset := e.findMatches(text)
	base := e.chooseBase()
	e.spans, e.pieces = e.spans[:0], e.pieces[:0]
	at := 0
	for _, m := range append(e.matches, match{at: text.Len()}) {
		if m.at > at {
			e.addUnmatched(middle[at-offset:m.at-offset], at)
		}
		if at = m.at + m.len; m.len == 0 {
			break
		}
		if r := &e.related[m.related]; r == base {
			e.spans.add(span{kind: copySpan, source: r.addr, off: int32(m.off), len: int32(m.len)})
		} else {
			e.addExtents(r.addr, r.rope, m.off, m.off+m.len, 0)
		}
	}
	rope := &Rope{pieces: slices.Clone(e.pieces)}
	if base != nil {
		rope.generation = base.rope.generation + 1
		e.rebase(base.rope, rope.generation-stride(rope.generation))
	}
	e.rewrite(func(s span) {
		if s.len < minSpan {
			s = span{len: s.len}
		}
		e.spans.add(s)
	})
	rope.setSpans(e.spans)
	rope.literal = literalOf(text, e.spans)
	return rope
}

// findMatches fills e.matches. It returns the part of the text that lies between
// the ends it shares with a related text, and that part's offset.
func (e *Encoder) findMatches(text frag.Text) (middle string, offset int) {
	// Most texts are an earlier one with something changed in one place. Then the
	// shared ends are nearly everything, and are never hashed or copied.
	best, head, tail := 0, 0, 0
	for i := range e.related {
		other := e.related[i].text
		h := text.CommonPrefix(other)
		t := text.CommonSuffix(other, min(text.Len(), other.Len())-h)
		if h, t = worthSharing(h), worthSharing(t); h+t > head+tail {
			best, head, tail = i, h, t
		}
	}
	middle = text.Slice(head, text.Len()-tail)
	e.matches = e.matches[:0]
	if head > 0 {
		e.matches = append(e.matches, match{len: head, related: best})
	}
	e.matcher.reset()
	for i, r := range e.related {
		from, to := 0, r.text.Len()
		if i == best {
			from, to = head, to-tail
		}
		// Hashing a related text must not cost much more than the new one does.
		if limit := 4*len(middle) + 1024; len(middle) >= MinMatch && (to-from <= limit || i == 0 && to-from <= 16*limit) {
			e.matcher.offer(middle, region{text: r.text.Slice(from, to), related: i, offset: from}, i > 0 || !e.history && head+tail < MinShared)
		}
	}
	e.matches = e.matcher.find(e.matches, middle, head)
	if tail > 0 {
		e.matches = append(e.matches, match{at: text.Len() - tail, len: tail, related: best, off: e.related[best].text.Len() - tail})
	}
	return middle, head
}

func worthSharing(n int) int {
	if n < minSpan {
		return 0
	}
	return n
}

// chooseBase returns the related text that saves most by being the base, or nil.
// One that is all literal saves little: extents reach it directly.
func (e *Encoder) chooseBase() (base *related) {
	for i := range e.related {
		e.related[i].matched = 0
	}
	for _, m := range e.matches {
		r := &e.related[m.related]
		r.matched += m.len
		if r.matched >= MinShared && r.rope.spans != nil && (base == nil || r.matched > base.matched) {
			base = r
		}
	}
	return base
}

// addExtents adds bytes [from, to) of a stored text as extents, whatever its rope is made of.
func (e *Encoder) addExtents(addr Addr, rope *Rope, from, to, depth int) {
	if to > rope.Len() || depth > maxDepth {
		e.spans.add(span{len: int32(to - from)})
		return
	}
	for s := range rope.clip(from, to) {
		if s.kind != copySpan {
			e.spans.add(seenFrom(addr, rope, s))
			continue
		}
		base, _ := e.lib.Rope(s.source) // nil becomes literal text, above
		e.addExtents(s.source, base, int(s.off), int(s.off+s.len), depth+1)
	}
}

// seenFrom returns the span by which another rope can have span s of the rope at addr.
func seenFrom(addr Addr, rope *Rope, s span) span {
	switch {
	case s.kind == holeSpan, s.kind == literalSpan && !rope.lends(int(s.len)):
		return span{len: s.len}
	case s.kind == literalSpan:
		return span{kind: extentSpan, source: addr, off: s.at, len: s.len}
	}
	return s
}

// lends reports whether n bytes of the rope's literal are worth loading it for.
func (r *Rope) lends(n int) bool {
	return r.literalLen <= largeLiteral || n >= int(r.literalLen)/largeShare
}

// rebase replaces the copies from base by base's own spans, and so on down,
// until they are copies from a text of at most the given generation.
func (e *Encoder) rebase(base *Rope, generation uint32) {
	for base != nil && base.generation > generation {
		var next *Rope
		if base.base != 0 {
			next, _ = e.lib.Rope(base.base)
		}
		e.rewrite(func(s span) {
			switch {
			case s.kind != copySpan:
				e.spans.add(s)
			case int(s.off+s.len) > base.Len():
				e.spans.add(span{len: s.len})
			default:
				for inner := range base.clip(int(s.off), int(s.off+s.len)) {
					if inner.kind == copySpan && next == nil {
						inner.kind = holeSpan
					}
					e.spans.add(seenFrom(s.source, base, inner))
				}
			}
		})
		base = next
	}
}

// rewrite empties e.spans, and calls add for each span that was there.
func (e *Encoder) rewrite(add func(span)) {
	e.spans, e.spare = e.spare[:0], e.spans
	for _, s := range e.spare {
		add(s)
	}
}

// addUnmatched adds text that no related text has, and that stands at offset:
// as extents where its pieces are known by name, and otherwise as new pieces.
func (e *Encoder) addUnmatched(text string, offset int) {
	done := 0
	for c := (cutter{text: text}); ; {
		r, ok := c.next()
		if !ok {
			break
		}
		name := nameOf(text[r.From:r.To])
		s, from, ok := e.confirm(name, text[done:], Range{r.From - done, r.To - done})
		if !ok {
			e.pieces = append(e.pieces, piece{name, int32(offset + r.From), int32(r.To - r.From)})
			continue
		}
		e.spans.add(span{len: int32(from)})
		e.spans.add(s)
		// The match may have grown back into pieces that were taken for new.
		for n := len(e.pieces); n > 0 && int(e.pieces[n-1].at+e.pieces[n-1].len) > offset+done+from; n-- {
			e.pieces = e.pieces[:n-1]
		}
		done += from + int(s.len)
		c.at = done
	}
	e.spans.add(span{len: int32(len(text) - done)})
}

// confirm looks up the piece r of text and compares the bytes. It returns an extent
// for all that is equal around the piece, and where in text that starts.
func (e *Encoder) confirm(name Name, text string, r Range) (s span, from int, ok bool) {
	loc, ok := e.lib.Piece(name)
	if !ok {
		return s, 0, false
	}
	rope, err := e.lib.Rope(loc.Text)
	if err != nil {
		return s, 0, false
	}
	literal, at, err := rope.literalAround(loc.Offset)
	if err != nil {
		return s, 0, false
	}
	ahead := frag.Prefix(literal[loc.Offset-at:], text[r.From:])
	back := frag.Suffix(literal[:loc.Offset-at], text[:r.From])
	if ahead < r.To-r.From || !rope.lends(back+ahead) {
		return s, 0, false
	}
	e.newest = max(e.newest, loc.Text)
	return span{kind: extentSpan, source: loc.Text, off: int32(loc.Offset - back), len: int32(back + ahead)}, r.From - back, true
}

// literalOf copies the literal spans out of text, in one pass over its fragments.
func literalOf(text frag.Text, spans spanList) string {
	var few [8]string
	parts := few[:0]
	part, partAt := 0, 0
	for _, s := range spans {
		for from := int(s.at); s.kind == literalSpan && from < s.end(); {
			p := text.Part(part)
			if from >= partAt+len(p) {
				part, partAt = part+1, partAt+len(p)
				continue
			}
			to := min(s.end(), partAt+len(p))
			parts, from = append(parts, p[from-partAt:to-partAt]), to
		}
	}
	return frag.Join(parts).Clone()
}

func (r *Rope) extents() (n int) {
	for _, s := range r.spans {
		if s.kind == extentSpan {
			n++
		}
	}
	return n
}

// cost estimates the bytes that the rope takes once its literal is compressed.
func (r *Rope) cost() int { return int(r.literalLen)/2 + 6*len(r.spans) }
