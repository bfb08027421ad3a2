package arbiter

import (
	"hash/maphash"
	"sync/atomic"
)

// recent has entries that were lately decided, by a hash of their text. A step
// would otherwise parse four, all while a store holds its commit lock. They never change.
var recent [1024]atomic.Pointer[parsed]

type parsed struct {
	text string
	*entry
}

// maxRecent is the longest text that is remembered.
const maxRecent = 1 << 10

var recentSeed = maphash.MakeSeed()

func recentSlot(text string) *atomic.Pointer[parsed] {
	return &recent[maphash.String(recentSeed, text)%uint64(len(recent))]
}

// decision returns the text of a checked entry, which is not to be changed afterwards.
func (e *entry) decision(t Tally) Decision {
	text := e.text()
	if len(text) <= maxRecent {
		recentSlot(text).Store(&parsed{text, e})
	}
	return Decision{text, t}
}

// readEntry is parseEntry, for an entry that is not to be changed.
func readEntry(text string) (*entry, error) {
	if p := recentSlot(text).Load(); p != nil && p.text == text {
		return p.entry, nil
	}
	return parseEntry(text)
}
