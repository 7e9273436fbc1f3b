package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The servers are copies of the test binary.
func TestMain(m *testing.M) {
	if os.Getenv(serverVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestScenarioOnSQLite(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), nil, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{": busy", "server-b: recovered (the Scale of server-a", "server-a: stale", "orphaned"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}

func TestBadArguments(t *testing.T) {
	for want, args := range map[string][]string{
		"is not sqlite":       {"-dialect", "oracle"},
		"needs a -dsn":        {"-dialect", "mysql"},
		"unexpected argument": {"state.db"},
		"creating the table":  {"-dsn", filepath.Join(t.TempDir(), "missing", "state.db")},
	} {
		if err := run(t.Context(), args, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
