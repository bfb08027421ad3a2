package segment

import (
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/hashrope/rope/disk"
)

// Rewrite replaces a full segment with one made of these frames, which must hold
// the same number of entries. A crash leaves the old file or the new one, and reads
// that have begun finish on the old. It may run beside the log's Writer, but not
// beside another Rewrite. An error from the sequence leaves the segment as it is.
func (l *Log) Rewrite(info Info, frames iter.Seq2[Frame, error]) error {
	old, err := l.hold(info.From)
	if err != nil {
		return err
	}
	defer old.release()
	if segments := l.Segments(); old.number >= segments[len(segments)-1].Number {
		return fmt.Errorf("segment %06d is not full", old.number)
	}
	h := old.header
	if _, err := io.ReadFull(l.opts.Rand, h.salt[:]); err != nil {
		return err
	}
	var full layout
	f, err := install(l.opts.FS, l.dir, h, func(f disk.File) error {
		b := newBuilder(h)
		b.buf, b.synced = h.encode(), math.MaxInt64 // nobody sees the file before all of it is synced
		for frame, err := range frames {
			if frame.Commit = true; err == nil {
				err = b.putFrame(&frame)
			}
			if err == nil && len(b.buf) >= scanChunk {
				err = b.flush(f)
			}
			if err != nil {
				return err
			}
		}
		if b.entries != old.entries {
			return fmt.Errorf("the new frames hold %d entries, not %d", b.entries, old.entries)
		}
		full = b.putTable()
		return b.flush(f)
	})
	if err != nil {
		return fmt.Errorf("rewrite segment %06d: %w", h.number, err)
	}
	l.swap(segment{f, full})
	return nil
}
