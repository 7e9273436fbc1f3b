//go:build real

package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// A writer is a client that writes new keys until the test ends, and remembers which were acknowledged.
type writer struct {
	mu     sync.Mutex
	acked  []string
	paused atomic.Bool
}

func (w *writer) acknowledged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.acked)
}

func (s *site) dial(member int) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{loopback(s.namespace, 2*member)}, Logger: zap.NewNop()})
}

// startWriter moves to the next member that runs whenever a write fails.
func (s *site) startWriter() {
	ctx, w := s.t.Context(), &writer{}
	s.writer = w
	s.running.Go(func() {
		for member, n := 0, 0; ctx.Err() == nil; member = (member + 1) % maxReplicas {
			pause(ctx, 10*time.Millisecond)
			if s.engine(fmt.Sprint(clusterName, "-", member)) == nil {
				continue
			}
			c, err := s.dial(member)
			if err != nil {
				s.t.Error(err)
				return
			}
			for ; err == nil; pause(ctx, 50*time.Millisecond) {
				if w.paused.Load() && ctx.Err() == nil {
					continue
				}
				n++
				key := fmt.Sprint("write/", n)
				limited, cancel := context.WithTimeout(ctx, 2*time.Second)
				if _, err = c.Put(limited, key, key); err == nil {
					w.mu.Lock()
					w.acked = append(w.acked, key)
					w.mu.Unlock()
				}
				cancel()
			}
			_ = c.Close()
		}
	})
}

// verify checks that writes go on, and then asks each member, not the operator: it must have every acknowledged write,
// and list exactly the members of the status, all as voters.
func (s *site) verify(cluster *EtcdCluster) {
	s.t.Helper()
	before := len(s.writer.acknowledged())
	s.eventually("another write is acknowledged", func() bool { return len(s.writer.acknowledged()) > before })
	acked := s.writer.acknowledged()
	for _, m := range cluster.Status.Members {
		c, err := s.dial(ordinal(m.Name))
		check(s.t, err)
		defer c.Close()
		var keys *clientv3.GetResponse
		var list *clientv3.MemberListResponse
		s.eventually(m.Name+" serves a linearizable read", func() bool {
			ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
			defer cancel()
			if keys, err = c.Get(ctx, "write/", clientv3.WithPrefix()); err == nil {
				list, err = c.MemberList(ctx)
			}
			return err == nil
		})
		has := map[string]string{}
		for _, kv := range keys.Kvs {
			has[string(kv.Key)] = string(kv.Value)
		}
		if at := slices.IndexFunc(acked, func(key string) bool { return has[key] != key }); at >= 0 {
			s.t.Fatalf("%s has lost %s, one of %d acknowledged writes", m.Name, acked[at], len(acked))
		}
		var voters []string
		for _, listed := range list.Members {
			if !listed.IsLearner {
				voters = append(voters, fmt.Sprintf("%x", listed.ID))
			}
		}
		slices.Sort(voters)
		if len(voters) != len(list.Members) || !slices.Equal(voters, slices.Sorted(slices.Values(ids(cluster)))) ||
			fmt.Sprintf("%x", list.Header.ClusterId) != cluster.Status.ClusterID {
			s.t.Fatalf("%s lists %v, and the status says %+v", m.Name, list, cluster.Status)
		}
	}
}
