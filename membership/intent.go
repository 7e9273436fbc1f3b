package membership

import (
	"cmp"
	"slices"
)

// An intent is what the goal means for one member.
type intent struct {
	slot    int    // the position in the goal of the slot with its name, or -1
	fills   bool   // it has that slot, or is the newcomer for it
	leaving Reason // why it leaves, if it does
	doomed  bool   // a step that removes it is pending
	tried   uint8  // the stage that last tried it
}

// A place is what the cluster has under one of the goal's names: positions of members, or -1.
type place struct {
	holder, blank, remains int
	unused                 bool // a candidate that was not chosen
}

// census counts the voters for rule 4.
type census struct {
	want      int // the goal's count
	voters    int
	kept      int // voters, less those that go without waiting for a replacement
	joining   int // newcomers on their way to a vote
	vacant    int // slots for a voter that no voter has
	returning int // voters that are up and will be replaced under their own name
	short     int // candidates that are missing
	leaving   int
	ailing    int // members of any role that are not up
}

// readGoal works out who stays, who leaves and who is yet to come.
func (p *planner) readGoal(names *index) {
	members := p.c.Members
	p.intents.grow(len(members))
	p.places.grow(len(p.goal.Members))
	for k := range p.places.n {
		*p.places.at(k) = place{holder: -1, blank: -1, remains: -1}
	}
	for _, id := range p.goal.Replace {
		if i := p.ids.find(id); i >= 0 && members[i].inCluster() {
			p.intents.at(i).leaving = ReasonReplaceMember
		}
	}
	for _, o := range p.open {
		if o.at >= 0 && members[o.at].inCluster() && (o.Step.Op.removes() || o.Step.Op == OpDelete) {
			p.intents.at(o.at).doomed = true
		}
	}
	for i := range members {
		if p.intents.at(i).slot = i; i >= len(p.goal.Members) || p.goal.Members[i].Name != members[i].Name {
			p.intents.at(i).slot = names.find(members[i].Name) // the two lists are often in the same order
		}
	}
	for i := range members {
		if members[i].inCluster() {
			p.intents.at(i).leaving = p.whyLeaving(i)
		}
		p.seat(i)
	}
	if p.goal.Voters > 0 {
		p.chooseCandidates()
	}
	p.fillPlaces()
	p.takeCensus()
}

// whyLeaving returns the reason, if there is one, why a member cannot stay as it is.
func (p *planner) whyLeaving(i int) Reason {
	m, in := &p.c.Members[i], p.intents.at(i)
	switch {
	case p.keptAsCorrupt(i):
		return ""
	case in.slot < 0:
		return ReasonRemoveMember
	case m.diskLost():
		return ReasonReplaceWipedMember
	case in.leaving != "":
		return in.leaving
	case m.Role == Voter && p.failed(i) && p.triesOf(m.Name).Count < p.policy.MaxRetries:
		return ReasonReplaceFailedMember
	case m.Role == Learner && p.failed(i):
		return ReasonJoinTimedOut
	case in.doomed:
		return ReasonFinishPendingStep
	}
	if want := p.goal.Members[in.slot].role(); m.Role != want && (m.Role != Learner || want != Voter) || m.Ephemeral && p.outdated(i) {
		return ReasonReplaceMember
	}
	return ""
}

// keptAsCorrupt reports whether member i stays because its data is corrupt. The alarm may have named the wrong member, so
// only a person may give that copy up.
func (p *planner) keptAsCorrupt(i int) bool {
	m := &p.c.Members[i]
	return p.c.corrupt(m) && !p.intents.at(i).doomed && !m.diskLost() && !slices.Contains(p.goal.Replace, m.ID)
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
	return p.overdue(m) && !m.Unplaced && !p.c.corrupt(m) && !p.blamesRevision(i)
}

func (p *planner) timedOut(m *Member) bool { return m.Role != Voter && p.overdue(m) }

// zone returns where member i is, or will be.
func (p *planner) zone(i int) string {
	if k := p.intents.at(i).slot; k >= 0 && p.c.Members[i].Zone == "" {
		return p.goal.Members[k].Zone
	}
	return p.c.Members[i].Zone
}

// role returns the role that member i should have.
func (p *planner) role(i int) Role {
	if i < 0 {
		return ""
	}
	if p.intents.at(i).fills {
		return p.goal.Members[p.intents.at(i).slot].role()
	}
	return p.c.Members[i].Role
}

// seat enters member i in the place of its name. Of two members with one name, the fitter has it.
func (p *planner) seat(i int) {
	if p.intents.at(i).slot < 0 {
		return
	}
	m, at := &p.c.Members[i], p.places.at(p.intents.at(i).slot)
	switch {
	case m.remains():
		at.remains = i
	case m.Role == None:
		at.blank = i
	case at.holder < 0:
		at.holder = i
	default:
		o := &p.c.Members[at.holder]
		if cmp.Or(first(p.intents.at(i).leaving == "", p.intents.at(at.holder).leaving == ""), first(m.Role == Voter, o.Role == Voter),
			first(m.Health == Up, o.Health == Up), compareMembers(m, o)) < 0 {
			at.holder = i
		}
	}
}

