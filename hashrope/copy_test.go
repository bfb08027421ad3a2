package hashrope

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashrope/rope/internal/simfs"
	"github.com/hashrope/rope/internal/workload"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/storetest"
)

func TestBackupIsIncrementalAndVerified(t *testing.T) {
	f := newFixture(t, 6, 6, 1<<10)
	opts := Options{FS: f.fs, SegmentBytes: 1 << 10}
	s := mustOpen(t, testDir, opts)
	backup := func(wantCopied func(BackupReport) bool) {
		t.Helper()
		if report, err := Backup(ctx, testDir, "/backup", opts, nil); err != nil || !wantCopied(report) {
			t.Fatalf("Backup = %+v, %v", report, err)
		}
		b := mustOpen(t, "/backup", readOnly(opts))
		if check(t, must(storetest.Snapshot(ctx, s)).Check(ctx, b)); must(b.Checkpoint(ctx)) != must(s.Checkpoint(ctx)) {
			t.Fatal("the copy has another log seal")
		}
	}
	all := func(r BackupReport) bool { return r.CopiedSegments == r.Segments && r.Segments > 5 }
	backup(all)
	backup(func(r BackupReport) bool { return r.CopiedSegments == 0 })
	check(t, s.Put(ctx, must(node.NewRoot("later"))))
	backup(func(r BackupReport) bool { return r.CopiedSegments <= 2 })
	check(t, f.fs.Flip("/backup/log/000002.seg", 300, 1))
	backup(all)

	// Neither damage nor an older state may replace a good backup.
	good, older := fmt.Sprint(contents(f.fs, "/backup/log")), f.fs.Kill()
	must(s.Compact(ctx, nil))
	check(t, f.fs.Flip(segments(f.fs)[1], 200, 1))
	if _, err := Backup(ctx, testDir, "/backup", opts, nil); !errors.Is(err, store.ErrCorrupt) || fmt.Sprint(contents(f.fs, "/backup/log")) != good {
		t.Errorf("of a damaged store: %v", err)
	}
	promoted := mustOpen(t, "/backup", Options{FS: older})
	check(t, errors.Join(promoted.Put(ctx, must(node.NewRoot("only in the backup"))), promoted.Close()))
	check(t, older.WriteFile("/notes/todo", []byte("mine")))
	check(t, mustOpen(t, "/other", Options{FS: older}).Close())
	for dst, says := range map[string]string{"/backup": "holds events", "/other": "holds events", "/notes": "neither empty", testDir + "/inside": "inside the store"} {
		if _, err := Backup(ctx, testDir, dst, Options{FS: older}, nil); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("to %s: %v", dst, err)
		}
	}
}

func TestAnInterruptedBackupIsMendedByTheNext(t *testing.T) {
	f := newFixture(t, 3, 3, 1<<10)
	opts := Options{FS: f.fs, SegmentBytes: 1 << 10}
	must(Backup(ctx, testDir, "/backup", opts, nil))
	s := mustOpen(t, testDir, opts)
	oneAtATime(t, workload.Tiny(1, 1, 12))(s)
	must(s.Apply(ctx, store.Drop{Top: f.runs[0][1].ID()}))
	must(s.GC(ctx, store.GCOptions{}))
	check(t, s.Close())
	_, stride := sweepSize(3, 1)
	images := watch(f.fs, stride, func() (none promises) { return none }, nil, func() { must(Backup(ctx, testDir, "/backup", opts, nil)) })
	check(t, inParallel(len(images), func(i int) error {
		if _, err := Backup(ctx, testDir, "/backup", Options{FS: images[i].disk.Crash(uint64(i))}, nil); err != nil {
			return fmt.Errorf("after power loss before %+v: %w", images[i].op, err)
		}
		return nil
	}))
	mustVerify(t, "/backup", Options{FS: f.fs.Crash(simfs.LoseAll)})
}

func TestSalvageNamesExactlyWhatIsLost(t *testing.T) {
	f := newFixture(t, 4, 5, 0)
	name, step := placeOf(t, f.fs, f.runs[1][3])
	_, root := placeOf(t, f.fs, f.runs[3][0])
	for _, offset := range []int64{20, step + 30, root + 30} { // the first is in a copy of the header
		check(t, f.fs.Flip(name, offset, 1))
	}
	before := fmt.Sprint(contents(f.fs, testDir))
	report := must(Salvage(ctx, testDir, "/saved", Options{FS: f.fs}, nil))
	lost := slices.Concat(f.runs[1][3:], f.runs[3])
	if !slices.EqualFunc(report.LostNodes, lost, func(l LostNode, n *node.Node) bool {
		return len(l.ID) >= 16 && strings.HasPrefix(n.ID().String(), l.ID)
	}) ||
		len(report.LostRuns) != 1 || report.LostRuns[0].Label != "run3" || len(report.DamagedRuns) != 1 || report.DamagedRuns[0].Label != "run1" ||
		!slices.Equal(report.LostRefs, []string{"head3"}) || report.UnknownEvents != 0 || len(report.Findings) != 3 {
		t.Fatalf("Salvage = %+v", report)
	}
	for _, n := range lost {
		delete(f.state.Nodes, n.ID())
	}
	delete(f.state.Refs, "head3")
	check(t, f.state.Check(ctx, mustOpen(t, "/saved", Options{FS: f.fs})))
	if mustVerify(t, "/saved", Options{FS: f.fs}); fmt.Sprint(contents(f.fs, testDir)) != before {
		t.Error("the damaged store was changed")
	}
	if _, err := Salvage(ctx, testDir, "/saved", Options{FS: f.fs}, nil); err == nil {
		t.Error("salvaged into a store that was there")
	}
	// With no index, the two events whose records are gone have no names.
	if report := must(Salvage(ctx, testDir, "/again", Options{FS: removeIndex(t, f.fs.Kill())}, nil)); len(report.LostNodes) != len(lost)-2 || report.UnknownEvents != 2 {
		t.Errorf("with no index: %+v", report)
	}
}

func TestCopiesKeepBudgetsAndTimes(t *testing.T) {
	a := newAudited(t)
	opts := Options{FS: a.fs}
	must(Backup(ctx, testDir, "/backup", opts, nil))
	must(Salvage(ctx, testDir, "/saved", opts, nil))
	describe := func(dir string) string {
		s := mustOpen(t, dir, readOnly(opts))
		text := fmt.Sprint(must(store.ReadLedger(ctx, s)).Accounts, must(s.Ref(ctx, "call1")))
		for run, err := range s.Runs(ctx, "") {
			text += fmt.Sprint(must(run, err))
		}
		return text
	}
	for _, dir := range []string{"/backup", "/saved"} {
		if got, want := describe(dir), describe(testDir); got != want || !strings.Contains(got, " 21 ") {
			t.Errorf("%s has\n%s, want\n%s", dir, got, want)
		}
	}
}
