package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

func init() {
	register(groupRead, func(a *app) *cobra.Command {
		var limit int
		cmd := &cobra.Command{
			Use:               "runs [PREFIX]",
			Short:             "List the runs, or those whose labels start with PREFIX",
			Args:              between(0, 1),
			ValidArgsFunction: a.completeRuns,
			RunE: func(_ *cobra.Command, args []string) error {
				if limit < 0 {
					return errors.New("--limit cannot be negative")
				}
				return a.withStore(reading, func(s store.Store) error { return a.listRuns(s, optional(args), limit) })
			},
		}
		cmd.Flags().IntVar(&limit, "limit", 0, "list at most `N` runs")
		return cmd
	})
}

// optional returns the only argument, or "".
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

type runRow struct {
	Label   string      `json:"label"`
	Root    node.ID     `json:"root_id"`
	Attempt uint64      `json:"attempt"`
	Nodes   int         `json:"nodes"`
	Seal    node.Digest `json:"seal"`
	Pruned  bool        `json:"pruned"`
	Created time.Time   `json:"created,omitzero"`
	Updated time.Time   `json:"updated,omitzero"`
}

func (a *app) listRuns(s store.Store, prefix string, limit int) error {
	const layout = "%-12s  %9s  %-12s  %-19s  %s"
	rows, listed := list{a: a, key: "runs"}, 0
	for run, err := range store.Runs(a.ctx, s, prefix) {
		row := runRow{run.Label, run.Root, run.Attempt, run.Nodes, node.Digest{}, false, run.Created, run.Updated}
		if err == nil {
			row.Seal, err = store.Seal(a.ctx, s, run.Root)
		}
		var root *node.Node
		if err == nil {
			if root, err = s.Get(a.ctx, run.Root); err == nil {
				row.Pruned = root.Meta().Pruned()
			}
		}
		if errors.Is(err, store.ErrNotFound) { // erased since it was listed
			continue
		}
		if err == nil && a.json {
			err = rows.add(row)
		}
		if err != nil {
			return err
		}
		if listed++; !a.json {
			if listed == 1 {
				a.line(layout, "ROOT", "NODES", "SEAL", "UPDATED", "LABEL")
			}
			if run.Label = shortLabel(run.Label); run.Attempt > 0 {
				run.Label += fmt.Sprintf(" (attempt %d)", run.Attempt)
			}
			if row.Pruned {
				run.Label += " (pruned)"
			}
			a.line(layout, short(run.Root), number(run.Nodes), short(node.ID(row.Seal)), timestamp(run.Updated), run.Label)
		}
		if listed == limit {
			break
		}
	}
	if a.json {
		rows.end()
	} else if listed == 0 {
		a.warn("no runs")
	}
	return nil
}

// timestamp writes a time in the user's zone.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}
