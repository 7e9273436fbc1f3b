//go:build real

package stores

import (
	"database/sql"
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"

	_ "github.com/lib/pq" // the "postgres" driver

	"github.com/quorate-go/quorate/integration/internal/sqlserver"
	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/sqlstore"
	"github.com/quorate-go/quorate/statemachine/storetest"
)

var backends = []backend{
	{"mysql", func(t testing.TB) statemachine.Store { return openSQL(t, mysql(t).DB, sqlstore.MySQL, freshName()) }},
	{"postgresql", func(t testing.TB) statemachine.Store {
		return openSQL(t, postgresql(t).DB, sqlstore.PostgreSQL, freshName())
	}},
	{"kubernetes", func(t testing.TB) statemachine.Store { return openKube(t, kubeClient(t), newOwner(t, freshName())) }},
}

var mysql, postgresql = sharedSQL(sqlserver.MySQL), sharedSQL(sqlserver.PostgreSQL)

func sharedSQL(start func() (*sqlserver.Server, error)) func(testing.TB) *sqlserver.Server {
	return shared(func() (*sqlserver.Server, func() error, error) {
		server, err := start()
		return server, server.Stop, err
	})
}

func TestStoreConformanceWithLibPQ(t *testing.T) {
	db, err := sql.Open("postgres", postgresql(t).DSN)
	check(t, err)
	defer db.Close()
	check(t, storetest.Check(t.Context(), openSQL(t, db, sqlstore.PostgreSQL, freshName())))
}

func TestStoreLifecycleExample(t *testing.T) {
	run := []string{"run"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		run = append(run, "-race") // the packages are built that way already
	}
	for dialect, server := range map[string]*sqlserver.Server{"mysql": mysql(t), "postgresql": postgresql(t)} {
		cmd := exec.CommandContext(t.Context(), "go", slices.Concat(run, []string{".", "-dialect", dialect, "-dsn", server.DSN})...)
		cmd.Dir = "../../examples/lifecycle"
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("on %s: %v\n%s", dialect, err, out)
		}
	}
}
