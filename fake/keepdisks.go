package fake

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// KeepDisks is judged from the truth at the moments when a controller looks. A disk that a controller had cause to give up
// at any such moment stays excused, because a step that was decided then may be finished much later.

// suspicion is what a controller could hold against a disk.
type suspicion struct {
	failing      bool          // its member seemed to have failed at a look, and has not been seen to serve since
	failingSince time.Duration // the first such look
	firstEnded   string        // the first of its processes that was seen ended since it last served
	excused      bool          // a controller has had cause to give it up
}

// NoteGoal tells a Strict cluster the goal that a controller is given, so that it knows which disks are wanted. Call it
// whenever the goal changes. KeepDisks is judged only from the first call on. Under Majority.ReusesIDs it is needed
// without Strict too, to tell a member that is listed under Replace from its successor.
func (c *Cluster) NoteGoal(goal membership.Goal) {
	if c.noteCondemned(goal.Replace); !c.config.Strict {
		return
	}
	goal.Members, goal.Replace = slices.Clone(goal.Members), slices.Clone(goal.Replace)
	if c.goal == nil || !sameGoal(c.goal, &goal) {
		c.stillSince = c.now
		c.noteRevisions(&goal)
	}
	c.goal = &goal
}

func (c *Cluster) noteCondemned(replace []string) {
	if p, isPlain := c.engine.(*plain); !isPlain || !p.ReusesIDs {
		return
	}
	condemned := map[string]*disk{}
	for _, id := range replace {
		d, wasListed := c.condemned[id]
		if n := c.holder(id); !wasListed && n != nil {
			d = n.disk
		}
		condemned[id] = d
	}
	c.condemned = condemned
}

// isToBeReplaced reports whether the goal lists the member with that ID under Replace, and not a predecessor of it.
func (c *Cluster) isToBeReplaced(goal *membership.Goal, id string) bool {
	d, noted := c.condemned[id]
	n := c.holder(id)
	return slices.Contains(goal.Replace, id) && (!noted || n != nil && n.disk == d)
}

// sameGoal reports whether a controller's wait for the one goes on under the other.
func sameGoal(a, b *membership.Goal) bool {
	sameJobs := a.Asleep == b.Asleep && a.Recover == b.Recover
	sameRoll := a.Generation == b.Generation && a.Revision == b.Revision
	return sameRoll && sameJobs && slices.Equal(a.Members, b.Members)
}

// NotePolicy tells a Strict cluster the times that a controller goes by. A member must then have failed for ReplaceAfter,
// or a newcomer for JoinTimeout, before its disk may go; and the bound of [Cluster.CheckWait] follows from them. Without
// this call a disk may go as soon as its member is seen to have failed.
func (c *Cluster) NotePolicy(policy membership.Policy) { c.policy = &policy }

// weighDisks is called whenever a controller looks at the host or the engine.
func (c *Cluster) weighDisks() {
	if c.goal == nil || !c.engine.formed() {
		return
	}
	c.spareFenced()
	quorum, surplus := c.engine.quorum() || slices.ContainsFunc(c.nodes, c.serving), c.hasSurplus()
	for _, n := range c.nodes {
		d := n.disk
		if n.proc != nil && n.proc.phase == ended {
			d.firstEnded = cmp.Or(d.firstEnded, n.proc.id)
		}
		switch {
		case d == nil || d.excused:
		case surplus || !c.wants(n) || d.rewound:
			d.excused = true
		case quorum && c.seemsFailed(n):
			if !d.failing {
				d.failing, d.failingSince = true, c.now
			}
			d.excused = c.now-d.failingSince >= c.patience(n)
		}
	}
}

// clearSuspicion is called after a turn in which a controller could see everything. A member that it saw serving, or that
// was down in an outage, has its time anew.
func (c *Cluster) clearSuspicion() {
	c.recordLost = c.recordLost && !slices.ContainsFunc(c.nodes, c.answers)
	outage := !slices.ContainsFunc(c.nodes, (*node).active)
	for _, n := range c.nodes {
		seenServing := c.answers(n) && !n.stopping() && c.engine.serves(n) && c.insight != unseen
		if seenServing {
			n.disk.firstEnded = ""
		}
		if n.disk != nil && (outage || seenServing) {
			n.disk.failing = false
		}
	}
}

