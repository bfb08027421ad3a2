package index

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"golang.org/x/sync/errgroup"
)

func (ix *Index) flush() {
	ix.mu.Lock()
	if ix.mode == ReadOnly || ix.frozen != nil || ix.open.Len() == 0 && ix.stored == ix.mark.Log.Size || ix.fs.damage() != nil {
		ix.mu.Unlock()
		return
	}
	layer, mark := ix.open, ix.mark
	ix.open, ix.frozen = NewLayer(), layer
	ix.mu.Unlock()

	ix.filter.addLayer(layer)
	var err error
	if ix.db == nil {
		ix.db, err = pebble.Open(ix.dir, ix.pebbleOptions())
	}
	if err == nil {
		err = ix.ingest(layer, &mark)
	}
	if err != nil {
		ix.fs.setDamage(err) // the layer stays frozen, and visible
		return
	}
	ix.mu.Lock()
	ix.frozen, ix.stored = nil, mark.Log.Size
	ix.mu.Unlock()
}

// kinds is the keys whose first byte is from one value up to another.
type kinds struct{ from, to byte }

var allKinds = kinds{0, 0xff}

func (k kinds) has(kind byte) bool { return k.from <= kind && kind < k.to }

// ingest gives Pebble a layer and its mark as finished tables, which it adds all at
// once. That takes a third of the time of a batch, which it would sort and copy again.
func (ix *Index) ingest(layer *Layer, mark *Mark) error {
	// A small layer stays in one table. Pebble might never merge small ones that overlap nothing.
	parts := []kinds{allKinds}
	if layer.Len() >= ix.opts.FlushKeys/16 {
		parts = []kinds{{0, familyKey}, {familyKey, familyKey + 1}, {familyKey + 1, pieceKey}, {pieceKey, allKinds.to}}
	}
	opts := ix.pebbleOptions()
	opts.EnsureDefaults()
	format := opts.MakeWriterOptions(0, ix.db.TableFormat())
	names := make([]string, len(parts))
	var writers errgroup.Group
	for i, part := range parts {
		names[i] = fmt.Sprint("staged-", i)
		writers.Go(func() error {
			f, err := ix.fs.stage(names[i])
			if err != nil {
				return err
			}
			return writeTable(sstable.NewWriter(objstorageprovider.NewFileWritable(f), format), layer, part, mark)
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	return ix.db.Ingest(context.Background(), names)
}

func writeTable(w *sstable.Writer, layer *Layer, part kinds, mark *Mark) (err error) {
	put := func(key, value []byte) bool {
		if value == nil {
			err = w.Delete(key)
		} else {
			err = w.Set(key, value)
		}
		return err == nil
	}
	layer.each(kinds{part.from, min(part.to, markKey)}, true, put)
	if err == nil && part.has(markKey) && put([]byte{markKey}, mark.appendTo(nil)) {
		layer.each(kinds{markKey + 1, part.to}, true, put)
	}
	return errors.Join(err, w.Close())
}
