package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/hashrope/rope/bench/internal/measure"
)

// plot draws each store's least size for one conversation against its length, on logarithmic axes.
func (b *bench) plot(path string) {
	turns := []int{25, 50, 100, 200, 400}
	var sizes [][]float64
	for _, n := range turns {
		sizes = append(sizes, b.least(trial{Workload: "conversation", Turns: n}))
	}
	if b.err != nil {
		return
	}
	const left, right, top, bottom, lowest, highest = 70.0, 540.0, 50.0, 340.0, 4, 9
	x := func(n int) float64 { return left + (right-left)*math.Log2(float64(n/turns[0]))/float64(len(turns)-1) }
	y := func(size float64) float64 {
		return bottom - (bottom-top)*(math.Log10(max(size, 1e4))-lowest)/(highest-lowest)
	}

	var svg strings.Builder
	text := func(x, y float64, anchor, colour, s string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, colour, s)
	}
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 390" font-family="sans-serif" font-size="13">` + "\n")
	svg.WriteString(`<rect width="700" height="390" fill="white"/>` + "\n")
	text(left, 26, "start", "black", "Disk use of one conversation, each store at its strongest compression")
	for exponent := lowest; exponent <= highest; exponent++ {
		size := math.Pow10(exponent)
		fmt.Fprintf(&svg, `<path d="M%.0f %.0fH%.0f" stroke="#ddd"/>`+"\n", left, y(size), right)
		text(left-8, y(size)+4, "end", "#444", measure.Bytes(size))
	}
	for _, n := range turns {
		text(x(n), bottom+18, "middle", "#444", fmt.Sprint(n))
	}
	text((left+right)/2, bottom+38, "middle", "#444", "turns, each adding about 1 kB and resending all")

	last, order := sizes[len(sizes)-1], []int{0, 1, 2, 3, 4}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(last[j], last[i]) })
	label := 0.0
	for _, e := range order {
		colour := [...]string{"#c0392b", "#1f77b4", "#2a8c55", "#7d5ba6", "#666"}[e]
		var points []string
		for i, n := range turns {
			points = append(points, fmt.Sprintf("%.0f,%.0f", x(n), y(sizes[i][e])))
		}
		fmt.Fprintf(&svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`+"\n", strings.Join(points, " "), colour)
		label = max(label+15, y(last[e])+4) // labels of lines that end together must not overlap
		text(right+8, label, "start", colour, engines[e].name+" "+measure.Bytes(last[e]))
	}
	b.err = os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
