package membership

import (
	"cmp"
	"time"
)

// finishPending sends again the steps that cannot be called off, whatever the goal says now. Until they are seen to
// land, every other step has to allow for them.
func (p *planner) finishPending() bool {
	attempts := 0
	for _, o := range p.open {
		op := o.Step.Op
		if !op.final() {
			continue
		}
		if p.intents.at(o.at).doomed && op != OpRestart && op != OpPromote {
			op = p.departure(o.at)
		}
		if op == "" || p.held(op, o.at) || p.resting(op, o.at) {
			continue
		}
		if p.attempt(op, o.at, ReasonFinishPendingStep) {
			return true
		}
		if attempts++; attempts == mostAttempts {
			break
		}
	}
	return false
}

// departure returns the next op that takes member i out, or "" while its data is being moved.
func (p *planner) departure(i int) Op {
	m := &p.c.Members[i]
	switch {
	case !m.needsDrain():
		return p.leave(m)
	case m.Drain == NotDraining:
		return OpDrain
	}
	p.note(i, undrained(m))
	return ""
}

// removeFailed is the start of rule 4: a leaving member that counts for nothing goes first. Each such voter raises the
// majority without helping to reach it, and each such learner takes the place of one that could join.
func (p *planner) removeFailed() bool {
	if p.census.leaving == 0 {
		return false
	}
	return p.try(func(i int) choice {
		m, in := &p.c.Members[i], p.intents.at(i)
		if in.leaving == "" || m.Health == Up && m.Role != Learner || m.Health == Absent && m.needsDrain() {
			return choice{}
		}
		return choice{op: p.departure(i), reason: in.leaving}
	}, func(i, j int) int {
		a, b := &p.c.Members[i], &p.c.Members[j]
		return cmp.Or(first(a.Role == Voter, b.Role == Voter), first(a.Excluded, b.Excluded), first(a.diskLost(), b.diskLost()),
			first(a.Health == Down || a.Health == Absent, b.Health == Down || b.Health == Absent), p.highestFirst(i, j))
	})
}

// revive is rule 8: what costs no quorum never waits for quorum, nor for one another. A leaving member is revived only
// if the cluster needs it in order to let it go: for its vote, or for its data.
func (p *planner) revive() bool {
	needed := p.margin < 0 || p.c.Stale || p.together || p.c.corruption() != nil
	hopeless := p.quorumLost()
	return p.census.ailing > 0 && p.try(func(i int) choice {
		m, in := &p.c.Members[i], p.intents.at(i)
		switch {
		case m.Health == Unknown && m.Witness == Heard && in.leaving == "" && !m.Ephemeral && p.outdated(i) && p.proven(p.revision(i), m.Role):
			return choice{op: OpRestart, reason: ReasonUpdateMember} // its revision may be what has shut us out
		case m.Health == Up || m.Health == Unknown || m.Name == "" || m.diskLost():
		// A newcomer would only exit, and hide the verdict. A data node may have a say in an election, which a stale list
		// can make look more hopeless than it is.
		case hopeless && m.Role != Voter && m.Role != DataOnly && !p.finishes(OpPromote, i):
		case p.restartsJoin(i):
			return choice{op: OpRestart, reason: ReasonJoinTimedOut}
		case m.Role == None && (!in.fills || m.Health != Down || !p.entering(m)):
		case in.leaving != "" && !needed && !m.needsDrain():
		case m.Health == Absent:
			return choice{op: OpStart, reason: ReasonStartMember}
		case p.outdated(i) && p.revision(i) != p.goalRevision(i):
			return choice{op: OpRestart, reason: ReasonRetryLastRevision}
		case p.outdated(i) && (!m.Ephemeral || m.Role == None):
			return choice{op: OpRestart, reason: ReasonUpdateMember}
		case m.Exit == Ended && p.mayRestartEnded(i):
			return choice{op: OpRestart, reason: ReasonRestartEndedMember}
		}
		return choice{}
	}, func(i, j int) int {
		a, b := &p.c.Members[i], &p.c.Members[j]
		return cmp.Or(first(a.Role == Voter, b.Role == Voter), first(p.intents.at(i).leaving == "", p.intents.at(j).leaving == ""),
			first(a.Health == Absent, b.Health == Absent), first(a.Health == Down, b.Health == Down), p.lowestFirst(i, j))
	})
}

// mayRestartEnded paces the restarts of a member whose every process ends, as a supervisor would.
func (p *planner) mayRestartEnded(i int) bool {
	m := &p.c.Members[i]
	f := &m.Failure
	switch {
	case m.Ephemeral:
		return false
	case !m.inCluster():
		return p.triesOf(m.Name).Count == 0 // a restart uses one of a newcomer's tries
	case f.Restarts == 0:
		return true
	}
	left := min(5*time.Second<<min(f.Restarts, mostRestarts), 5*time.Minute) - f.Idle
	p.lookAgainIn(left)
	return left <= 0
}

