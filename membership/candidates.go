package membership

import (
	"cmp"
	"slices"
)

// A standing says how far along a candidate is. The lowest is chosen first.
type standing int

const (
	serving   standing = iota
	unchecked          // a voter that lags, or whose health is unknown
	ailing             // a voter that is down, or has begun to leave
	onItsWay
	vacant
	unfit // it is leaving, has timed out, is held, or has remains in its way
)

// A candidate is a slot for a voter, with what decides whether it is chosen.
type candidate struct {
	slot, tries, crowd int
	standing           standing
	leader             bool
	name, zone         string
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
		return cmp.Or(cmp.Compare(a.standing, b.standing), a.tries-b.tries, a.crowd-b.crowd, first(a.leader, b.leader), CompareNames(a.name, b.name))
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
	if !p.goal.Ordered && len(all) > p.goal.Voters {
		p.spreadOut(all[:p.goal.Voters], all[p.goal.Voters:])
	}
	for _, c := range all[min(p.goal.Voters, len(all)):] {
		p.places[c.slot].unused = true
	}
}

func (p *planner) candidate(k int) candidate {
	slot, at := &p.goal.Members[k], &p.places[k]
	c := candidate{slot: k, name: slot.Name, zone: slot.Zone}
	if at.holder < 0 {
		c.standing, c.tries = vacant, p.tries[slot.Name].Count
		switch {
		case at.remains >= 0, p.hold(OpAdd, slot.Name) != nil, p.hold(OpStart, slot.Name) != nil:
			c.standing = unfit
		case at.blank >= 0:
			c.zone, c.standing = p.zone(at.blank), p.standingOfBlank(at.blank)
		}
		return c
	}
	m := &p.c.Members[at.holder]
	// A leader that will hand over anyway is not preferred: each handover could change the choice, and call for another.
	c.zone, c.leader = p.zone(at.holder), m.leads() && !p.outdated(at.holder) && p.stays(at.holder)
	switch {
	case p.leaves(at.holder):
		c.standing = unfit
	case !m.hasVoted():
		c.standing, c.tries = onItsWay, count(m.Health != Up)
	case m.isGone() || m.hasBegunToLeave():
		c.standing = ailing
	case m.Health != Up:
		c.standing = unchecked
	default:
		c.standing = serving
	}
	return c
}

func (p *planner) standingOfBlank(i int) standing {
	switch m := &p.c.Members[i]; {
	case !p.entering(m):
		return vacant
	case p.timedOut(m) && !p.outdated(i): // on another revision it gets another try
		return unfit
	}
	return onItsWay
}
