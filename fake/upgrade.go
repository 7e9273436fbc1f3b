package fake

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// A Strict Zen2 cluster takes each revision for a version, which is later than all that the goals had dropped before it.

func (c *Cluster) noteRevisions(goal *membership.Goal) {
	if c.goals++; c.lastWanted == nil {
		c.lastWanted = map[string]int{}
	}
	for _, s := range goal.Members {
		c.lastWanted[cmp.Or(s.Revision, goal.Revision)] = c.goals
	}
}

func (c *Cluster) version(n *node) int { return c.lastWanted[n.slot.Revision] }

// layout gives no shard to a node of an earlier version than its primary's, like the decider node_version.
func (z *zen2) layout() layout {
	l := layout{homes: z.homes(z.drains), replicas: true}
	if c := z.c; c.config.Strict {
		l.takesFrom = func(to, from string) bool { return c.version(c.holder(to)) >= c.version(c.holder(from)) }
	}
	return l
}

// A lineup is what the voters were before a call that may start one.
type lineup struct {
	name    string
	process string
	version int // the latest that the call may give the name without putting it ahead of anything
}

// lineUp returns nil if VotersLast does not bind the call.
func (c *Cluster) lineUp(call Call) *lineup {
	starts := call.Op == string(membership.OpStart) || call.Op == string(membership.OpRestart)
	if c.config.Engine != Zen2 || c.goal == nil || !starts || !c.engine.formed() {
		return nil
	}
	if n := c.find(call.Member); n != nil && n.proc != nil && !c.serving(n) {
		return nil // its revision may be what keeps it down
	}
	l, told := &lineup{name: call.Member, process: c.find(call.Member).incarnation().process}, false
	for _, n := range c.nodes {
		if n.disk != nil && n.eligible() {
			l.version, told = max(l.version, c.version(n)), told || c.serving(n)
		}
	}
	if !told {
		return nil // nothing may be left to say which revision the voters had
	}
	return l
}

// judgeUpgrade blames a call that has put the first voter on a version which a data node has yet to get.
func (c *Cluster) judgeUpgrade(call Call, before *lineup) {
	if before == nil {
		return
	}
	n := c.find(before.name)
	if started := n != nil && n.proc != nil && n.proc.id != before.process; !started || !n.eligible() || c.version(n) <= before.version {
		return
	}
	if at := slices.IndexFunc(c.nodes, func(o *node) bool { return !o.eligible() && c.serving(o) && c.version(o) < c.version(n) }); at >= 0 {
		old := c.nodes[at]
		c.violate(VotersLast, call.String()+" put a voter on "+n.slot.Revision+" while the data node "+old.name+" runs "+old.slot.Revision)
	}
}

// ForbidRevision says that the revision must not follow those that run, as a goal's From would tell a controller.
func (c *Cluster) ForbidRevision(revision string) {
	c.forbiddenRevisions = append(c.forbiddenRevisions, revision)
}

func (c *Cluster) hasForbidden() bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return n.exists() && slices.Contains(c.forbiddenRevisions, n.slot.Revision) })
}

// keepsOffForbidden reports whether nobody has a forbidden revision, and a member runs to show a controller which it would follow.
func (c *Cluster) keepsOffForbidden() bool {
	return c.forbiddenRevisions != nil && !c.hasForbidden() && slices.ContainsFunc(c.nodes, c.serving)
}
