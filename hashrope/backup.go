package hashrope

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashrope/rope/disk"
	"github.com/hashrope/rope/index"
	"github.com/hashrope/rope/seal"
	"github.com/hashrope/rope/store"
)

// BackupReport says what Backup did.
type BackupReport struct {
	Events         uint64 `json:"events"`
	Runs           uint64 `json:"runs"`
	Nodes          uint64 `json:"nodes"`
	Segments       int    `json:"segments"`
	CopiedSegments int    `json:"copied_segments"`
	CopiedBytes    int64  `json:"copied_bytes"`
}

// Backup makes dst a copy of the store in dir as it is now, which may be in use.
// The copy is a store with the same id and log, so checkpoints hold for both.
//
// If dst is an earlier backup, only new and rewritten segments are copied, and what
// has been erased here is erased there. A directory with anything else in it is
// refused, and so is a backup that has events which this store lacks. Backup ends by
// verifying all of the copy against this store's log seal, and copies again what has
// rotted there. progress, which may be nil, follows that check.
func Backup(ctx context.Context, dir, dst string, opts Options, progress Progress) (BackupReport, error) {
	opts.ReadOnly, opts.Registerer = true, nil
	s, err := Open(dir, opts)
	if err != nil {
		return BackupReport{}, err
	}
	b := backup{s: s, dst: dst, opts: opts, progress: progress}
	err = b.run(ctx)
	return b.report, errors.Join(explain(err), s.Close())
}

type backup struct {
	s        *Store
	dst      string
	opts     Options
	progress Progress
	report   BackupReport
}

func (b *backup) run(ctx context.Context) error {
	now, err := b.s.Checkpoint(ctx)
	if err == nil {
		err = b.checkDestination(ctx, now)
	}
	if err != nil {
		return err
	}
	var found error
	for _, all := range [...]bool{false, true} {
		if err := b.copy(ctx, all); err != nil {
			return err
		}
		if found = b.check(ctx, now); !errors.Is(found, store.ErrCorrupt) {
			break
		}
	}
	return found
}

// checkDestination makes sure that the backup would destroy nothing.
func (b *backup) checkDestination(ctx context.Context, now seal.Checkpoint) error {
	if err := checkDestination(b.s, b.dst); err != nil {
		return err
	}
	names, err := b.s.opts.FS.List(b.dst)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A backup begins with its lock, and then its log.
	inLog, _ := b.s.opts.FS.List(filepath.Join(b.dst, logName))
	isSegment := func(name string) bool { return strings.Contains(name, ".seg") }
	if !slices.ContainsFunc(inLog, isSegment) && (len(inLog) > 0 || slices.ContainsFunc(names, func(name string) bool { return name != lockName && name != logName })) {
		return fmt.Errorf("%s is neither empty nor an earlier backup", b.dst)
	}
	earlier, err := Open(b.dst, b.opts)
	if errors.Is(err, ErrNoStore) || errors.Is(err, store.ErrCorrupt) {
		return nil // the segments' headers still have to match
	}
	if err != nil {
		return err
	}
	then, err := earlier.Checkpoint(ctx)
	if err = errors.Join(err, earlier.Close()); err != nil {
		return err
	}
	if err := now.Extends(then, b.s.Hashes(ctx)); errors.Is(err, seal.ErrMismatch) {
		return fmt.Errorf("%s holds events that this store does not, so it was left as it is: %v", b.dst, err) //nolint:errorlint // a refusal, not a finding
	} else if err != nil {
		return err
	}
	return nil
}

func (b *backup) copy(ctx context.Context, all bool) (err error) {
	fsys := b.s.opts.FS
	if err := disk.MkdirAll(fsys, b.dst); err != nil {
		return err
	}
	lock, err := fsys.Lock(filepath.Join(b.dst, lockName))
	if err != nil {
		return fmt.Errorf("%s: %w", b.dst, err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	// The copy's index may have keys of what has been erased since. It goes first, so that a crash cannot leave it.
	dropIndex := func() error { return index.Remove(fsys, filepath.Join(b.dst, indexName)) }
	copied, err := b.s.log.CopyTo(filepath.Join(b.dst, logName), all, ctx.Err, dropIndex)
	b.report.Segments, b.report.CopiedSegments, b.report.CopiedBytes = len(b.s.log.Segments()), copied.Segments, copied.Bytes
	return err
}

// check brings the copy's index up to date, and verifies the copy.
func (b *backup) check(ctx context.Context, now seal.Checkpoint) error {
	opts := b.opts
	opts.ReadOnly, opts.MustExist = false, true
	s, err := Open(b.dst, opts)
	if err == nil {
		err = s.Close()
	}
	if err != nil {
		return err
	}
	report, err := Verify(ctx, b.dst, opts, VerifyOptions{Checkpoints: []seal.Checkpoint{now}, Progress: b.progress})
	b.report.Events, b.report.Runs, b.report.Nodes = report.Events, report.Runs, report.Nodes
	if err == nil && !report.OK {
		f := report.Findings[0]
		err = &damageError{fmt.Errorf("the copy in %s does not verify: %s: %s", b.dst, f.Place, f.Problem), adviseSalvage}
	}
	return err
}
