package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/hashrope/rope/disk"
)

const (
	segmentSuffix = ".seg"
	tempSuffix    = ".tmp"
)

func fileName(dir string, number uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%06d%s", number, segmentSuffix))
}

func parseFileName(name string) (number uint64, ok bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 64)
	return number, err == nil && name == fileName("", number)
}

// file is an open segment. It stays open while anyone holds it, so a read can
// finish on a segment that has been rewritten meanwhile.
type file struct {
	disk.File
	header
	seed     uint32
	headless bool // its header is lost, and only its number is known
	holders  atomic.Int32
}

func newFile(f disk.File, h header) *file {
	s := &file{File: f, header: h, seed: h.seed()}
	s.holders.Store(1)
	return s
}

func (f *file) release() {
	if f.holders.Add(-1) == 0 {
		_ = f.Close() // all that was written has been synced, or reported as failed
	}
}

func (f *file) damage(offset int64, format string, args ...any) *Damage {
	return &Damage{Place: Place{f.number, offset}, Cause: fmt.Sprintf(format, args...)}
}

// openFile opens a segment. It returns damage if either copy of the header is
// not intact, and a file if its frames can be checked all the same.
func openFile(fsys disk.FS, dir string, number uint64) (*file, *Damage, error) {
	f, err := fsys.Open(fileName(dir, number))
	if err != nil {
		return nil, nil, err
	}
	b := make([]byte, firstFrame)
	n, err := f.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, errors.Join(err, f.Close())
	}
	var opened *file
	misplaced := false
	var damage *Damage
	for _, offset := range [...]int{0, headerSize} {
		h, err := decodeHeader(b[min(offset, n):n])
		switch {
		case errors.Is(err, ErrVersion):
			return nil, nil, errors.Join(fmt.Errorf("segment %06d: %w", number, err), f.Close())
		case err == nil && h.number != number:
			misplaced = true
			err = fmt.Errorf("the file holds segment %06d", h.number)
		case err == nil && opened == nil:
			opened = newFile(f, h)
		case err == nil && opened.header != h:
			err = errors.New("the two copies of the header differ")
		}
		if err != nil && damage == nil {
			damage = &Damage{Place: Place{number, int64(offset)}, Cause: err.Error()}
		}
	}
	if opened == nil && !misplaced {
		opened = newFile(f, header{number: number})
		if opened.seed, opened.headless, err = recoverSeed(opened); opened.headless {
			binary.LittleEndian.PutUint64(opened.salt[:], number) // it only has to tell files apart
			return opened, damage, nil
		}
		return nil, damage, errors.Join(err, f.Close())
	}
	if opened == nil {
		return nil, damage, f.Close()
	}
	return opened, damage, nil
}

// stage writes and syncs a file under the temporary name of segment number.
func stage(fsys disk.FS, dir string, number uint64, fill func(disk.File) error) (disk.File, error) {
	temp := fileName(dir, number) + tempSuffix
	f, err := fsys.Create(temp)
	if err != nil {
		return nil, err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), fsys.Remove(temp))
	}
	return f, nil
}

// promote gives a staged file its real name, durably.
func promote(fsys disk.FS, dir string, number uint64) error {
	name := fileName(dir, number)
	if err := fsys.Rename(name+tempSuffix, name); err != nil {
		return err
	}
	return fsys.SyncDir(dir)
}

// install makes or replaces a segment so that a crash leaves the old file or the whole new one.
func install(fsys disk.FS, dir string, h header, fill func(disk.File) error) (*file, error) {
	f, err := stage(fsys, dir, h.number, fill)
	if err != nil {
		return nil, err
	}
	if err := promote(fsys, dir, h.number); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return newFile(f, h), nil
}

// tidy removes the files of interrupted work, and makes the names of the rest durable.
func tidy(fsys disk.FS, dir string) error {
	names, err := fsys.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if strings.HasSuffix(name, segmentSuffix+tempSuffix) {
			if err := fsys.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return fsys.SyncDir(dir)
}

// copyPrefix returns a fill function that copies the first size bytes of f.
func (f *file) copyPrefix(size int64) func(disk.File) error {
	return func(dst disk.File) error {
		buf := make([]byte, min(size, scanChunk))
		n, err := io.CopyBuffer(io.NewOffsetWriter(dst, 0), io.NewSectionReader(f, 0, size), buf)
		if err == nil && n < size {
			return f.damage(n, "the file was cut short")
		}
		return err
	}
}
