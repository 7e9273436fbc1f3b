// Package sqlstore is a [statemachine.Store] on MySQL, MariaDB, PostgreSQL or
// SQLite. It uses only database/sql: you choose the driver, and open the database.
//
// A key is a row, a write is one statement, and a version is a random string, so
// that it does not repeat after a delete or a restore from backup.
//
// Connect to the primary, never to a replica or to a proxy that sends reads to
// one, and leave autocommit on. A failover that loses committed writes can give an
// operation two owners. Give SQLite a busy timeout, or concurrent writers get
// errors; with modernc.org/sqlite:
//
//	file:state.db?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)
package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/quorate-go/quorate/internal/stored"
	"github.com/quorate-go/quorate/statemachine"
)

// Config describes a [Store].
type Config struct {
	// Dialect is required.
	Dialect Dialect

	// Table is 1 to 63 lower-case letters, digits and underscores, and does not
	// begin with a digit. The default is "quorate_records".
	Table string
}

// A Store keeps each value in a row of one table. It is safe for concurrent use.
type Store struct {
	db  *sql.DB
	sql statements
}

var _ statemachine.Store = (*Store)(nil)

// New returns a Store on db. It does no I/O: create the table with
// [Store.CreateTable], or put [Schema] among your migrations.
func New(db *sql.DB, config Config) (*Store, error) {
	statements, err := config.statements()
	if err != nil {
		return nil, err
	}
	if db == nil {
		return nil, errors.New("sqlstore: the database is nil")
	}
	return &Store{db: db, sql: statements}, nil
}

// Schema returns the statement that creates the table if it does not exist.
func Schema(config Config) (string, error) {
	statements, err := config.statements()
	return statements.schema, err
}

func (o Config) statements() (statements, error) {
	return o.Dialect.statements(cmp.Or(o.Table, "quorate_records"))
}

// CreateTable creates the table if it does not exist. Every server may call it
// at start-up.
func (s *Store) CreateTable(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, s.sql.schema)
	if err != nil {
		// On PostgreSQL the loser of a race fails despite IF NOT EXISTS.
		_, err = s.db.ExecContext(ctx, s.sql.schema)
	}
	if err != nil {
		return fmt.Errorf("sqlstore: creating the table: %w", err)
	}
	return nil
}

// Load implements [statemachine.Store].
func (s *Store) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	if err := statemachine.CheckKey(key); err != nil {
		return nil, "", err
	}
	var version string
	var value []byte
	switch err := s.db.QueryRowContext(ctx, s.sql.load, key).Scan(&version, &value); {
	case errors.Is(err, sql.ErrNoRows):
		return nil, "", nil
	case err != nil:
		return nil, "", fmt.Errorf("sqlstore: reading %q: %w", key, err)
	case version == "":
		return nil, "", fmt.Errorf("sqlstore: %w: the row of %q has no version", statemachine.ErrDamaged, key)
	}
	return value, statemachine.Version(version), nil
}

// CompareAndSwap implements [statemachine.Store].
func (s *Store) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	if err := cmp.Or(statemachine.CheckKey(key), stored.CheckSize(value)); err != nil {
		return "", err
	}
	if value == nil {
		value = []byte{} // nil would be NULL
	}
	version := rand.Text()
	var result sql.Result
	var err error
	if old == "" {
		result, err = s.db.ExecContext(ctx, s.sql.insert, key, version, value)
	} else {
		result, err = s.db.ExecContext(ctx, s.sql.update, version, value, key, string(old))
	}
	if err := outcome(key, result, err); err != nil {
		return "", err
	}
	return statemachine.Version(version), nil
}

// Delete implements [statemachine.Store].
func (s *Store) Delete(ctx context.Context, key string, old statemachine.Version) error {
	if err := statemachine.CheckKey(key); err != nil {
		return err
	}
	if old == "" {
		_, version, err := s.Load(ctx, key)
		if version != "" {
			return statemachine.ErrConflict
		}
		return err
	}
	result, err := s.db.ExecContext(ctx, s.sql.remove, key, string(old))
	return outcome(key, result, err)
}

// outcome relies on every write changing the version, since MySQL counts only
// the rows that changed.
func outcome(key string, result sql.Result, err error) error {
	var rows int64
	if err == nil {
		rows, err = result.RowsAffected()
	}
	switch {
	case err != nil:
		return fmt.Errorf("sqlstore: writing %q: %w", key, err)
	case rows == 0:
		return statemachine.ErrConflict
	}
	return nil
}
