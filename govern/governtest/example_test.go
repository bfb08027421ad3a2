package governtest_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/govern/governtest"
)

// The recording is checked in, so the provider is not asked.
func ExampleRun() {
	test := func(t testing.TB) {
		run := governtest.Run(t, "testdata/greeting.jsonl", govern.Options{}, govern.MustBudget("steps=5"))
		answer, err := govern.Model(t.Context(), run, map[string]string{"prompt": "hello"}, func(context.Context) (string, error) {
			fmt.Println("asking the provider") // only to record
			return "hi", nil
		})
		fmt.Println(answer, err)
	}
	t := new(exampleT)
	test(t)
	t.cleanup()
	// Output: hi <nil>
}

// exampleT stands in for the *testing.T that an example does not get.
type exampleT struct {
	testing.TB
	cleanup func()
}

func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Helper()                           {}
func (*exampleT) Failed() bool                      { return false }
func (*exampleT) Skipped() bool                     { return false }
func (*exampleT) Errorf(format string, args ...any) { fmt.Printf(format, args...) }
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanup = f }
