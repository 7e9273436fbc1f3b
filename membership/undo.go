package membership

import (
	"cmp"
)

// undoDepartures undoes an exclusion or a drain that is no longer wanted. Left alone, an exclusion keeps a returning node
// from ever voting, and a drain keeps it empty.
func (p *planner) undoDepartures() bool { return p.clearExclusions() || p.undoDrains() }

// clearExclusions drops every exclusion, since the engine cannot drop just one. So leftovers wait while another is needed.
func (p *planner) clearExclusions() bool {
	var wanted, unwanted bool
	for i := range p.observed {
		if p.c.Members[i].Excluded {
			wanted, unwanted = wanted || p.leaves(i), unwanted || p.stays(i)
		}
	}
	due := unwanted || p.c.Leftovers && !wanted
	return due && p.tryOne(OpClear, -1, ReasonUndoDeparture)
}

// undoDrains also undoes all but one of several drains if any is stuck: each may have taken the last place for another's
// data. One that was interrupted is undone so that it can begin again.
func (p *planner) undoDrains() bool {
	stuck := false
	for i := range p.observed {
		stuck = stuck || p.emptying(i) && p.c.Members[i].Drain == DrainStuck
	}
	furthest := p.best(p.emptying, p.furthestFirst)
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		inTheWay := stuck && i != furthest && p.emptying(i)
		switch {
		case m.Drain == NotDraining, !m.hasData():
		case p.stays(i), inTheWay:
			return choice{op: OpUndrain, reason: ReasonUndoDeparture}
		case m.Drain == DrainInterrupted && m.Health == Up:
			return choice{op: OpUndrain, reason: ReasonRetryDrain}
		}
		return choice{}
	}, p.lowestFirst)
}

// emptying reports whether member i is up and leaving, and its drain has yet to finish.
func (p *planner) emptying(i int) bool {
	m := &p.c.Members[i]
	unfinished := m.Drain != NotDraining && m.Drain != Drained
	return unfinished && m.Health == Up && p.leaves(i)
}

func (p *planner) furthestFirst(i, j int) int {
	return cmp.Or(first(p.intents[i].removalPending, p.intents[j].removalPending),
		first(p.c.Members[i].Drain == Draining, p.c.Members[j].Drain == Draining), p.highestFirst(i, j))
}
