package store

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/hashrope/rope/node"
)

// Preorder implements Reader.Walk with r's Get and Children. It holds nothing of
// r between calls, so it takes no snapshot: a node that is dropped before the
// walk reaches it is left out, and one that is added may be included.
func Preorder(ctx context.Context, r Reader, top node.ID) iter.Seq2[*node.Node, error] {
	return func(yield func(*node.Node, error) bool) {
		for pending := []node.ID{top}; len(pending) > 0; {
			id := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			n, err := r.Get(ctx, id)
			if id != top && errors.Is(err, ErrNotFound) {
				continue
			}
			var children []node.ID
			if err == nil {
				children, err = r.Children(ctx, id)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(n, nil) {
				return
			}
			slices.Reverse(children)
			pending = append(pending, children...)
		}
	}
}
