package fake

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3/quorum"

	"github.com/quorate-go/quorate/membership"
)

const (
	electionTimeout = time.Second
	checkQuorumTime = 1500 * time.Millisecond // how long a cut-off leader goes on naming itself
)

// raft models etcd. Votes and the commit index come from raft's own quorum package.
type raft struct {
	c         *Cluster
	head      *entry   // the newest committed entry
	acked     *entry   // the newest write that a client saw acknowledged
	ran       []uint64 // the IDs that have had a disk
	ballot    map[uint64]bool
	snapshots map[string]*entry
	forgives  bool // a removed member is not banned, as it is in etcd
}

func newRaft(c *Cluster) *raft {
	return &raft{c: c, ballot: map[uint64]bool{}, snapshots: map[string]*entry{}}
}

type raftDisk struct {
	id, cluster, term uint64
	last, commit      *entry
}

type raftProcess struct {
	lead    uint64        // who it takes for the leader
	leader  *node         // the leader that it is in touch with
	lonely  bool          // it has no leader in touch; or, if it leads, no quorum
	since   time.Duration // when it became lonely
	serving bool          // it has published its name, and answers clients
	publish *entry        // its attempt to
	readyAt time.Duration // when it will have caught up
	match   matches       // set while it leads
}

func (r *raft) shutDown(*node) {}

func (r *raft) rules() membership.Engine { return membership.Etcd() }

func (n *node) leads() bool     { return n.runs() && n.proc.raft.match != nil }
func (n *node) roster() *roster { return n.disk.raft.commit.roster }

// peers reports whether o is a member that n would talk to.
func (n *node) peers(o *node) bool {
	return o.disk != nil && o.disk.raft.cluster == n.disk.raft.cluster && n.roster().seat(o.disk.raft.id) != nil
}

func (r *raft) settle() {
	for again := true; again; {
		again = false
		r.compareAddresses()
		for _, n := range r.c.nodes {
			if n.runs() {
				n.proc.raft.leader = nil
			}
		}
		for _, n := range r.c.nodes {
			if n.active() && r.banned(n) {
				r.c.exit(n, "the member has been permanently removed from the cluster")
			}
		}
		for _, n := range r.c.nodes {
			switch {
			case !n.active() || !n.leads():
			case r.forgives && n.roster().seat(n.disk.raft.id) == nil:
				r.stepDown(n) // it has removed itself, and runs on
				again = true
			default:
				again = r.replicate(n) || again
			}
		}
		again = again || r.elect() || r.publish()
	}
}

func (r *raft) banned(n *node) bool {
	return slices.ContainsFunc(r.c.nodes, func(o *node) bool {
		return n.reaches(o) && o.disk.raft.cluster == n.disk.raft.cluster && slices.Contains(o.roster().removed, n.disk.raft.id)
	})
}

// won reports whether the members that pass the filter are a quorum of n's voters.
func (r *raft) won(n *node, yes func(*node) bool, absentees ...uint64) bool {
	clear(r.ballot)
	for _, o := range r.c.nodes {
		if n.peers(o) && yes(o) {
			r.ballot[o.disk.raft.id] = true
		}
	}
	for _, id := range absentees {
		r.ballot[id] = true
	}
	voters := n.roster().majority()
	return len(voters) > 0 && voters.VoteResult(r.ballot) == quorum.VoteWon
}

// replicate sends the leader's log to those it reaches, and commits what it can. It reports whether there is more to do.
func (r *raft) replicate(l *node) bool {
	ld, lp := &l.disk.raft, &l.proc.raft
	for _, n := range r.c.nodes {
		if !l.reaches(n) || !l.peers(n) {
			continue
		}
		d, p := &n.disk.raft, &n.proc.raft
		if n.isBlank() {
			r.format(n, l.roster().seat(d.id), ld.cluster, &entry{roster: l.roster()})
		}
		switch {
		case d.term > ld.term:
			ld.term = d.term
			r.stepDown(l)
			return true
		case d.last.index < lp.match[d.id]:
			r.c.exit(n, "panic: tocommit is out of range; was the raft log corrupted, truncated, or lost?")
			continue
		case n != l:
			p.match, p.lonely = nil, false
		}
		d.term, p.lead, p.leader = ld.term, ld.id, l
		if r.c.due(p.readyAt) {
			d.last, lp.match[d.id] = ld.last, ld.last.index
		}
	}
	before := ld.commit
	if before != ld.last && uint64(l.roster().majority().CommittedIndex(lp.match)) >= ld.last.index {
		r.commit(l)
	}
	follows := func(n *node) bool { return n.runs() && n.proc.raft.leader == l }
	for _, n := range r.c.nodes {
		if follows(n) && n.disk.raft.last == ld.last {
			n.disk.raft.commit = ld.commit
		}
	}
	switch {
	case before.roster != ld.commit.roster:
		return true
	case r.won(l, follows):
		lp.lonely = false
	case r.lonelyFor(l, checkQuorumTime):
		r.stepDown(l)
		return true
	}
	return false
}