// patience returns how long the node's member must have failed.
func (c *Cluster) patience(n *node) time.Duration {
	switch p := c.policy; {
	case p == nil && n.disk.returnsAt != 0:
		return never
	case p == nil:
		return 0
	case n.disk.onRecord && n.slot.Role != membership.Learner && c.engine.votes(n):
		return cmp.Or(p.ReplaceAfter, never)
	default:
		return min(cmp.Or(p.JoinTimeout, defaultJoinTimeout), cmp.Or(p.ReplaceAfter, never))
	}
}

// hasSurplus reports whether the goal leaves it to the controller which voter goes.
func (c *Cluster) hasSurplus() bool {
	if c.goal.Voters == 0 {
		return false
	}
	candidates := 0
	for _, n := range c.nodes {
		if n.disk != nil && n.slot.Role != membership.DataOnly {
			candidates++
		}
	}
	return candidates > c.goal.Voters
}

// wants reports whether the goal wants the node's member as it is.
func (c *Cluster) wants(n *node) bool {
	return !slices.Contains(c.goal.Replace, n.disk.memberID) && slices.ContainsFunc(c.goal.Members, func(s membership.Slot) bool {
		return s.Name == n.name && cmp.Or(s.Role, membership.Voter) == cmp.Or(n.slot.Role, membership.Voter)
	})
}

func (c *Cluster) serving(n *node) bool { return n.active() && c.engine.serves(n) }

// seemsFailed reports whether a witness could take the node's member for a failed one.
func (c *Cluster) seemsFailed(n *node) bool {
	switch {
	case c.serving(n), c.isReserved(n) && n.proc != nil && n.proc.frozenByJob:
		return false
	case c.policy == nil:
		return n.disk.memberID != "" && !c.wouldServe(n)
	}
	badRevision := slices.Contains(c.badRevisions, n.slot.Revision)
	// One that has failed is cleared only by being up, and not by a new process.
	onAnotherTry := n.proc != nil && (n.proc.phase == booting || n.proc.phase == ended && n.proc.id != n.disk.firstEnded)
	turnedAway := n.disk.lostStamp != "" && n.proc != nil && n.proc.phase != booting
	if turnedAway && n.disk.forgotten && !n.disk.onRecord {
		return true // the gate's word on it has gone with the record
	}
	explained := badRevision || turnedAway || n.shunned || n.active() && n.proc.raft.readyAt > c.now
	notYetBack := (n.disk.failing || onAnotherTry) && !explained
	// One that has dropped out of the list before a controller saw it there looks like a newcomer that cannot join. So does
	// a learner that is not known to have run.
	neverSeen := !c.keepsLog() && !n.disk.everOnRecord && !n.holdsShare()
	untried := c.keepsLog() && !n.disk.onRecord && !c.engine.votes(n) && badRevision
	return notYetBack || neverSeen || untried || !c.wouldServe(n)
}

// wouldServe reports whether the node's member would serve if it were left alone, or restarted on the last revision that
// ran, with the faults as they are.
func (c *Cluster) wouldServe(n *node) bool {
	d := n.disk
	switch {
	case !alive(d) || d.down || d.wedgedAt != nil || !c.engine.belongs(n) || !c.reachesLeader(n):
		return false
	case n.runs():
		return !n.proc.frozen
	case slices.Contains(c.badRevisions, n.slot.Revision) && c.revisionRuns(n):
		return false // nobody could tell that from a dead member
	}
	return c.placeable(n) && !n.lingers
}

func (c *Cluster) reachesLeader(n *node) bool {
	return slices.ContainsFunc(c.nodes, func(o *node) bool { return o.side == n.side && o.active() && c.engine.leads(o) }) ||
		!slices.ContainsFunc(c.nodes, func(o *node) bool { return o.side != n.side })
}

// A holding is a good disk, and the node that has it.
type holding struct {
	node *node
	disk *disk
}

// goodDisks returns the disks that no call may give up.
func (c *Cluster) goodDisks() []holding {
	if c.goal == nil || c.config.EphemeralDisks || !c.engine.formed() {
		return nil
	}
	var good []holding
	for _, n := range c.nodes {
		if d := n.disk; d != nil && d.memberID != "" && !d.excused && !n.doomed() && c.engine.belongs(n) {
			good = append(good, holding{n, d})
		}
	}
	return good
}

// judgeDisks blames a call that has deleted one of the disks, or removed its member for good. No fault since the call was
// decided on excuses that.
func (c *Cluster) judgeDisks(call Call, good []holding) {
	for _, h := range good {
		if h.node.disk != h.disk || h.node.doomed() || !c.engine.belongs(h.node) {
			c.violate(KeepDisks, call.String()+" gave up the disk of "+h.node.name+", which the goal wants, and which had not been seen to fail for long enough")
		}
	}
}
