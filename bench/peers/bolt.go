package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/hashrope/rope/node"
)

type boltDB struct {
	*bolt.DB
	*combiner
}

var bucket = []byte("b")

func openBolt(dir string, _ bool) (db, error) {
	d, err := bolt.Open(filepath.Join(dir, "db"), 0o600, &bolt.Options{NoFreelistSync: true, FreelistType: bolt.FreelistMapType, InitialMmapSize: 1 << 32})
	return boltDB{d, &combiner{commit: func(nodes []*node.Node) error {
		return d.Update(func(tx *bolt.Tx) error {
			b, err := tx.CreateBucketIfNotExists(bucket)
			for i := 0; err == nil && i < len(nodes); i++ {
				err = errors.Join(b.Put(nodeKey(nodes[i].ID()), appendValue(nil, nodes[i])), b.Put(childKey(nodes[i]), nil))
			}
			return err
		})
	}}}, err
}

func (d boltDB) get(id node.ID) (c content, err error) {
	err = d.View(func(tx *bolt.Tx) error {
		c = contentOf(tx.Bucket(bucket).Get(nodeKey(id)))
		return nil
	})
	return c, err
}

func (d boltDB) walk(root node.ID, visit func(content)) error {
	return d.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(bucket).Cursor()
		return preorder(root, visit, func(id node.ID, children []node.ID) (content, []node.ID, error) {
			prefix := childPrefix(id)
			for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
				children = append(children, childOf(key))
			}
			_, value := cursor.Seek(nodeKey(id))
			return contentOf(value), children, nil
		})
	})
}

// settle writes the free list once. Without it the next open reads the whole file, and no get is cold.
func (d boltDB) settle() error {
	d.NoFreelistSync = false
	return d.Update(func(*bolt.Tx) error { return nil })
}

// shrink puts a packed copy in place of the file, without the room that bbolt keeps for growth.
func (d boltDB) shrink() error {
	temp := d.Path() + ".packed"
	packed, err := bolt.Open(temp, 0o600, &bolt.Options{NoGrowSync: true})
	if err != nil {
		return err
	}
	return errors.Join(bolt.Compact(packed, d.DB, 64<<20), packed.Close(), os.Rename(temp, d.Path()))
}

func (d boltDB) close() error { return d.Close() }
