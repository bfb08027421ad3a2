package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hashrope/rope/disk"
)

// careful is a flag's text that may not be empty, as from an unset variable, and
// that may be given twice only if the flag takes a list. Either would make a
// command quietly do less than it was asked.
type careful struct {
	pflag.Value
	given bool
}

func (c *careful) Set(text string) error {
	switch {
	case text == "":
		return errors.New("it is empty")
	case c.given && c.Type() == "string":
		return errors.New("it can be given only once")
	}
	c.given = true
	return c.Value.Set(text)
}

// guardFlags makes the text flags of a command, and of those under it, careful.
// The last --store wins, as it does over HASHROPE_STORE.
func guardFlags(cmd *cobra.Command) {
	cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
		if strings.HasPrefix(f.Value.Type(), "string") {
			f.Value = &careful{Value: f.Value}
		}
	})
	for _, sub := range cmd.Commands() {
		guardFlags(sub)
	}
}

// checkOutput refuses an output file that would take the place of the store or of one of the command's inputs.
func (a *app) checkOutput(path string, inputs ...string) error {
	if path == "" || path == "-" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("create %s: %w", path, errors.Unwrap(err))
	}
	own, ok := directoryOf(a.address())
	if !ok {
		own, _ = strings.CutPrefix(own, "sqlite:")
	}
	inside, _ := disk.Within(disk.OS{}, own, path) // a store that is not there is reported next
	if inside {
		return fmt.Errorf("-o %s is part of the store; write it elsewhere", path)
	}
	for _, input := range inputs {
		// A custody file may be about to be made, so the names count too.
		same, _ := disk.Within(disk.OS{}, input, path)
		if input != "" && (same || absolute(input) == absolute(path)) {
			return fmt.Errorf("-o %s would overwrite a file that this command uses", path)
		}
	}
	return nil
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
