package hashrope

import (
	"math/bits"
	"sync/atomic"

	"github.com/hashrope/rope/internal/cache"
)

// eventCache holds decoded events. Reading one text takes dozens of small ones,
// so those are found without a lock, in a table by the low bits of their number.
type eventCache struct {
	all   *cache.Cache[uint64, *event]
	front []atomic.Pointer[event]
}

// frontEvent is the largest footprint in the table, which so keeps at most a quarter of the budget alive.
const frontEvent = 2 << 10

func newEventCache(budget int) eventCache {
	slots := 1 << (bits.Len(uint(budget/4/frontEvent)|1) - 1)
	return eventCache{cache.New[uint64, *event](budget - budget/8), make([]atomic.Pointer[event], slots)}
}

func (c *eventCache) slot(number uint64) *atomic.Pointer[event] {
	return &c.front[number&uint64(len(c.front)-1)]
}

// peek returns an event if it is in the table, or nil.
func (c *eventCache) peek(number uint64) *event {
	if e := c.slot(number).Load(); e != nil && e.number == number {
		return e
	}
	return nil
}

// get returns an event, or nil.
func (c *eventCache) get(number uint64) *event {
	if e := c.peek(number); e != nil {
		return e
	}
	e, ok := c.all.Get(number)
	if ok && e.footprint() <= frontEvent {
		c.slot(number).Store(e)
	}
	return e
}

func (c *eventCache) add(events []*event) {
	for _, e := range events {
		size := e.footprint()
		if c.all.Add(e.number, e, size); size <= frontEvent {
			c.slot(e.number).Store(e)
		}
	}
}

func (c *eventCache) clear() {
	c.all.Clear()
	for i := range c.front {
		c.front[i].Store(nil)
	}
}
