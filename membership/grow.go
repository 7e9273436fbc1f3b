package membership

import (
	"cmp"
	"fmt"
	"slices"
)

// promote is the end of rule 5. An outdated learner is restarted first, while that still costs no quorum.
func (p *planner) promote() bool {
	if p.census.joining == 0 {
		return false
	}
	return p.try(func(i int) choice {
		m, in := &p.c.Members[i], p.intents.at(i)
		if m.Role != Learner || in.leaving != "" || m.Health != Up {
			return choice{}
		}
		op := p.join(m, p.role(i))
		switch {
		case op == "":
			return choice{}
		case p.outdated(i) && p.hold(OpRestart, m.Name) == nil:
			return choice{op: OpRestart, reason: ReasonUpdateMember}
		case p.census.voters > p.census.want:
			p.note(i, p.noSurge(m))
			return choice{}
		}
		return choice{op: op, reason: ReasonPromoteLearner}
	}, p.lowestFirst)
}

func (p *planner) noSurge(m *Member) *Refusal {
	return wait(ReasonAwaitingReplacement, fmt.Sprintf("%s joins when there are no more than %d voters.", m.label(), p.census.want))
}

// admit brings in newcomers: rules 4, 5, 9 and 10.
func (p *planner) admit() bool {
	var lowest map[pool]int
	var crowd map[string]int
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		if m.inCluster() || !p.intents.at(i).fills || m.Wiped {
			return choice{}
		}
		op := p.join(m, p.role(i))
		if op == "" {
			return choice{}
		}
		if p.goal.Ordered && i >= p.observed {
			if lowest == nil {
				lowest = p.ends(func(j int) bool { return j >= p.observed }, p.lowestFirst)
			}
			if lowest[p.pool(i)] != i {
				return choice{}
			}
		}
		if refusal := p.mayJoin(i); refusal != nil {
			p.note(i, refusal)
			return choice{}
		}
		return choice{op: op, reason: ReasonAddMember}
	}, func(i, j int) int {
		if c := first(p.role(i) == Voter, p.role(j) == Voter); c != 0 || p.zone(i) == p.zone(j) {
			return cmp.Or(c, p.lowestFirst(i, j))
		}
		// Members that leave do not count, or a newcomer would shun the zone that they are about to empty.
		if crowd == nil {
			crowd = p.votersByZone(func(k int) bool { return p.intents.at(k).leaving == "" })
		}
		return cmp.Or(crowd[p.zone(i)]-crowd[p.zone(j)], p.lowestFirst(i, j))
	})
}

// mayJoin keeps the surge at one, and caps and paces the tries at one name.
func (p *planner) mayJoin(i int) *Refusal {
	m, n := &p.c.Members[i], &p.census
	tries := p.triesOf(m.Name)
	switch role := p.role(i); {
	case tries.Count > p.policy.MaxRetries:
		return tooManyTries(m, tries)
	case tries.Idle < backoff(tries.Count):
		r := wait(ReasonBackingOff, fmt.Sprintf("%d members named %s have failed; the next is tried in %s.",
			tries.Count, m.Name, brief(backoff(tries.Count)-tries.Idle)))
		r.RetryAfter = backoff(tries.Count) - tries.Idle
		return r
	case role == Voter && n.voters+n.joining > n.want && !p.mayFreeADrain(m):
		return p.noSurge(m)
	case role == Learner && (n.vacant > 0 || n.returning > 0 && n.kept > 1):
		return wait(ReasonAwaitingReplacement, m.Name+" joins after the voters, which need the learner's place on their way in.")
	}
	return nil
}

// mayFreeADrain reports whether a newcomer has a disk, while a drain is stuck. It may have been a member between two
// observations, and have the only copy of what that drain waits for.
func (p *planner) mayFreeADrain(m *Member) bool {
	return m.Disk != "" && slices.ContainsFunc(p.c.Members, func(o Member) bool { return o.Drain == DrainStuck })
}

func tooManyTries(m *Member, tries Tries) *Refusal {
	return blocked(ReasonTooManyTries, fmt.Sprintf(
		"%d members named %s have failed in a row. Find out why, then change the goal or raise MaxRetries.", tries.Count, m.Name))
}

// votersByZone counts the voters that pass the filter.
func (p *planner) votersByZone(filter func(i int) bool) map[string]int {
	crowd := map[string]int{}
	for i := range p.observed {
		if p.c.Members[i].Role == Voter && filter(i) {
			crowd[p.zone(i)]++
		}
	}
	return crowd
}
