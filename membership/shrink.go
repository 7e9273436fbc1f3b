package membership

import (
	"cmp"
	"fmt"
)

// shrink takes out the leaving members that are up: rules 4, 6, 7 and 9.
func (p *planner) shrink() bool {
	if p.census.leaving == 0 {
		return false
	}
	draining := false
	for i := range p.observed {
		draining = draining || p.emptying(i)
	}
	restartsFirst := p.restartsComeFirst()
	var crowd map[string]int
	var rejoin *Refusal
	if p.census.returning > 0 {
		rejoin = p.couldRejoin()
	}
	return p.try(func(i int) choice {
		m, in := &p.c.Members[i], p.intents.at(i)
		if in.leaving == "" || m.Health != Up || m.Role == Learner || in.doomed {
			return choice{}
		}
		if m.Role == Voter && (restartsFirst || !p.countRemains(i)) {
			return choice{}
		}
		if rejoin != nil && p.returns(i) {
			p.note(i, rejoin)
			return choice{}
		}
		op := p.departure(i)
		if op == OpDrain && (draining || p.awaitsOtherDrain(i)) {
			return choice{} // one at a time, or the data of one leaver lands on the next
		}
		return choice{op: op, reason: in.leaving, group: count(m.leads() && !m.Excluded && m.Drain == NotDraining)}
	}, func(i, j int) int {
		a, b := &p.c.Members[i], &p.c.Members[j]
		c := cmp.Or(first(a.Excluded, b.Excluded), first(a.Drain == Drained, b.Drain == Drained), first(a.Role != Voter, b.Role != Voter))
		if c != 0 || p.zone(i) == p.zone(j) {
			return cmp.Or(c, p.highestFirst(i, j))
		}
		// The zone with the most voters is the one whose loss hurts most.
		if crowd == nil {
			crowd = p.votersByZone(func(k int) bool { return p.c.Members[k].Health == Up })
		}
		return cmp.Or(crowd[p.zone(j)]-crowd[p.zone(i)], p.highestFirst(i, j))
	})
}

// emptying reports whether member i is up and leaving, and its drain has yet to finish.
func (p *planner) emptying(i int) bool {
	m := &p.c.Members[i]
	return m.Health == Up && p.intents.at(i).leaving != "" && (m.Drain == Draining || m.Drain == DrainStuck)
}

// awaitsOtherDrain reports whether the drain of another leaver that is up is pending, and that of member i is not.
func (p *planner) awaitsOtherDrain(i int) bool {
	other := false
	for _, o := range p.open {
		if o.Step.Op == OpDrain && p.c.Members[o.at].Health == Up && p.intents.at(o.at).leaving != "" {
			if o.at == i {
				return false
			}
			other = true
		}
	}
	return other
}

// countRemains is the rest of rule 4, and the order that rule 9 asks for. It notes why a voter has to stay for now.
func (p *planner) countRemains(i int) bool {
	m, n := &p.c.Members[i], &p.census
	switch {
	case !p.returns(i) && n.kept == n.want+1 && n.returning > 0 && !p.c.corrupt(m):
		// The spare lets a same-name replacement keep the goal's count, so it goes after those.
		return false
	case n.kept > n.want:
		return true
	case !p.returns(i) || n.kept < n.want || n.vacant > 0:
		// With a newcomer on its way, a same-name replacement waits for the spare that it makes.
		if p.wouldNote(i, Wait, ReasonAwaitingReplacement) {
			p.note(i, wait(ReasonAwaitingReplacement, fmt.Sprintf("%s stays until it can be spared from %d voters.", m.label(), n.want)))
		}
		return false
	}
	return true
}

// couldRejoin asks whether the engine would take a voter's replacement once the voter is out. If not, removing it
// would only leave the cluster smaller.
func (p *planner) couldRejoin() *Refusal {
	if p.policy.Engine.Refuse == nil || p.census.kept < 2 {
		return nil
	}
	i := -1
	for j := range p.observed {
		if m := &p.c.Members[j]; m.Role == Voter && m.Health == Up && p.intents.at(j).leaving != "" && p.returns(j) &&
			(i < 0 || cmp.Or(first(!m.Leader, !p.c.Members[i].Leader), p.highestFirst(j, i)) < 0) {
			i = j
		}
	}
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

// restartsComeFirst is the exception in rule 2: restarts precede a shrink to a size where they would be an outage.
func (p *planner) restartsComeFirst() bool {
	i := -1
	for j := range p.observed {
		if m := &p.c.Members[j]; m.Role == Voter && m.Health == Up && p.intents.at(j).leaving == "" && p.outdated(j) && (i < 0 || p.lowestFirst(j, i) < 0) {
			i = j
		}
	}
	if i < 0 || p.restartIsOutage(p.copy(), i) {
		return false
	}
	end := p.copy()
	for j := range end.Members {
		m := &end.Members[j]
		m.Role, m.Leader, m.Vote, m.Excluded, m.Drain = None, j == i, "", false, NotDraining
		if p.intents.at(j).fills {
			m.Role = p.role(j)
		}
	}
	for k := range p.places.n {
		at := p.places.at(k)
		if slot := &p.goal.Members[k]; !at.unused && at.holder < 0 && at.remains >= 0 {
			end.Members[at.remains].Role = slot.role()
		}
	}
	return p.restartIsOutage(end, i)
}

// restart rolls the members that are up onto their revision: rules 3 and 6.
func (p *planner) restart() bool {
	const (
		withoutVote = iota
		voter
		leader
	)
	// An outage is a last resort, even where it is allowed: a newcomer on its way may make it needless.
	outage := p.policy.AllowDowntime && p.census.voters > 0 && p.growing() && p.restartIsOutage(p.copy(), p.firstVoter())
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		if m.Health != Up || !m.inCluster() || p.intents.at(i).leaving != "" || !p.outdated(i) {
			return choice{}
		}
		c := choice{op: OpRestart, reason: ReasonUpdateMember, group: withoutVote}
		if m.Role != Voter {
			return c
		}
		if outage {
			return choice{}
		}
		if c.group = voter; m.leads() {
			c.group = leader
		}
		return c
	}, p.highestFirst)
}

// firstVoter returns the leader, or failing that the lowest voter: one whose restart is as costly as any.
func (p *planner) firstVoter() int {
	i := -1
	for j := range p.observed {
		if m := &p.c.Members[j]; m.Role == Voter && (i < 0 || cmp.Or(first(m.Leader, p.c.Members[i].Leader), p.lowestFirst(j, i)) < 0) {
			i = j
		}
	}
	return i
}

// growing reports whether time alone may bring another voter.
func (p *planner) growing() bool {
	return p.census.joining+p.census.short > 0 || p.census.vacant > 0 && p.obstacle.refusal != nil && p.obstacle.urgency <= passing
}
