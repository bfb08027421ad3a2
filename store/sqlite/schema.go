package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashrope/rope/store"
)

const schemaVersion = "3"

// schema has the names and columns that Pollard's runtimes look for. They create
// the budget tables themselves when they open the file for writing.
const schema = `
CREATE TABLE nodes (id TEXT PRIMARY KEY, parent TEXT, kind TEXT NOT NULL, attempt INTEGER NOT NULL,
	payload TEXT NOT NULL, result TEXT, result_digest TEXT, meta TEXT NOT NULL);
CREATE INDEX idx_nodes_parent ON nodes(parent);
CREATE TABLE blobs (digest TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE blob_literals (node_id TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (node_id, path));
CREATE TABLE kv (k TEXT PRIMARY KEY, v TEXT NOT NULL);
INSERT INTO kv VALUES ('schema_version', '` + schemaVersion + `');`

var (
	nodeTables   = []string{"nodes", "blobs", "blob_literals"}
	budgetTables = []string{"budget_state", "reservations", "window_events"}
)

func (c *conn) tables() ([]string, error) {
	return column[string](c, `SELECT name FROM sqlite_schema WHERE type = 'table'`)
}

func (c *conn) checkSchema() error {
	tables, err := c.tables()
	if err != nil {
		return err
	}
	var versions []string
	if slices.Contains(tables, "kv") {
		if versions, err = column[string](c, `SELECT v FROM kv WHERE k = 'schema_version'`); err != nil {
			return err
		}
	}
	if len(versions) == 0 {
		return errors.New("an SQLite database, but not a Pollard recording: it has no schema_version")
	}
	if versions[0] != schemaVersion {
		return fmt.Errorf("%w: the schema version is %.20q, and only version %s is read",
			errors.ErrUnsupported, versions[0], schemaVersion)
	}
	for _, table := range nodeTables {
		if !slices.Contains(tables, table) {
			return store.Corruptf("the table %s is missing", table)
		}
	}
	return nil
}

// prepareToWrite creates the schema in a database with no tables. It changes the
// journal mode only once the file is known to be ours.
func (c *conn) prepareToWrite() error {
	err := c.transact(beginWrite, func() error {
		tables, err := c.tables()
		if err == nil && len(tables) == 0 {
			err = c.exec(schema)
		}
		if err != nil {
			return err
		}
		return c.checkSchema()
	})
	if err != nil {
		return err
	}
	return c.exec(`PRAGMA journal_mode = WAL`)
}

// BudgetRecords counts the settled totals, reservations and window events that
// Pollard's arbiter keeps in the file. Copying the nodes does not carry them.
func (s *Store) BudgetRecords(ctx context.Context) (total int, err error) {
	err = s.reader.use(ctx, func(c *conn) error {
		tables, err := c.tables()
		for _, table := range budgetTables {
			if err == nil && slices.Contains(tables, table) {
				var n int
				n, err = c.count(`SELECT count(*) FROM ` + table)
				total += n
			}
		}
		return err
	})
	return total, err
}

// DiskBytes returns the size of the database, with what its write-ahead log holds folded in.
func (s *Store) DiskBytes(ctx context.Context) (bytes int64, err error) {
	err = s.reader.use(ctx, func(c *conn) error {
		n, err := c.count(`SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`)
		bytes = int64(n)
		return err
	})
	return bytes, err
}