// fillPlaces gives each slot its member or its newcomer, and marks every other member as leaving.
func (p *planner) fillPlaces() {
	for k := range p.places.n {
		at := p.places.at(k)
		switch {
		case at.unused:
		case at.holder >= 0:
			p.intents.at(at.holder).fills = true
		case at.remains >= 0:
		case at.blank >= 0:
			p.intents.at(at.blank).fills = true
		default:
			i := p.standIn(p.goal.Members[k].Name)
			p.intents.grow(i + 1)
			*p.intents.at(i) = intent{slot: k, fills: true}
		}
	}
	for i := range p.observed {
		if in := p.intents.at(i); !in.fills && in.leaving == "" && p.c.Members[i].inCluster() && !p.keptAsCorrupt(i) {
			in.leaving = ReasonRemoveMember
		}
	}
}

func (p *planner) takeCensus() {
	n := &p.census
	for k := range p.places.n {
		at := p.places.at(k)
		if !at.unused && p.goal.Members[k].role() == Voter {
			n.want++
			n.vacant += count(at.holder < 0 || p.c.Members[at.holder].Role != Voter)
		}
	}
	if p.goal.Voters > 0 {
		n.want, n.short = p.goal.Voters, p.goal.Voters-n.want
	}
	for i := range p.c.Members {
		m, in := &p.c.Members[i], p.intents.at(i)
		n.leaving += count(in.leaving != "")
		n.ailing += count(m.Health != Up && i < p.observed)
		switch {
		case m.Role != Voter:
			n.joining += count(in.leaving == "" && p.role(i) == Voter && (m.Role == Learner || p.entering(m)))
		case in.leaving == "":
			n.voters++
			n.kept++
		default:
			n.voters++
			n.kept += count(m.Health == Up && !in.doomed)
			n.returning += count(m.Health == Up && !in.doomed && p.returns(i))
		}
	}
}

// entering reports whether m is a blank process that is on its way into the cluster by itself.
func (p *planner) entering(m *Member) bool {
	return m.Role == None && m.ID == "" && m.Health != Absent && p.policy.Engine.JoinsByItself()
}

// returns reports whether the replacement of a leaving voter has the same name.
func (p *planner) returns(i int) bool { return p.intents.at(i).fills && p.role(i) == Voter }

// A candidate is a slot for a voter, with what decides whether it is chosen.
type candidate struct {
	slot, standing, tries, crowd int
	leader                       bool
	name, zone                   string
}

// chooseCandidates picks Goal.Voters of the candidates. Those that are furthest along come first, so the choice
// holds from one observation to the next; among equals it spreads them over the zones (rule 9).
func (p *planner) chooseCandidates() {
	var all []candidate
	for k := range p.goal.Members {
		if p.goal.Members[k].role() == Voter {
			all = append(all, p.candidate(k))
		}
	}
	order := func(a, b candidate) int {
		return cmp.Or(a.standing-b.standing, a.tries-b.tries, a.crowd-b.crowd, first(a.leader, b.leader), CompareNames(a.name, b.name))
	}
	slices.SortFunc(all, order)
	if !p.goal.Ordered {
		crowd := map[string]int{}
		for k := range all {
			all[k].crowd = crowd[all[k].zone]
			crowd[all[k].zone]++
		}
		slices.SortFunc(all, order)
	}
	for _, c := range all[min(p.goal.Voters, len(all)):] {
		p.places.at(c.slot).unused = true
	}
}

func (p *planner) candidate(k int) candidate {
	const (
		serving = iota
		doubtful
		failing
		joining
		free
		spoilt
	)
	slot, at := &p.goal.Members[k], p.places.at(k)
	c := candidate{slot: k, name: slot.Name, zone: slot.Zone}
	if at.holder < 0 {
		c.standing, c.tries = free, p.triesOf(slot.Name).Count
		switch {
		case at.remains >= 0 || p.hold(OpAdd, slot.Name) != nil || p.hold(OpStart, slot.Name) != nil:
			c.standing = spoilt
		case at.blank >= 0:
			c.zone = p.zone(at.blank)
			if m := &p.c.Members[at.blank]; p.entering(m) && p.timedOut(m) && !p.outdated(at.blank) {
				c.standing = spoilt
			} else if p.entering(m) {
				c.standing = joining
			}
		}
		return c
	}
	m := &p.c.Members[at.holder]
	// A leader that will hand over anyway is not preferred: each handover could change the choice, and call for another.
	c.zone, c.leader = p.zone(at.holder), m.leads() && !p.outdated(at.holder) && p.intents.at(at.holder).leaving == ""
	switch {
	case p.intents.at(at.holder).leaving != "":
		c.standing = spoilt
	case m.Role != Voter:
		c.standing, c.tries = joining, count(m.Health != Up)
	case m.Health == Down || m.Health == Absent || m.Excluded || m.Drain != NotDraining:
		c.standing = failing
	case m.Health != Up:
		c.standing = doubtful
	default:
		c.standing = serving
	}
	return c
}
