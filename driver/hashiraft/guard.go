package hashiraft

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// A guard stands between raft and its transport. It turns every call away until it is open, and notes whom a leader hears, which
// raft does not tell.
type guard struct {
	raft.Transport
	open  atomic.Bool
	calls <-chan raft.RPC
	stop  func()

	mu    sync.Mutex
	links map[raft.ServerID]link
}

// A link is what a leader knows of one member.
type link struct {
	// asked is when the last call that the member answered was sent, and term the term that it was in.
	asked    time.Time
	term     uint64
	answers  uint64
	sending  bool // a snapshot
	failures uint64
}

var errNotAdmitted = errors.New("this node has an empty disk, and has not been added to the cluster")

func newGuard(t raft.Transport, open bool) *guard {
	g := &guard{Transport: t, calls: t.Consumer(), stop: func() {}, links: map[raft.ServerID]link{}}
	if g.open.Store(open); !open {
		calls, stopped := make(chan raft.RPC), make(chan struct{})
		go g.forward(g.calls, calls, stopped)
		g.calls, g.stop = calls, sync.OnceFunc(func() { close(stopped) })
	}
	return g
}

func (g *guard) forward(from <-chan raft.RPC, to chan<- raft.RPC, stopped <-chan struct{}) {
	for {
		select {
		case <-stopped:
			return
		case call := <-from:
			if g.letsIn(call) {
				select {
				case to <- call:
				case <-stopped:
				}
			}
		}
	}
}

func (g *guard) letsIn(call raft.RPC) bool {
	if g.open.Load() {
		return true
	}
	if call.Reader != nil {
		_, _ = io.Copy(io.Discard, call.Reader) // or the transport would take the snapshot for the next call
	}
	call.Respond(nil, errNotAdmitted)
	return false
}

func (g *guard) Consumer() <-chan raft.RPC { return g.calls }

func (g *guard) SetHeartbeatHandler(handle func(raft.RPC)) {
	g.Transport.SetHeartbeatHandler(func(call raft.RPC) {
		if g.letsIn(call) {
			handle(call)
		}
	})
}

// AppendEntries carries every heartbeat, even while the log goes through a pipeline.
func (g *guard) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	asked := time.Now()
	err := g.Transport.AppendEntries(id, to, req, resp)
	if err == nil && resp.Term <= req.Term {
		g.note(id, func(l *link) {
			if l.answers++; asked.After(l.asked) {
				l.asked, l.term = asked, req.Term
			}
		})
	}
	return err
}

func (g *guard) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	g.note(id, func(l *link) { l.sending = true })
	err := g.Transport.InstallSnapshot(id, to, req, resp, data)
	g.note(id, func(l *link) {
		if l.sending = false; err != nil || !resp.Success {
			l.failures++
		}
	})
	return err
}

func (g *guard) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	if t, has := g.Transport.(raft.WithPreVote); has {
		return t.RequestPreVote(id, to, req, resp)
	}
	return errors.ErrUnsupported
}

func (g *guard) Close() error {
	if t, has := g.Transport.(raft.WithClose); has {
		return t.Close()
	}
	return nil
}

func (g *guard) note(id raft.ServerID, change func(*link)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.links[id]
	change(&l)
	g.links[id] = l
}

func (g *guard) link(id raft.ServerID) link {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.links[id]
}
