package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheReadmeShowsThisProgramAndItsOutput(t *testing.T) {
	source, readme := string(must(os.ReadFile("main.go"))), string(must(os.ReadFile("../../README.md")))
	_, body, _ := strings.Cut(source, "func main() {\n")
	body, _, _ = strings.Cut(body, "\n}\n")
	if body = strings.ReplaceAll("\n"+body, "\n\t", "\n"); !strings.Contains(readme, body) {
		t.Errorf("the README should show:%s", body)
	}
	t.Chdir(t.TempDir())
	out, stdout := must(os.Create(filepath.Join(t.TempDir(), "out"))), os.Stdout
	os.Stdout = out
	main()
	os.Stdout = stdout
	check(out.Close())
	if printed := string(must(os.ReadFile(out.Name()))); printed == "" || !strings.Contains(body, "// "+printed) {
		t.Errorf("it prints %q", printed)
	}
}
