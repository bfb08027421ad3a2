// Command features times every feature through every interface, on a small store and on
// one 100 times larger, to show any cost that grows faster than its work.
//
//	go run ./bench/features [-seed N] [-runs N]
//
// It includes PostgreSQL if HASHROPE_TEST_POSTGRES names a database, in which it makes
// and drops schemas of its own, and Python if python3 is installed.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashrope/rope/bench/internal/measure"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the generated agents")
	smallRuns = flag.Int("runs", 10, "runs in the small store")
)

var ctx = context.Background()

// results has a cell for each feature, interface and size, and keeps the order in which they came.
type results struct {
	features, columns []string
	cells             map[[2]string]string
}

func (r *results) set(feature, column, cell string) {
	if r.cells == nil {
		r.cells = map[[2]string]string{}
	}
	if !slices.Contains(r.features, feature) {
		r.features = append(r.features, feature)
	}
	if !slices.Contains(r.columns, column) {
		r.columns = append(r.columns, column)
	}
	key := [2]string{feature, column}
	if r.cells[key] != "" {
		cell = r.cells[key] + " → " + cell
	}
	r.cells[key] = cell
}

func (r *results) print(title string) {
	measure.Table(append([]string{title}, r.columns...)...)
	for _, feature := range r.features {
		row := []string{feature}
		for _, column := range r.columns {
			row = append(row, r.cells[[2]string{feature, column}])
		}
		measure.Row(row...)
	}
}

func main() {
	flag.Parse()
	measure.Main(func(dir string) error {
		ropectl := measure.Must(measure.BuildRopectl(dir))
		var verbs, calls results
		for _, runs := range []int{*smallRuns, 100 * *smallRuns} {
			b := &bench{ropectl: ropectl, dir: filepath.Join(dir, fmt.Sprint(runs)), runs: runs, verbs: &verbs, calls: &calls}
			measure.Check(os.Mkdir(b.dir, 0o700))
			b.run()
		}
		fmt.Printf("%s; seed %d; %d runs → %d runs\n", measure.Machine(), *seed, *smallRuns, 100**smallRuns)
		verbs.print("ropectl")
		calls.print("Call")
		return nil
	})
}
