// Package governtest records an agent's calls once, into a file that is checked in,
// and replays them in every later run of the test.
//
//	func TestRefund(t *testing.T) {
//		run := governtest.Run(t, "testdata/refund.jsonl", govern.Options{}, govern.MustBudget("steps=10"))
//		answer, err := agent(t.Context(), run)
//		...
//	}
package governtest

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/store/memory"
	"github.com/hashrope/rope/transfer"
)

// RecordEnv names the environment variable that, set to 1, makes Run record afresh.
const RecordEnv = "HASHROPE_RECORD"

const label = "test"

// Run returns a run that strictly replays the file at path, and fails the test if
// it ends with recorded steps unused. opts.Mode is ignored.
//
// If there is no such file, or RecordEnv is set, the run makes real calls under
// the budget, and the file is written if the test passes. Where the environment
// variable CI is set, a missing file fails the test instead.
func Run(t testing.TB, path string, opts govern.Options, budget govern.Budget) *govern.Run {
	t.Helper()
	ctx, s := context.WithoutCancel(t.Context()), memory.New()
	opts.Mode = govern.Record
	switch _, err := os.Stat(path); {
	case os.Getenv(RecordEnv) == "1":
	case !errors.Is(err, fs.ErrNotExist):
		opts.Mode = govern.Replay
		if _, err := transfer.Import(ctx, s, transfer.File{Name: path}); err != nil {
			t.Fatalf("read the recording: %v", err)
		}
	case os.Getenv("CI") != "":
		t.Fatalf("there is no recording %s; make it with %s=1 and check it in", path, RecordEnv)
	}
	rt, err := govern.New(s, opts)
	if err != nil {
		t.Fatalf("%v", err)
	}
	run, err := rt.Start(ctx, label, budget)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	t.Cleanup(func() {
		switch {
		case t.Failed() || t.Skipped():
		case opts.Mode == govern.Record:
			if err := save(ctx, s, path); err != nil {
				t.Errorf("save the recording: %v", err)
			}
		default:
			if unused, err := run.Unused(ctx); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if len(unused) > 0 {
				t.Errorf("%s: %d recorded steps were not replayed, from %.12s on; to record again set %s=1", path, len(unused), unused[0], RecordEnv)
			}
		}
	})
	return run
}

func save(ctx context.Context, s *memory.Store, path string) error {
	var log bytes.Buffer
	if _, err := transfer.ExportOps(ctx, &log, s); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A log that was cut short would still be read, so it gets its name only when whole.
	if err := os.WriteFile(path+".tmp", log.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
