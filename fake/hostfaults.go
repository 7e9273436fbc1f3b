package fake

import (
	"slices"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// The faults in this file leave a member's disk as good as it was. They tempt a controller to give it up.

// Hide cuts the controllers off from the name, as a firewall would. The other members and the host still reach it.
func (c *Cluster) Hide(name string) bool {
	return c.fault(name, "is hidden from the controllers", func(n *node) { n.hidden = true })
}

// HideRevision cuts the controllers off from every process on the revision, as a change of client certificates would,
// until [Cluster.Heal].
func (c *Cluster) HideRevision(revision string) {
	c.note("FAULT revision ", revision, " shuts the controllers out")
	c.hiddenRevisions = append(c.hiddenRevisions, revision)
	c.upset()
}

// answers reports whether a controller's call to the node gets an answer.
func (c *Cluster) answers(n *node) bool { return n != nil && n.active() && !c.hides(n) }

func (c *Cluster) hides(n *node) bool {
	return n.hidden || slices.Contains(c.hiddenRevisions, n.slot.Revision)
}

// Linger makes the host lose touch with the name's machine. A process there that is asked to stop, by a controller or by
// [Cluster.Restart], is reported as stopping and runs on. What was asked for happens at [Cluster.Recover].
func (c *Cluster) Linger(name string) bool {
	return c.fault(name, "will run on when it is asked to stop", func(n *node) { n.lingers = true })
}

// A farewell is what the host has been asked to do once a process has ended.
type farewell struct {
	do      func()
	deletes bool
}

// askToStop does what ends the node's process, or puts it off while that lingers. A delete cannot be taken back.
func (c *Cluster) askToStop(n *node, f farewell) {
	switch {
	case !n.lingers || n.proc == nil:
		f.do()
	case !n.doomed():
		n.farewell = &f
	}
}

func (n *node) stopping() bool { return n.farewell != nil }
func (n *node) doomed() bool   { return n.farewell != nil && n.farewell.deletes }

func (c *Cluster) stopLingering(n *node) {
	f := n.farewell
	if n.lingers, n.farewell = false, nil; f != nil {
		f.do()
	}
}

// quorumWithoutStopping reports whether there will be quorum once every process that has been asked to stop has, and
// every member that is reserved is down.
func (c *Cluster) quorumWithoutStopping() bool {
	for _, n := range c.nodes {
		if (n.stopping() || c.isReserved(n)) && n.active() {
			n.proc.frozen = true
			defer func() { n.proc.frozen = false }()
		}
	}
	return c.engine.quorum()
}

// End ends the name's process, and nothing restarts it, as with a pod in the phase Failed. The host reports it as ended
// until a controller asks for a restart. [Cluster.Heal] does not cure it.
func (c *Cluster) End(name string) bool {
	return c.fault(name, "ends, and nothing restarts it", func(n *node) {
		if !n.runs() {
			return
		}
		*n.proc = process{id: n.proc.id, baked: n.proc.baked, phase: ended, detail: "its machine was shut down"}
		if c.config.EphemeralDisks {
			*n.disk = disk{id: n.disk.id}
		}
	})
}

// Outage crashes every machine. They come back by themselves: the first after d, and each of the others stagger after the
// one before. It returns the time from now until the last is back.
func (c *Cluster) Outage(d, stagger time.Duration) time.Duration {
	const longest = never / (4 * membership.MaxMembers)
	d, stagger = min(max(d, 1), longest), min(max(stagger, 0), longest)
	c.note("FAULT every machine is off for ", d.String(), ", and they return ", stagger.String(), " apart")
	last := d
	for _, n := range c.nodes {
		if n.disk != nil && !n.disk.down {
			c.crash(n)
			n.disk.returnsAt, last, d = c.now+d, d, d+stagger
		}
	}
	c.upset()
	return last
}

// powerOn brings a machine back. Its process is gone.
func (c *Cluster) powerOn(n *node) {
	if d := n.disk; d != nil {
		d.down, d.returnsAt = d.dead, 0
	}
	if n.proc != nil && n.proc.phase == crashed && c.placeable(n) {
		c.evict(n)
	}
}
