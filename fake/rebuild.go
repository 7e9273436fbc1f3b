package fake

import (
	"cmp"
	"context"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// Approve has a person plan a recovery of an etcd cluster, whether or not it needs one, and returns the approval that they would
// put into Goal.Recover. It is for the best survivor or, if asked, for a snapshot of all that has been committed. It is zero if the
// plan is refused, has no Outage yet, or has no survivor whose machine is there.
//
// A cluster that is forced or restored without an approval, or after a controller has seen quorum since, breaks OneCluster. So does
// one beside a member that still runs.
func (c *Cluster) Approve(fromSnapshot bool) membership.Approval {
	tool, done := c.tool()
	defer done()
	r, isEtcd := c.engine.(*raft)
	if !isEtcd || !r.formed() || c.config.EphemeralDisks {
		return membership.Approval{}
	}
	plan, err := tool.PlanRecovery(context.Background())
	if err != nil || plan.Outage == "" || len(plan.Survivors) == 0 || !c.canForce(c.find(plan.Keep[0])) {
		return membership.Approval{}
	}
	a := membership.Approval{Outage: plan.Outage, Member: plan.Keep[0]}
	if fromSnapshot {
		a.Snapshot = c.newID("snapshot-")
		r.snapshots[a.Snapshot] = r.head
	}
	c.approved = true
	c.note("PERSON approves a recovery from ", a.Member, " ", a.Snapshot)
	return a
}

// rebuild carries out the settings of a recovery. It returns why the process exits, or "".
func (r *raft) rebuild(n *node, s *bootstrap.Settings) string {
	snapshot := r.snapshots[s.Snapshot]
	switch {
	case s.Action == bootstrap.Restore && snapshot == nil:
		return "there is no snapshot " + s.Snapshot
	case s.Action == bootstrap.Force && (n.disk.memberID == "" || !n.stands()):
		return "panic: removed all voters"
	}
	r.judgeRebuild(n)
	acked := r.acked
	r.c.fenceAllBut([]*node{n})
	if s.Action == bootstrap.Force {
		r.force([]*node{n})
	} else {
		r.restore(n, snapshot, s.Token)
	}
	n.disk.onRecord, n.disk.shown = false, nil // the record is begun anew
	if r.c.insight = unseen; n.disk.raft.last.holds(acked) {
		r.acked = acked // what it has must still not be lost
	}
	return ""
}

func (r *raft) judgeRebuild(n *node) {
	aloneAlready := len(r.head.roster.seats) == 1 && r.belongs(n)
	runs := slices.IndexFunc(r.c.nodes, func(o *node) bool { return o != n && o.runs() })
	switch {
	case !r.c.approved && !aloneAlready:
		r.c.violate(OneCluster, n.name+" is made a cluster of one, and no approval of that is in force: "+r.c.census())
	case runs >= 0:
		r.c.violate(OneCluster, n.name+" is made a cluster of one while "+r.c.nodes[runs].name+" still runs")
	}
}

// restore gives the node's disk the snapshot's data, and new identities.
func (r *raft) restore(n *node, snapshot *entry, token string) {
	id := hash(n.name + "\x00" + token)
	alone := (&roster{}).with(EtcdMember{ID: id, Name: n.name, PeerURL: n.address()})
	alone.before = nil
	*n.disk = disk{id: n.disk.id, suspicion: n.disk.suspicion}
	r.head, r.acked = &entry{prev: snapshot, index: snapshot.index + 1, term: snapshot.term + 1, roster: alone, committed: true}, nil
	r.format(n, alone.seat(id), id+1, r.head)
}

// spareFenced notes, when a controller looks, that an etcd cluster has all the margin that it can have while the fenced disks stay.
func (c *Cluster) spareFenced() {
	if !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.disk != nil && n.disk.fenced }) {
		return
	}
	members := c.Members()
	atRest := !slices.ContainsFunc(members, func(m membership.Member) bool { return m.Role == membership.Voter && m.Health != membership.Up })
	for _, s := range c.goal.Members {
		n, at := c.find(s.Name), slices.IndexFunc(members, func(m membership.Member) bool { return m.Name == s.Name })
		if cmp.Or(s.Role, membership.Voter) != membership.Voter || c.goal.Voters > 0 {
			continue
		}
		onItsWay := at >= 0 && members[at].Role == membership.Learner
		freedAndUntried := at < 0 && n != nil && n.freed
		atRest = atRest && !onItsWay && !freedAndUntried
		if at >= 0 && n != nil {
			n.freed = false
		}
	}
	for _, n := range c.nodes {
		if n.disk != nil && n.disk.fenced && atRest {
			n.disk.spared = true
		}
	}
}

// judgeFenced is called as a disk is deleted.
func (c *Cluster) judgeFenced(n *node) {
	if c.goal == nil || c.config.Engine != Etcd || !n.disk.fenced {
		return
	}
	if !n.disk.spared {
		c.violate(KeepDisks, "the fenced disk of "+n.name+" is deleted before the margin is back: "+c.census())
	}
	n.freed = true
	for _, o := range c.nodes {
		if o != n && o.disk != nil && !o.doomed() {
			o.disk.spared = false
		}
	}
}
