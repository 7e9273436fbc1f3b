package fake

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// Reached reports whether the cluster truly is as the goal says: those members and no others, each up, in its role and
// on its revision, with nothing else left on the host.
func (c *Cluster) Reached(goal membership.Goal) bool { return c.shortfall(&goal, false).what == "" }

// CheckProgress judges where a controller has ended up, long enough after [Cluster.Heal]. It returns nil if the goal is
// reached, or if no safe step could reach it; otherwise a [*Violation] of Progress.
//
// The verdict is the controller's last, or empty if it gives none. It must be Done exactly if the goal is reached, and
// Blocked if only a person could help and the controller can tell so.
func (c *Cluster) CheckProgress(goal membership.Goal, verdict membership.Verdict) error {
	gap, want := c.shortfall(&goal, false), membership.Blocked
	switch {
	case c.unjudged:
		return nil
	case goal.Asleep:
		if gap.what != "" && verdict == membership.Done {
			return &Violation{Invariant: Progress, Message: "the verdict is done, yet " + gap.who + gap.what}
		}
		return nil // a process may linger, or a step be impossible to see through
	case verdict == membership.Blocked && c.addressesLoseQuorum():
		return nil
	case verdict == membership.Blocked && c.keepsCorruption(&goal):
		return nil
	case gap.what == "" && slices.ContainsFunc(c.nodes, (*node).strandsData):
		return nil // a spare has taken its place, and its data has yet to be given up
	case gap.what == "":
		want = membership.Done
	case !c.engine.formed() && !c.maimed:
		return c.stuck(gap)
	case c.insight == stored && !slices.ContainsFunc(c.nodes, (*node).hidesLoss) && !c.engine.viable(func(*disk) bool { return true }, true):
	case !c.engine.viable(alive, false) || slices.ContainsFunc(c.nodes, (*node).strandsData):
		// The controller cannot know that it is hopeless: a machine that is dead looks like one that is down.
		if verdict != membership.Done {
			return nil
		}
	case c.irreplaceable(&goal):
	case verdict == membership.Blocked && c.cannotGrow():
	case verdict == membership.Blocked && slices.ContainsFunc(c.nodes, func(n *node) bool { return c.awaitsWord(n, &goal) }):
	case c.shortfall(&goal, true).what != "":
		return c.stuck(c.shortfall(&goal, true))
	}
	if verdict != "" && verdict != want {
		return &Violation{Invariant: Progress, Message: "the verdict is " + string(verdict) + " and should be " + string(want) + ", with " + c.census()}
	}
	return nil
}

// awaitsWord reports whether a member is beyond repair in a way that a controller may leave to a person to confirm.
func (c *Cluster) awaitsWord(n *node, goal *membership.Goal) bool {
	d := n.disk
	if d == nil {
		return false
	}
	if p, isPlain := c.engine.(*plain); isPlain && d.forgotten && d.memberID != "" && !p.belongs(n) {
		return true // only the record said that these are remains
	}
	if alive(d) {
		// It was adopted while it looked for peers that have all left since. It needs a restart, and looks merely cut off.
		return c.config.Engine == AIStore && d.forgotten && n.runs() && !n.proc.joined
	}
	if c.config.Engine == Zen2 && c.config.SelfStarting && d.stamp != "" && d.clusterID == "" {
		return true // for all that the host can tell it runs on with the founder list, and only its highest ordinal can be deleted
	}
	knownByID := d.onRecord || c.keepsLog()
	if !knownByID && d.forgotten {
		return true // nothing is left to say whether it held data
	}
	confirmed := knownByID && c.isToBeReplaced(goal, d.memberID)
	return !confirmed && (d.restamped || !c.revisionRuns(n))
}

// keepsCorruption reports whether a member is corrupt, and either no person has given it up or no voter has a good copy.
func (c *Cluster) keepsCorruption(goal *membership.Goal) bool {
	goodCopy := slices.ContainsFunc(c.nodes, func(n *node) bool {
		return c.engine.belongs(n) && c.engine.votes(n) && alive(n.disk) && !n.disk.corrupt
	})
	return slices.ContainsFunc(c.nodes, func(n *node) bool {
		return c.engine.belongs(n) && n.disk.corrupt && (!goodCopy || !slices.Contains(goal.Replace, n.disk.memberID))
	})
}

// revisionRuns reports whether another member of n's kind runs on n's revision.
func (c *Cluster) revisionRuns(n *node) bool {
	return slices.ContainsFunc(c.nodes, func(o *node) bool {
		sameKind := (o.slot.Role == membership.DataOnly) == (n.slot.Role == membership.DataOnly)
		return o != n && sameKind && o.active() && o.slot.Revision == n.slot.Revision
	})
}

// hidesLoss reports whether a machine died after its disk was wiped, perhaps before anyone had looked.
func (n *node) hidesLoss() bool { return n.disk != nil && n.disk.dead && n.disk.memberID == "" }

