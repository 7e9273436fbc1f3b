package fake

import (
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// The truth about an etcd cluster, which the invariants are judged from.

func (r *raft) quorum() bool {
	return slices.ContainsFunc(r.c.nodes, func(n *node) bool {
		return n.active() && n.stands() && r.won(n, func(o *node) bool { return n.reaches(o) && n.suits(o) && o.proc.raft.readyAt <= r.c.now })
	})
}

func (r *raft) viable(usable func(*disk) bool, unborn bool) bool {
	if r.head == nil {
		return false
	}
	return slices.ContainsFunc(r.c.nodes, func(n *node) bool {
		if n.disk == nil || !usable(n.disk) || !n.stands() || !r.head.roster.votes(n.disk.raft.id) {
			return false
		}
		var absentees []uint64
		for _, s := range n.roster().seats {
			if unborn && !slices.Contains(r.ran, s.ID) {
				absentees = append(absentees, s.ID)
			}
		}
		return r.won(n, func(o *node) bool {
			return usable(o.disk) && n.suits(o) && !slices.Contains(r.head.roster.removed, o.disk.raft.id)
		}, absentees...)
	})
}

func (r *raft) lost() int {
	if r.acked == nil || slices.ContainsFunc(r.c.nodes, func(n *node) bool { return n.disk != nil && !n.disk.corrupt && n.disk.raft.last.holds(r.acked) }) {
		return 0
	}
	return 1
}

func (r *raft) formed() bool { return r.head != nil }

func (r *raft) tooSmall() bool { return r.head != nil && len(r.head.roster.majority()) < 3 }

func (r *raft) members() []membership.Member {
	if r.head == nil {
		return nil
	}
	members := make([]membership.Member, len(r.head.roster.seats))
	for i := range members {
		s, m := &r.head.roster.seats[i], &members[i]
		m.Name, m.ID, m.Role = nameAt(s.PeerURL), s.hex, s.role()
		if r.c.config.Strict {
			m.Address = s.PeerURL
		}
		n := r.c.holder(s.hex)
		if n == nil {
			m.Wiped = slices.Contains(r.ran, s.ID)
			r.c.find(m.Name).describe(m)
			continue
		}
		if n.describe(m); n.current() {
			m.Health, m.Leader = membership.Up, n.leads()
		}
	}
	return members
}

func (s *seat) role() membership.Role {
	if s.IsLearner {
		return membership.Learner
	}
	return membership.Voter
}

func (r *raft) belongs(n *node) bool {
	return r.head != nil && n.disk != nil && r.head.roster.seat(n.disk.raft.id) != nil
}

func (r *raft) votes(n *node) bool  { return r.head.roster.votes(n.disk.raft.id) }
func (r *raft) serves(n *node) bool { return n.current() }
func (r *raft) leads(n *node) bool  { return n.leads() && !n.proc.raft.lonely }
