package fake

import (
	"errors"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// An EtcdProgress is what a leader knows of one member, as etcd gives it in /debug/vars and /metrics.
type EtcdProgress struct {
	ID    uint64
	State ProgressState
	// Match is how far the member has acknowledged the leader's log.
	Match uint64
	// Heard rises for as long as the leader hears from the member.
	Heard uint64
}

// ProgressState is how a leader sends to a member. The values are raft's.
type ProgressState string

// The states.
const (
	StateProbe     ProgressState = "StateProbe"     // the connection is down
	StateReplicate ProgressState = "StateReplicate" // it is up, though the member may be frozen
	StateSnapshot  ProgressState = "StateSnapshot"  // a newcomer that is slow to join is being sent the data
)

// Progress returns the leader's account of every member, itself first. Any other member returns [ErrNotLeader]. Unless the
// cluster is Strict there is no such witness, and the error is [errors.ErrUnsupported].
func (e Endpoint) Progress() ([]EtcdProgress, error) {
	if !e.c.config.Strict {
		return nil, errors.ErrUnsupported
	}
	if _, err := e.read("progress"); err != nil {
		return nil, err
	}
	r, l, err := e.serving()
	if err != nil {
		return nil, err
	}
	if !l.leads() {
		return nil, ErrNotLeader
	}
	all := []EtcdProgress{r.progress(l, l.disk.raft.id)}
	for _, s := range l.roster().seats {
		if s.ID != l.disk.raft.id {
			all = append(all, r.progress(l, s.ID))
		}
	}
	return all, nil
}

func (r *raft) progress(l *node, id uint64) EtcdProgress {
	p, n := EtcdProgress{ID: id, State: StateProbe, Match: l.proc.raft.match[id]}, r.c.holder(hex(id))
	if n == nil || !n.runs() || !n.isLinkedTo(l) {
		return p
	}
	if p.State = StateReplicate; n.proc.raft.readyAt > r.c.now {
		p.State = StateSnapshot
	}
	if n.active() {
		p.Heard = uint64(r.c.now / time.Millisecond)
	}
	return p
}

// testify adds what the leader knows of the members that are not up, if the driver reaches it.
func (r *raft) testify(m *membership.Member, id uint64, leader *node) {
	p := r.progress(leader, id)
	switch {
	case m.Health != membership.Down:
	case !r.c.answers(leader) || !leader.current():
		// We are partly blind, so nobody's silence is held against it.
		if m.Health = membership.Unknown; id == leader.disk.raft.id {
			m.Witness, m.Leader = membership.Heard, true
		}
	case p.State == StateSnapshot:
		m.Health, m.Snapshot = membership.Lagging, membership.Snapshot{Sending: true, Heard: p.Heard}
	case p.Heard > 0:
		m.Health, m.Witness = membership.Unknown, membership.Heard
	default:
		m.Witness, m.Progress = membership.Unheard, p.Match
	}
}
