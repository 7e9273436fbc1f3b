package fake

import (
	"context"
	"time"

	"github.com/quorate-go/quorate"
)

// Reserve has a job ask a [quorate.Reconciler] with [Cluster.ReconcilerConfig] for the name, for so long, and reports whether that
// was granted. From then on quorum must not rest on that member. The job never lets go, like one that has died.
//
// With down set it also freezes the member until the deadline, which is then no failure of the member's.
func (c *Cluster) Reserve(name string, d time.Duration, down bool) bool {
	tool, done := c.tool()
	defer done()
	couldSpareOne := c.quorumWithoutStopping()
	deadline, err := tool.Reserve(context.Background(), name, c.newID("job-"), d)
	if err != nil {
		c.note("JOB may not have ", name, ": ", err.Error())
		return false
	}
	c.note("JOB has reserved ", name)
	n := c.node(name)
	n.reservedUntil, c.stillSince = c.now+deadline.Sub(c.Now()), c.now
	if outage := c.config.AllowDowntime && c.engine.tooSmall(); couldSpareOne && !outage && !c.quorumWithoutStopping() {
		c.violate(KeepQuorum, "quorum rests on "+name+", which has just been reserved: "+c.census())
	}
	if down && n.active() {
		n.proc.frozen, n.proc.frozenByJob = true, true
		c.upset()
	}
	return true
}

func (c *Cluster) isReserved(n *node) bool { return n.reservedUntil > c.now }

// endJob thaws a member whose job has come to its deadline.
func (c *Cluster) endJob(n *node) {
	if p := n.proc; p != nil && p.frozenByJob && c.due(n.reservedUntil) {
		p.frozen, p.frozenByJob = false, false
		c.upsets++
	}
}

// dropReservations is for when the record that has them is lost, or is begun anew.
func (c *Cluster) dropReservations() {
	for _, n := range c.nodes {
		n.reservedUntil = 0
	}
}

// tool returns a Reconciler for a person or a job, whose calls meet with no fault until done is called.
func (c *Cluster) tool() (_ *quorate.Reconciler, done func()) {
	intercept, seen := c.intercept, c.sight
	c.intercept, c.sight = nil, sight{}
	config := c.ReconcilerConfig()
	if c.policy != nil && c.policy.Validate() == nil {
		config.Policy = *c.policy
	}
	tool, _ := quorate.New(config) // the config is our own, and the policy is valid
	return tool, func() { c.intercept, c.sight = intercept, seen }
}
