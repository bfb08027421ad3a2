package postgres_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashrope/rope/store/postgres"
)

// An example cannot skip when there is no database, so its output is checked here.
func TestTheExample(t *testing.T) {
	t.Setenv("HASHROPE_STORE", postgres.FreshAddress(t))
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = out
	Example()
	Example()
	os.Stdout = stdout
	_ = out.Close()
	got, err := os.ReadFile(out.Name())
	if text := string(got); err != nil || !strings.HasPrefix(text, "1 <nil>\n0 ") || !strings.Contains(text, "expected unset") {
		t.Errorf("two hosts printed %q, %v", got, err)
	}
}