func (r *raft) lonelyFor(n *node, d time.Duration) bool {
	p := &n.proc.raft
	if !p.lonely {
		p.lonely, p.since = true, r.c.now
	}
	return r.c.due(p.since + d)
}

func (r *raft) stepDown(l *node) {
	r.c.note(l.name, " steps down")
	for _, n := range r.c.nodes {
		if n.runs() && (n == l || n.proc.raft.leader == l) {
			p := &n.proc.raft
			p.match, p.lead, p.leader, p.lonely = nil, 0, nil, false
		}
	}
}

func (r *raft) commit(l *node) {
	d := &l.disk.raft
	switch {
	case d.last.holds(r.head):
	case d.last.prev.prev == nil:
		r.c.violate(OneCluster, l.name+" has founded a second cluster")
	case !d.last.holds(r.acked):
		r.c.violate(KeepWrites, l.name+" leads with a log that lacks acknowledged writes")
	default:
		r.c.violate(OneCluster, l.name+" leads with a log that lacks committed entries")
	}
	for e := d.last; e != nil && !e.committed; e = e.prev {
		e.committed = true
	}
	if r.head != nil && d.last.roster != r.head.roster {
		r.c.insight = unseen // a change can commit long after its call, when quorum returns for a moment
	}
	d.commit, r.head = d.last, d.last
}

// elect lets those that have lost their leader campaign. With pre-vote, a campaign that fails changes nothing.
func (r *raft) elect() bool {
	var candidates []*node
	for _, n := range r.c.nodes {
		if !n.active() || n.proc.raft.leader != nil {
			continue
		}
		wait := electionTimeout
		if len(n.roster().majority()) == 1 && n.roster().votes(n.disk.raft.id) {
			wait = 0
		}
		if r.lonelyFor(n, wait) {
			if n.roster().votes(n.disk.raft.id) {
				n.proc.raft.lead = 0 // a learner never campaigns, and so goes on naming the last leader
			}
			if n.stands() && r.won(n, func(o *node) bool { return n.reaches(o) && o.proc.raft.leader == nil && n.suits(o) }) {
				candidates = append(candidates, n)
			}
		}
	}
	if len(candidates) > 0 {
		r.crown(candidates[r.c.random.IntN(len(candidates))])
	}
	return len(candidates) > 0
}

// stands reports whether the member may campaign: its log says that it is a voter.
func (n *node) stands() bool {
	d := &n.disk.raft
	return d.last != nil && d.last.index > 0 && n.roster().votes(d.id)
}

// suits reports whether o would vote for n.
func (n *node) suits(o *node) bool { return !n.disk.raft.last.behind(o.disk.raft.last) }

func (r *raft) crown(l *node) {
	d := &l.disk.raft
	for _, n := range r.c.nodes {
		if l.reaches(n) && l.peers(n) {
			d.term = max(d.term, n.disk.raft.term)
		}
	}
	d.term++
	l.proc.raft.match, l.proc.raft.lonely = matches{}, false
	l.append(1)
	r.c.note(l.name, " leads")
}

// append adds so many entries that change nothing to a leader's log, and returns the last.
func (n *node) append(count int) *entry {
	d := &n.disk.raft
	d.last = &entry{prev: d.last, index: d.last.index + uint64(count), term: d.term, roster: d.last.roster}
	return d.last
}

// publish has each new process announce its name through the log. It serves no client until it has applied that.
func (r *raft) publish() (proposed bool) {
	for _, n := range r.c.nodes {
		if !n.active() || n.proc.raft.serving || n.proc.raft.leader == nil {
			continue
		}
		p := &n.proc.raft
		if p.publish != nil && p.leader.disk.raft.last.holds(p.publish) {
			if p.serving = n.disk.raft.commit.holds(p.publish); p.serving {
				r.c.upsets++
			}
			continue
		}
		p.publish, proposed = p.leader.append(1), true
		if s := p.publish.roster.seat(n.disk.raft.id); s != nil && s.ClientURL == "" {
			m := s.EtcdMember
			m.Name, m.ClientURL = n.name, ClientURL(n.name)
			named := p.publish.roster.with(m)
			named.before, named.voters, named.version = p.publish.roster.before, p.publish.roster.voters, p.publish.roster.version
			p.publish.roster = named
		}
	}
	return proposed
}

// current reports whether the member could serve a linearizable read.
func (n *node) current() bool {
	if !n.active() || !n.proc.raft.serving || n.disk.wedgedAt != nil {
		return false
	}
	l := n.proc.raft.leader
	return l != nil && !l.proc.raft.lonely && n.disk.raft.commit == l.disk.raft.commit && l.disk.raft.commit.term == l.disk.raft.term
}

func (r *raft) write(count int) bool {
	for _, n := range r.c.nodes {
		if n.leads() && n.current() {
			e := n.append(count)
			if r.settle(); e.committed {
				r.acked = e
			}
			return e.committed
		}
	}
	return false
}
