package hashiraft_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/hashiraft"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A site runs real raft on its in-memory transport, in a bubble. It is a Host, and the HTTP between the driver and the nodes.
type site struct {
	t         *testing.T
	gate      quorate.Gate
	pilot     *hashiraft.Pilot
	loseReply atomic.Bool

	mu        sync.Mutex
	machines  map[string]*machine
	goal      membership.Goal
	decisions []membership.Decision
}

type machine struct {
	quorate.Instance
	store     *raft.InmemStore
	snapshots *raft.InmemSnapshotStore
	address   string
	hidden    bool
	transport *raft.InmemTransport
	node      *hashiraft.Node
	end       func()
}

func newSite(t *testing.T) *site {
	s := &site{t: t, machines: map[string]*machine{}}
	t.Cleanup(func() {
		for name := range s.machines {
			s.stop(name)
		}
		time.Sleep(time.Minute) // for the calls that are on their way
	})
	return s
}

// piloted returns a site whose members manage themselves.
func piloted(t *testing.T, names ...string) *site {
	s := newSite(t)
	s.pilot = &hashiraft.Pilot{Driver: s.driver(), Founders: names, Policy: membership.Policy{StableFor: 2 * time.Second, ReplaceAfter: time.Minute},
		Goal: func() membership.Goal { s.mu.Lock(); defer s.mu.Unlock(); return s.goal },
		OnDecision: func(d membership.Decision) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.decisions = append(s.decisions, d)
		}}
	s.want(names...)
	return s
}

func (s *site) reconcilerConfig() quorate.Config {
	s.gate = quorate.Gate{Store: new(statemachine.MemoryStore), Key: "raft", Owner: "test"}
	return quorate.Config{Host: s, Driver: s.driver(), Store: s.gate.Store, Key: s.gate.Key, Owner: s.gate.Owner}
}

func (s *site) driver() hashiraft.Driver {
	return hashiraft.Driver{URL: func(name string) string { return "http://" + name }, Client: &http.Client{Transport: s}}
}

func (s *site) RoundTrip(req *http.Request) (*http.Response, error) {
	m := s.machine(req.URL.Host)
	if m.node == nil || m.hidden {
		return nil, errors.New("no answer")
	}
	body, _ := io.ReadAll(req.Body)
	w := httptest.NewRecorder()
	req = req.Clone(req.Context())
	req.Body = io.NopCloser(strings.NewReader(string(body)))
	m.node.ServeHTTP(w, req)
	if strings.Contains(string(body), `"version"`) && s.loseReply.Swap(false) {
		return nil, io.ErrUnexpectedEOF
	}
	return w.Result(), nil
}

func (s *site) machine(name string) machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *cmp.Or(s.machines[name], &machine{})
}

func (s *site) change(name string, do func(*machine)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machines[name] == nil {
		s.machines[name] = &machine{Instance: quorate.Instance{Name: name, Disk: bootstrap.Disk{ID: rand.Text(), Contents: bootstrap.Empty}},
			store: raft.NewInmemStore(), snapshots: raft.NewInmemSnapshotStore(), address: name}
	}
	do(s.machines[name])
}

func raftConfig(name string) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.TrailingLogs = raft.ServerID(name), io.Discard, 0
	return config
}

type nothing struct{}

func (nothing) Apply(*raft.Log) any                  { return nil }
func (nothing) Snapshot() (raft.FSMSnapshot, error)  { return nothing{}, nil }
func (nothing) Restore(r io.ReadCloser) error        { _, err := io.Copy(io.Discard, r); return err }
func (nothing) Persist(sink raft.SnapshotSink) error { return sink.Close() }
func (nothing) Release()                             {}

func (s *site) start(names ...string) {
	for _, name := range names {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		s.change(name, func(m *machine) {
			_, m.transport = raft.NewInmemTransport(raft.ServerAddress(m.address))
			m.Process, m.State, m.Disk.Contents, m.end = rand.Text(), quorate.Starting, bootstrap.Unknown, func() { cancel(); running.Wait() }
		})
		running.Go(func() { s.run(ctx, name) })
	}
}

func (s *site) run(ctx context.Context, name string) {
	m := s.machine(name)
	node, err := hashiraft.NewNode(ctx, hashiraft.Config{Raft: raftConfig(name), FSM: nothing{}, Logs: m.store, Stable: m.store,
		Snapshots: m.snapshots, Transport: m.transport, Gate: s.gate})
	if err != nil {
		s.change(name, func(m *machine) { m.State, m.Detail = quorate.Ended, err.Error() })
		return
	}
	defer node.Close()
	s.change(name, func(m *machine) {
		m.node, m.State = node, quorate.Running
		for _, o := range s.machines {
			if o.node != nil {
				m.transport.Connect(o.transport.LocalAddr(), o.transport)
				o.transport.Connect(m.transport.LocalAddr(), m.transport)
			}
		}
	})
	if s.pilot != nil {
		if err := node.Run(ctx, *s.pilot); err != nil {
			s.t.Error(err)
		}
	}
	<-ctx.Done()
}

func (s *site) stop(name string) {
	if end := s.machine(name).end; end != nil {
		end()
	}
	s.change(name, func(m *machine) { m.node, m.end, m.State = nil, nil, quorate.Failed })
}

func (s *site) destroy(name string) {
	s.stop(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.machines, name)
}

// cut breaks raft's links between the two.
func (s *site) cut(a, b string) {
	one, other := s.machine(a).transport, s.machine(b).transport
	one.Disconnect(other.LocalAddr())
	other.Disconnect(one.LocalAddr())
}

func (s *site) Observe(context.Context) (list []quorate.Instance, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.machines {
		list = append(list, m.Instance)
	}
	return list, nil
}

func (s *site) Apply(_ context.Context, step membership.Step) error {
	switch m := s.machine(step.Member); {
	case step.Op == membership.OpDelete && m.Disk.ID == step.Disk:
		s.destroy(step.Member)
	case step.Op == membership.OpStart && m.Process == "", step.Op == membership.OpRestart && m.Process == step.Process:
		s.stop(step.Member)
		s.change(step.Member, func(m *machine) { m.Revision, m.address = step.Revision, cmp.Or(step.Address, m.address) })
		s.start(step.Member)
	}
	return nil
}

func (s *site) want(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.goal, s.decisions = membership.Goal{Members: membership.Named(names...)}, nil
}

// settle waits, and checks the last decision and the steps since the last call.
func (s *site) settle(d time.Duration, want membership.Reason, steps ...string) {
	s.t.Helper()
	time.Sleep(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	var took []string
	var last membership.Decision
	for _, last = range s.decisions {
		if last.Verdict == membership.Act && last.Step.Op != membership.OpTransfer {
			took = append(took, last.Step.String())
		}
	}
	if s.decisions = nil; last.Reason != want || !slices.Equal(slices.Sorted(slices.Values(took)), slices.Sorted(slices.Values(steps))) {
		s.t.Fatalf("the steps were %q, and the last decision is %+v; want %q and %s", took, last, steps, want)
	}
}

func (s *site) view(names ...string) quorate.View {
	s.t.Helper()
	v, err := s.driver().Observe(s.t.Context(), quorate.Query{Ask: names})
	if err != nil {
		s.t.Fatal(err)
	}
	return v
}

// byRole returns the leader, and the others.
func (s *site) byRole(names ...string) (leader string, followers []string) {
	for _, name := range names {
		if s.machine(name).node.Raft().State() == raft.Leader {
			leader = name
		} else {
			followers = append(followers, name)
		}
	}
	return leader, followers
}
