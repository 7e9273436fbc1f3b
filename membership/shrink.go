package membership

import (
	"cmp"
	"fmt"
)

// shrink takes out the leaving members that are up.
func (p *planner) shrink() bool {
	if p.best(p.leaves, p.lowestFirst) < 0 {
		return false
	}
	draining := p.best(p.emptying, p.lowestFirst) >= 0
	restartsFirst, noWayBack := p.restartsComeFirst(), p.couldRejoin()
	return p.try(func(i int) choice {
		m, in := &p.c.Members[i], &p.intents[i]
		switch {
		case p.stays(i), m.Health != Up, m.Role == Learner, in.removalPending: // earlier stages deal with those
			return choice{}
		case m.Role == Voter && (restartsFirst || !p.keepsTheCount(i)):
			return choice{}
		case noWayBack != nil && p.returns(i):
			p.note(i, noWayBack)
			return choice{}
		}
		op := p.departure(i)
		if op == OpDrain && (draining || p.awaitsOtherDrain(i)) {
			return choice{} // one at a time, or the data of one leaver lands on the next
		}
		// The leader goes last, unless it has begun already.
		return choice{op: op, reason: in.leaving, group: count(m.leads() && !m.hasBegunToLeave())}
	}, p.removalOrder())
}

// removalOrder is rule 9, as far as the stages leave a choice: the zone with the most voters gives one up, and then the
// highest ordinal goes. Going by ordinals alone can leave two of three voters in one zone, whose loss is then an outage.
func (p *planner) removalOrder() func(i, j int) int {
	inZone := p.votersByZone(func(i int) bool { return p.c.Members[i].Health == Up })
	return func(i, j int) int {
		a, b := &p.c.Members[i], &p.c.Members[j]
		furthest := cmp.Or(first(a.Excluded, b.Excluded), first(a.Drain == Drained, b.Drain == Drained))
		return cmp.Or(furthest, first(a.Role != Voter, b.Role != Voter), inZone[p.zone(j)]-inZone[p.zone(i)], p.highestFirst(i, j))
	}
}

// awaitsOtherDrain reports whether the drain of another leaver that is up is pending, and that of member i is not.
func (p *planner) awaitsOtherDrain(i int) bool {
	other := false
	for _, o := range p.open {
		if o.Step.Op == OpDrain && p.c.Members[o.at].Health == Up && p.leaves(o.at) {
			if o.at == i {
				return false
			}
			other = true
		}
	}
	return other
}

// keepsTheCount is rule 4, with removeFailed: a voter that is up goes only if the goal's count remains, or one fewer if its
// replacement has the same name. Removing first and adding afterwards takes three voters through two, which survive no
// failure. It notes why a voter has to stay for now.
func (p *planner) keepsTheCount(i int) bool {
	m, n := &p.c.Members[i], &p.census
	isTheSpare := !p.returns(i) && n.kept == n.want+1
	switch {
	case isTheSpare && n.returning > 0 && !p.c.corrupt(m):
		return false // it lets a same-name replacement keep the goal's count, so it goes after those
	case n.kept > n.want:
		return true
	case p.returns(i) && n.kept == n.want && n.vacant == 0:
		return true // with a newcomer on its way, it would wait for the spare that this makes
	}
	p.note(i, wait(ReasonAwaitingReplacement, fmt.Sprintf("%s stays until it can be spared from %d voters.", m.label(), n.want)))
	return false
}

// couldRejoin asks whether the engine would take a voter's replacement once the voter is out. If not, removing it would
// only leave the cluster smaller.
func (p *planner) couldRejoin() *Refusal {
	if p.census.returning == 0 || p.census.kept < 2 || p.policy.Engine.Refuse == nil {
		return nil
	}
	i := p.best(func(j int) bool { return p.c.Members[j].isUpVoter() && p.leaves(j) && p.returns(j) }, func(j, k int) int {
		return cmp.Or(first(!p.c.Members[j].Leader, !p.c.Members[k].Leader), p.highestFirst(j, k))
	})
	c := p.copy()
	for j := range p.observed {
		if m := &c.Members[j]; m.Role == Learner && p.role(j) == Voter {
			m.Role = None // on its way to a vote, or out; either way it frees its place
		}
	}
	c.Members[i] = Member{Name: c.Members[i].Name, Role: None, Health: Absent}
	if op := p.join(&c.Members[i], Voter); op == OpAdd {
		return p.refuse(&c, op, i)
	}
	return nil
}
