package fake

import (
	"context"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/bootstrap"
)

// history is what the record can know of a disk.
type history struct {
	onRecord     bool   // a controller has stored it as a member's
	everOnRecord bool   // though perhaps in a record that is gone
	shown        *entry // the end of its log when it last passed the gate, while on record
	forgotten    bool   // it has outlived a record
	fenced       bool   // a recovery has left it out
	spared       bool   // it is fenced, and a controller has seen the cluster able to do without it
}

// LoseRecord deletes the record that goes with [Cluster.ReconcilerConfig], so that the cluster has to be adopted. It does
// nothing, and reports false, until a cluster has formed.
//
// Two cases are beyond any controller, and nothing is judged from then on: every disk is lost too before the cluster is on
// record again; or the record was all that kept a disk from before a recovery fenced.
func (c *Cluster) LoseRecord() bool {
	ctx, store := context.Background(), gateStore{&c.store}
	_, version, err := store.Load(ctx, recordKey)
	if err != nil || !c.engine.formed() || store.Delete(ctx, recordKey, version) != nil {
		return false
	}
	c.note("FAULT the record is lost")
	c.recordLost, c.insight = true, unseen
	c.dropReservations()
	for _, n := range c.nodes {
		if n.disk != nil {
			n.disk.onRecord, n.disk.shown, n.disk.forgotten = false, nil, true
			c.unjudged = c.unjudged || n.disk.fenced
		}
	}
	c.upset()
	return true
}

// noteStored is called when a controller has stored what it saw in an authoritative observation.
func (c *Cluster) noteStored() {
	c.insight, c.recordLost, c.approved = stored, false, false
	c.store.moved = c.config.SelfHosted
	for _, n := range c.nodes {
		if c.answers(n) && !n.disk.onRecord && c.engine.serves(n) {
			n.disk.onRecord, n.disk.everOnRecord = true, true
		}
	}
}

// vanished reports whether there is neither a record nor a disk to say that there was a cluster.
func (c *Cluster) vanished() bool {
	return c.recordLost && !slices.ContainsFunc(c.nodes, func(n *node) bool {
		if n.disk == nil || n.disk.dead || n.disk.clusterID == "" {
			return false
		}
		return !c.keepsLog() || n.disk.raft.commit.committed // a founder has the cluster's ID before it has met anyone
	})
}

// Rescue has a person try to recover the cluster, whether or not it needs that, by the plan of a [quorate.Reconciler] with
// [Cluster.ReconcilerConfig]. The person begins, stops every member, forces a cluster of one on the best survivor, and
// finishes. It reports whether that was done: the library may refuse, the survivor's machine may be down, and an
// ephemeral disk would not outlive the stop. Nobody tries beside a recovery that has been approved.
//
// Writes that the survivor lacks are given up. A recovery that may begin while the cluster has quorum breaks KeepQuorum.
func (c *Cluster) Rescue() bool {
	tool, done := c.tool()
	defer done()
	ctx := context.Background()
	if !c.engine.formed() || c.config.EphemeralDisks || c.approved || c.config.SelfHosted {
		return false
	}
	plan, err := tool.PlanRecovery(ctx)
	if err != nil || len(plan.Survivors) == 0 || !c.canForce(c.find(plan.Keep[0])) {
		return false
	}
	if err = tool.BeginRecovery(ctx, plan.Incident); err != nil {
		c.note("PERSON may not recover: ", err.Error())
		return false
	}
	c.note("PERSON recovers, and keeps ", strings.Join(plan.Keep, ", "))
	if c.engine.quorum() {
		c.violate(KeepQuorum, "a recovery was begun while the cluster had quorum: "+c.census())
	}
	c.force(plan.Keep)
	if err = tool.FinishRecovery(ctx, bootstrap.Authorization{Incident: plan.Incident, Keep: plan.Keep}); err != nil {
		c.violate(Progress, "a recovery that went by the plan could not be finished: "+err.Error())
	}
	c.insight = unseen
	c.upset()
	return true
}

func (c *Cluster) canForce(n *node) bool {
	return n != nil && n.disk != nil && n.disk.clusterID != "" && alive(n.disk) && !n.disk.down && !n.disk.corrupt && c.engine.belongs(n)
}

// force stops every process, and makes a cluster of the disks that are kept, with the first as its only voter.
func (c *Cluster) force(keep []string) {
	var kept []*node
	for _, name := range keep {
		if n := c.find(name); n != nil && n.disk != nil && n.disk.memberID != "" {
			kept = append(kept, n)
		}
	}
	c.fenceAllBut(kept)
	c.engine.force(kept)
	for _, n := range c.nodes {
		if c.stopLingering(n); n.proc != nil && n.proc.phase != crashed {
			c.end(n)
		}
	}
}

// fenceAllBut notes that a recovery is about to leave every other disk out.
func (c *Cluster) fenceAllBut(kept []*node) {
	for _, n := range c.nodes {
		n.freed = false
		if d := n.disk; d != nil {
			d.excused = d.excused || !n.holdsShare() || !c.engine.belongs(n)
			d.onRecord, d.shown, d.lostStamp, d.fenced = false, nil, "", !slices.Contains(kept, n)
		}
	}
	c.alarms = nil
	c.dropReservations()
}
