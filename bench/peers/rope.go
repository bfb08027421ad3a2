package main

import (
	"context"

	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/node"
)

var ctx = context.Background()

type ropeDB struct{ *hashrope.Store }

func openRope(dir string, _ bool) (db, error) {
	s, err := hashrope.Open(dir, hashrope.Options{})
	return ropeDB{s}, err
}

func (d ropeDB) put(n *node.Node) error { return d.Put(ctx, n) }

func (d ropeDB) get(id node.ID) (content, error) {
	n, err := d.Get(ctx, id)
	return content{node: n}, err
}

func (d ropeDB) walk(root node.ID, visit func(content)) error {
	for n, err := range d.Walk(ctx, root) {
		if err != nil {
			return err
		}
		visit(content{node: n})
	}
	return nil
}

// settle has nothing to do: close writes the index, and is timed too.
func (d ropeDB) settle() error { return nil }

func (d ropeDB) shrink() error {
	_, err := d.Compact(ctx, nil)
	return err
}

func (d ropeDB) close() error { return d.Close() }
