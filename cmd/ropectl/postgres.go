package main

import (
	"errors"
	"fmt"

	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/postgres"
)

func init() {
	schemes = append(schemes, scheme{form: "postgres://HOST/DATABASE", prefixes: []string{"postgres:", "postgresql:"}, open: openPostgres, absent: postgres.ErrNoStore})
}

func openPostgres(a *app, address string, mode access) (store.Store, error) {
	s, err := postgres.Open(a.ctx, address, postgres.Options{ReadOnly: mode == reading, MustExist: mode == changing})
	if errors.Is(err, postgres.ErrNoStore) {
		err = fmt.Errorf("%w\nname another schema with ?schema=NAME, or make a store with \"ropectl ingest FILE\" or \"ropectl merge STORE\"", err)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}
