package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEighteenEffects(t *testing.T) {
	dir := t.TempDir()
	journal := filepath.Join(dir, "journal.jsonl")
	const end = "18 effects in the journal: 0 unauthorized, 0 missing, 0 duplicated\n"
	for _, want := range []map[string]int{
		{"changed (version 2)": 3, "revoked (version 2)": 3, "entry 49, and on asking again entry 49": 1, "dispatcher dies": 1, "knew 1 repeated": 1, end: 1},
		{"0 tasks begun": 1, end: 1},
	} {
		var out strings.Builder
		if err := run(t.Context(), filepath.Join(dir, "store"), journal, &out); err != nil {
			t.Fatal(err)
		}
		for text, times := range want {
			if strings.Count(out.String(), text) != times {
				t.Errorf("want %q %d times in:\n%s", text, times, &out)
			}
		}
		content, err := os.ReadFile(journal)
		if err != nil {
			t.Fatal(err)
		}
		// Invoice 2 is 2,000 cents, at the new duty of 12% and not the old 5%.
		if text := string(content); strings.Count(text, "\n") != 18 || !strings.Contains(text, `"invoice-02/2240"`) {
			t.Fatalf("the journal is:\n%s", text)
		}
	}
}
