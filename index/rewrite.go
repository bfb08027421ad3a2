package index

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hashrope/rope/disk"
)

// Rewrite is a copy of an index's live keys in new files. Deleted keys linger in
// Pebble's tables and in its manifest, so only that removes every trace of them.
type Rewrite struct{ ix *Index }

// StartRewrite makes the copy, while the index goes on serving and publishing.
// Nothing is flushed until Finish, which must follow if this succeeds.
func (ix *Index) StartRewrite() (_ Rewrite, err error) {
	ix.flushing.Lock()
	ix.rewriting.Store(true)
	defer func() {
		if err != nil {
			err = errors.Join(err, Tidy(ix.opts.FS, ix.dir))
			Rewrite{ix}.end()
		}
	}()
	ix.flush()
	if err := errors.Join(ix.Err(), Tidy(ix.opts.FS, ix.dir)); err != nil {
		return Rewrite{}, err
	}
	dst, err := Open(ix.dir+newSuffix, ReadWrite, ix.opts)
	if err != nil {
		return Rewrite{}, err
	}
	return Rewrite{ix}, errors.Join(ix.copyTo(dst), dst.Close(), dst.Err())
}

func (ix *Index) copyTo(dst *Index) error {
	it, err := ix.db.NewIter(nil)
	if err != nil {
		return ix.classify(err)
	}
	for more := it.First(); more && err == nil; {
		batch := dst.db.NewBatch()
		for ; more && err == nil && batch.Len() < 8<<20; more = it.Next() {
			if string(it.Key()) != tracesKey {
				err = batch.Set(it.Key(), it.Value(), nil)
			}
		}
		err = errors.Join(err, batch.Commit(pebble.NoSync), batch.Close(), dst.db.Flush(), dst.Err())
	}
	return errors.Join(err, ix.classify(it.Close()))
}

// Finish puts the copy in place. No View may be open. After an error the index
// can only be closed; a crash leaves the old one, the new one or none.
func (r Rewrite) Finish() error {
	ix, fsys := r.ix, r.ix.opts.FS
	defer r.end()
	err := ix.closePebble()
	if err == nil {
		err = replace(fsys, ix.dir)
	}
	if err == nil {
		_, err = ix.openPebble()
	}
	if err != nil {
		return fmt.Errorf("replace the index: %w", err)
	}
	return nil
}

func (r Rewrite) end() {
	r.ix.rewriting.Store(false)
	r.ix.flushing.Unlock()
}

// Rewriting reports whether a Rewrite is under way. Flush and Close would wait for it.
func (ix *Index) Rewriting() bool { return ix.rewriting.Load() }

func replace(fsys disk.FS, dir string) error {
	if err := Remove(fsys, dir); err != nil {
		return err
	}
	if err := fsys.Rename(dir+newSuffix, dir); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(dir))
}
