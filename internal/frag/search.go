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

// lanes times a byte is a word with that byte in each of its eight lanes.
const lanes = 0x0101010101010101

// equalBytes sets the top bit of each byte of word that is c.
func equalBytes(word uint64, c byte) uint64 { return zeroBytes(word ^ lanes*uint64(c)) }

func zeroBytes(word uint64) uint64 {
	const low = 0x7f * lanes
	return ^(word&low + low | word | low)
}

// Index is strings.Index for a needle, never empty, of a few dozen bytes in prose or JSON, where
// any one byte is too common to search for. It tests both ends at eight places at once.
func Index(s, needle string) int {
	last, at := len(needle)-1, 0
	head, tail := lanes*uint64(needle[0]), lanes*uint64(needle[last])
	for ; at+last+8 <= len(s); at += 8 {
		for hits := zeroBytes((Word(s, at) ^ head) | (Word(s, at+last) ^ tail)); hits != 0; hits &= hits - 1 {
			if i := at + bits.TrailingZeros64(hits)/8; s[i:i+len(needle)] == needle {
				return i
			}
		}
	}
	if i := strings.Index(s[at:], needle); i >= 0 {
		return at + i
	}
	return -1
}
