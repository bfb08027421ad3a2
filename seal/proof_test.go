package seal_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hashrope/rope/seal"
)

func TestProveEveryPosition(t *testing.T) {
	key, l := newKey("ops", 1), newAuditLog(12, -1)
	for size := 1; size <= 9; size++ {
		signed := resaved(must(l.checkpoint(size).Sign(key)))["CRLF"]
		for i, event := range l.events[:size] {
			want := seal.Proof{Checkpoint: l.checkpoint(size), Position: int64(i), Event: event}
			file := must(seal.Prove(signed, int64(i), event, l))
			if got, err := seal.VerifyProof(file, key.Verifier()); got != want || err != nil {
				t.Fatalf("event %d of %d: %v, %v", i, size, got, err)
			}
		}
	}
}

func TestProveRefuses(t *testing.T) {
	l, forked := newAuditLog(8, -1), newAuditLog(8, 0)
	signed := must(l.checkpoint(5).Sign(newKey("ops", 1)))
	wantMismatch(t, "another event", errOf(seal.Prove(signed, 1, l.events[2], l)))
	wantMismatch(t, "another log", errOf(seal.Prove(signed, 1, l.events[1], forked)))
	wantMismatch(t, "a cut checkpoint", errOf(seal.Prove(signed[:40], 1, l.events[1], l)))
	wantOtherError(t, "a newer node", errOf(seal.Prove(signed, 5, l.events[5], l)))
	wantOtherError(t, "no node", errOf(seal.Prove(signed, 1, seal.Event{Type: seal.RefEvent}, l)))
	wantOtherError(t, "a failing disk", errOf(seal.Prove(signed, 1, l.events[1], brokenHashes)))
}

func sampleProof(position int64) ([]byte, seal.Signer) {
	key, l := newKey("ops", 1), newAuditLog(3, -1)
	return must(seal.Prove(must(l.checkpoint(3).Sign(key)), position, l.events[position], l)), key
}

func TestProofAsSaved(t *testing.T) {
	file, key := sampleProof(1)
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(file, &fields); err != nil {
		t.Fatal(err)
	}
	forms := resaved(file)
	forms["sorted and compact"] = must(json.Marshal(fields))
	for how, data := range forms {
		if _, err := seal.VerifyProof(data, key.Verifier()); err != nil {
			t.Errorf("%s: %v", how, err)
		}
	}
}

func TestEditedProof(t *testing.T) {
	file, key := sampleProof(1)
	for what, data := range flips(file) {
		wantMismatch(t, what, errOf(seal.VerifyProof(data, key.Verifier())))
	}
	wantMismatch(t, "another key", errOf(seal.VerifyProof(file, newKey("ops", 2).Verifier())))

	file, _ = sampleProof(0)
	for what, edit := range map[string][2]string{
		"an added field":       {`{`, `{"note": "x",`},
		"a repeated field":     {`{`, `{"position": 2,`},
		"a missing field":      {`"position": 0,`, ``},
		"null for zero":        {`"position": 0`, `"position": null`},
		"text for absent":      {`"result_digest": ""`, `"result_digest": "approved"`},
		"zeros for absent":     {`"result_digest": "`, `"result_digest": "` + strings.Repeat("0", 64)},
		"a longer id":          {`"node_id": "`, `"node_id": "00`},
		"a second document":    {"]\n}", "]\n}{}"},
		"a padded checkpoint":  {`"checkpoint": "`, `"checkpoint": "\n`},
		"a format to come":     {`proof/v1`, `proof/v2`},
		"a position off scale": {`"position": 0`, `"position": 9223372036854775807`},
	} {
		edited := strings.Replace(string(file), edit[0], edit[1], 1)
		wantMismatch(t, what, errOf(seal.VerifyProof([]byte(edited), key.Verifier())))
	}
}

func FuzzVerifyProof(f *testing.F) {
	file, key := sampleProof(1)
	want := must(seal.VerifyProof(file, key.Verifier()))
	f.Add(file)
	f.Add([]byte(`{"format":"hashrope/proof/v1","path":[null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := seal.VerifyProof(data, key.Verifier()); err != nil {
			wantMismatch(t, "refused", err)
		} else if got != want {
			t.Errorf("accepted %v", got)
		}
	})
}
