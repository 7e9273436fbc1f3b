package sqlstore

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Dialect is a family of SQL servers.
type Dialect string

// The dialects.
const (
	MySQL      Dialect = "mysql" // and MariaDB
	PostgreSQL Dialect = "postgresql"
	SQLite     Dialect = "sqlite"
)

type statements struct {
	schema, load, insert, update, remove string
}

// The table's name is the only text of the user's that enters a statement.
var tableName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

func (d Dialect) statements(table string) (statements, error) {
	if !tableName.MatchString(table) {
		return statements{}, fmt.Errorf("sqlstore: table name %.80q does not match %s", table, tableName)
	}
	quoted := `"` + table + `"`
	insert := "INSERT INTO %s (name, version, value) VALUES (?, ?, ?) ON CONFLICT (name) DO NOTHING"
	var name, version, value, engine string
	switch d {
	case MySQL:
		// Text columns would ignore case. ON DUPLICATE KEY UPDATE would report a
		// duplicate as an insert to a client that sets clientFoundRows.
		quoted, engine = "`"+table+"`", " ENGINE=InnoDB"
		name, version, value = "VARBINARY(512)", "VARBINARY(64)", "MEDIUMBLOB"
		insert = "INSERT IGNORE INTO %s (name, version, value) VALUES (?, ?, ?)"
	case PostgreSQL:
		name, version, value = `TEXT COLLATE "C"`, "TEXT", "BYTEA"
	case SQLite:
		name, version, value = "TEXT", "TEXT", "BLOB"
	default:
		return statements{}, fmt.Errorf("sqlstore: dialect %q is not %q, %q or %q", d, MySQL, PostgreSQL, SQLite)
	}
	return statements{
		schema: fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n  name %s NOT NULL PRIMARY KEY,\n  version %s NOT NULL,\n  value %s NOT NULL\n)%s",
			quoted, name, version, value, engine),
		load:   d.bind("SELECT version, value FROM %s WHERE name = ?", quoted),
		insert: d.bind(insert, quoted),
		update: d.bind("UPDATE %s SET version = ?, value = ? WHERE name = ? AND version = ?", quoted),
		remove: d.bind("DELETE FROM %s WHERE name = ? AND version = ?", quoted),
	}, nil
}

// bind puts the table and the dialect's placeholders into a statement.
func (d Dialect) bind(statement, table string) string {
	for n := 1; d == PostgreSQL && strings.Contains(statement, "?"); n++ {
		statement = strings.Replace(statement, "?", "$"+strconv.Itoa(n), 1)
	}
	return fmt.Sprintf(statement, table)
}
