//go:build !real

package stores

import (
	"database/sql"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	_ "modernc.org/sqlite"

	"github.com/quorate-go/quorate/integration/internal/loopback"
	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/etcdstore"
	"github.com/quorate-go/quorate/statemachine/sqlstore"
)

var backends = []backend{
	{"memory", func(testing.TB) statemachine.Store { return new(statemachine.MemoryStore) }},
	{"sqlite", func(t testing.TB) statemachine.Store { return openSQL(t, openSQLite(t, "OFF"), sqlstore.SQLite, "") }},
	{"etcd", func(t testing.TB) statemachine.Store { return openEtcd(t, etcdClient(t), freshName()+"/") }},
}

func openSQLite(t testing.TB, synchronous string) *sql.DB {
	t.Helper()
	path := url.URL{Path: filepath.Join(t.TempDir(), "state.db")}
	db, err := sql.Open("sqlite", "file:"+path.EscapedPath()+
		"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous("+synchronous+")")
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	db.SetMaxOpenConns(2)
	check(t, db.PingContext(t.Context())) // the switch to WAL does not wait for a lock
	return db
}

func openEtcd(t testing.TB, client *clientv3.Client, prefix string) statemachine.Store {
	t.Helper()
	store, err := etcdstore.New(client, etcdstore.Config{Prefix: prefix})
	check(t, err)
	return store
}

var etcdClient = shared(func() (*clientv3.Client, func() error, error) { return startEtcd(false) })

func startEtcd(fsync bool) (*clientv3.Client, func() error, error) {
	dir, err := os.MkdirTemp("", "quorate-etcd")
	if err != nil {
		return nil, nil, err
	}
	anyPort := []url.URL{{Scheme: "http", Host: net.JoinHostPort(loopback.Host, "0")}}
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync = dir, !fsync
	config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort
	config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	server, err := embed.StartEtcd(config)
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	stop := func() error {
		server.Close()
		return os.RemoveAll(dir)
	}
	select {
	case <-server.Server.ReadyNotify():
	case <-time.After(time.Minute):
		return nil, nil, errors.Join(errors.New("etcd was not ready within a minute"), stop())
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Clients[0].Addr().String()}, Logger: zap.NewNop()})
	if err != nil {
		return nil, nil, errors.Join(err, stop())
	}
	return client, func() error {
		_ = client.Close() // which may report its own cancellation
		return stop()
	}, nil
}

func TestStoreRowWithoutVersionIsDamaged(t *testing.T) {
	db := openSQLite(t, "OFF")
	store := openSQL(t, db, sqlstore.SQLite, "order") // a keyword, so it must be quoted
	_, err := db.ExecContext(t.Context(), `INSERT INTO "order" VALUES ('k', '', 'x')`)
	check(t, err)
	if _, _, err := store.Load(t.Context(), "k"); !errors.Is(err, statemachine.ErrDamaged) {
		t.Errorf("Load: %v, want ErrDamaged", err)
	}
}

// No Store writes an oversized value, so this one is put there behind its back.
func TestStoreOversizedRecordIsLeftAlone(t *testing.T) {
	client, prefix := etcdClient(t), freshName()+"/"
	_, err := client.Put(t.Context(), prefix+"k", sizedRecord(statemachine.MaxValueSize+1))
	check(t, err)
	checkRefused(t, openEtcd(t, client, prefix), "k", statemachine.ErrTooLarge)
}
