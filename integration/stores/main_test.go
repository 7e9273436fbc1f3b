package stores

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/sqlstore"
)

// A backend opens an empty store, which shares nothing with any other.
type backend struct {
	name string
	open func(testing.TB) statemachine.Store
}

// eachStore runs test on an empty store of every kind that this build has.
func eachStore(t *testing.T, test func(t *testing.T, store statemachine.Store)) {
	t.Helper()
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) { test(t, b.open(t)) })
	}
}

var (
	stopsMu sync.Mutex
	stops   []func() error
)

// shared starts a server on first use. It is stopped after the last test.
func shared[T any](start func() (T, func() error, error)) func(testing.TB) T {
	once := sync.OnceValues(func() (T, error) {
		server, stop, err := start()
		if err == nil {
			stopsMu.Lock()
			defer stopsMu.Unlock()
			stops = append(stops, stop)
		}
		return server, err
	})
	return func(t testing.TB) T {
		t.Helper()
		server, err := once()
		check(t, err)
		return server
	}
}

func TestMain(m *testing.M) {
	code := m.Run()
	for _, stop := range stops {
		if err := stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping a server:", err)
			code = 1
		}
	}
	os.Exit(code)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freshName() string { return "t" + strings.ToLower(rand.Text()) }

// openSQL creates the table from several goroutines, as servers that start
// together would.
func openSQL(t testing.TB, db *sql.DB, dialect sqlstore.Dialect, table string) statemachine.Store {
	t.Helper()
	store, err := sqlstore.New(db, sqlstore.Config{Dialect: dialect, Table: table})
	check(t, err)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if err := store.CreateTable(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	return store
}
