//go:build !real

package stores

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
	"github.com/quorate-go/quorate/statemachine/sqlstore"
)

// BenchmarkTransition sets one transition (the beginning or the end of an
// operation, on a record with a full history) against one read and one
// compare-and-set of the same bytes through the bare client. The servers sync to
// disk, as they must if a lease is to be worth anything.
func BenchmarkTransition(b *testing.B) { benchmarkTransition(b, true) }

// BenchmarkUnsyncedTransition leaves the disk out, and so shows our share at its
// largest.
func BenchmarkUnsyncedTransition(b *testing.B) { benchmarkTransition(b, false) }

func benchmarkTransition(b *testing.B, fsync bool) {
	b.Run("etcd", func(b *testing.B) {
		client, stop, err := startEtcd(fsync)
		check(b, err)
		defer func() { check(b, stop()) }()
		benchmarkPair(b, openEtcd(b, client, "/"), func(ctx context.Context, key string) error { return bareEtcd(ctx, client, "/"+key) })
	})
	b.Run("sqlite", func(b *testing.B) {
		db := openSQLite(b, map[bool]string{true: "FULL", false: "OFF"}[fsync])
		benchmarkPair(b, openSQL(b, db, sqlstore.SQLite, "records"), func(ctx context.Context, key string) error { return bareSQL(ctx, db, key) })
	})
}

func benchmarkPair(b *testing.B, store statemachine.Store, bare func(ctx context.Context, key string) error) {
	m := newMachine(b, store)
	// prepare returns a function that makes the key's next transition.
	prepare := func(b *testing.B, key string) func() {
		ctx := b.Context()
		check(b, m.Adopt(ctx, key, lifecycle.Running))
		var h *handle
		step := func() {
			var err error
			if h == nil {
				h, err = m.Begin(ctx, key, lifecycle.Scale)
			} else {
				h, err = nil, h.Finish(ctx)
			}
			if err != nil {
				b.Fatal(err)
			}
		}
		// Enough to fill SQLite's log, which syncs more slowly while it grows.
		for range 1100 {
			step()
		}
		return step
	}
	b.Run("ours", func(b *testing.B) {
		step := prepare(b, freshName())
		for b.Loop() {
			step()
		}
	})
	b.Run("bare", func(b *testing.B) {
		key := freshName()
		prepare(b, key)
		for b.Loop() {
			if err := bare(b.Context(), key); err != nil {
				b.Fatal(err)
			}
		}
	})
}

var errLost = errors.New("the compare-and-set lost")

func bareEtcd(ctx context.Context, client *clientv3.Client, key string) error {
	got, err := client.Get(ctx, key)
	if err != nil {
		return err
	}
	put, err := client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", got.Kvs[0].ModRevision)).
		Then(clientv3.OpPut(key, string(got.Kvs[0].Value))).Commit()
	if err == nil && !put.Succeeded {
		return errLost
	}
	return err
}

func bareSQL(ctx context.Context, db *sql.DB, key string) error {
	var version string
	var value []byte
	if err := db.QueryRowContext(ctx, "SELECT version, value FROM records WHERE name = ?", key).Scan(&version, &value); err != nil {
		return err
	}
	result, err := db.ExecContext(ctx, "UPDATE records SET version = ?, value = ? WHERE name = ? AND version = ?", rand.Text(), value, key, version)
	if err != nil {
		return err
	}
	if rows, err := result.RowsAffected(); rows != 1 {
		return errors.Join(errLost, err)
	}
	return nil
}
