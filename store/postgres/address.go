package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultSchema      = "hashrope"
	defaultConnections = 16
	connectTimeout     = 10 * time.Second
	maxIdentifier      = 63 // the server cuts a longer name short in silence
)

// settings are those of every connection.
const settings = `
	-- Acknowledged means synced. Any other value is at least that.
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	-- Each statement must see what was committed while the one before waited for a lock.
	SET default_transaction_isolation = 'read committed';
	-- A host that freezes or vanishes must not keep a budget locked.
	SET idle_in_transaction_session_timeout = '30s';
	SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
	-- A statement is planned once, perhaps while its tables are empty, and must still suit large ones.
	SET plan_cache_mode = force_generic_plan; SET jit = off;
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;`

// configure reads an address. Its errors repeat none of it.
func configure(address string, readOnly bool) (_ *pgxpool.Config, schema string, _ error) {
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, "", errors.New("a PostgreSQL address starts with postgres://")
	}
	// Otherwise a part of the password could be taken for the host or the database, and be shown.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, "", errors.New("the PostgreSQL address is ambiguous: in a name or a password, write @ as %40, / as %2F, ? as %3F and # as %23")
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		return nil, "", errors.New("the PostgreSQL address is malformed, or names a file that cannot be read; its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE?schema=NAME")
	}
	conn := config.ConnConfig
	schema = cmp.Or(conn.RuntimeParams["schema"], defaultSchema)
	delete(conn.RuntimeParams, "schema")
	if len(schema) > maxIdentifier || strings.ContainsRune(schema, 0) {
		return nil, "", fmt.Errorf("the name of a schema has at most %d bytes, and no NUL", maxIdentifier)
	}
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "hashrope")
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	if raw, err := pgconn.ParseConfig(address); err == nil && raw.RuntimeParams["pool_max_conns"] == "" {
		config.MaxConns = defaultConnections
	}
	setUp := settings + "SET search_path = " + pgx.Identifier{schema}.Sanitize() + ";"
	if readOnly {
		setUp += "SET default_transaction_read_only = on;"
	}
	config.AfterConnect = func(ctx context.Context, c *pgx.Conn) error {
		_, err := c.Exec(ctx, setUp)
		return err
	}
	return config, schema, nil
}
