package main

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/quorate-go/quorate/driver/hashiraft"
	"github.com/quorate-go/quorate/membership"
)

const (
	stableFor = 10 * time.Second // Consul's server_stabilization_time
	failAfter = 5 * time.Second  // about what Consul's gossip takes to call a server failed
)

func withQuorate(ctx context.Context, a *arena, s *server) func() {
	node, err := hashiraft.NewNode(ctx, hashiraft.Config{Raft: s.config(s.name), FSM: s.data, Logs: s.store, Stable: s.store,
		Snapshots: raft.NewInmemSnapshotStore(), Transport: s.transport})
	if err != nil {
		panic(err)
	}
	s.raft, s.handler = node.Raft(), node
	return func() {
		defer node.Close()
		err := node.Run(ctx, hashiraft.Pilot{Founders: []string{"a", "b", "c"}, Policy: membership.Policy{StableFor: stableFor, ReplaceAfter: failAfter},
			Driver: hashiraft.Driver{URL: func(name string) string { return "http://" + name }, Client: &http.Client{Transport: a}},
			Goal: func() membership.Goal {
				_, names := a.all()
				return membership.Goal{Members: membership.Named(names...)}
			}})
		if err != nil {
			a.t.Error(err)
		}
	}
}

// withAutopilot uses it as Consul does, with Consul's defaults. A server's ID is made with its disk. The leader adds a server as
// soon as gossip shows it alive, and removes one as soon as it has left, which here is when the goal drops it.
func withAutopilot(ctx context.Context, a *arena, s *server) func() {
	r, err := raft.NewRaft(s.config(s.name+"@"+s.disk), s.data, s.store, s.store, raft.NewInmemSnapshotStore(), s.transport)
	if err != nil {
		panic(err)
	}
	if s.raft = r; s.disk == "1" {
		r.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: s.id, Address: s.transport.LocalAddr()}}})
	}
	return func() {
		g := &gossip{arena: a, self: s}
		pilot, running := autopilot.New(r, g, autopilot.WithLogger(hclog.NewNullLogger())), false
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			switch leads := r.State() == raft.Leader; {
			case leads && !running:
				running = true
				pilot.Start(ctx)
			case leads:
				g.act(pilot)
			case running:
				running = false
				<-pilot.Stop()
			}
		}
		_ = r.Shutdown().Error()
		<-pilot.Stop()
	}
}

// gossip stands in for Serf.
type gossip struct {
	*arena
	self      *server
	forcedOut sync.Map // by ID
}

func (g *gossip) act(pilot *autopilot.Autopilot) {
	for id, s := range g.KnownServers() {
		switch {
		case s.NodeStatus == autopilot.NodeAlive:
			_ = pilot.AddServer(s)
		case s.NodeStatus == autopilot.NodeLeft && id == g.self.id:
			_ = g.self.raft.LeadershipTransfer().Error()
		case s.NodeStatus == autopilot.NodeLeft:
			_ = pilot.RemoveServer(id)
		}
	}
}

func (g *gossip) AutopilotConfig() *autopilot.Config {
	return &autopilot.Config{CleanupDeadServers: true, LastContactThreshold: 200 * time.Millisecond, MaxTrailingLogs: 250, ServerStabilizationTime: stableFor}
}

func (g *gossip) NotifyState(*autopilot.State) {}

func (g *gossip) RemoveFailedServer(s *autopilot.Server) { g.forcedOut.Store(s.ID, true) }

func (g *gossip) KnownServers() map[raft.ServerID]*autopilot.Server {
	servers, goal := g.all()
	known := map[raft.ServerID]*autopilot.Server{}
	for name, s := range servers {
		status := autopilot.NodeAlive
		if s.runs() {
			g.forcedOut.Delete(s.id)
		} else if time.Since(s.downSince) >= failAfter {
			status = autopilot.NodeFailed
		}
		if _, out := g.forcedOut.Load(s.id); out || !slices.Contains(goal, name) {
			status = autopilot.NodeLeft
		}
		known[s.id] = &autopilot.Server{ID: s.id, Name: name, Address: s.transport.LocalAddr(), NodeStatus: status, RaftVersion: 3, IsLeader: s.id == g.self.id}
	}
	return known
}

func (g *gossip) FetchServerStats(_ context.Context, asked map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	servers, _ := g.all()
	stats := map[raft.ServerID]*autopilot.ServerStats{}
	for _, s := range servers {
		if !s.runs() || asked[s.id] == nil {
			continue
		}
		told := s.raft.Stats()
		term, _ := strconv.ParseUint(told["last_log_term"], 10, 64)
		contact, err := time.ParseDuration(told["last_contact"])
		if err != nil {
			contact = -1 // never
		}
		stats[s.id] = &autopilot.ServerStats{LastContact: contact, LastTerm: term, LastIndex: s.raft.LastIndex()}
	}
	return stats
}
