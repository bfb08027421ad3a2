package authority

import (
	"strings"
	"testing"
)

func TestReconcile(t *testing.T) {
	f := newFixture(t)
	f.admitted("fine", "twice", "missing", "7")
	f.drain()
	f.admitted("queued", "jumped")
	records := []string{
		`{"effect_id":"fine","amount":1.5}`, `{"effect_id":"twice"}`, `{"effect_id":"twice"}`,
		`{"effect_id":7}`, `{"effect_id":"jumped"}`, `{"effect_id":"a\nb"}`,
	}
	for _, journal := range []string{strings.Join(records, "\r\n\r\n"), "[" + strings.Join(records, ",") + "]\n"} {
		equal(t, "reconciliation", must(f.Reconcile(f.ctx, strings.NewReader(journal))), Reconciliation{
			Records: 6, Matched: 3, Unauthorized: []string{"a\nb", "jumped"}, Missing: []string{"missing"},
			Duplicated: []string{"twice"}, Unconfirmed: []string{}, Outstanding: []string{"queued"},
		})
	}
	for _, line := range []string{`{"id":"x"}`, `{"effect_id":null}`, `{"effect_id":""}`, `"x"`, `{"effect_id":"x"`, `{"effect_id":"x","effect_id":"fine"}`} {
		if _, err := f.Reconcile(f.ctx, strings.NewReader(records[0]+"\n"+line)); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s: got %v, want an error at line 2", line, err)
		}
	}
}
