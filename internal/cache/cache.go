// Package cache is a map that forgets, to stay within a budget of bytes.
package cache

import (
	"sync"
	"sync/atomic"
)

// Cache evicts in order of arrival, but gives an entry that was read another
// round (the CLOCK policy), so a hit takes only a read lock and a scan does not
// push out what is in use. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu           sync.RWMutex
	entries      map[K]*entry[K, V]
	head, tail   *entry[K, V]
	used, budget int
}

type entry[K comparable, V any] struct {
	key     K
	value   V
	cost    int
	next    *entry[K, V]
	read    atomic.Bool
	removed bool // still queued, but no longer in the map
}

// overhead is about what an entry and its map slot take.
const overhead = 80

// New returns a cache of about budget bytes.
func New[K comparable, V any](budget int) *Cache[K, V] {
	return &Cache[K, V]{entries: map[K]*entry[K, V]{}, budget: budget}
}

// Get returns the value for key, if it is still there.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.RLock()
	if e := c.entries[key]; e != nil {
		value, ok = e.value, true
		if !e.read.Load() {
			e.read.Store(true)
		}
	}
	c.mu.RUnlock()
	return value, ok
}

// Add stores a value that keeps cost bytes alive, unless the key is present.
// One that is over the whole budget stays only until the next Add.
func (c *Cache[K, V]) Add(key K, value V, cost int) {
	e := &entry[K, V]{key: key, value: value, cost: cost + overhead}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] != nil {
		return
	}
	// An entry that cannot fit must not flush all the others on its way through.
	oversize := e.cost > c.budget
	for c.head != nil && (c.used > c.budget || !oversize && c.used+e.cost > c.budget) {
		old := c.head
		c.head, old.next = old.next, nil
		if !old.removed && old.cost <= c.budget && old.read.Swap(false) {
			c.push(old)
			continue
		}
		if c.used -= old.cost; !old.removed {
			delete(c.entries, old.key)
		}
	}
	c.entries[key] = e
	c.used += e.cost
	if oversize && c.head != nil {
		c.head, e.next = e, c.head
	} else {
		c.push(e)
	}
}

func (c *Cache[K, V]) push(e *entry[K, V]) {
	if c.head == nil {
		c.head = e
	} else {
		c.tail.next = e
	}
	c.tail = e
}

// Remove forgets a key.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		var none V
		c.used -= e.cost - overhead
		e.value, e.cost, e.removed = none, overhead, true
		delete(c.entries, key)
	}
}

// Clear forgets everything.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries, c.head, c.tail, c.used = map[K]*entry[K, V]{}, nil, nil, 0
}
