package index

import (
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hashrope/rope/disk"
)

// spillFS is the memory filesystem of a scratch index. It moves each large table to a
// temporary file once it is written, so that memory does not grow with the log. A table
// for which there is no room there stays in memory.
type spillFS struct {
	*vfs.MemFS // has an empty file for each table that was moved
	guard      *guardFS
	moved      sync.Map // a pinnedFile by name
}

// minSpill is the smallest table that is moved.
const minSpill = 256 << 10

// spillingFile is a table that is being written.
type spillingFile struct {
	vfs.File
	fs   *spillFS
	name string
}

func (s *spillFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := s.MemFS.Create(name, category)
	if err != nil || filepath.Ext(name) != ".sst" {
		return f, err
	}
	return spillingFile{f, s, name}, nil
}

func (f spillingFile) Close() error {
	if err := f.File.Close(); err != nil {
		return err
	}
	table, err := f.fs.UnsafeGetFileDataBuffer(f.name)
	if err != nil || len(table) < minSpill {
		return err
	}
	temp, ok := tempWith(table)
	if !ok {
		return nil
	}
	f.fs.moved.Store(f.name, pinnedFile{temp, int64(len(table))})
	empty, err := f.fs.MemFS.Create(f.name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return empty.Close()
}

func tempWith(content []byte) (disk.File, bool) {
	f, err := disk.Temp("")
	if err != nil {
		return nil, false
	}
	if _, err = f.WriteAt(content, 0); err != nil {
		_ = f.Close() // it is given up
	}
	return f, err == nil
}

func (s *spillFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	if f, ok := s.moved.Load(name); ok {
		return f.(pinnedFile).open(s.guard, name), nil
	}
	return s.MemFS.Open(name, opts...)
}

func (s *spillFS) Stat(name string) (vfs.FileInfo, error) {
	if f, ok := s.moved.Load(name); ok {
		return fileInfo{name, f.(pinnedFile).size}, nil
	}
	return s.MemFS.Stat(name)
}

func (s *spillFS) Remove(name string) error {
	s.release(name)
	return s.MemFS.Remove(name)
}

func (s *spillFS) release(name any) {
	if f, ok := s.moved.LoadAndDelete(name); ok {
		_ = f.(pinnedFile).Close() // it is thrown away
	}
}

func (s *spillFS) releaseAll() {
	for name := range s.moved.Range {
		s.release(name)
	}
}
