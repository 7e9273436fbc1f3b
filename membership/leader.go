package membership

import (
	"cmp"
)

// leaderHandsOver is rule 6, with leaderGoesLast: the leader hands over before it is taken down. Taking it away stalls
// every write for an election, over a second in etcd; a handover stalls them for milliseconds.
func (s *state) leaderHandsOver(step *proposal) *Refusal {
	m := step.member
	if m.leads() && step.op.takesDown() && anyMember(s.c.Members, func(heir *Member) bool { return heir != m && s.canLead(heir) }) {
		return wait(ReasonLeaderMustHandOver, m.label()+" is the leader. Transfer the lead to another voter first.")
	}
	return nil
}

func (s *state) canLead(m *Member) bool { return s.handOver(m) != "" && !s.c.corrupt(m) }

// leaderGoesLast is rule 6, with leaderHandsOver. It returns the group in which a member is restarted: those without a vote,
// then the followers, and then the leader. A leader that went first would hand over to a member whose turn is still to come,
// and the lead would move again and again. Going last, it hands over once, to a member that has shown that the new revision
// runs.
func leaderGoesLast(m *Member) int {
	const (
		withoutVote = iota
		follower
		leader
	)
	switch {
	case m.Role != Voter:
		return withoutVote
	case m.leads():
		return leader
	}
	return follower
}

// handOverFirst transfers the lead, if op could then be done to the leader.
func (p *planner) handOverFirst(op Op, leader, heir int) bool {
	members := p.c.Members
	members[leader].Leader, members[heir].Leader = false, true
	_, refusal := p.check(op, leader, p.role(leader))
	members[leader].Leader, members[heir].Leader = true, false
	if refusal != nil {
		p.note(leader, refusal)
		return false
	}
	return p.tryOne(OpTransfer, heir, ReasonHandOver)
}

// heir returns the voter that should lead next, or -1. It prefers one that will not have to hand over again.
func (p *planner) heir(leader int) int {
	free := func(i int) bool { return p.hold(OpTransfer, p.c.Members[i].Name) == nil }
	refused := func(i int) bool {
		pending := p.pendingStep(OpTransfer, i)
		return pending != nil && pending.Refused
	}
	order := func(i, j int) int {
		return cmp.Or(first(free(i), free(j)), first(p.stays(i), p.stays(j)), first(!p.outdated(i), !p.outdated(j)),
			first(!refused(i), !refused(j)), p.lowestFirst(i, j))
	}
	return p.best(func(i int) bool { return i != leader && p.canLead(&p.c.Members[i]) }, order)
}

// best returns the first in that order of the observed members that pass the filter, or -1.
func (p *planner) best(filter func(i int) bool, order func(i, j int) int) int {
	best := -1
	for i := range p.observed {
		if filter(i) && (best < 0 || order(i, best) < 0) {
			best = i
		}
	}
	return best
}
