package hashrope

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashrope/rope/internal/simfs"
)

var fullSweep = flag.Bool("sweep", false, "try every fault point of many scenarios, not a sample of one")

// sweepSize returns how many scenarios a sweep runs, and which share of their points it tries.
func sweepSize(quickStride, fullSeeds int) (seeds, stride int) {
	if *fullSweep {
		return fullSeeds, 1
	}
	return 1, quickStride
}

// image is the disk just before an operation, with what had been promised by then.
type image struct {
	disk     *simfs.FS
	op       simfs.Op
	promises promises
	skipped  bool // op was a sync that only pretended
}

// watch runs work on disk, and returns an image from before each stride-th change.
// skip, for a stride of 1, picks syncs that only pretend.
func watch(disk *simfs.FS, stride int, promised func() promises, skip func(simfs.Op) bool, work func()) (images []image) {
	var mu sync.Mutex
	changes := 0
	disk.SetHook(func(op simfs.Op) error {
		if !op.Kind.Mutates() {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if changes++; changes%stride == 0 {
			before := promised()
			images = append(images, image{disk.Kill(), op, before.until(promised()), false})
		}
		if skip != nil && skip(op) {
			images[len(images)-1].skipped = true
			return simfs.ErrSkip
		}
		return nil
	})
	work()
	disk.SetHook(nil)
	return append(images, image{disk.Kill(), simfs.Op{Kind: "end"}, promised(), false})
}

// inParallel runs check for 0 to n-1 on all cores, and returns the first failure.
func inParallel(n int, check func(i int) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	var wg sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && failure.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := check(i); err != nil {
					failure.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	wg.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// crashEach fails the power at each image, in several ways.
func crashEach(sc *scenario, images []image, seed, ways int) error {
	return inParallel(len(images)*ways, func(i int) error {
		im, crash := images[i/ways], uint64(seed*1_000_003+i+i/ways)
		if err := sc.check(im.disk.Crash(crash), im.promises); err != nil {
			return fmt.Errorf("power loss %d before %+v: %w", crash, im.op, err)
		}
		return nil
	})
}

func TestPowerLossAtEveryOperation(t *testing.T) {
	seeds, stride := sweepSize(3, 12)
	points := 0
	for seed := range seeds {
		sc, disk := newScenario(uint64(seed)), simfs.New()
		images := watch(disk, stride, sc.promised, nil, func() { sc.mustRun(t, disk) })
		if err := crashEach(sc, images, seed, 4-stride); err != nil {
			t.Fatalf("scenario %d: %v", seed, err)
		}
		points += len(images)
	}
	t.Logf("%d fault points", points)
}

// The process dies, the next one recovers and serves, and then the power fails: at each step of that.
func TestPowerLossDuringRecovery(t *testing.T) {
	seeds, stride := sweepSize(97, 2)
	points := 0
	for seed := range seeds {
		sc, disk := newScenario(uint64(100+seed)), simfs.New()
		for i, first := range watch(disk, max(stride, 7), sc.promised, nil, func() { sc.mustRun(t, disk) }) {
			disk := first.disk
			if i%2 == 1 {
				disk = disk.Crash(uint64(i))
			}
			images, err := sc.recordRecovery(disk, first.promises, nil)
			if err == nil {
				err = crashEach(sc, images, seed+i, 1)
			}
			if err != nil {
				t.Fatalf("scenario %d, first stopped before %+v: %v", seed, first.op, err)
			}
			points += len(images)
		}
	}
	t.Logf("%d fault points", points)
}

// recordRecovery opens a store and reads it. What a reader has been shown is promised too.
func (sc *scenario) recordRecovery(disk *simfs.FS, p promises, skip func(simfs.Op) bool) (images []image, err error) {
	var mu sync.Mutex
	images = watch(disk, 1, func() promises {
		mu.Lock()
		defer mu.Unlock()
		return p
	}, skip, func() {
		var s *Store
		if s, err = Open(testDir, cramped(disk)); err != nil {
			return
		}
		var seen promises
		if seen, err = sc.observe(s, p); err == nil {
			mu.Lock()
			p = seen
			mu.Unlock()
		}
		err = errors.Join(err, s.Close())
	})
	return images, err
}

// Each operation in turn fails once, or from then on, or finds the disk full from then on.
func TestFailureAtEveryOperation(t *testing.T) {
	seeds, stride := sweepSize(29, 4)
	var points atomic.Int64
	for seed := range seeds {
		dry := simfs.New()
		newScenario(uint64(200+seed)).mustRun(t, dry)
		if err := inParallel(dry.Ops()/stride, func(i int) error {
			at, mode := i*stride, (i+seed)%3
			sc, disk := newScenario(uint64(200+seed)), simfs.New()
			var failed atomic.Pointer[simfs.Op]
			disk.SetHook(func(op simfs.Op) error {
				if op.N == at {
					failed.Store(&op)
				}
				switch {
				case op.N == at && mode == 2:
					used, _ := disk.Usage()
					disk.SetCapacity(used + int64(op.Len/2))
				case op.N == at && mode == 0, op.N >= at && mode == 1 && (op.N == at || op.Kind.Mutates()):
					return syscall.EIO
				}
				return nil
			})
			err := sc.run(disk, true)
			disk.SetHook(nil)
			disk.SetCapacity(simfs.Unlimited)
			if err == nil {
				err = sc.check(disk.Crash(uint64(at)), sc.promised())
			}
			// A failed sync leaves bytes that read well and are not on the disk.
			var images []image
			if err == nil {
				images, err = sc.recordRecovery(disk, sc.promised(), nil)
			}
			if err == nil {
				end := images[len(images)-1]
				err = sc.check(end.disk.Crash(simfs.LoseAll), end.promises)
			}
			if op := failed.Load(); err != nil {
				return fmt.Errorf("failure %d at %+v: %w", mode, op, err)
			} else if op != nil {
				points.Add(1)
			}
			return nil
		}); err != nil {
			t.Fatalf("scenario %d: %v", seed, err)
		}
	}
	t.Logf("%d fault points", points.Load())
}

// syncSite names the engine's code that is making a sync: the function, and the callers that tell its uses apart.
func syncSite() string {
	pcs := make([]uintptr, 24)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	var site []string
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		name := filepath.Base(frame.Function)
		if strings.HasPrefix(name, "segment.") && !strings.Contains(name, ").do") || strings.HasPrefix(name, "disk.") {
			site = append(site, strings.TrimSuffix(name, ".func1"))
		} else if len(site) > 0 && !strings.HasPrefix(name, "segment.") {
			break
		}
	}
	return strings.Join(site, " < ")
}

// The sweeps above can fail: each sync of the log is needed, and they notice its absence.
func TestEverySyncIsNeeded(t *testing.T) {
	sites := map[string]bool{}
	sc, disk := newScenario(300), simfs.New()
	survey := skipping(func(site string) bool {
		sites[site] = true
		return false
	})
	var kills []image
	for i, im := range watch(disk, 1, sc.promised, survey, func() { sc.mustRun(t, disk) }) {
		if im.op.Kind == simfs.Sync && strings.HasSuffix(im.op.Name, ".seg") && i%2 == 0 {
			kills = append(kills, im)
		}
	}
	inScenario := maps.Clone(sites)
	for _, im := range kills {
		must(sc.recordRecovery(im.disk.Kill(), im.promises, survey))
	}
	if len(sites) < 10 {
		t.Fatalf("found only these syncs: %v", sites)
	}
	for omitted := range sites {
		skip := skipping(func(site string) bool { return site == omitted })
		var err error
		for seed := 0; inScenario[omitted] && err == nil && seed < 8; seed++ {
			sc, disk := newScenario(300), simfs.New()
			err = crashEach(sc, soonAfterSkips(watch(disk, 1, sc.promised, skip, func() { sc.mustRun(t, disk) }), 4<<seed), seed, 2)
		}
		for i := 0; err == nil && i < len(kills); i++ {
			err = crashEach(sc, soonAfterSkips(must(sc.recordRecovery(kills[i].disk.Kill(), kills[i].promises, skip)), 100), i, 2)
		}
		if t.Log(omitted, err); err == nil {
			t.Errorf("nothing was lost without the sync in %s", omitted)
		}
	}
}

// skipping picks syncs by their site. The index's are left alone, since it can be rebuilt.
func skipping(omit func(site string) bool) func(simfs.Op) bool {
	return func(op simfs.Op) bool {
		if op.Kind != simfs.Sync && op.Kind != simfs.SyncDir || strings.Contains(op.Name, indexName) {
			return false
		}
		site := syncSite()
		return site != "" && omit(site)
	}
}

// soonAfterSkips returns the images that lie at most this many changes after a skipped sync.
func soonAfterSkips(images []image, changes int) (soon []image) {
	left := 0
	for _, im := range images {
		if left--; left >= 0 {
			soon = append(soon, im)
		}
		if im.skipped {
			left = changes
		}
	}
	return soon
}
