// Package etcdstore is a [statemachine.Store] on etcd.
//
// A read is linearizable, a write is one transaction, and a version is the key's
// modification revision. If you restore etcd from a snapshot, bump its revision
// (etcdutl snapshot restore --bump-revision), or versions will repeat.
//
// A record is needed most when its cluster is down. To keep it in the etcd cluster
// that it describes, see SelfHosted in quorate's Config.
package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/internal/stored"
	"github.com/quorate-go/quorate/statemachine"
)

// Config describes a [Store]. The zero value is ready to use.
type Config struct {
	// Prefix is put before every key. The default is "/quorate/". Stores are apart
	// only if neither's Prefix begins with the other's.
	Prefix string
}

// A Store keeps each value under one etcd key. It is safe for concurrent use.
//
// The etcd client waits for an unreachable cluster for as long as the context
// lets it, so give each call a deadline.
type Store struct {
	kv     clientv3.KV
	prefix string
}

var _ statemachine.Store = (*Store)(nil)

// New returns a Store on kv, which is usually a *clientv3.Client. It does no I/O.
func New(kv clientv3.KV, config Config) (*Store, error) {
	if client, ok := kv.(*clientv3.Client); kv == nil || ok && client == nil {
		return nil, errors.New("etcdstore: the client is nil")
	}
	if config.Prefix == "" {
		config.Prefix = "/quorate/"
	}
	return &Store{kv: kv, prefix: config.Prefix}, nil
}

// Load implements [statemachine.Store].
func (s *Store) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	if err := statemachine.CheckKey(key); err != nil {
		return nil, "", err
	}
	reply, err := s.kv.Get(ctx, s.prefix+key)
	if err != nil {
		return nil, "", fmt.Errorf("etcdstore: reading %q: %w", s.prefix+key, err)
	}
	if len(reply.Kvs) == 0 {
		return nil, "", nil
	}
	return reply.Kvs[0].Value, version(reply.Kvs[0].ModRevision), nil
}

// CompareAndSwap implements [statemachine.Store].
func (s *Store) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	if err := stored.CheckSize(value); err != nil {
		return "", err
	}
	return s.write(ctx, key, old, clientv3.OpPut(s.prefix+key, string(value)))
}

// Delete implements [statemachine.Store].
func (s *Store) Delete(ctx context.Context, key string, old statemachine.Version) error {
	_, err := s.write(ctx, key, old, clientv3.OpDelete(s.prefix+key))
	return err
}

func (s *Store) write(ctx context.Context, key string, old statemachine.Version, op clientv3.Op) (statemachine.Version, error) {
	if err := statemachine.CheckKey(key); err != nil {
		return "", err
	}
	// To etcd an absent key has revision 0. A version that we did not make must
	// not be taken for that, nor for any other.
	revision, _ := strconv.ParseInt(string(old), 10, 64)
	if old != "" && (revision <= 0 || version(revision) != old) {
		return "", statemachine.ErrConflict
	}
	reply, err := s.kv.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(s.prefix+key), "=", revision)).Then(op).Commit()
	if err != nil {
		return "", fmt.Errorf("etcdstore: writing %q: %w", s.prefix+key, err)
	}
	if !reply.Succeeded {
		return "", statemachine.ErrConflict
	}
	return version(reply.Header.Revision), nil
}

func version(revision int64) statemachine.Version {
	return statemachine.Version(strconv.FormatInt(revision, 10))
}
