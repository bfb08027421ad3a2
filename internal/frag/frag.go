// Package frag holds text as a list of shared fragments, so that a request can
// contain a long history without a copy of it.
//
// Only this module can make a Text. The constructors that skip validation take
// one, which is how they stay out of users' reach.
package frag

import (
	"io"
	"iter"
	"strings"
	"unsafe"
)

// Text is an immutable string in fragments. The zero Text is empty.
type Text struct {
	flat  string   // the whole text, when parts is nil
	parts []string // two or more fragments
	size  int
}

// Of returns s as a Text.
func Of(s string) Text { return Text{flat: s, size: len(s)} }

// Join returns the concatenation of parts. It keeps the slice.
func Join(parts []string) Text {
	switch len(parts) {
	case 0:
		return Text{}
	case 1:
		return Of(parts[0])
	}
	size := 0
	for _, p := range parts {
		size += len(p)
	}
	return Text{parts: parts, size: size}
}

// Collect returns the concatenation of parts, without copying their bytes.
func Collect(parts iter.Seq[string]) (t Text) {
	for p := range parts {
		switch {
		case t.size == 0:
			t.flat = p
		case t.parts == nil:
			t.flat, t.parts = "", append(make([]string, 0, 4), t.flat, p)
		default:
			t.parts = append(t.parts, p)
		}
		t.size += len(p)
	}
	return t
}

// Len returns the length in bytes.
func (t Text) Len() int { return t.size }

// Count returns the number of fragments.
func (t Text) Count() int { return max(1, len(t.parts)) }

// Part returns fragment i, for i below Count. A fragment may be empty.
func (t Text) Part(i int) string {
	if t.parts == nil {
		return t.flat
	}
	return t.parts[i]
}

// Parts yields the fragments in order.
func (t Text) Parts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range t.Count() {
			if !yield(t.Part(i)) {
				return
			}
		}
	}
}

// String returns the text in one piece. It copies unless there is one fragment.
func (t Text) String() string {
	if t.parts == nil {
		return t.flat
	}
	return strings.Join(t.parts, "")
}

// Clone returns the text in memory of its own, which keeps nothing else alive.
func (t Text) Clone() string {
	if t.parts == nil {
		return strings.Clone(t.flat)
	}
	return t.String()
}

// Range yields the fragments that make up bytes [from, to).
func (t Text) Range(from, to int) iter.Seq[string] {
	return func(yield func(string) bool) {
		from, to := from, to
		for i := 0; i < t.Count() && to > 0; i++ {
			p := t.Part(i)
			if lo, hi := max(from, 0), min(to, len(p)); lo < hi && !yield(p[lo:hi]) {
				return
			}
			from -= len(p)
			to -= len(p)
		}
	}
}

// Slice returns bytes [from, to) in one piece. It copies only if they span fragments.
func (t Text) Slice(from, to int) string {
	var few [8]string
	return strings.Join(t.AppendRange(few[:0], from, to), "")
}

// AppendRange appends the fragments of Range to parts.
func (t Text) AppendRange(parts []string, from, to int) []string {
	for p := range t.Range(from, to) {
		parts = append(parts, p)
	}
	return parts
}

// WriteTo writes the text to w without copying it first.
func (t Text) WriteTo(w io.Writer) (int64, error) {
	var total int64
	for i := range t.Count() {
		n, err := w.Write(Bytes(t.Part(i)))
		total += int64(n)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// Bytes returns the bytes of s without a copy. They must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Freeze returns b as a string without a copy. b must not be changed afterwards.
func Freeze(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
