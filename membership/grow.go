package membership

import (
	"cmp"
	"fmt"
)

// promote gives a vote to a learner that has caught up.
func (p *planner) promote() bool {
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		if m.Role != Learner || m.Health != Up || p.leaves(i) {
			return choice{}
		}
		op := p.join(m, p.role(i))
		switch {
		case op == "":
			return choice{}
		case p.outdated(i) && !m.Demoted && p.hold(OpRestart, m.Name) == nil:
			return choice{op: OpRestart, reason: ReasonUpdateMember} // a restart costs no margin until it votes
		case p.census.voters > p.census.want && !m.Demoted: // it is no newcomer, and the shrink may be waiting for a roll that waits for it
			p.note(i, p.noSurge(m))
			return choice{}
		}
		return choice{op: op, reason: ReasonPromoteLearner}
	}, p.lowestFirst)
}

func (p *planner) noSurge(m *Member) *Refusal {
	return wait(ReasonAwaitingReplacement, fmt.Sprintf("%s joins when there are no more than %d voters.", m.label(), p.census.want))
}

// admit takes the first step for a name that the goal has and the cluster lacks.
func (p *planner) admit() bool {
	yetToBeCreated := func(i int) bool { return i >= p.observed }
	next := p.endsOfPools(yetToBeCreated, p.lowestFirst)
	inZone := p.votersByZone(p.stays)
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		if m.inCluster() || !p.intents[i].fills || m.Wiped {
			return choice{}
		}
		op := p.join(m, p.role(i))
		if outOfTurn := p.goal.Ordered && yetToBeCreated(i) && next[p.pool(i)] != i; op == "" || outOfTurn {
			return choice{}
		}
		if refusal := cmp.Or(p.triesBackOff(m), p.hasRoomFor(i)); refusal != nil {
			p.note(i, refusal)
			return choice{}
		}
		return choice{op: op, reason: ReasonAddMember}
	}, func(i, j int) int {
		// Voters come first, and then the zone that has the fewest.
		return cmp.Or(first(p.role(i) == Voter, p.role(j) == Voter), inZone[p.zone(i)]-inZone[p.zone(j)], p.lowestFirst(i, j))
	})
}

// hasRoomFor keeps the surge of rule 4 to one voter, and etcd's one place for a learner free for the voters.
func (p *planner) hasRoomFor(i int) *Refusal {
	m, n := &p.c.Members[i], &p.census
	votersToCome := n.vacant > 0 || n.returning > 0 && n.kept > 1
	switch role := p.role(i); {
	case role == Voter && n.full() && !p.mayFreeADrain(m):
		return p.noSurge(m)
	case role == Learner && votersToCome:
		return wait(ReasonAwaitingReplacement, m.Name+" joins after the voters, which need the learner's place on their way in.")
	}
	return nil
}

// learnerIsPassingThrough reports whether some learner will give up its place without a person's help.
func (p *planner) learnerIsPassingThrough() bool {
	for i := range p.observed {
		if p.c.Members[i].Role == Learner && (p.leaves(i) || p.role(i) == Voter) {
			return true
		}
	}
	return false
}

// mayFreeADrain reports whether a newcomer has a disk, while a drain is stuck. It may have been a member between two
// observations, and have the only copy of what that drain waits for.
func (p *planner) mayFreeADrain(m *Member) bool {
	return m.Disk != "" && anyMember(p.c.Members, func(o *Member) bool { return o.Drain == DrainStuck })
}

func (p *planner) votersByZone(filter func(i int) bool) map[string]int {
	crowd := map[string]int{}
	for i := range p.observed {
		if p.c.Members[i].Role == Voter && filter(i) {
			crowd[p.zone(i)]++
		}
	}
	return crowd
}
