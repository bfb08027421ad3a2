package hashrope

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// eventCache holds decoded events, within a budget of bytes. Reading one text takes
// dozens of them, so they are found without a lock: the low bits of an event's number
// choose a set, and the rest are its tag there. A hand goes round the sets to make
// room, and spares an event that was read since it last passed (the CLOCK policy).
type eventCache struct {
	// The sets are made a page at a time, so a small store or a short visit costs little memory.
	pages []atomic.Pointer[[]eventSet]
	shift int // there are 2^shift sets
	// huge is the last event that was too large for the budget. It stays until the next add.
	huge atomic.Pointer[event]
	era  atomic.Uint64 // how often it has been cleared

	mu           sync.Mutex // for all changes but the read bits
	used, budget int
	hand         uint64
}

// eventSet fills one cache line. A tag is only a hint, since it and its event do not change at once.
type eventSet struct {
	events [5]atomic.Pointer[event]
	tags   [5]atomic.Uint32
	read   atomic.Uint32 // a bit for each event
}

// setBytes is the budget for each set. It leaves sets of the smallest events half empty, so few are full.
const setBytes = 1 << 10

const (
	// maxSets bounds the sets of a budget that stands for no limit.
	maxSets = 1 << 22
	// pageSets makes a page so large that Go aligns it, and so each set, with the cache lines.
	pageSets = 1 << 10
)

func newEventCache(budget int) *eventCache {
	shift := bits.Len(uint(min(budget/setBytes, maxSets))|1) - 1
	return &eventCache{pages: make([]atomic.Pointer[[]eventSet], max(1, 1<<shift/pageSets)), shift: shift, budget: budget - 64<<shift}
}

// locate returns the set of an event, or nil if that is not made yet.
func (c *eventCache) locate(number uint64) (set *eventSet, tag uint32) {
	at := number & (1<<c.shift - 1)
	if page := c.pages[at/pageSets].Load(); page != nil {
		set = &(*page)[at%pageSets]
	}
	return set, uint32(number >> c.shift)
}

// get returns an event, or nil.
func (c *eventCache) get(number uint64) *event {
	set, tag := c.locate(number)
	if i, e := set.find(tag, number); e != nil {
		if set.read.Load()>>i&1 == 0 {
			set.read.Or(1 << i)
		}
		return e
	}
	if e := c.huge.Load(); e != nil && e.number == number {
		return e
	}
	return nil
}

func (s *eventSet) find(tag uint32, number uint64) (int, *event) {
	for i := 0; s != nil && i < len(s.tags); i++ {
		if s.tags[i].Load() == tag {
			if e := s.events[i].Load(); e != nil && e.number == number {
				return i, e
			}
		}
	}
	return 0, nil
}

// add stores those of the events that are not there yet.
func (c *eventCache) add(events ...*event) { c.addFrom(c.era.Load(), events) }

// addFrom is add for events whose reading began in an era. If that is over, the log may no longer have them.
func (c *eventCache) addFrom(era uint64, events []*event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if era != c.era.Load() {
		return
	}
	c.huge.Store(nil)
	for _, e := range events {
		size := e.footprint()
		if size > c.budget {
			c.huge.Store(e)
			continue
		}
		set, tag := c.locate(e.number)
		if _, old := set.find(tag, e.number); old != nil {
			continue
		}
		if set == nil {
			page := make([]eventSet, min(1<<c.shift, pageSets))
			clear(page) // fresh memory that is read before it is written faults twice
			c.pages[e.number&(1<<c.shift-1)/pageSets].Store(&page)
			set, _ = c.locate(e.number)
		}
		for ; c.used+size > c.budget; c.hand++ {
			if passed, _ := c.locate(c.hand); passed != nil {
				c.sweep(passed)
			}
		}
		i := set.vacancy()
		for ; i < 0; i = set.vacancy() {
			c.sweep(set)
		}
		e.cost = size
		set.tags[i].Store(tag)
		set.events[i].Store(e)
		c.used += size
	}
}

func (s *eventSet) vacancy() int {
	for i := range s.events {
		if s.events[i].Load() == nil {
			return i
		}
	}
	return -1
}

// sweep evicts the oldest of a set's events that were not read. If all were, it forgets that.
func (c *eventCache) sweep(s *eventSet) {
	read, oldest := s.read.Load(), -1
	for i := range s.events {
		if read>>i&1 == 0 && s.events[i].Load() != nil && (oldest < 0 || s.tags[i].Load() < s.tags[oldest].Load()) {
			oldest = i
		}
	}
	if oldest >= 0 {
		c.used -= s.events[oldest].Swap(nil).cost
	} else if read != 0 {
		s.read.Store(0)
	}
}

func (c *eventCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.era.Add(1)
	c.huge.Store(nil)
	for i := range c.pages {
		c.pages[i].Store(nil)
	}
	c.used = 0
}
