package hashrope

import (
	"context"
	"testing"
)

func mustOpen(t testing.TB, dir string, opts Options) *Store {
	t.Helper()
	s, err := Open(dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func mustVerify(t testing.TB, dir string, opts Options) Report {
	t.Helper()
	report, err := Verify(context.Background(), dir, opts, VerifyOptions{})
	if err != nil || !report.OK {
		t.Fatalf("Verify = %+v, %v", report.Findings, err)
	}
	return report
}
