package membership

import (
	"cmp"
	"slices"
)

// deleteRemains deletes what the host has and the cluster has no use for.
func (p *planner) deleteRemains() bool {
	unnamed := func(i int) bool { return i < p.observed && p.intents[i].slot < 0 }
	highest := p.endsOfPools(unnamed, p.highestFirst)
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		switch {
		case p.retriesJoin(i):
			return choice{op: OpDelete, reason: ReasonJoinTimedOut}
		case !p.useless(i), m.Fenced:
		case p.mayStillJoin(m):
			p.note(i, p.joining(m)) // it could be given a vote or a shard at any moment, so it leaves as a member
		case p.goal.Ordered && unnamed(i) && p.c.Members[highest[p.pool(i)]].Name != m.Name:
			p.note(i, wait(ReasonAwaitingReplacement, "the host can drop "+m.Name+" only after "+p.c.Members[highest[p.pool(i)]].Name+"."))
		default:
			return choice{op: OpDelete, reason: ReasonDeleteRemains}
		}
		return choice{}
	}, p.highestFirst)
}

// deleteFenced is rule 22: the disks that a recovery has left out go one at a time, each only when the cluster has all the margin
// that it can have without that. Until the survivor's data has been copied, they are the only other copies that there are.
//
// One whose name the goal needs is deleted when nothing else is left to do, and any other once every voter is back.
func (p *planner) deleteFenced() bool {
	if !anyMember(p.c.Members, func(m *Member) bool { return m.Fenced }) || !p.isAtRest() {
		return false
	}
	unnamed := func(i int) bool { return i < p.observed && p.intents[i].slot < 0 }
	highest := p.endsOfPools(unnamed, p.highestFirst)
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		switch {
		case !m.Fenced || !p.useless(i):
		case unnamed(i) && p.census.vacant > 0:
		case unnamed(i) && p.goal.Ordered && p.c.Members[highest[p.pool(i)]].Name != m.Name:
		default:
			return choice{op: OpDelete, reason: ReasonDeleteRemains}
		}
		return choice{}
	}, func(i, j int) int {
		return cmp.Or(first(!unnamed(i), !unnamed(j)), first(p.kindOfSlot(i) == Voter, p.kindOfSlot(j) == Voter), p.lowestFirst(i, j))
	})
}

// kindOfSlot returns the role of the slot that has member i's name, or None.
func (p *planner) kindOfSlot(i int) Role {
	if k := p.intents[i].slot; k >= 0 {
		return p.goal.Members[k].role()
	}
	return None
}

// isAtRest reports whether every voter is up and stable, no voter is on its way in or has yet to be tried again, and no disk is
// on its way out.
func (p *planner) isAtRest() bool {
	underWay := slices.ContainsFunc(p.c.Pending, func(o Pending) bool { return o.Step.createsMember() || o.Step.Op == OpDelete && !o.Refused })
	for i := range p.observed {
		if m := &p.c.Members[i]; m.Role == Voter && (m.Health != Up || m.For < p.policy.StableFor) {
			p.lookAgainIn(p.policy.StableFor - m.For)
			return false
		}
	}
	for k, at := range p.places {
		if isFree := at.holder < 0 && at.remains < 0; isFree && !at.unused && p.goal.Members[k].role() == Voter {
			return false
		}
	}
	return !underWay && p.census.joining == 0
}

// useless reports whether member i is something on the host that is not in the cluster, and cannot fill a slot of the goal.
func (p *planner) useless(i int) bool {
	m := &p.c.Members[i]
	outsideOnHost := !m.inCluster() && i < p.observed && m.Name != ""
	fitForSlot := p.intents[i].slot >= 0 && !m.isRemains() && !m.Wiped
	return outsideOnHost && !fitForSlot
}

func (p *planner) mayStillJoin(m *Member) bool {
	hasFailed := m.Health == Down || m.Wiped || p.timedOut(m)
	return p.entering(m) && !hasFailed
}

// A pool is a StatefulSet: the names with one stem or, where they have no ordinal, with one Pool.
type pool struct{ name, stem string }

func (p *planner) pool(i int) pool {
	if stem, digits := splitOrdinal(p.c.Members[i].Name); digits != "" {
		return pool{stem: stem}
	}
	if k := p.intents[i].slot; k >= 0 {
		return pool{name: p.goal.Members[k].Pool}
	}
	return pool{name: p.c.Members[i].Pool}
}

// endsOfPools is rule 10: an Ordered goal creates only the next ordinal of a pool, and drops only the highest. A StatefulSet
// can do nothing else: asked for a later ordinal it makes all that come before, and it recreates any but the highest.
//
// It returns the first of each pool's members that pass the filter, or nil if the goal is not Ordered.
func (p *planner) endsOfPools(filter func(i int) bool, order func(i, j int) int) map[pool]int {
	if !p.goal.Ordered {
		return nil
	}
	ends := map[pool]int{}
	for i := range p.c.Members {
		if !filter(i) || p.c.Members[i].Name == "" {
			continue
		}
		if end, ok := ends[p.pool(i)]; !ok || order(i, end) < 0 {
			ends[p.pool(i)] = i
		}
	}
	return ends
}
