package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/hashrope/rope/disk"
)

// Copied says what CopyTo did.
type Copied struct {
	Segments int   // written; the others were there already
	Bytes    int64 // in those
}

// CopyTo makes dir a copy of the log as it is now. Unless all is set, it skips the
// files that dir already has. Every frame is checked before anything in dir is
// replaced, and a directory with another log in it is refused. The caller keeps
// other writers out of dir. An interrupted copy is mended by the next.
//
// interrupted is asked before each file. replacing is called before the first
// rename, if a file is to lose bytes that it has, and not only to gain some.
func (l *Log) CopyTo(dir string, all bool, interrupted, replacing func() error) (c Copied, err error) {
	held := l.holdAll()
	defer held.release()
	if damage := slices.Concat(held.damage, held.last.damage); len(damage) > 0 {
		return c, damage[0]
	}
	fsys := l.opts.FS
	if there, _ := listSegments(fsys, dir); len(there) > 0 && there[len(there)-1] > held.numbers[len(held.numbers)-1] {
		return c, fmt.Errorf("%s has segment %06d, which this log has not reached", dir, there[len(there)-1])
	}
	if err := errors.Join(disk.MkdirAll(fsys, dir), tidy(fsys, dir)); err != nil {
		return c, err
	}
	var staged []uint64
	replaces := all
	defer func() {
		if err != nil {
			err = errors.Join(err, tidy(fsys, dir))
		}
	}()
	for i := range held.segments {
		seg := &held.segments[i]
		size := seg.end
		if i < len(held.segments)-1 {
			if size, err = seg.Size(); err != nil {
				return c, err
			}
		}
		same, rewritten, err := seg.compareWith(fsys, dir, size)
		if err == nil && (all || !same) {
			err = errors.Join(interrupted(), l.stageCopy(seg, dir, size))
			staged, c.Bytes, replaces = append(staged, seg.number), c.Bytes+size, replaces || rewritten
		}
		if err != nil {
			return c, err
		}
	}
	if replaces {
		if err := replacing(); err != nil {
			return c, err
		}
	}
	for _, number := range staged {
		if err := promote(fsys, dir, number); err != nil {
			return c, err
		}
		c.Segments++
	}
	return c, nil
}

// compareWith looks at the file that dir has for a segment.
func (seg *segment) compareWith(fsys disk.FS, dir string, size int64) (same, rewritten bool, err error) {
	f, damage, err := openFile(fsys, dir, seg.number)
	if errors.Is(err, fs.ErrNotExist) {
		return false, false, nil
	}
	if f == nil {
		return false, true, err
	}
	defer f.release()
	if f.headless {
		return false, true, nil
	}
	if f.store != seg.store || f.link != seg.link {
		return false, false, fmt.Errorf("%s holds another log: its segment %06d is not a copy of ours", dir, seg.number)
	}
	there, err := f.Size()
	return damage == nil && f.salt == seg.salt && there == size, f.salt != seg.salt, err
}

func (l *Log) stageCopy(seg *segment, dir string, size int64) (err error) {
	l.scanSegment(seg, 0, func(_ Frame, damage error) bool {
		err = damage
		return err == nil
	})
	if err != nil {
		return err
	}
	f, err := stage(l.opts.FS, dir, seg.number, seg.copyPrefix(size))
	if err != nil {
		return err
	}
	return f.Close()
}
