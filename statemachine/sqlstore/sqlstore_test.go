package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
	"github.com/quorate-go/quorate/statemachine/sqlstore"
)

func ExampleNew() {
	db, err := sql.Open("pgx", "postgres://127.0.0.1/clusters") // with the driver imported
	if err != nil {
		log.Fatal(err)
	}
	store, err := sqlstore.New(db, sqlstore.Config{Dialect: sqlstore.PostgreSQL})
	if err != nil {
		log.Fatal(err)
	}
	if err := store.CreateTable(context.Background()); err != nil {
		log.Fatal(err)
	}
	machine, err := statemachine.New(lifecycle.Table(), store, statemachine.Config{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(machine.Adopt(context.Background(), "db", lifecycle.Running))
}

func ExampleSchema() {
	for _, dialect := range []sqlstore.Dialect{sqlstore.MySQL, sqlstore.PostgreSQL, sqlstore.SQLite} {
		schema, _ := sqlstore.Schema(sqlstore.Config{Dialect: dialect})
		fmt.Println(schema + ";")
	}
	// Output:
	// CREATE TABLE IF NOT EXISTS `quorate_records` (
	//   name VARBINARY(512) NOT NULL PRIMARY KEY,
	//   version VARBINARY(64) NOT NULL,
	//   value MEDIUMBLOB NOT NULL
	// ) ENGINE=InnoDB;
	// CREATE TABLE IF NOT EXISTS "quorate_records" (
	//   name TEXT COLLATE "C" NOT NULL PRIMARY KEY,
	//   version TEXT NOT NULL,
	//   value BYTEA NOT NULL
	// );
	// CREATE TABLE IF NOT EXISTS "quorate_records" (
	//   name TEXT NOT NULL PRIMARY KEY,
	//   version TEXT NOT NULL,
	//   value BLOB NOT NULL
	// );
}

func TestStoreRefusesBadOptions(t *testing.T) {
	refused := func(db *sql.DB, opts sqlstore.Config, want string) {
		t.Helper()
		if _, err := sqlstore.New(db, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", opts, err, want)
		}
	}
	refused(nil, sqlstore.Config{Dialect: sqlstore.SQLite}, "nil")
	refused(new(sql.DB), sqlstore.Config{}, "dialect")
	for _, table := range []string{`a"b`, "a`b", "a;b", "a b", "a\n", "1a", "A", strings.Repeat("a", 64)} {
		refused(new(sql.DB), sqlstore.Config{Dialect: sqlstore.MySQL, Table: table}, "table name")
	}
}
