package membership

import (
	"cmp"
)

// restart rolls the members that are up onto their revision.
func (p *planner) restart() bool {
	votersWait := p.outageMayBeSpared() || p.best(p.awaitsItsVoteBack, p.lowestFirst) >= 0
	if p.best(func(i int) bool { return p.dueAddress(i) != "" }, p.lowestFirst) >= 0 {
		return false // one member moves at a time
	}
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		if mustWait := m.hasVoted() && votersWait || p.wouldBeSecondMidMove(i); mustWait || !p.awaitsUpdate(i) {
			return choice{}
		}
		return choice{op: OpRestart, reason: ReasonUpdateMember, group: leaderGoesLast(m)}
	}, func(i, j int) int {
		// Another's restart may make a place for the missing copy.
		return cmp.Or(first(!p.c.Members[i].LastCopy, !p.c.Members[j].LastCopy), p.highestFirst(i, j))
	})
}

// awaitsUpdate reports whether member i is up, stays, and runs another revision than it should.
func (p *planner) awaitsUpdate(i int) bool {
	m := &p.c.Members[i]
	serves := m.inCluster() && m.Health == Up
	return serves && p.stays(i) && p.outdated(i)
}

// awaitsItsVoteBack reports whether member i is a voter of the goal that the engine has demoted. Until it is promoted again
// the cluster has less margin than it seems to, and the roll waits.
func (p *planner) awaitsItsVoteBack(i int) bool {
	m := &p.c.Members[i]
	return m.Role == Learner && m.Demoted && p.stays(i) && p.role(i) == Voter
}

// outageMayBeSpared reports whether a voter's restart would be an outage that a newcomer on its way may make needless. Even
// where downtime is allowed, it is a last resort.
func (p *planner) outageMayBeSpared() bool {
	if !p.policy.AllowDowntime || p.census.voters == 0 || !p.growing() {
		return false
	}
	// No restart costs more than the leader's.
	costliest := p.best(func(i int) bool { return p.c.Members[i].Role == Voter }, func(i, j int) int {
		return cmp.Or(first(p.c.Members[i].Leader, p.c.Members[j].Leader), p.lowestFirst(i, j))
	})
	return p.restartIsOutage(p.copy(), costliest)
}

// growing reports whether time alone may bring another voter.
func (p *planner) growing() bool {
	briefWait := p.obstacle.refusal != nil && p.obstacle.urgency <= passing
	return p.census.joining+p.census.short > 0 || p.census.vacant > 0 && briefWait
}

// restartsComeFirst is the exception in rule 2: restarts precede a shrink to a size where they would be an outage.
func (p *planner) restartsComeFirst() bool {
	i := p.best(func(i int) bool {
		return p.c.Members[i].isUpVoter() && p.stays(i) && (p.outdated(i) || p.keepsRevision(i))
	}, p.lowestFirst)
	return i >= 0 && !p.restartIsOutage(p.copy(), i) && p.restartIsOutage(p.atGoal(i), i)
}

// atGoal returns the cluster with the roles that the goal gives its members, and that one as the leader.
func (p *planner) atGoal(leader int) Cluster {
	end := p.copy()
	for j := range end.Members {
		m := &end.Members[j]
		m.Role, m.Leader, m.Vote, m.Excluded, m.Drain = None, j == leader, "", false, NotDraining
		if p.intents[j].fills {
			m.Role = p.role(j)
		}
	}
	for k, at := range p.places {
		if !at.unused && at.holder < 0 && at.remains >= 0 {
			end.Members[at.remains].Role = p.goal.Members[k].role() // they stand for the newcomer that is to follow
		}
	}
	return end
}
