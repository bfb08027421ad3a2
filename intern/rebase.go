package intern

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
		return span{origin: origin{extentSpan, s.at, addr}, len: s.len}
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
