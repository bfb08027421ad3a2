package main

import (
	"context"
	"os"
	"strings"

	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/sqlite"
	"github.com/hashrope/rope/transfer"
)

func init() {
	schemes = append(schemes, scheme{form: "sqlite:FILE", prefixes: []string{"sqlite:"}, open: openRecording, absent: os.ErrNotExist, nodesOnly: true})
}

func openRecording(a *app, address string, mode access) (store.Store, error) {
	path := strings.TrimPrefix(address, "sqlite:")
	if _, err := os.Stat(path); err != nil && mode == changing {
		return nil, err
	}
	return openSQLite(a.ctx, path, mode == reading)
}

func openSQLite(ctx context.Context, path string, readOnly bool) (store.Store, error) {
	s, err := sqlite.Open(ctx, path, sqlite.Options{ReadOnly: readOnly})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// pollardFile is a manifest, an operation log or an SQLite recording.
func pollardFile(name string) transfer.File {
	return transfer.File{Name: name, OpenSQLite: func(ctx context.Context, path string) (store.Store, error) { return openSQLite(ctx, path, true) }}
}