// strandsData reports whether a machine that may have the only copy of some data is dead. Only a person can give it up.
func (n *node) strandsData() bool {
	return n.disk != nil && !alive(n.disk) && n.holdsShare()
}

func (n *node) holdsShare() bool { return n.slot.Role == membership.DataOnly || n.slot.HoldsData }

func (c *Cluster) stuck(g gap) error {
	return &Violation{Invariant: Progress, Message: "the goal can be reached, yet " + g.who + g.what + ", with " + c.census()}
}

// A gap is one way in which the cluster falls short of a goal.
type gap struct{ who, what string }

// shortfall returns the first gap. If lenient, it overlooks the restarts that would be an outage.
func (c *Cluster) shortfall(goal *membership.Goal, lenient bool) gap {
	if goal.Asleep {
		if at := slices.IndexFunc(c.nodes, func(n *node) bool { return n.proc != nil }); at >= 0 {
			return gap{c.nodes[at].name, " still has a process"}
		}
		return gap{}
	}
	members := c.Members()
	if !c.engine.quorum() {
		return gap{"there", " is no quorum"}
	}
	voters, wanted := 0, 0
	overlooked := lenient && !c.config.AllowDowntime && c.engine.tooSmall()
	for i := range goal.Members {
		s := &goal.Members[i]
		isVoter := cmp.Or(s.Role, membership.Voter) == membership.Voter
		if isVoter {
			wanted++
		}
		if (!isVoter || goal.Voters == 0) && !slices.ContainsFunc(members, func(m membership.Member) bool { return m.Name == s.Name }) {
			return gap{s.Name, " is not a member"}
		}
	}
	wanted = cmp.Or(goal.Voters, wanted)
	for i := range members {
		m := &members[i]
		at := slices.IndexFunc(goal.Members, func(s membership.Slot) bool { return s.Name == m.Name })
		if m.Role == membership.Voter {
			voters++
		}
		if at < 0 {
			return gap{cmp.Or(m.Name, m.ID), " is still a member"}
		}
		slot := &goal.Members[at]
		outdated := m.Revision != "" && m.Revision != cmp.Or(slot.Revision, goal.Revision, m.Revision)
		switch {
		case m.Health != membership.Up:
			return gap{m.Name, " is not up"}
		case m.Role != cmp.Or(slot.Role, membership.Voter):
			return gap{m.Name, " has another role"}
		case m.Excluded || m.Drain != membership.NotDraining:
			return gap{m.Name, " is still on its way out"}
		case c.isToBeReplaced(goal, m.ID):
			return gap{m.Name, " has not been replaced"}
		case overlooked && m.Role == membership.Voter:
		case outdated:
			return gap{m.Name, " is on another revision"}
		case overlooked:
		case m.Address != "" && slot.Address != "" && m.Address != slot.Address:
			return gap{m.Name, " is listed under another address"}
		}
	}
	if voters != wanted {
		return gap{"the number of voters", " is wrong"}
	}
	for _, n := range c.nodes {
		if n.disk != nil && !slices.ContainsFunc(goal.Members, func(s membership.Slot) bool { return s.Name == n.name }) {
			return gap{n.name, " is still on the host"}
		}
	}
	return c.crowding(goal, members)
}

// crowding is the gap of a Strict cluster whose quorum is in one zone, while a candidate that was never tried is in a zone with no
// voter.
func (c *Cluster) crowding(goal *membership.Goal, members []membership.Member) gap {
	if !c.config.Strict || goal.Voters < 3 || goal.Ordered {
		return gap{}
	}
	crowd, most := map[string]int{}, 0
	for _, m := range members {
		if m.Role == membership.Voter {
			crowd[m.Zone]++
			most = max(most, crowd[m.Zone])
		}
	}
	for _, s := range goal.Members {
		spare := cmp.Or(s.Role, membership.Voter) == membership.Voter && c.find(s.Name) == nil
		if crowded := 2*most >= goal.Voters && crowd[""] == 0; crowded && spare && crowd[s.Zone] == 0 {
			return gap{s.Name, " is not used, and the loss of one zone would lose quorum"}
		}
	}
	return gap{}
}

// addressesLoseQuorum reports whether there is no quorum while several members are not where they are listed. A fault in the middle
// of a move can do that.
func (c *Cluster) addressesLoseQuorum() bool {
	lost := 0
	for _, n := range c.nodes {
		if n.misaddressed {
			lost++
		}
	}
	return lost > 1 && !c.engine.quorum()
}

// irreplaceable reports whether the goal wants its only voter, or its only holder of data, to make way for a namesake.
func (c *Cluster) irreplaceable(goal *membership.Goal) bool {
	return slices.ContainsFunc(c.Members(), func(m membership.Member) bool {
		peers, named := 0, false
		for _, s := range goal.Members {
			if named = named || s.Name == m.Name; cmp.Or(s.Role, membership.Voter) == m.Role {
				peers++
			}
		}
		return named && peers == 1 && m.Role != membership.Learner && m.Health == membership.Up && c.isToBeReplaced(goal, m.ID)
	})
}
