package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/hashrope/rope/bench/internal/measure"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/internal/workload"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store/postgres"
	"github.com/hashrope/rope/store/remote"
)

// bench is one size of store.
type bench struct {
	ropectl, dir string
	runs         int
	verbs, calls *results
	first        workload.Run
}

func (b *bench) command(address string, args ...string) *exec.Cmd {
	cmd := exec.Command(b.ropectl, args...)
	cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "HASHROPE_STORE="+address)
	return cmd
}

// time runs a command line, and records the median of its repeats.
func (b *bench) time(column, address, line string, repeats int) {
	var times measure.Samples
	names := strings.NewReplacer("RUN", b.first[0].Label(), "NODE", b.first[len(b.first)-1].ID().String()[:12])
	for range repeats {
		var stderr strings.Builder
		cmd := b.command(address, strings.Fields(names.Replace(line))...)
		cmd.Stderr = &stderr
		times = append(times, measure.Seconds(func() {
			if err := cmd.Run(); err != nil {
				panic(fmt.Errorf("%s, %s: %w: %s", column, line, err, &stderr))
			}
		}))
	}
	b.verbs.set("`"+line+"`", column, measure.Duration(times.Median()))
}

// Verbs whose work is one run or less, and those whose work is the whole store.
var (
	quickVerbs = []string{"stats", "show RUN", "show RUN --content", "get NODE", "diff RUN RUN", "report RUN", "budgets", "seal RUN", "verify RUN", "export RUN -o run.json"}
	logVerbs   = []string{"tail --follow=false", "checkpoint --key key -o checkpoint", "prove NODE --checkpoint checkpoint -o proof"}
	wholeVerbs = []string{"runs", "verify", "export --format chat -o chats.jsonl", "prune --older-than 30d", "gc --dry-run"}
)

func (b *bench) timeAll(column, address string, repeats int, lines ...string) {
	for _, line := range lines {
		b.time(column, address, line, repeats)
	}
}

func (b *bench) run() {
	dir := filepath.Join(b.dir, "store")
	s, fleet := measure.Must(hashrope.Open(dir, hashrope.Options{})), workload.NewFleet(*seed)
	b.first = fleet.Run(0)
	load := measure.Load{Runs: b.runs, Run: func(i int) iter.Seq[*node.Node] { return slices.Values(fleet.Run(uint64(i))) }}
	measure.Must(load.Drive(64, func(n *node.Node) error { return s.Put(ctx, n) }))
	measure.Check(s.Close())
	measure.Check(b.command(dir, "keygen", "key").Run())

	b.timeAll("Directory", dir, 5, slices.Concat(quickVerbs, logVerbs, []string{"verify --proof proof --key key.pub", "verify --file run.json"})...)
	b.timeAll("Directory", dir, 1, wholeVerbs...)
	b.onPostgres(dir)
	b.throughServer(dir)
	b.timeAll("Directory", dir, 1, "backup backup", "salvage salvaged", "reindex")
	b.timeAll("Directory", "merged", 1, "merge store")
	b.timeAll("Directory", "ingested", 1, "ingest chats.jsonl", "import run.json")
	s = measure.Must(hashrope.Open(dir, hashrope.Options{}))
	b.timeCalls("Go", s)
	b.timeAll("Directory", dir, 1, "prune RUN", "gc", "compact")
}

func (b *bench) throughServer(dir string) {
	address := "unix:" + filepath.Join(b.dir, "socket")
	server := b.command(dir, "serve", "--listen", address)
	out := measure.Must(server.StdoutPipe())
	server.Stderr = server.Stdout
	measure.Check(server.Start())
	defer func() { measure.Check(errors.Join(server.Process.Signal(os.Interrupt), server.Wait())) }()
	measure.Must(bufio.NewReader(out).ReadString('\n'))
	b.timeAll("Server", address, 5, slices.Concat(quickVerbs, logVerbs)...)
	b.timeAll("Server", address, 1, wholeVerbs...)
	b.timeCalls("HTTP", measure.Must(remote.Open(ctx, address, remote.Options{})))
	b.timePython(address)
}

func (b *bench) onPostgres(dir string) {
	database := os.Getenv("HASHROPE_TEST_POSTGRES")
	if database == "" {
		return
	}
	address, schema := measure.Must(url.Parse(database)), "bench_"+strings.ToLower(rand.Text())
	query := address.Query()
	query.Set("schema", schema)
	address.RawQuery = query.Encode()
	conn := measure.Must(pgx.Connect(ctx, database))
	defer func() {
		measure.Must(conn.Exec(ctx, "DROP SCHEMA IF EXISTS "+schema+" CASCADE"))
		measure.Check(conn.Close(ctx))
	}()
	defer b.timeAll("PostgreSQL", address.String(), 1, "prune RUN", "gc")
	b.timeAll("PostgreSQL", address.String(), 1, "merge "+filepath.Base(dir))
	b.timeAll("PostgreSQL", address.String(), 3, quickVerbs...)
	b.timeAll("PostgreSQL", address.String(), 1, wholeVerbs...)
	s := measure.Must(postgres.Open(ctx, address.String(), postgres.Options{}))
	b.timeCalls("PostgreSQL", s)
}
