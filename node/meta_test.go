package node_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
)

func meta(text string) node.Meta { return must(node.ParseMeta([]byte(text))) }

func TestMetaKeepsPollardsText(t *testing.T) {
	const text = `{"charges":{"seconds":1e-05,"steps":1},"duration_s":0.00042917599989777955,"note":"é","usd":1.0}`
	m := meta(text)
	if m.String() != text {
		t.Errorf("got %s", m)
	}
	if got, ok := m.Get("usd"); !ok || string(got) != "1.0" {
		t.Errorf("usd is %s", got)
	}
	if again := must(node.MarshalMeta(maps.Collect(m.Fields()))); !again.Equal(m) {
		t.Errorf("its fields make %s", again)
	}
}

func TestEmptyMeta(t *testing.T) {
	for _, m := range []node.Meta{{}, meta(" { } "), must(node.MarshalMeta(map[string]int(nil)))} {
		if !m.IsZero() || m.String() != "{}" {
			t.Errorf("got %s", m)
		}
	}
	for _, text := range []string{``, `null`, `[]`, `{"a":1,"a":2}`} {
		if _, err := node.ParseMeta([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestPatch(t *testing.T) {
	for _, c := range [][3]string{
		{`{}`, `{"a":1}`, `{"a":1}`},
		{`{"a":1}`, `{}`, `{"a":1}`},
		{`{"a":{"x":1},"c":0.50}`, `{"a":{"y":2},"b":null}`, `{"a":{"y":2},"b":null,"c":0.50}`},
		{`{"\ud800":1,"\ud801":2}`, `{"\ud801":3,"\ue000":4,"z":5}`, `{"\ue000":4,"\ud800":1,"\ud801":3,"z":5}`},
	} {
		if got := meta(c[0]).Patch(meta(c[1])); !got.Equal(meta(c[2])) {
			t.Errorf("%s patched with %s is %s", c[0], c[1], got)
		}
	}
}

func TestPruned(t *testing.T) {
	for text, want := range map[string]bool{`{"a":1,"pruned":true}`: true, `{"pruned":"true"}`: false, `{"a":{"pruned":true}}`: false, `{}`: false} {
		if meta(text).Pruned() != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestResultConflicts(t *testing.T) {
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	asText := func(s string) string { return `{"$json":` + string(must(json.Marshal(s))) + `}` }
	for _, c := range []struct{ old, kept, result, listed string }{
		{`[]`, ``, `{ "z": 1.0, "a": "\uD83E" }`, `{"a":"\ud83e","z":1.0}`},
		{`[1]`, `1,`, `{"a":1, "a":2}`, asText(`{"a":1, "a":2}`)},
		{`"other"`, `"other",`, deep(canon.MaxDepth - 3), deep(canon.MaxDepth - 3)},
		{`{"k":` + deep(canon.MaxDepth-2) + `}`, asText(`{"k":`+deep(canon.MaxDepth-2)+`}`) + ",", deep(canon.MaxDepth), asText(deep(canon.MaxDepth))},
	} {
		r := result(c.result)
		got := must(meta(`{"z":0,"result_conflicts":` + c.old + `}`).WithResultConflict(r))
		want := fmt.Sprintf(`{"result_conflicts":[%s{"result":%s,"result_digest":"%s"}],"z":0}`, c.kept, c.listed, r.Digest())
		if !got.Equal(meta(want)) {
			t.Errorf("got %.200s, want %.200s", got, want)
		}
		if !must(got.WithResultConflict(r)).Equal(got) {
			t.Errorf("%.50s was listed twice", r)
		}
	}

	// Two spellings of one value are two results.
	m := must(must(node.Meta{}.WithResultConflict(result("[1]"))).WithResultConflict(result("[ 1 ]")))
	var decoded map[string][]any
	if err := m.Decode(&decoded); err != nil || len(decoded["result_conflicts"]) != 2 {
		t.Errorf("got %s, %v", m, err)
	}
}
