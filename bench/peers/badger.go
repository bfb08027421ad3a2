package main

import (
	"errors"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/hashrope/rope/node"
)

type badgerDB struct {
	*badger.DB
	*combiner
}

func openBadger(dir string, small bool) (db, error) {
	o := badger.DefaultOptions(dir).WithSyncWrites(true).WithBlockCacheSize(cacheBytes).WithDetectConflicts(false).WithLogger(nil)
	if small {
		o = o.WithCompression(options.ZSTD).WithZSTDCompressionLevel(19).WithBlockSize(1 << 20)
	}
	d, err := badger.Open(o)
	return badgerDB{d, &combiner{commit: func(nodes []*node.Node) error {
		b := d.NewWriteBatch()
		for _, n := range nodes {
			if err := errors.Join(b.Set(nodeKey(n.ID()), appendValue(nil, n)), b.Set(childKey(n), nil)); err != nil {
				return err
			}
		}
		return b.Flush()
	}}}, err
}

func badgerGet(txn *badger.Txn, id node.ID) (c content, err error) {
	item, err := txn.Get(nodeKey(id))
	if err == nil {
		err = item.Value(func(value []byte) error {
			c = contentOf(value)
			return nil
		})
	}
	return c, err
}

func (d badgerDB) get(id node.ID) (content, error) {
	txn := d.NewTransaction(false)
	defer txn.Discard()
	return badgerGet(txn, id)
}

func (d badgerDB) walk(root node.ID, visit func(content)) error {
	return d.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte{'c'}})
		defer it.Close()
		return preorder(root, visit, func(id node.ID, children []node.ID) (content, []node.ID, error) {
			prefix := childPrefix(id)
			for it.Seek(prefix); it.ValidForPrefix(prefix); it.Next() {
				children = append(children, childOf(it.Item().Key()))
			}
			c, err := badgerGet(txn, id)
			return c, children, err
		})
	})
}

// settle has nothing to do: close flushes the memtables, and is timed too.
func (d badgerDB) settle() error { return nil }
func (d badgerDB) shrink() error { return d.Flatten(2) }
func (d badgerDB) close() error  { return d.Close() }
