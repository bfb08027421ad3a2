package main

import (
	"strings"
	"testing"
)

func TestRace(t *testing.T) {
	dir := t.TempDir()
	for args, want := range map[string]string{
		"--workers 50 --limit 100 --cost 7":   "admitted 14, refused 36, spent 98 of 100, remaining 2\n",
		"--workers 8 --limit 0.30 --cost 0.1": "admitted 3, refused 5, spent 0.3 of 0.3, remaining 0\n",
		"--workers 2 --limit 0 --cost 1":      "admitted 0, refused 2, spent 0 of 0, remaining 0\n",
	} {
		var out strings.Builder
		c, err := parse(append(strings.Fields(args), "--store", dir))
		if err == nil {
			err = race(t.Context(), &out, c)
		}
		if err != nil || out.String() != want {
			t.Errorf("%s: %q, %v; want %q", args, out.String(), err, want)
		}
	}
}
