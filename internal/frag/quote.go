package frag

import (
	"math/bits"
	"strings"
)

// NextQuote returns the offset of the first quote at or after from that could end a
// JSON string, or len(s). It passes over each that has exactly one backslash before it in s[from:].
func NextQuote(s string, from int) int {
	for at := from; ; {
		i := strings.IndexByte(s[at:], '"')
		if i < 0 {
			return len(s)
		}
		if at += i; at == from || s[at-1] != '\\' || at-2 >= from && s[at-2] == '\\' {
			return at
		}
		// JSON inside a string has a quote every few bytes, too many for a call each.
		at++
		for quiet := 0; quiet < 4 && at+8 <= len(s); at += 8 {
			quotes := equalBytes(Word(s, at), '"')
			if quiet++; quotes == 0 {
				continue
			}
			if ends := quotes & (^equalBytes(Word(s, at-1), '\\') | equalBytes(Word(s, at-2), '\\')); ends != 0 {
				return at + bits.TrailingZeros64(ends)/8
			}
			quiet = 0
		}
	}
}

// equalBytes sets the top bit of each byte of word that is c.
func equalBytes(word uint64, c byte) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	x := word ^ 0x0101010101010101*uint64(c)
	return ^(x&low + low | x | low)
}
