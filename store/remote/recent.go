package remote

import (
	"slices"
	"sync"

	"github.com/hashrope/rope/internal/wire"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

const recentBytes = 32 << 20

// recent remembers, for the tip of each chain that is being written, the nodes
// that the server has and the next payload is likely to resemble. A wrong guess
// costs only bytes, and a base that has been dropped since one more request.
type recent struct {
	mu    sync.Mutex
	tips  map[node.ID]wire.Bases
	bytes int
	last  wire.Bases // for a new run or branch, which may share a prompt
}

func (r *recent) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tips, r.bytes, r.last = nil, 0, wire.Bases{}
}

func (r *recent) under(parent node.ID) wire.Bases {
	r.mu.Lock()
	defer r.mu.Unlock()
	if bases, ok := r.tips[parent]; ok {
		return bases
	}
	return r.last
}

// advance moves a tip from parent to the last node that a committed batch put.
func (r *recent) advance(parent node.ID, ops []store.Op, bases wire.Bases) {
	for _, op := range slices.Backward(ops) {
		if put, ok := op.(store.Put); ok {
			r.move(parent, put.Node.ID(), bases)
			return
		}
	}
}

func (r *recent) move(from, to node.ID, bases wire.Bases) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(from)
	r.remove(to)
	r.bytes += cost(bases)
	for tip := range r.tips { // at random; most are of runs that have ended
		if r.bytes <= recentBytes {
			break
		}
		r.remove(tip)
	}
	if r.tips == nil {
		r.tips = map[node.ID]wire.Bases{}
	}
	r.tips[to], r.last = bases, bases
}

func (r *recent) remove(tip node.ID) {
	if bases, ok := r.tips[tip]; ok {
		r.bytes -= cost(bases)
		delete(r.tips, tip)
	}
}

func cost(bases wire.Bases) (bytes int) {
	for _, n := range bases {
		if n != nil {
			bytes += 512 + n.Size() // with the node and its entry
		}
	}
	return bytes
}

func firstParent(ops []store.Op) node.ID {
	for _, op := range ops {
		if put, _ := op.(store.Put); put.Node != nil {
			return put.Node.Parent()
		}
	}
	return node.ID{}
}
