package fake

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// healthInterval is how long a link must have been up for etcd to count its far end as connected.
const healthInterval = 5 * time.Second

// propose sends an entry to the leader that n is in touch with. If the leader takes it and has no quorum, the call
// hangs and the entry stays in its log, to be committed if quorum returns.
func (r *raft) propose(n *node, fill func(*entry)) (*entry, error) {
	l := n.proc.raft.leader
	if l == nil {
		return nil, ErrHang
	}
	e := l.append(1)
	fill(e)
	if r.settle(); !e.committed {
		return nil, ErrHang
	}
	return e, nil
}

// reconfigure proposes a change, which every member checks when it applies it. While another is pending, Raft turns it
// into an entry that changes nothing, and the caller never hears.
func (r *raft) reconfigure(n *node, id uint64, change func(*roster) (*roster, error)) error {
	var rejected error
	_, err := r.propose(n, func(e *entry) {
		for at := e.prev; at != nil && !at.committed; at = at.prev {
			if at.prev != nil && at.roster.before == at.prev.roster {
				rejected = ErrHang
				return
			}
		}
		if slices.Contains(e.roster.removed, id) {
			rejected = ErrMemberNotFound
		} else if next, err := change(e.roster); err != nil {
			rejected = err
		} else {
			e.roster = next
		}
	})
	if err != nil {
		return err
	}
	return rejected
}

// linkedSince returns when n's link to a member came up. A frozen member's stays up.
func (r *raft) linkedSince(n *node, s *seat) (time.Duration, bool) {
	o := r.c.holder(s.hex)
	if o == nil || !o.runs() || !n.isLinkedTo(o) {
		return 0, false
	}
	return max(n.proc.since, o.proc.since, n.healed[o], o.healed[n]), true
}

func (r *raft) connected(n *node) int {
	return n.roster().count(func(s *seat) bool {
		since, up := r.linkedSince(n, s)
		return s.ID == n.disk.raft.id || up && r.c.now-since >= healthInterval
	})
}

func majority(n int) int { return n/2 + 1 }

// started is etcd's word for a member with a name, which a founder has before it has ever run.
func started(s *seat) bool { return s.Name != "" }

func checkURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Port() == "" || u.Path != "" || !slices.Contains([]string{"http", "https", "unix", "unixs"}, u.Scheme) {
		return ErrMemberBadURLs
	}
	return nil
}

func (r *raft) add(n *node, peerURL string, learner bool) error {
	if err := checkURL(peerURL); err != nil {
		return err
	}
	voters, begun := len(n.roster().majority()), n.roster().count(started)
	switch {
	case !learner && begun < majority(voters+1) && (voters != 1 || begun != 1):
		return ErrMemberNotEnoughStarted
	case voters != 1 && r.connected(n) < majority(voters+1):
		return ErrUnhealthy
	}
	// The ID comes from the URL and the second, so two adds within one second collide.
	id := hash(peerURL + "\x00" + strconv.FormatInt(int64(r.c.now/time.Second), 10))
	return r.reconfigure(n, id, func(list *roster) (*roster, error) {
		switch {
		case list.seat(id) != nil:
			return nil, ErrMemberExist
		case list.at(peerURL) != nil:
			return nil, ErrPeerURLExist
		case learner && len(list.seats)-len(list.majority()) >= max(r.c.config.MaxLearners, 1):
			return nil, ErrTooManyLearners
		}
		return list.with(EtcdMember{ID: id, PeerURL: peerURL, IsLearner: learner}), nil
	})
}

func (r *raft) remove(n *node, id uint64) error {
	list := n.roster()
	if target := list.seat(id); target == nil || !target.IsLearner {
		rest := list.count(func(s *seat) bool { return s.ID != id })
		if list.count(func(s *seat) bool { return s.ID != id && started(s) }) < majority(rest) {
			return ErrMemberNotEnoughStarted
		}
		if target != nil {
			if _, up := r.linkedSince(n, target); up && r.connected(n)-1 < majority(rest) {
				return ErrUnhealthy
			}
		}
	}
	return r.reconfigure(n, id, func(list *roster) (*roster, error) {
		if list.seat(id) == nil {
			return nil, ErrMemberNotFound
		}
		return list.without(id), nil
	})
}

// promote runs on the leader, to which a follower forwards it.
func (r *raft) promote(n *node, id uint64) error {
	l := n.proc.raft.leader
	if l == nil {
		return ErrHang
	}
	list := l.roster()
	switch target := list.seat(id); {
	case target == nil:
		return ErrMemberNotFound
	case float64(l.proc.raft.match[id]) < 0.9*float64(l.disk.raft.last.index):
		return ErrMemberLearnerNotReady
	case list.count(started)+1 < majority(len(list.majority())+1):
		return ErrMemberNotEnoughStarted
	}
	return r.reconfigure(n, id, func(list *roster) (*roster, error) {
		if list.votes(id) {
			return nil, ErrMemberNotLearner
		}
		m := list.seat(id).EtcdMember
		m.IsLearner = false
		return list.with(m), nil
	})
}

func (r *raft) demote(n *node) {
	// Without a record that has it as a voter, no controller could tell it from a newcomer.
	if !n.current() || n.leads() || !n.disk.onRecord || r.c.insight != stored {
		return
	}
	id, list := n.disk.raft.id, n.roster()
	allAreUpVoters := !slices.ContainsFunc(list.seats, func(s seat) bool {
		o := r.c.holder(s.hex)
		return s.IsLearner || o == nil || !o.current()
	})
	if allAreUpVoters {
		_ = r.reconfigure(n, id, func(list *roster) (*roster, error) { // it can fail only by doing nothing
			m := list.seat(id).EtcdMember
			m.IsLearner = true
			return list.with(m), nil
		})
	}
}

func (r *raft) update(n *node, id uint64, peerURL string) error {
	if err := checkURL(peerURL); err != nil {
		return err
	}
	r.c.addressed = r.c.addressed || r.c.config.Strict
	return r.reconfigure(n, id, func(list *roster) (*roster, error) {
		target, holder := list.seat(id), list.at(peerURL)
		switch {
		case target == nil:
			return nil, ErrMemberNotFound
		case holder != nil && holder != target:
			return nil, ErrPeerURLExist
		}
		m := target.EtcdMember
		m.PeerURL = peerURL
		return list.with(m), nil
	})
}

func (r *raft) transfer(n *node, id uint64) error {
	heir := r.c.holder(hex(id))
	switch {
	case !n.leads():
		return ErrNotLeader
	case heir == n:
		return nil
	case !n.roster().votes(id):
		return ErrBadLeaderTransferee
	case heir == nil || !heir.current() || heir.proc.raft.leader != n:
		return ErrHang
	}
	n.proc.raft.match = nil
	r.crown(heir)
	r.settle()
	return nil
}

// force is --force-new-cluster: the member keeps what it knows to be committed, and removes everyone else.
func (r *raft) force(kept []*node) {
	d := &kept[0].disk.raft
	alone := d.commit.roster
	for _, s := range slices.Concat(alone.seats, r.head.roster.seats) {
		if s.ID != d.id && !slices.Contains(alone.removed, s.ID) {
			alone = alone.without(s.ID)
		}
	}
	self := cmp.Or(r.head.roster.seat(d.id), alone.seat(d.id)).EtcdMember
	self.IsLearner = false
	if r.forgives && alone != d.commit.roster {
		alone.removed = nil
	}
	d.term++
	d.last = &entry{prev: d.commit, index: d.commit.index + 1, term: d.term, roster: alone.with(self), committed: true}
	d.commit, r.head, r.acked = d.last, d.last, nil
}
