package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hashrope/rope/internal/human"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

func init() {
	register(groupMaintain, func(a *app) *cobra.Command {
		var age string
		var dryRun, undo bool
		cmd := &cobra.Command{
			Use:               "prune [NODE...]",
			Short:             "Mark subtrees, or all runs past an age, for gc to erase",
			SuggestFor:        []string{"rm", "delete", "remove"},
			ValidArgsFunction: a.completeRuns,
			RunE: func(cmd *cobra.Command, args []string) error {
				if undo && age != "" {
					return usageError(cmd, errors.New("--undo takes NODEs, or none to take off every mark"))
				}
				if (age == "") == (len(args) == 0) && !undo {
					return usageError(cmd, errors.New("prune needs either a NODE or --older-than"))
				}
				return a.withStore(accessFor(dryRun), func(s store.Store) error {
					tops, err := a.pruneTargets(s, args, age)
					if err == nil && !dryRun {
						err = a.mark(s, tops, undo)
					}
					if err != nil {
						return err
					}
					return a.print(fields{"pruned": tops, "dry_run": dryRun, "undone": undo}, func() { a.printPruned(tops, dryRun, undo) })
				})
			},
		}
		cmd.Flags().StringVar(&age, "older-than", "", "mark each run whose newest event is older than this `age`, such as 30d or 12h")
		cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be marked, and change nothing")
		cmd.Flags().BoolVar(&undo, "undo", false, "take the mark off again; with no NODE, off everything")
		return cmd
	})
}

func accessFor(dryRun bool) access {
	if dryRun {
		return reading
	}
	return changing
}

type pruneTarget struct {
	Top   node.ID `json:"id"`
	Label string  `json:"label,omitempty"`
}

func (a *app) pruneTargets(s store.Store, names []string, age string) ([]pruneTarget, error) {
	tops := []pruneTarget{}
	if len(names) == 0 && age == "" {
		for id, err := range store.Pruned(a.ctx, s) {
			if names = append(names, id.String()); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range names {
		id, err := a.resolve(s, name)
		var n *node.Node
		if err == nil {
			n, err = s.Get(a.ctx, id)
		}
		if err != nil {
			return nil, err
		}
		tops = append(tops, pruneTarget{id, n.Label()})
	}
	if age == "" {
		return tops, nil
	}
	d, err := parseAge("--older-than", age)
	if err != nil {
		return nil, err
	}
	runs, err := store.RunsBefore(a.ctx, s, time.Now().Add(-d))
	for _, run := range runs {
		tops = append(tops, pruneTarget{run.Root, run.Label})
	}
	return tops, err
}

// parseAge reads a duration, in Go's units or in whole days or weeks.
func parseAge(flag, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	for suffix, hours := range map[string]uint64{"d": 24, "w": 7 * 24} {
		if n, countErr := strconv.ParseUint(strings.TrimSuffix(text, suffix), 10, 32); countErr == nil && strings.HasSuffix(text, suffix) {
			d, err = time.ParseDuration(fmt.Sprintf("%dh", n*hours))
		}
	}
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%s %q is not an age; write it like 90m, 12h, 30d or 2w", flag, text)
	}
	return d, nil
}

func (a *app) mark(s store.Store, tops []pruneTarget, undo bool) error {
	op := store.Prune
	if undo {
		op = store.Unprune
	}
	for part := range slices.Chunk(tops, 4096) {
		ops := make([]store.Op, len(part))
		for i, target := range part {
			ops[i] = op(target.Top)
		}
		if _, err := s.Apply(a.ctx, ops...); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printPruned(tops []pruneTarget, dryRun, undo bool) {
	for _, target := range tops {
		a.line("%s", strings.TrimSpace(short(target.Top)+"  "+shortLabel(target.Label)))
	}
	switch subtrees := human.Count(len(tops), "subtree"); {
	case dryRun:
		a.line("would change the mark on %s", subtrees)
	case undo:
		a.line("took the mark off %s", subtrees)
	default:
		a.line(`marked %s; "ropectl gc" erases what is marked`, subtrees)
	}
}
