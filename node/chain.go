package node

import (
	"context"
	"errors"
)

// Chain is a line of nodes in the making, each the child of the one before. Complete
// computes their ids, which for several chains is quicker than New for each node.
type Chain struct {
	nodes []*Node
	named int // how many of them have their ids
}

// NewChain returns a chain that starts with top.
func NewChain(top *Node) *Chain { return &Chain{nodes: []*Node{top}, named: 1} }

// Append adds a node at the end, or refuses spec as New would. Its Parent is left zero.
func (c *Chain) Append(spec Spec) error {
	if !spec.Parent.IsZero() {
		return errors.New("the parent of a node in a chain is the one before it, and cannot be given")
	}
	spec.Parent = c.nodes[0].id // until the real one is known
	n, err := unnamed(spec)
	if err == nil {
		c.nodes = append(c.nodes, n)
	}
	return err
}

// Nodes returns the top and the nodes that Complete has finished, parents first.
func (c *Chain) Nodes() []*Node { return c.nodes[:c.named:c.named] }

// Complete finishes the nodes of distinct chains, on the calling goroutine. It takes the chains
// in order, two at a time, and calls done with the index of each once that is finished. It fails
// only if ctx ends.
func Complete(ctx context.Context, chains []*Chain, done func(i int)) error {
	pair := lanePairs.Get().(*[2]lane)
	defer releaseLanes(pair)
	const idle = -1
	next, busy := 0, [2]int{idle, idle} // the chain of each lane
	resume := func(lane int) {
		if !chains[busy[lane]].startNext(&pair[lane]) {
			done(busy[lane])
			busy[lane] = idle
		}
	}
	for ctx.Err() == nil {
		for lane := range busy {
			for ; busy[lane] == idle && next < len(chains); next++ {
				busy[lane] = next
				resume(lane)
			}
		}
		lane := 0
		switch {
		case busy == [2]int{idle, idle}:
			return nil
		case busy[0] == idle, busy[1] != idle && takeTurns(&pair[0], &pair[1]) == &pair[1]:
			lane = 1
		}
		c := chains[busy[lane]]
		c.nodes[c.named].id = pair[lane].finish()
		c.named++
		resume(lane)
	}
	return ctx.Err()
}

// startNext gives a lane the first node that has no id, and reports whether there is one.
func (c *Chain) startNext(l *lane) bool {
	if c.named == len(c.nodes) {
		return false
	}
	n := c.nodes[c.named]
	n.parent = c.nodes[c.named-1].id
	l.start(n.parent, n.kind, n.attempt, n.payload.Fragments())
	return true
}
