package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/transfer"
)

func init() {
	register(groupStart, func(a *app) *cobra.Command {
		var flags chatFlags
		cmd := &cobra.Command{
			Use:   "ingest FILE...",
			Short: "Store the conversations in chat files as runs",
			Long: `Store each conversation as a run, with every request rebuilt as the whole history so far.

A FILE is JSON or JSON Lines, and may end in .gz or .zst. "-" is standard input,
and a folder stands for the .json, .jsonl, .ndjson and .traj files below it.
Ingesting a file again adds nothing.`,
			Args: between(1, -1),
			RunE: func(_ *cobra.Command, args []string) error {
				files, err := flags.find(args)
				if err != nil {
					return err
				}
				var report transfer.IngestReport
				if err := a.withStore(creating, func(s store.Store) (err error) {
					report, err = a.ingest(s, files)
					return err
				}); err != nil {
					if report.Runs > 0 {
						err = fmt.Errorf("%w\nstored before that: %s; ingesting again adds only the rest", err, count(report.Runs, "run"))
					}
					return err
				}
				return a.print(report, func() {
					a.line("%s, %s (%s new), %s of requests and results", count(report.Runs, "run"), count(report.Nodes, "node"), number(report.NewNodes), size(report.LogicalBytes))
				})
			},
		}
		flags.add(cmd)
		return cmd
	})
}

// chatFlags says how chat files are found and read.
type chatFlags struct {
	field   string
	exclude []string
}

func (f *chatFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.field, "field", "", "`key` of each record's list of messages (default: messages, traj, history or conversations)")
	cmd.Flags().StringArrayVar(&f.exclude, "exclude", nil, "leave out the files in a folder whose names match this `pattern`; may be repeated")
}

// chatFiles is the input of an ingest. Its size is 0 if that is unknown.
type chatFiles struct {
	files   []transfer.ChatFile
	size    int64
	field   string
	folders bool // some were found in one
}

var chatName = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson|traj)(\.gz|\.zst)?$`)

// find expands folders. It fails on a missing file before a store is made for it.
func (f *chatFlags) find(args []string) (c chatFiles, err error) {
	for _, pattern := range f.exclude {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return c, fmt.Errorf("--exclude %s: %w", pattern, err)
		}
	}
	c.field = f.field
	sized := true
	add := func(name string, info fs.FileInfo) {
		c.files = append(c.files, transfer.ChatFile{Name: name})
		if sized = sized && info != nil && info.Mode().IsRegular(); sized {
			c.size += info.Size()
		} else {
			c.size = 0
		}
	}
	for _, arg := range args {
		info, err := os.Stat(arg)
		switch {
		case arg == "-":
			add(arg, nil)
		case err != nil:
			return c, fmt.Errorf("%s: %w", arg, errors.Unwrap(err))
		case !info.IsDir():
			add(arg, info)
		default:
			before := len(c.files)
			c.folders = true
			if err := f.walk(arg, add); err != nil {
				return c, err
			}
			if len(c.files) == before {
				return c, fmt.Errorf("%s: the folder has no .json, .jsonl, .ndjson or .traj file", arg)
			}
		}
	}
	return c, nil
}

// walk visits the chat files below a folder by name, leaving out what is hidden.
func (f *chatFlags) walk(dir string, visit func(string, fs.FileInfo)) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path, hidden := filepath.Join(dir, name), name != "." && strings.HasPrefix(filepath.Base(name), ".")
		matches := func(pattern string) bool {
			ok, _ := filepath.Match(pattern, filepath.Base(name)) // find has checked the patterns
			return ok
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", dir, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !chatName.MatchString(name) || slices.ContainsFunc(f.exclude, matches):
			return nil
		}
		info, err := os.Stat(path)
		if err == nil {
			visit(path, info)
		}
		return err
	})
}

func (a *app) ingest(s store.Store, input chatFiles) (transfer.IngestReport, error) {
	bar := a.progress("ingesting")
	defer bar.end()
	bar.bytes = true
	report, err := transfer.Ingest(a.ctx, s, input.files, transfer.IngestOptions{
		Field:    input.field,
		Progress: func(r transfer.IngestReport) { bar.update(uint64(r.InputBytes), uint64(input.size)) },
	})
	if failed, ok := errors.AsType[*transfer.IngestError](err); ok && failed.Conversation <= 1 && strings.Contains(err.Error(), "expected") {
		err = fmt.Errorf("%w\nif its messages are under another key, give --field; if it is one of Pollard's files, use \"ropectl import\"", err)
		if input.folders {
			err = fmt.Errorf("%w\nif it is no chat file, leave it out with --exclude", err)
		}
	}
	return report, err
}
