package main

import (
	"github.com/spf13/cobra"

	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/internal/human"
)

func init() {
	register(groupMaintain, func(a *app) *cobra.Command {
		return &cobra.Command{
			Use:   "backup DIR",
			Short: "Copy the store, even while it is written, and verify the copy",
			Long: `Copy the store to DIR, even while it is written, and verify the copy.

Run it again with the same DIR to copy only what has changed. The copy is itself a store.`,
			Args: between(1, 1),
			RunE: func(cmd *cobra.Command, args []string) error {
				dir, err := a.directories(cmd, args[0])
				if err != nil {
					return err
				}
				bar := a.progress("verifying the copy")
				r, err := hashrope.Backup(a.ctx, dir, args[0], hashrope.Options{}, bar.update)
				if bar.end(); err != nil {
					return advise(err)
				}
				return a.print(r, func() {
					a.line("copied %s of %s (%s) to %s", human.Number(r.CopiedSegments), human.Count(r.Segments, "segment"), human.Size(r.CopiedBytes), args[0])
					a.line("verified the copy: %s in %s", human.Count(r.Nodes, "node"), human.Count(r.Runs, "run"))
				})
			},
		}
	})
}
