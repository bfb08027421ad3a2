// Command engine measures the engine by itself, and prints tables for docs/performance.md.
//
//	go run ./bench/engine [-seed N] grid|curve|shapes|seals|scale|awkward...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/hashrope/rope/bench/internal/measure"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

var (
	seed       = flag.Uint64("seed", 1, "seed of the workloads")
	scaleNodes = flag.Int("nodes", 10_000_000, "tiny nodes in the scale benchmark")
	scaleBytes = flag.Float64("bytes", 20e9, "logical bytes of fleet in the scale benchmark")
)

var ctx = context.Background()

var benchmarks = map[string]func(dir string){
	"grid": grid, "curve": curve, "shapes": shapes, "seals": seals, "scale": scale, "awkward": awkward,
}

func main() {
	flag.Parse()
	measure.Serve(func(j job) (measure.Figures, error) { return jobs[j.Name](j), nil })
	measure.Main(func(dir string) (err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("%v", r)
			}
		}()
		if flag.NArg() == 0 {
			return errors.New("name some of: grid, curve, shapes, seals, scale, awkward")
		}
		fmt.Printf("%s; seed %d\n", measure.Machine(), *seed)
		for _, name := range flag.Args() {
			if benchmarks[name] == nil {
				return fmt.Errorf("no benchmark is called %q", name)
			}
			benchmarks[name](dir + "/store")
		}
		return nil
	})
}

// A benchmark that meets an error has nothing to report, so these panic.

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func seconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// fresh opens an empty store in dir.
func fresh(dir string, opts hashrope.Options) *hashrope.Store {
	check(os.RemoveAll(dir))
	return must(hashrope.Open(dir, opts))
}

func putEach(s store.Store, nodes []*node.Node) {
	for _, n := range nodes {
		check(s.Put(ctx, n))
	}
}

// sizeOf returns the bytes on disk after the nodes are put one at a time.
func sizeOf(dir string, nodes []*node.Node) float64 {
	s := fresh(dir, hashrope.Options{})
	putEach(s, nodes)
	check(s.Close())
	return float64(must(measure.DirSize(dir)))
}

func walk(s store.Reader, top node.ID) (nodes int) {
	for _, err := range s.Walk(ctx, top) {
		check(err)
		nodes++
	}
	return nodes
}

func verify(dir string) {
	if report := must(hashrope.Verify(ctx, dir, hashrope.Options{}, hashrope.VerifyOptions{})); !report.OK {
		panic(report.Findings)
	}
}