// undoDepartures is part of rule 7: a drain or an exclusion that is no longer wanted is undone. So is a drain that
// has landed beside another, if either is stuck: each may have taken the last place for the other's data.
func (p *planner) undoDepartures() bool {
	var draining, stuck, unwanted, wanted bool
	ahead := -1 // of the drains that are under way, the one to keep if they are in each other's way
	for i := range p.observed {
		m, stays := &p.c.Members[i], p.intents.at(i).leaving == ""
		draining = draining || m.Drain != NotDraining
		if p.emptying(i) {
			if stuck = stuck || m.Drain == DrainStuck; ahead < 0 || p.furthestFirst(i, ahead) < 0 {
				ahead = i
			}
		}
		unwanted = unwanted || m.Excluded && stays
		wanted = wanted || m.Excluded && !stays
	}
	// Clearing drops every exclusion, so mere leftovers wait for a departure that is under way.
	if (unwanted || p.c.Leftovers && !wanted) && !p.held(OpClear, -1) && !p.resting(OpClear, -1) && p.attempt(OpClear, -1, ReasonUndoDeparture) {
		return true
	}
	return draining && p.try(func(i int) choice {
		if m := &p.c.Members[i]; m.Drain == NotDraining || !m.hasData() ||
			p.intents.at(i).leaving != "" && (!stuck || i == ahead || !p.emptying(i)) {
			return choice{}
		}
		return choice{op: OpUndrain, reason: ReasonUndoDeparture}
	}, p.lowestFirst)
}

// furthestFirst orders drains by how much would be lost in undoing them.
func (p *planner) furthestFirst(i, j int) int {
	return cmp.Or(first(p.intents.at(i).doomed, p.intents.at(j).doomed),
		first(p.c.Members[i].Drain == Draining, p.c.Members[j].Drain == Draining), p.highestFirst(i, j))
}

// deleteRemains deletes what the host has and neither the cluster nor the goal wants: rules 7 and 10.
func (p *planner) deleteRemains() bool {
	var highest map[pool]int
	return p.try(func(i int) choice {
		m, in := &p.c.Members[i], p.intents.at(i)
		if p.retriesJoin(i) {
			return choice{op: OpDelete, reason: ReasonJoinTimedOut}
		}
		if m.inCluster() || i >= p.observed || in.slot >= 0 && !m.remains() && !m.Wiped || m.Name == "" {
			return choice{}
		}
		if p.entering(m) && m.Health != Down && !m.Wiped && !p.timedOut(m) {
			p.note(i, p.joining(m)) // it could be given a vote or a shard at any moment, so it leaves as a member
			return choice{}
		}
		if p.goal.Ordered && in.slot < 0 {
			if highest == nil {
				highest = p.ends(func(j int) bool { return j < p.observed && p.intents.at(j).slot < 0 }, p.highestFirst)
			}
			if top := &p.c.Members[highest[p.pool(i)]]; top.Name != m.Name {
				p.note(i, wait(ReasonAwaitingReplacement, "the host can drop "+m.Name+" only after "+top.Name+"."))
				return choice{}
			}
		}
		return choice{op: OpDelete, reason: ReasonDeleteRemains}
	}, p.highestFirst)
}

// retriesJoin is rule 5 for a newcomer that joins by itself. One that would hold data is never deleted: it may have been
// in and out between two observations, and have the only copy of something.
func (p *planner) retriesJoin(i int) bool { return p.stalled(i) && !p.wouldHoldData(i) }

// restartsJoin gives such a one fresh settings, since the peers that it was told of may have left. Only a change of
// process shows that a try was used.
func (p *planner) restartsJoin(i int) bool {
	m := &p.c.Members[i]
	return p.stalled(i) && p.wouldHoldData(i) && m.Process != "" && !m.Ephemeral && p.triesOf(m.Name).Count < p.policy.MaxRetries
}

func (p *planner) stalled(i int) bool {
	m := &p.c.Members[i]
	return p.intents.at(i).fills && p.entering(m) && p.timedOut(m) && !m.Unplaced
}

func (p *planner) wouldHoldData(i int) bool {
	return p.role(i) != Voter || p.goal.Members[p.intents.at(i).slot].HoldsData
}

// A pool is one StatefulSet: the names that differ only in their ordinal. Names without one go by their Pool.
type pool struct{ name, stem string }

func (p *planner) pool(i int) pool {
	if stem, digits := splitOrdinal(p.c.Members[i].Name); digits != "" {
		return pool{stem: stem}
	}
	if k := p.intents.at(i).slot; k >= 0 {
		return pool{name: p.goal.Members[k].Pool}
	}
	return pool{name: p.c.Members[i].Pool}
}

// ends returns, for each pool, the member that comes first among those that pass the filter.
func (p *planner) ends(filter func(i int) bool, before func(i, j int) int) map[pool]int {
	ends := map[pool]int{}
	for i := range p.c.Members {
		if !filter(i) || p.c.Members[i].Name == "" {
			continue
		}
		if end, ok := ends[p.pool(i)]; !ok || before(i, end) < 0 {
			ends[p.pool(i)] = i
		}
	}
	return ends
}
