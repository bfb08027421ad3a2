package main

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/hashrope/rope/node"
)

// cacheBytes is what each store may use for its caches: HashRope's default.
const cacheBytes = 128 << 20

// db is a store under test. What it reads stays valid, as a caller would need.
type db interface {
	// put returns once the node and its place among its siblings are synced.
	put(n *node.Node) error
	get(id node.ID) (content, error)
	// walk visits a run in walk order.
	walk(root node.ID, visit func(content)) error
	// settle returns once background work is done.
	settle() error
	// shrink makes the store as small as it can be.
	shrink() error
	close() error
}

// content is a node as it was read: HashRope's own, or a peer's payload and result.
type content struct {
	node            *node.Node
	payload, result []byte
}

func (c content) bytes() (payload, result []byte) {
	if c.node != nil {
		return c.node.Payload().Bytes(), c.node.Result().Bytes()
	}
	return c.payload, c.result
}

// engine opens a kind of store: set up for speed, or else with its strongest compression.
type engine struct {
	name string
	open func(dir string, small bool) (db, error)
}

var engines = []engine{{"HashRope", openRope}, {"Pebble", openPebble}, {"Badger", openBadger}, {"bbolt", openBolt}, {"SQLite", openSQLite}}

// The peers keep a node under its id, and a child under its parent, kind and id.
// They write blind: unlike HashRope, they do not look for the parent or for an earlier result.

const valueHead = 32 + 1 + 8 + 4

func nodeKey(id node.ID) []byte { return append([]byte{'n'}, id[:]...) }

func childPrefix(parent node.ID) []byte {
	return append(append(make([]byte, 0, 66), 'c'), parent[:]...)
}

func childKey(n *node.Node) []byte {
	id := n.ID()
	return append(append(childPrefix(n.Parent()), byte(n.Kind())), id[:]...)
}

func childOf(key []byte) node.ID { return node.ID(key[len(key)-len(node.ID{}):]) }

func valueSize(n *node.Node) int { return valueHead + n.Size() }

func appendValue(b []byte, n *node.Node) []byte {
	parent := n.Parent()
	b = binary.BigEndian.AppendUint64(append(append(slices.Grow(b, valueSize(n)), parent[:]...), byte(n.Kind())), n.Attempt())
	b = n.Payload().AppendTo(binary.BigEndian.AppendUint32(b, uint32(n.Payload().Len())))
	for part := range n.Result().Parts() {
		b = append(b, part...)
	}
	return b
}

// contentOf copies a value out of a store's own memory.
func contentOf(value []byte) content {
	text, split := slices.Clone(value[valueHead:]), binary.BigEndian.Uint32(value[valueHead-4:])
	return content{payload: text[:split], result: text[split:]}
}

// preorder walks a run, given how to read a node and append its children in order.
func preorder(root node.ID, visit func(content), read func(id node.ID, children []node.ID) (content, []node.ID, error)) error {
	for pending := []node.ID{root}; len(pending) > 0; {
		last := len(pending) - 1
		c, grown, err := read(pending[last], pending[:last])
		if err != nil {
			return err
		}
		slices.Reverse(grown[last:])
		pending = grown
		visit(c)
	}
	return nil
}

// combiner gives group commit to a store with one writer. There is no timer: what
// arrives during one commit goes in the next.
type combiner struct {
	commit  func([]*node.Node) error
	leading sync.Mutex
	mu      sync.Mutex
	open    *group
}

type group struct {
	nodes []*node.Node
	done  chan struct{}
	err   error
}

func (c *combiner) put(n *node.Node) error {
	c.mu.Lock()
	first := c.open == nil
	if first {
		c.open = &group{done: make(chan struct{})}
	}
	g := c.open
	g.nodes = append(g.nodes, n)
	c.mu.Unlock()
	if first {
		c.leading.Lock()
		c.mu.Lock()
		c.open = nil
		c.mu.Unlock()
		g.err = c.commit(g.nodes)
		close(g.done)
		c.leading.Unlock()
	}
	<-g.done
	return g.err
}
