package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// app is what all verbs share: the global flags and the streams.
type app struct {
	ctx       context.Context
	out       *bufio.Writer
	stdout    io.Writer // what out writes to
	stderr    io.Writer
	storeFlag string
	json      bool
	printed   bool // something has gone to stdout
}

func newApp(ctx context.Context, stdout, stderr io.Writer) *app {
	a := &app{ctx: ctx, stdout: stdout, stderr: stderr}
	a.out = bufio.NewWriterSize(a, 64<<10)
	return a
}

// Write is what out flushes to.
func (a *app) Write(p []byte) (int, error) {
	a.printed = true
	return a.stdout.Write(p)
}

// The headings under which the verbs are listed.
const (
	groupStart    = "Getting started"
	groupRead     = "Reading"
	groupAudit    = "Auditing"
	groupMove     = "Moving runs"
	groupMaintain = "Maintenance"
	groupServe    = "Serving"
)

type verb struct {
	group   string
	command func(*app) *cobra.Command
}

// verbs is filled by each verb's file.
var verbs []verb

func register(group string, command func(*app) *cobra.Command) {
	verbs = append(verbs, verb{group, command})
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ropectl",
		Short: "Store, inspect and verify the execution trees of AI agents",
		Long: `ropectl stores, inspects and verifies the execution trees of AI agents.

A RUN or NODE is an id, a label, or a unique prefix of either.
Exit status: 0 fine, 1 a check found damage or a difference, 2 the command failed.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// At the default of 2, every word of two letters would suggest gc.
		SuggestionsMinimumDistance: 1,
	}
	root.SetOut(a.out)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(usageError)
	// The default is not given to the flag, whose help would show a password in it.
	root.PersistentFlags().StringVar(&a.storeFlag, "store", "", "`address` of the store: "+addressForms()+" (default $HASHROPE_STORE, or "+defaultStore+")")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document")
	for _, group := range []string{groupStart, groupRead, groupAudit, groupMove, groupMaintain, groupServe} {
		for _, v := range verbs {
			if v.group != group {
				continue
			}
			if !root.ContainsGroup(group) {
				root.AddGroup(&cobra.Group{ID: group, Title: group + ":"})
			}
			cmd := v.command(a)
			cmd.GroupID = group
			root.AddCommand(cmd)
		}
	}
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it has just been added
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic) // cobra's own help takes an unknown verb for a success
		return err
	}
	guardFlags(root)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("store") && a.storeFlag == "" {
			return usageError(cmd, errors.New("--store is empty"))
		}
		return nil
	}
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s (see \"%s --help\")", err, cmd.UseLine(), cmd.CommandPath())
}

// between accepts from least to most arguments; with a negative most, any more.
func between(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, fmt.Errorf("%s needs %s", cmd.Name(), strings.TrimPrefix(cmd.Use, cmd.Name()+" ")))
		case most >= 0 && len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q%s", args[most], storeHint(args[most])))
		}
		return nil
	}
}

const defaultStore = "./.hashrope"

// address returns the store's address as the user gave it.
func (a *app) address() string { return cmp.Or(a.storeFlag, os.Getenv("HASHROPE_STORE"), defaultStore) }
