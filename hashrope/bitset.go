package hashrope

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
)

// bitset is a set of event numbers. The zero value is empty.
type bitset struct{ words map[uint64]uint64 }

func (b *bitset) set(n uint64, on bool) {
	word := b.words[n/64] &^ (1 << (n % 64))
	if on {
		word |= 1 << (n % 64)
	}
	if word == 0 {
		delete(b.words, n/64)
		return
	}
	if b.words == nil {
		b.words = map[uint64]uint64{}
	}
	b.words[n/64] = word
}

func (b *bitset) has(n uint64) bool { return b.words[n/64]>>(n%64)&1 == 1 }

// all yields the numbers in order.
func (b *bitset) all() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, i := range slices.Sorted(maps.Keys(b.words)) {
			for word := b.words[i]; word != 0; word &= word - 1 {
				if !yield(64*i + uint64(bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}
