package main

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/mattn/go-sqlite3"

	"github.com/hashrope/rope/node"
)

// sqliteDB uses the driver directly, which spares it the copies and locks of database/sql.
type sqliteDB struct {
	*combiner
	conn                     *sqlite3.SQLiteConn
	insert, lookup, children *sqlite3.SQLiteStmt
}

func openSQLite(dir string, _ bool) (db, error) {
	conn, err := (&sqlite3.SQLiteDriver{}).Open(filepath.Join(dir, "db") + "?_journal_mode=WAL&_synchronous=FULL&_mutex=no")
	if err != nil {
		return nil, err
	}
	d := &sqliteDB{conn: conn.(*sqlite3.SQLiteConn)}
	d.combiner = &combiner{commit: d.commitAll}
	err = d.exec(fmt.Sprintf(`PRAGMA cache_size = -%d; PRAGMA mmap_size = %d; PRAGMA wal_autocheckpoint = 16000;
		CREATE TABLE IF NOT EXISTS nodes (id BLOB PRIMARY KEY, parent BLOB, kind INTEGER, attempt INTEGER, payload BLOB, result BLOB);
		CREATE INDEX IF NOT EXISTS children ON nodes (parent, kind, id)`, cacheBytes>>10, 1<<31))
	prepare := func(query string) *sqlite3.SQLiteStmt {
		s, prepareErr := d.conn.Prepare(query)
		err = errors.Join(err, prepareErr)
		statement, _ := s.(*sqlite3.SQLiteStmt)
		return statement
	}
	d.insert = prepare(`INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?)`)
	d.lookup = prepare(`SELECT payload, result FROM nodes WHERE id = ?`)
	d.children = prepare(`SELECT id FROM nodes WHERE parent = ? ORDER BY kind, id`)
	return d, err
}

func (d *sqliteDB) exec(query string) error {
	_, err := d.conn.Exec(query, nil)
	return err
}

func (d *sqliteDB) commitAll(nodes []*node.Node) error {
	err := d.exec("BEGIN")
	for i := 0; err == nil && i < len(nodes); i++ {
		n := nodes[i]
		id, parent := n.ID(), n.Parent()
		_, err = d.insert.Exec([]driver.Value{id[:], parent[:], int64(n.Kind()), int64(n.Attempt()), n.Payload().Bytes(), n.Result().Bytes()})
	}
	return errors.Join(err, d.exec("COMMIT"))
}

func query(s *sqlite3.SQLiteStmt, id node.ID, columns int, visit func([]driver.Value)) error {
	rows, err := s.Query([]driver.Value{id[:]})
	if err != nil {
		return err
	}
	row := make([]driver.Value, columns)
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		visit(row)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, rows.Close())
}

func (d *sqliteDB) get(id node.ID) (c content, err error) {
	err = query(d.lookup, id, 2, func(row []driver.Value) {
		c.payload, _ = row[0].([]byte)
		c.result, _ = row[1].([]byte)
	})
	return c, err
}

func (d *sqliteDB) walk(root node.ID, visit func(content)) error {
	return errors.Join(d.exec("BEGIN"), preorder(root, visit, func(id node.ID, children []node.ID) (content, []node.ID, error) {
		c, err := d.get(id)
		listErr := query(d.children, id, 1, func(row []driver.Value) { children = append(children, node.ID(row[0].([]byte))) })
		return c, children, errors.Join(err, listErr)
	}), d.exec("COMMIT"))
}

// settle has nothing to do: close checkpoints the log, and is timed too.
func (d *sqliteDB) settle() error { return nil }
func (d *sqliteDB) shrink() error { return d.exec("VACUUM") }

func (d *sqliteDB) close() error {
	return errors.Join(d.insert.Close(), d.lookup.Close(), d.children.Close(), d.conn.Close())
}
