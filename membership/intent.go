package membership

import (
	"cmp"
	"slices"
)

// An intent is what the goal means for one member.
type intent struct {
	slot           int    // the position in the goal of the slot with its name, or -1
	fills          bool   // it has that slot, or is the newcomer for it
	leaving        Reason // why it leaves, if it does
	removalPending bool
}

// A place is what the cluster has under one of the goal's names. Each is the position of a member, or -1.
type place struct {
	holder  int  // in the cluster
	blank   int  // on the host, and never in the cluster
	remains int  // left by a removed member
	unused  bool // it is a candidate that was not chosen
}

func (p *planner) stays(i int) bool  { return p.intents[i].leaving == "" }
func (p *planner) leaves(i int) bool { return !p.stays(i) }

// readGoal works out who stays, who leaves and who is yet to come. Slots has the position of each of the goal's names.
func (p *planner) readGoal(slots map[string]int) {
	p.intents, p.places = make([]intent, len(p.c.Members)), make([]place, len(p.goal.Members))
	for k := range p.places {
		p.places[k] = place{holder: -1, blank: -1, remains: -1}
		p.addressed = p.addressed || p.goal.Members[k].Address != ""
	}
	for i := range p.intents {
		k, named := slots[p.c.Members[i].Name]
		if !named {
			k = -1
		}
		p.intents[i].slot = k
	}
	for _, o := range p.open {
		if p.member(o.at).inCluster() && o.Step.Op.isAny(OpRemove, OpStop, OpDelete) {
			p.intents[o.at].removalPending = true
		}
	}
	toReplace := make([]bool, len(p.intents))
	for _, id := range p.goal.Replace {
		if i, known := p.ids[id]; known {
			toReplace[i] = true
		}
	}
	for i := range p.intents {
		if p.c.Members[i].inCluster() {
			p.intents[i].leaving = p.whyLeaving(i, toReplace[i])
		}
		p.place(i)
	}
	if p.goal.Voters > 0 {
		p.chooseCandidates()
	}
	p.fillPlaces()
	p.takeCensus()
	p.corruptionJudged = len(p.c.Alarms) > 0 && p.replacesAllCorrupt()
}

// whyLeaving returns the reason, if there is one, why a member cannot stay as it is.
func (p *planner) whyLeaving(i int, listedUnderReplace bool) Reason {
	m, in := &p.c.Members[i], &p.intents[i]
	switch {
	case p.keptAsCorrupt(i):
		return ""
	case in.slot < 0:
		return ReasonRemoveMember
	case m.diskLost():
		return ReasonReplaceWipedMember
	case listedUnderReplace:
		return ReasonReplaceMember
	case m.hasVoted() && p.failed(i) && p.hasTriesLeft(m):
		return ReasonReplaceFailedMember
	case m.Role == Learner && !m.Demoted && p.failed(i):
		return ReasonJoinTimedOut
	case in.removalPending:
		return ReasonFinishPendingStep
	case !m.canBecome(p.goal.Members[in.slot].role()), m.Ephemeral && p.outdated(i):
		return ReasonReplaceMember
	}
	return ""
}

// canBecome reports whether the member has that role, or gets it by a promotion.
func (m *Member) canBecome(role Role) bool {
	return m.Role == role || m.Role == Learner && role == Voter
}

// keptAsCorrupt reports whether member i stays because its data is corrupt. The alarm may have named the wrong member, so
// only a person may give that copy up.
func (p *planner) keptAsCorrupt(i int) bool {
	m := &p.c.Members[i]
	if !p.c.corrupt(m) {
		return false
	}
	beyondKeeping := p.intents[i].removalPending || m.diskLost()
	return !beyondKeeping && !slices.Contains(p.goal.Replace, m.ID)
}

// overdue reports whether a voter has been failing for ReplaceAfter, or a newcomer for JoinTimeout.
func (p *planner) overdue(m *Member) bool {
	patience := p.policy.patience(m)
	return patience > 0 && m.failing() && m.failingFor() >= patience
}

// failed reports whether member i has failed in a way that only a replacement cures. Its disk is deleted for that, so
// every other explanation has to be ruled out first.
func (p *planner) failed(i int) bool {
	m := &p.c.Members[i]
	if !p.overdue(m) || m.Reserved != "" || p.c.BadCertificate != "" {
		return false
	}
	return !m.Unplaced && !p.c.corrupt(m) && !p.blamesRevision(i) && !p.addressMayCure(i)
}

// timedOut reports whether a newcomer has made no progress for JoinTimeout.
func (p *planner) timedOut(m *Member) bool { return m.Role != Voter && p.overdue(m) }

// zone returns where member i is, or will be.
func (p *planner) zone(i int) string {
	if k := p.intents[i].slot; k >= 0 && p.c.Members[i].Zone == "" {
		return p.goal.Members[k].Zone
	}
	return p.c.Members[i].Zone
}

// role returns the role that member i should have.
func (p *planner) role(i int) Role {
	if i < 0 {
		return ""
	}
	if p.intents[i].fills {
		return p.goal.Members[p.intents[i].slot].role()
	}
	return p.c.Members[i].Role
}

// place enters member i in the place of its name.
func (p *planner) place(i int) {
	if p.intents[i].slot < 0 {
		return
	}
	switch m, at := &p.c.Members[i], &p.places[p.intents[i].slot]; {
	case m.isRemains():
		at.remains = i
	case m.Role == None:
		at.blank = i
	case at.holder < 0 || p.fitterFirst(i, at.holder) < 0:
		at.holder = i
	}
}

// fitterFirst orders two members that have one name.
func (p *planner) fitterFirst(i, j int) int {
	a, b := &p.c.Members[i], &p.c.Members[j]
	return cmp.Or(first(p.stays(i), p.stays(j)), first(a.Role == Voter, b.Role == Voter), first(a.Health == Up, b.Health == Up), compareMembers(a, b))
}

// fillPlaces gives each slot its member or its newcomer, and marks every other member as leaving.
func (p *planner) fillPlaces() {
	for k, at := range p.places {
		switch {
		case at.unused:
		case at.holder >= 0:
			p.intents[at.holder].fills = true
		case at.remains >= 0: // the newcomer has to wait until they are deleted
		case at.blank >= 0:
			p.intents[at.blank].fills = true
		default:
			p.standIn(p.goal.Members[k].Name)
			p.intents = append(p.intents, intent{slot: k, fills: true})
		}
	}
	for i := range p.observed {
		if surplus := p.c.Members[i].inCluster() && !p.intents[i].fills; surplus && p.stays(i) && !p.keptAsCorrupt(i) {
			p.intents[i].leaving = ReasonRemoveMember
		}
	}
}

// entering reports whether m is a blank process that is on its way into the cluster by itself.
func (p *planner) entering(m *Member) bool {
	return m.isBlankProcess() && p.policy.Engine.JoinsByItself()
}

// onTrial reports whether m is a blank process that has to come up before the engine will have it, whether it then joins by
// itself or is added.
func (p *planner) onTrial(m *Member) bool {
	awaitsUs := m.Health == Up && !p.policy.Engine.JoinsByItself()
	return m.isBlankProcess() && p.policy.Engine.startsFirst() && !awaitsUs
}

// returns reports whether the replacement of a leaving voter has the same name.
func (p *planner) returns(i int) bool { return p.intents[i].fills && p.role(i) == Voter }
