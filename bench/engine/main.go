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
	measure.Main(func(dir string) error {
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

// fresh opens an empty store in dir.
func fresh(dir string, opts hashrope.Options) *hashrope.Store {
	measure.Check(os.RemoveAll(dir))
	return measure.Must(hashrope.Open(dir, opts))
}

func putEach(s store.Store, nodes []*node.Node) {
	for _, n := range nodes {
		measure.Check(s.Put(ctx, n))
	}
}

// sizeOf returns the bytes on disk after the nodes are put one at a time.
func sizeOf(dir string, nodes []*node.Node) float64 {
	s := fresh(dir, hashrope.Options{})
	putEach(s, nodes)
	measure.Check(s.Close())
	return float64(measure.Must(measure.DirSize(dir)))
}

func walk(s store.Reader, top node.ID) (nodes int) {
	for _, err := range s.Walk(ctx, top) {
		measure.Check(err)
		nodes++
	}
	return nodes
}

func verify(dir string) {
	if report := measure.Must(hashrope.Verify(ctx, dir, hashrope.Options{}, hashrope.VerifyOptions{})); !report.OK {
		panic(report.Findings)
	}
}
