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

// Complete finishes the nodes of distinct chains, on the calling goroutine. It fails only if ctx ends.
func Complete(ctx context.Context, chains ...*Chain) error {
	pair := lanePairs.Get().(*[2]lane)
	defer releaseLanes(pair)
	var busy [2]*Chain // the chain of each lane, or nil
	for ctx.Err() == nil {
		for i := range busy {
			for ; busy[i] == nil && len(chains) > 0; chains = chains[1:] {
				busy[i] = chains[0].startNext(&pair[i])
			}
		}
		i := 0
		switch {
		case busy == [2]*Chain{}:
			return nil
		case busy[0] == nil, busy[1] != nil && takeTurns(&pair[0], &pair[1]) == &pair[1]:
			i = 1
		}
		c := busy[i]
		c.nodes[c.named].id = pair[i].finish()
		c.named++
		busy[i] = c.startNext(&pair[i])
	}
	return ctx.Err()
}

// startNext gives a lane the first node that has no id, and returns c. If all have one, it returns nil.
func (c *Chain) startNext(l *lane) *Chain {
	if c.named == len(c.nodes) {
		return nil
	}
	n := c.nodes[c.named]
	n.parent = c.nodes[c.named-1].id
	l.start(n.parent, n.kind, n.attempt, n.payload.Fragments())
	return c
}
