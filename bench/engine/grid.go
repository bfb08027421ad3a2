package main

import (
	"fmt"
	"io"

	"github.com/hashrope/rope/bench/internal/measure"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/internal/workload"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/transfer"
)

// grid times each operation, for each node, over tree shapes and payload reuse.
func grid(dir string) {
	operations := []string{"Put", "Get", "Children", "Walk", "Seal", "Export", "Verify", "GC"}
	measure.Table(append([]string{"Depth × branching", "Reuse", "Interning", "On disk"}, operations...)...)
	for _, shape := range [][2]int{{100, 1}, {100, 8}, {2000, 1}, {2000, 8}} {
		for _, reuse := range []float64{0, 0.9} {
			run := workload.Tree(*seed, shape[0], shape[1], reuse)
			for _, interning := range []string{"on", "off"} {
				series := measure.Series{}
				for range 3 {
					series.Add(gridCell(dir, run, hashrope.Options{NoInterning: interning == "off"}))
				}
				each := func(name string) float64 { return series[name].Median() / float64(len(run)) }
				row := []string{fmt.Sprint(shape[0], " × ", shape[1]), fmt.Sprint(100*reuse, "%"), interning, measure.Bytes(each("disk"))}
				for _, name := range operations {
					row = append(row, measure.Duration(each(name)))
				}
				measure.Row(row...)
			}
		}
	}
}

func gridCell(dir string, run workload.Run, opts hashrope.Options) measure.Figures {
	s, root := fresh(dir, opts), run[0].ID()
	f := measure.Figures{"Put": measure.Seconds(func() { putEach(s, run) })}
	measure.Check(s.Close())
	f["disk"], f["Verify"] = float64(measure.Must(measure.DirSize(dir))), measure.Seconds(func() { verify(dir) })
	s = measure.Must(hashrope.Open(dir, opts))
	f["Get"] = measure.Seconds(func() {
		for _, n := range run {
			measure.Must(s.Get(ctx, n.ID()))
		}
	})
	f["Children"] = measure.Seconds(func() {
		for _, n := range run {
			measure.Must(s.Children(ctx, n.ID()))
		}
	})
	f["Walk"] = measure.Seconds(func() { walk(s, root) })
	f["Seal"] = measure.Seconds(func() { measure.Must(s.Seal(ctx, root)) })
	f["Export"] = measure.Seconds(func() { measure.Must(transfer.ExportManifest(ctx, io.Discard, s, root)) })
	measure.Must(s.Apply(ctx, store.Prune(run[len(run)/2].ID())))
	f["GC"] = measure.Seconds(func() { measure.Must(s.GC(ctx, store.GCOptions{})) })
	measure.Check(s.Close())
	return f
}
