package govern

import (
	"sync"

	"github.com/hashrope/rope/node"
)

// position is a node whose ancestors have all been verified or written by this tree's Runs.
type position struct {
	id    node.ID
	depth int
}

// tree is what the Runs that descend from one opening share.
type tree struct {
	root *node.Node

	mu     sync.Mutex
	visits map[node.ID]visit
	// trail has the arrivals that visits does not count yet. Most runs never ask,
	// and in a long one a write to the map would be a large part of a replayed step.
	trail [][]position
}

const trailChunk = 128

type visit struct {
	depth int
	uses  int // how often a step arrived here
}

func (t *tree) visit(id node.ID) (visit, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, chunk := range t.trail {
		for _, p := range chunk {
			t.visits[p.id] = visit{p.depth, t.visits[p.id].uses + 1}
		}
	}
	t.trail = nil
	v, ok := t.visits[id]
	return v, ok
}

// arrive counts a step that has come to p.
func (t *tree) arrive(p position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.trail) == 0 || len(t.trail[len(t.trail)-1]) == trailChunk {
		t.trail = append(t.trail, make([]position, 0, min(1+len(t.trail)*trailChunk, trailChunk)))
	}
	last := &t.trail[len(t.trail)-1]
	*last = append(*last, p)
}

// verified notes a node that is known to be in the tree, though no step came to it.
func (t *tree) verified(p position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.visits[p.id] = visit{p.depth, t.visits[p.id].uses}
}
