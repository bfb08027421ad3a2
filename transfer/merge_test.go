package transfer_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/memory"
	"github.com/hashrope/rope/store/sqlite"
	"github.com/hashrope/rope/transfer"
)

func TestMergeMetadata(t *testing.T) {
	for _, c := range []struct {
		dst, src, want string
		conflicts      int
	}{
		{`{"a":1}`, `{"b":[2,1]}`, `{"a":1,"b":[2,1]}`, 0},
		{`{"a":1,"l":[2,1]}`, `{"a":1.0,"l":[2,1]}`, `{"a":1,"l":[2,1]}`, 0},
		{`{"l":[2,"x",2]}`, `{"l":[10,{"a":0.5},2]}`, `{"l":["x",10,2,{"a":0.5}]}`, 0},
		{
			`{"a":{"b":2,"c":[]},"n":null}`, `{"a":{"b":10,"c":{},"d":0.25},"n":false}`,
			`{"a":{"b":2,"c":[],"d":0.25},"merge_conflicts":[{"path":"a.b","values":[10,2]},{"path":"a.c","values":[[],{}]},` +
				`{"path":"n","values":[false,null]}],"n":null}`, 3,
		},
		{`{"merge_conflicts":"mine"}`, `{"merge_conflicts":[1]}`, `{"merge_conflicts":["mine",1]}`, 0},
	} {
		root := newNode(node.ID{}, node.Root, `{}`, "", c.dst)
		dst, src := &batchCounter{Store: storeOf(t, root)}, storeOf(t, newNode(node.ID{}, node.Root, `{}`, "", c.src))
		report := must(transfer.Merge(t.Context(), dst, src, transfer.MergeOptions{}))
		if got := must(dst.Get(t.Context(), root.ID())).Meta().String(); got != c.want || report.MetaConflicts != c.conflicts {
			t.Errorf("%s and %s: got %s and %+v, want %s", c.dst, c.src, got, report, c.want)
		}
		dst.batches = 0
		if again := must(transfer.Merge(t.Context(), dst, src, transfer.MergeOptions{})); again != (transfer.MergeReport{Existing: 1}) || dst.batches > 0 {
			t.Errorf("%s and %s again: got %+v and %d writes", c.dst, c.src, again, dst.batches)
		}
	}
}

func TestMergeResults(t *testing.T) {
	first, root := must(node.NewRoot("a")), must(node.NewRoot("b"))
	step := func(result string) *node.Node { return newNode(root.ID(), node.ToolCall, `{}`, result, `{}`) }
	dst := &batchCounter{Store: storeOf(t, root, step("1"))}

	_, err := transfer.Merge(t.Context(), dst, storeOf(t, first, root, step("2")), transfer.MergeOptions{Replay: true})
	if _, ok := errors.AsType[*store.ResultConflictError](err); !ok || dst.batches > 0 {
		t.Errorf("replay: got %v after %d writes", err, dst.batches)
	}
	for _, c := range []struct {
		result    string
		conflicts int
	}{{"", 0}, {"1", 0}, {"3", 1}, {"2", 1}, {"3", 0}} {
		got := must(transfer.Merge(t.Context(), dst, storeOf(t, root, step(c.result)), transfer.MergeOptions{}))
		if got != (transfer.MergeReport{Existing: 2, ResultConflicts: c.conflicts}) {
			t.Errorf("result %q: got %+v", c.result, got)
		}
	}
	want := fmt.Sprintf(`{"result_conflicts":[{"result":2,"result_digest":"%s"},{"result":3,"result_digest":"%s"}]}`,
		step("2").Result().Digest(), step("3").Result().Digest())
	if got := must(dst.Get(t.Context(), step("").ID())); got.Result().String() != "1" || got.Meta().String() != want {
		t.Errorf("got %s with %s, want 1 with %s", got.Result(), got.Meta(), want)
	}
}

func TestMergeCarriesRefsOrRefuses(t *testing.T) {
	src, other := imported(t, fileAt(governedManifest)), must(node.NewRoot("other"))
	must(src.Apply(t.Context(), store.SetRef{Name: "head", Node: governed.Root}))

	dst := memory.New()
	for _, want := range []transfer.MergeReport{{Copied: governed.Nodes, Refs: 1}, {Existing: governed.Nodes}} {
		if got := must(transfer.Merge(t.Context(), dst, src, transfer.MergeOptions{})); got != want || must(dst.Ref(t.Context(), "head")) != governed.Root {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}

	taken := storeOf(t, other)
	must(taken.Apply(t.Context(), store.SetRef{Name: "head", Node: other.ID()}))
	_, err := transfer.Merge(t.Context(), taken, src, transfer.MergeOptions{})
	if _, ok := errors.AsType[*store.RefConflictError](err); !ok || must(taken.Exists(t.Context(), governed.Root)) {
		t.Errorf("with the ref taken: got %v", err)
	}

	file := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "out.db"), sqlite.Options{}))
	if _, err := transfer.Merge(t.Context(), file, src, transfer.MergeOptions{}); !errors.Is(err, errors.ErrUnsupported) || opsOf(t, file) != "" {
		t.Errorf("into SQLite: got %v", err)
	}
	check(file.Close())
}

func TestMergeReportsBudgetState(t *testing.T) {
	src := must(openRecording(t.Context(), governedDB))
	if got := must(transfer.Merge(t.Context(), memory.New(), src, transfer.MergeOptions{})); got != (transfer.MergeReport{Copied: governed.Nodes, BudgetRecordsLeft: 1}) {
		t.Errorf("got %+v", got)
	}
	check(src.Close())
}

func TestMergeBatchesByNewContent(t *testing.T) {
	for position, want := range map[string]int{`{"a":"%[2]s","b":%[1]d}`: 1, `{"a":%d,"b":"%s"}`: 3} {
		nodes := []*node.Node{must(node.NewRoot("r"))}
		for i := range 50 {
			nodes = append(nodes, newNode(nodes[i].ID(), node.ModelCall, fmt.Sprintf(position, i, strings.Repeat("x", 100<<10)), "", `{}`))
		}
		dst, calls := &batchCounter{Store: memory.New()}, 0
		must(transfer.Merge(t.Context(), dst, storeOf(t, nodes...), transfer.MergeOptions{Progress: func(transfer.MergeReport) { calls++ }}))
		if dst.batches != want || calls != want {
			t.Errorf("%s: %d batches and %d reports, want %d", position, dst.batches, calls, want)
		}
	}
}
