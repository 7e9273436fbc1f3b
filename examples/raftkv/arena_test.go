package main

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// An arena runs real raft at its default timings, on the in-memory transport and a virtual clock, under one manager or the other.
type arena struct {
	t       *testing.T
	manager manager
	ended   context.Context

	mu      sync.Mutex
	servers map[string]*server
	goal    []string
	disks   int
}

// A manager starts raft on a server, and manages the cluster until the context ends.
type manager func(ctx context.Context, a *arena, s *server) (run func())

// A server is one process. It is replaced, and never changed, once it is in the arena.
type server struct {
	name, disk string
	store      *raft.InmemStore
	transport  *raft.InmemTransport
	data       *store
	raft       *raft.Raft
	id         raft.ServerID
	handler    http.Handler
	stop       func()
	downSince  time.Time // zero while it runs
}

func (s *server) runs() bool { return s != nil && s.downSince.IsZero() }

func (s *server) config(id string) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.SnapshotThreshold = raft.ServerID(id), io.Discard, 1<<30
	s.id = config.LocalID
	return config
}

func (a *arena) all() (map[string]*server, []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.servers), a.goal
}

func (a *arena) want(names ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.goal = names
}

func (a *arena) put(s *server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.servers[s.name] = s
}

func (a *arena) start(names ...string) {
	for _, name := range names {
		a.startAt(name, name)
	}
}

func (a *arena) startAt(name, address string) {
	servers, _ := a.all()
	a.disks++
	s := &server{name: name, disk: strconv.Itoa(a.disks), store: raft.NewInmemStore(), data: &store{values: map[string][]byte{}}}
	if old := servers[name]; old != nil && old.store != nil {
		s.disk, s.store = old.disk, old.store
	}
	_, s.transport = raft.NewInmemTransport(raft.ServerAddress(address))
	for _, o := range servers {
		if o.runs() {
			s.transport.Connect(o.transport.LocalAddr(), o.transport)
			o.transport.Connect(s.transport.LocalAddr(), s.transport)
		}
	}
	ctx, cancel := context.WithCancel(a.ended)
	run, stopped := a.manager(ctx, a, s), make(chan struct{})
	s.stop = func() { cancel(); <-stopped }
	a.put(s)
	go func() { defer close(stopped); run() }()
}

func (a *arena) crash(name string) {
	servers, _ := a.all()
	s := *servers[name]
	s.downSince = time.Now()
	a.put(&s)
	for _, o := range servers {
		o.transport.Disconnect(s.transport.LocalAddr())
	}
	s.transport.DisconnectAll()
	s.stop()
}

func (a *arena) wipe(name string) {
	a.crash(name)
	servers, _ := a.all()
	s := *servers[name]
	s.store = nil
	a.put(&s)
	a.start(name)
}

func (a *arena) RoundTrip(req *http.Request) (*http.Response, error) {
	servers, _ := a.all()
	if s := servers[req.URL.Host]; s.runs() {
		w := httptest.NewRecorder()
		s.handler.ServeHTTP(w, req)
		return w.Result(), nil
	}
	return nil, errors.New("connection refused")
}

// newest returns the running server with the most recent log; the leader, if there is one.
func (a *arena) newest() (best *server) {
	servers, _ := a.all()
	rank := func(s *server) []uint64 {
		return []uint64{map[bool]uint64{true: 1}[s.raft.State() == raft.Leader], s.raft.CurrentTerm(), s.raft.LastIndex()}
	}
	for _, s := range servers {
		if s.runs() && (best == nil || slices.Compare(rank(s), rank(best)) > 0) {
			best = s
		}
	}
	return best
}

// margin counts the voters that run on their own disk, where they are listed.
func (a *arena) margin() int {
	servers, _ := a.all()
	newest := a.newest()
	if newest == nil {
		return -1
	}
	voters, up := 0, 0
	for _, listed := range newest.raft.GetConfiguration().Configuration().Servers {
		if listed.Suffrage == raft.Voter {
			voters++
			for _, s := range servers {
				if s.runs() && s.id == listed.ID && s.transport.LocalAddr() == listed.Address && s.raft.LastIndex() > 0 {
					up++
				}
			}
		}
	}
	return up - (voters/2 + 1)
}

// A score is what one trial cost.
type score struct {
	degraded   time.Duration // with less margin than the goal has
	unwritable time.Duration
	lost       int // acknowledged writes
}

// watch makes ten writes a second for that long, and then looks for them.
func (a *arena) watch(d time.Duration) (sc score) {
	const tick = 100 * time.Millisecond
	var mu sync.Mutex
	var acknowledged []string
	for i := range int(d / tick) {
		if _, goal := a.all(); a.margin() < (len(goal)-1)/2 {
			sc.degraded += tick
		}
		if s, key := a.newest(), strconv.Itoa(i); s != nil {
			go func() {
				if s.raft.Apply([]byte(`{"`+key+`":""}`), tick).Error() == nil {
					mu.Lock()
					defer mu.Unlock()
					acknowledged = append(acknowledged, key)
				}
			}()
		}
		time.Sleep(tick)
	}
	time.Sleep(5 * time.Second)
	mu.Lock()
	defer mu.Unlock()
	data := a.newest().data
	data.mu.Lock()
	defer data.mu.Unlock()
	for _, key := range acknowledged {
		if _, kept := data.values[key]; !kept {
			sc.lost++
		}
	}
	sc.unwritable = d - time.Duration(len(acknowledged))*tick
	return sc
}
