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
	// A small layer stays in one table: Pebble might never merge small ones that overlap nothing.
	stagers := []stager{{kinds: allKinds}}
	if layer.Len() >= ix.opts.FlushKeys/16 {
		stagers = []stager{
			// The families of new nodes come after all others, and so need never be written again.
			{kinds: kinds{0, familyKey + 1}, cuts: []string{key(familyKey), key(familyKey, ix.stored+1)}},
			{kinds: kinds{familyKey + 1, pieceKey}},
			{kinds: kinds{pieceKey, allKinds.to}},
		}
	}
	opts := ix.pebbleOptions()
	opts.EnsureDefaults()
	var running errgroup.Group
	for i := range stagers {
		s := &stagers[i]
		s.fs, s.format = ix.fs, opts.MakeWriterOptions(0, ix.db.TableFormat())
		running.Go(func() error { return s.write(layer, mark) })
	}
	if err := running.Wait(); err != nil {
		return err
	}
	var names []string
	for _, s := range stagers {
		names = append(names, s.names...)
	}
	return ix.db.Ingest(context.Background(), names)
}

// stager writes some kinds of a layer's keys to tables in memory.
type stager struct {
	kinds
	cuts   []string // the keys still to come at which a new table starts
	fs     *guardFS
	format sstable.WriterOptions

	table *sstable.Writer // nil until it has a key
	names []string
	err   error
}

func (s *stager) write(layer *Layer, mark *Mark) error {
	layer.each(kinds{s.from, min(s.to, markKey)}, true, s.put)
	if s.has(markKey) && s.put([]byte{markKey}, mark.appendTo(nil)) {
		layer.each(kinds{markKey + 1, s.to}, true, s.put)
	}
	s.endTable()
	return s.err
}

func (s *stager) put(key, value []byte) bool {
	for ; len(s.cuts) > 0 && string(key) >= s.cuts[0]; s.cuts = s.cuts[1:] {
		s.endTable()
	}
	if s.table == nil && s.err == nil {
		s.startTable()
	}
	switch {
	case s.err != nil:
	case value == nil:
		s.err = s.table.Delete(key)
	default:
		s.err = s.table.Set(key, value)
	}
	return s.err == nil
}

func (s *stager) startTable() {
	name := fmt.Sprintf("staged-%d-%d", s.from, len(s.names))
	f, err := s.fs.stage(name)
	if s.err = err; err == nil {
		s.table, s.names = sstable.NewWriter(objstorageprovider.NewFileWritable(f), s.format), append(s.names, name)
	}
}

func (s *stager) endTable() {
	if s.table != nil {
		s.table, s.err = nil, errors.Join(s.err, s.table.Close())
	}
}
