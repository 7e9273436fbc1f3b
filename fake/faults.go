package fake

import (
	"slices"
	"strings"
	"time"
)

// Crash takes down the machine that has the name's disk, until [Cluster.Recover] or [Cluster.Heal]. The host reports the
// process as failed. A replacement on a new disk is not affected.
//
// Like the other faults on what exists, it reports whether the name has a process or a disk. Check the result, or a
// misspelt name tests nothing.
func (c *Cluster) Crash(name string) bool {
	return c.fault(name, "crashes", c.crash)
}

// Kill is a [Cluster.Crash] for good. Only a replacement cures it.
func (c *Cluster) Kill(name string) bool {
	return c.fault(name, "dies for good", func(n *node) {
		if c.crash(n); n.disk != nil {
			n.disk.dead = true
			c.maimed = c.maimed || !c.engine.formed()
		}
	})
}

func (c *Cluster) crash(n *node) {
	if n.disk != nil {
		n.disk.down, n.disk.returnsAt = true, 0
	}
	if p := n.proc; p != nil {
		*p = process{id: p.id, baked: p.baked, phase: crashed, detail: "its machine is down"}
	}
}

// Restart ends the name's process, as an eviction does. A self-starting host starts another; on any other the
// controller has to.
func (c *Cluster) Restart(name string) bool {
	return c.fault(name, "is evicted", c.evict)
}

func (c *Cluster) evict(n *node) { c.askToStop(n, farewell{do: func() { c.end(n) }}) }

// Wipe empties the name's disk, which keeps its ID, and ends its process as [Cluster.Restart] does. It spares the
// killed, whose disks nobody will see again.
func (c *Cluster) Wipe(name string) bool {
	return c.fault(name, "is wiped", func(n *node) {
		if d := n.disk; d != nil && !d.dead {
			*d = disk{id: d.id, down: d.down, returnsAt: d.returnsAt, suspicion: suspicion{excused: d.excused || d.memberID != ""}}
			c.maimed = c.maimed || !c.engine.formed()
			c.end(n)
		}
	})
}

// Freeze suspends the name's process, as SIGSTOP does. The host sees nothing wrong, and its connections stay open.
func (c *Cluster) Freeze(name string) bool {
	return c.fault(name, "freezes", func(n *node) {
		if n.runs() {
			n.proc.frozen = true
		}
	})
}

// Unschedule keeps any new process of that name from being scheduled. It makes a joiner that never starts.
func (c *Cluster) Unschedule(name string) {
	c.fault(name, "becomes unschedulable", func(n *node) { n.unschedulable = true })
}

// Slow makes each newcomer of that name take so long to catch up.
func (c *Cluster) Slow(name string, d time.Duration) {
	c.fault(name, "becomes slow to join", func(n *node) { n.slow = min(max(d, 0), never/4) })
}

// Recover ends every fault on one name that can end, except the loss of its zone. It reports whether the name has a
// process or a disk.
func (c *Cluster) Recover(name string) bool {
	return c.fault(name, "recovers", c.recover)
}

func (c *Cluster) recover(n *node) {
	c.move(n, 0)
	n.unschedulable, n.slow, n.hidden = false, 0, false
	if p := n.proc; p != nil {
		p.frozen, p.raft.readyAt = false, 0
	}
	if n.disk != nil {
		n.disk.wedgedAt = nil
	}
	c.stopLingering(n)
	c.powerOn(n)
	c.restoreStamp(n)
}

// Partition cuts the names off from all the others, though not from each other. Controllers still reach everyone.
// It reports whether there are names, and each has a process or a disk; one that has neither is cut off once it starts.
func (c *Cluster) Partition(names ...string) bool {
	c.note("FAULT ", strings.Join(names, " and "), " cut off")
	c.serial++
	all := len(names) > 0
	for _, name := range names {
		n := c.node(name)
		all = all && n.exists()
		c.move(n, c.serial)
	}
	c.upset()
	return all
}

func (c *Cluster) move(n *node, side int) {
	for _, o := range c.nodes {
		if o.side == side && n.side != side && side == 0 {
			if n.healed == nil {
				n.healed = map[*node]time.Duration{}
			}
			n.healed[o] = c.now
		}
	}
	n.side = side
}

// FailZone crashes every machine in a zone, and keeps new processes out of it, until [Cluster.Heal]. It reports
// whether the zone has a process or a disk.
func (c *Cluster) FailZone(zone string) bool {
	c.note("FAULT zone ", zone, " fails")
	c.lostZones = append(c.lostZones, zone)
	hit := false
	for _, n := range c.nodes {
		if n.slot.Zone == zone {
			hit = hit || n.exists()
			c.crash(n)
		}
	}
	c.upset()
	return hit
}

// BreakRevision makes every process that starts on the revision fail. Nothing heals it but another revision.
func (c *Cluster) BreakRevision(revision string) {
	if !slices.Contains(c.badRevisions, revision) {
		c.note("FAULT revision ", revision, " is bad")
		c.badRevisions = append(c.badRevisions, revision)
	}
}

// Heal ends every fault that can end. The killed stay dead, the wiped empty, spoilt data spoilt, an ended
// process ended, and a bad revision bad.
func (c *Cluster) Heal() {
	c.note("FAULTS END")
	c.lostZones, c.hiddenRevisions = nil, nil
	c.clearAlarms()
	c.renewCertificates()
	for _, n := range c.nodes {
		c.recover(n)
	}
	c.upset()
}

func (c *Cluster) fault(name, what string, do func(*node)) (exists bool) {
	c.note("FAULT ", name, " ", what)
	n := c.node(name)
	exists = n.exists()
	do(n)
	c.upset()
	return exists
}

func (n *node) exists() bool { return n.proc != nil || n.disk != nil }

func (c *Cluster) upset() {
	c.upsets++
	c.stillSince, c.unjudged = c.now, c.unjudged || c.vanished()
	c.maimed = c.maimed || c.config.EphemeralDisks && !c.engine.formed()
	c.settle()
}

// Demote makes an etcd voter that is up a learner again, as an upgrade to 3.6 can. It spares the leader, and acts only while
// every member is up.
func (c *Cluster) Demote(name string) bool {
	return c.fault(name, "may be a learner again", func(n *node) {
		if r, isEtcd := c.engine.(*raft); isEtcd {
			r.demote(n)
		}
	})
}
