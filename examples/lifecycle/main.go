// Lifecycle shows two management servers, each a process of its own, that share
// one database and one cluster:
//
//  1. They race a scale against an upgrade, and exactly one runs.
//  2. One is killed in mid-operation, and the other recovers the cluster.
//  3. A scanner's verdict from before an operation is refused after it.
//
// It exits non-zero if any of these fails.
//
//	go run ./examples/lifecycle
//	go run ./examples/lifecycle -dialect mysql -dsn 'user:password@tcp(127.0.0.1:3306)/db'
//	go run ./examples/lifecycle -dialect postgresql -dsn 'postgres://user:password@127.0.0.1/db'
//
// It creates the table quorate_example, and deletes the one row that it adds. The
// part to copy is server.go.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/quorate-go/quorate/statemachine/sqlstore"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if config := os.Getenv(serverVariable); config != "" {
		err = serveProcess(ctx, config)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "lifecycle:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("lifecycle", flag.ContinueOnError)
	dialect := flags.String("dialect", "sqlite", "sqlite, mysql (also for MariaDB) or postgresql")
	dsn := flags.String("dsn", "", "the database (default: a temporary SQLite file)")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; a database is given with -dialect and -dsn", flags.Arg(0))
	}
	db := database{Dialect: sqlstore.Dialect(*dialect), DSN: *dsn}
	if db.Dialect == sqlstore.SQLite && db.DSN == "" {
		dir, err := os.MkdirTemp("", "quorate-lifecycle")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		file := url.URL{Path: filepath.Join(dir, "state.db")}
		db.DSN = "file:" + file.EscapedPath() + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return demonstrate(ctx, db, out)
}

type database struct {
	Dialect sqlstore.Dialect
	DSN     string
}

// open returns the store, and a function that closes it.
func (d database) open(ctx context.Context) (*sqlstore.Store, func(), error) {
	driver, ok := map[sqlstore.Dialect]string{sqlstore.SQLite: "sqlite", sqlstore.MySQL: "mysql", sqlstore.PostgreSQL: "pgx"}[d.Dialect]
	switch {
	case !ok:
		return nil, nil, fmt.Errorf("-dialect %q is not sqlite, mysql or postgresql", d.Dialect)
	case d.DSN == "":
		return nil, nil, fmt.Errorf("-dialect %s needs a -dsn", d.Dialect)
	}
	db, err := sql.Open(driver, d.DSN)
	if err != nil {
		return nil, nil, err
	}
	store, err := sqlstore.New(db, sqlstore.Config{Dialect: d.Dialect, Table: "quorate_example"})
	if err == nil {
		err = store.CreateTable(ctx)
	}
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return store, func() { _ = db.Close() }, nil
}
