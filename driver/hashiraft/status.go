package hashiraft

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// A status is what a node says of itself.
type status struct {
	identity
	Name    string `json:"name"`
	Address string `json:"address"`
	HasRun  bool   `json:"hasRun"`

	Leader   string `json:"leader"`
	Term     uint64 `json:"term"`
	Commit   uint64 `json:"commit"`
	LastTerm uint64 `json:"lastTerm"`
	Last     uint64 `json:"last"`

	Members []listed `json:"members"`
	// Version is set only by a leader that has just been confirmed by a quorum. It is the index of that list.
	Version uint64 `json:"version"`
}

// A listed member is one in a node's list. Only a leader knows more of it than its name, address and vote.
type listed struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Votes   bool   `json:"votes"`

	Heard    bool   `json:"heard"`
	Answers  uint64 `json:"answers"`
	Sending  bool   `json:"sending"`
	Failures uint64 `json:"failures"`
}

// Check implements httpcall.Reply.
func (s *status) Check() error {
	if s == nil || s.Name == "" || s.Stamp == "" {
		return errors.New("it is not the status of a hashiraft.Node")
	}
	return nil
}

// A list is a configuration with its index, as it was in one term.
type list struct {
	servers     []raft.Server
	index, term uint64
}

// status waits, for as long as the context allows, until the node has committed that index; and a leader, until it is confirmed.
func (n *Node) status(ctx context.Context, commit uint64) *status {
	await(ctx, func() bool { return n.raft.CommitIndex() >= commit })
	s := &status{Name: n.name, Address: string(n.transport.LocalAddr())}
	l, confirmed := n.confirmedList(ctx)
	if confirmed {
		s.Version = l.index
	} else {
		l.servers = n.raft.GetConfiguration().Configuration().Servers
	}
	n.mu.Lock()
	s.identity, s.HasRun = n.identity, n.hasRun()
	n.mu.Unlock()
	_, leader := n.raft.LeaderWithID()
	s.Leader, s.Term, s.Commit = string(leader), n.raft.CurrentTerm(), n.raft.CommitIndex()
	if end, err := n.disk.end(); err == nil {
		s.LastTerm, s.Last = end.Term, end.Index
	}
	for _, server := range l.servers {
		link := n.transport.link(server.ID)
		s.Members = append(s.Members, listed{Name: string(server.ID), Address: string(server.Address), Votes: server.Suffrage == raft.Voter,
			Heard: n.hasHeard(server.ID, s.Term, time.Now().Add(-n.silence)), Answers: link.answers, Sending: link.sending, Failures: link.failures})
	}
	return s
}

// hasHeard reports whether the member has answered a call of that term, sent since that time.
func (n *Node) hasHeard(id raft.ServerID, term uint64, since time.Time) bool {
	link := n.transport.link(id)
	return string(id) == n.name || link.term == term && link.asked.After(since)
}

// confirmedList returns the list once it is committed, and a majority of its voters has followed this node since the call began.
// Raft's VerifyLeader would count the members without a vote too, so it serves only to send the heartbeats.
func (n *Node) confirmedList(ctx context.Context) (l list, confirmed bool) {
	began := time.Now()
	if n.raft.State() == raft.Leader {
		go n.raft.VerifyLeader() // it blocks while raft is busy
	}
	await(ctx, func() bool {
		var err error
		if l, err = n.currentList(); err != nil {
			return true
		}
		voters, following := 0, 0
		for _, s := range l.servers {
			if s.Suffrage == raft.Voter {
				if voters++; n.hasHeard(s.ID, l.term, began) {
					following++
				}
			}
		}
		confirmed = following > voters/2 && l.index <= n.raft.CommitIndex()
		return confirmed
	})
	return l, confirmed
}

// currentList returns a leader's latest list, and searches the log only if that may have changed.
func (n *Node) currentList() (list, error) {
	term := n.raft.CurrentTerm()
	if n.raft.State() != raft.Leader {
		return list{}, raft.ErrNotLeader
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.list.term != term || !slices.Equal(n.list.servers, n.raft.GetConfiguration().Configuration().Servers) {
		config, index, err := n.disk.latestList()
		if err != nil {
			return list{}, err
		}
		n.list = list{servers: config.Servers, index: index, term: term}
	}
	return n.list, nil
}

func (n *Node) forgetList() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.list = list{}
}

// await returns once the condition holds, or the context has ended.
func await(ctx context.Context, holds func() bool) {
	for pause := time.Millisecond; !holds() && sleep(ctx, pause); {
		pause = min(2*pause, 20*time.Millisecond)
	}
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
