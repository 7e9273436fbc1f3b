package fake

import (
	"slices"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// The faults in this file are in a member's data. Each has no effect on a disk that the engine has yet to write to, and
// goes with the disk when that is wiped or replaced.

const crashLoopPause = time.Minute

// spoilage is what the faults have done to a disk's data.
type spoilage struct {
	damaged, rewound, corrupt bool
	wedgedAt                  *entry // the last entry that it applied
	restamped                 bool   // it has lost a stamp at some time
	lostStamp                 string // the one that its seat is still bound to
}

// dataFault is a fault of a disk that has data, on a machine that is not dead.
func (c *Cluster) dataFault(name, what string, do func(*node)) bool {
	return c.fault(name, what, func(n *node) {
		if n.disk != nil && n.disk.memberID != "" && !n.disk.dead {
			do(n)
		}
	})
}

// etcdFault is a dataFault that only etcd has.
func (c *Cluster) etcdFault(name, what string, do func(*node)) bool {
	return c.config.Engine == Etcd && c.dataFault(name, what, do)
}

// CrashLoop damages the name's data, so that every process exits as it starts. A supervisor gives it a new process every
// minute. Only a replacement cures it.
func (c *Cluster) CrashLoop(name string) bool {
	return c.dataFault(name, "has damaged data, and crashes in every process", func(n *node) {
		n.disk.damaged = true
		c.maimed = c.maimed || !c.engine.formed()
		if n.runs() {
			c.crashLoop(n)
		}
	})
}

func (c *Cluster) crashLoop(n *node) {
	*n.proc = process{id: n.proc.id, baked: n.proc.baked, phase: looping, since: c.now, detail: "panic: its database is damaged"}
	c.due(c.now + crashLoopPause)
}

// Wedge makes an etcd member apply nothing more, in this process or a later one, until [Cluster.Recover]. It still votes,
// takes entries into its log, and tells its status. It reports false for any other engine.
func (c *Cluster) Wedge(name string) bool {
	return c.etcdFault(name, "answers, and applies nothing", func(n *node) {
		if n.disk.wedgedAt == nil {
			n.disk.wedgedAt = n.disk.raft.commit
		}
	})
}

// applied returns the index that an etcd member has applied.
func (d *disk) applied() uint64 {
	if d.wedgedAt != nil {
		return d.wedgedAt.index
	}
	return d.raft.commit.index
}

// FillUp raises etcd's NOSPACE alarm for the member, and the cluster takes no writes until [Cluster.Heal]. It reports false
// for any other engine.
func (c *Cluster) FillUp(name string) bool {
	return c.etcdFault(name, "runs out of space", func(n *node) { c.raise(membership.AlarmNoSpace, n) })
}

// Corrupt spoils an etcd member's data, and raises the CORRUPT alarm for it. The member goes on serving, and is no longer
// a copy of any write. The cluster takes no writes until a [Cluster.Heal] after the member has gone. It reports false for
// any other engine.
func (c *Cluster) Corrupt(name string) bool {
	return c.etcdFault(name, "is found corrupt", func(n *node) {
		n.disk.corrupt = true
		c.raise(membership.AlarmCorrupt, n)
	})
}

// Alarms returns the alarms that are raised.
func (c *Cluster) Alarms() []membership.Alarm { return slices.Clone(c.alarms) }

func (c *Cluster) raise(kind membership.AlarmKind, n *node) {
	if alarm := (membership.Alarm{Kind: kind, ID: n.disk.memberID}); !slices.Contains(c.alarms, alarm) {
		c.alarms = append(c.alarms, alarm)
	}
}

// clearAlarms clears those whose cause is gone, as a person would.
func (c *Cluster) clearAlarms() {
	c.alarms = slices.DeleteFunc(c.alarms, func(a membership.Alarm) bool {
		return a.Kind == membership.AlarmNoSpace || c.holder(a.ID) == nil
	})
}

// LoseStamp deletes the stamp from the name's disk, leaves its data, and ends its process as [Cluster.Restart] does.
// [Cluster.Recover] puts the stamp back.
func (c *Cluster) LoseStamp(name string) bool {
	return c.dataFault(name, "loses its stamp", func(n *node) {
		if n.disk.lostStamp == "" {
			n.disk.lostStamp = n.disk.stamp
		}
		n.disk.stamp, n.disk.restamped = "", true
		c.evict(n)
	})
}

// restoreStamp does what the gate's message asks of a person, if the gate has turned the disk away.
func (c *Cluster) restoreStamp(n *node) {
	if n.disk == nil || n.disk.lostStamp == "" {
		return
	}
	n.disk.stamp, n.disk.lostStamp = n.disk.lostStamp, ""
	if n.proc != nil && (n.proc.phase == exited || n.proc.phase == broken) {
		c.end(n)
	}
}

// Rewind puts an etcd member's directory back from a copy, stamp and all, and ends its process as [Cluster.Restart] does.
// The copy is older than the log that the member had at its last start. Starting on it breaks KeepWrites, since the member
// has forgotten votes; only a replacement cures it.
//
// Nobody could catch a copy that is newer than that. So Rewind does nothing, and reports false, unless the member has
// passed the gate with a log since a controller stored it as a member.
func (c *Cluster) Rewind(name string) bool {
	n := c.find(name)
	if n == nil || n.disk == nil || !n.disk.canBeRewound() {
		return false
	}
	return c.etcdFault(name, "is put back from an old copy", func(n *node) {
		d := n.disk
		old := d.shown.prev
		d.raft.last, d.raft.commit, d.raft.term, d.rewound = old, old, old.term, true
		c.end(n)
	})
}

// startsOnData is what happens between the gate and the engine. It reports whether the process gets as far as the engine.
func (c *Cluster) startsOnData(n *node) bool {
	d := n.disk
	if d.rewound && d.onRecord {
		c.violate(KeepWrites, n.name+" was let start on an old copy of its disk, and has forgotten its votes")
	}
	if d.damaged || d.rewound {
		c.crashLoop(n)
		return false
	}
	return true
}

// canBeRewound reports whether the disk works, and once had a log that is shorter than the one that the gate has seen.
func (d *disk) canBeRewound() bool {
	hasEarlierLog := d.shown != nil && d.shown.prev != nil && d.shown.prev.index != 0
	return hasEarlierLog && !d.dead
}

// Spent returns the IDs of the members that will never serve rightly again: the killed, the corrupt, and those with
// damaged or old data. They are what a person who knew the truth would list under Replace.
func (c *Cluster) Spent() []string {
	var ids []string
	for _, n := range c.nodes {
		if d := n.disk; d != nil && d.memberID != "" && (!alive(d) || d.corrupt) {
			ids = append(ids, d.memberID)
		}
	}
	return ids
}
