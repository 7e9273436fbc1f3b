package membership

import (
	"cmp"
	"slices"
	"time"
)

// fallAsleep ends every process. The voters go first, and their leader before them: a cluster that outlived its data nodes would
// take them for lost, and put new data elsewhere. A StatefulSet can only begin with its highest ordinal.
func (p *planner) fallAsleep() bool {
	return p.try(func(i int) choice {
		if m := &p.c.Members[i]; m.hasProcess() && m.Name != "" {
			return choice{op: OpSleep, reason: ReasonFallingAsleep}
		}
		return choice{}
	}, func(i, j int) int {
		a, b := &p.c.Members[i], &p.c.Members[j]
		leaderFirst := first(a.Leader, b.Leader)
		if p.goal.Ordered {
			leaderFirst = 0
		}
		return cmp.Or(first(a.Role != DataOnly, b.Role != DataOnly), leaderFirst, p.highestFirst(i, j))
	})
}

// sleepsBetweenSteps is rule 23: a cluster does not fall asleep in the middle of a step that cannot be undone. A removal that is
// in the leader's log lands whenever quorum returns, days later and under another goal.
func (s *state) sleepsBetweenSteps(step *proposal) *Refusal {
	switch {
	case !step.member.hasProcess(), step.member.Name == "":
		return notApplicable(step, "it has no process to end")
	case step.finishing:
		return nil
	}
	if m := lowestThat(s.c.Members, func(m *Member) bool { return m.Ephemeral && m.isLasting() && !m.diskLost() }); m != nil {
		return blocked(ReasonCannotSleep, "the disk of "+m.label()+" would go with its process, so the cluster cannot sleep. Give it one that lasts.")
	}
	if m := lowestThat(s.c.Members, func(m *Member) bool { return m.Reserved != "" }); m != nil {
		return notUp(m, step.doing()+" must wait, because ")
	}
	if at := slices.IndexFunc(s.open, func(p openStep) bool { return p.Step.Op.final() && p.Step.Op != OpSleep }); at >= 0 {
		return s.open[at].holdsUp(step)
	}
	return nil
}

// explainSleep notes what the stages have not: a member that runs where the host cannot end it.
func (p *planner) explainSleep() {
	for i := range p.observed {
		if m := &p.c.Members[i]; m.Name == "" && m.works() {
			p.note(i, blocked(ReasonCannotSleep, m.label()+" runs, and the host does not have it. Stop it by hand."))
		}
	}
}

// wakeTime is how long the rest of the goal waits for a member that has been asleep, from its start.
const wakeTime = 2 * time.Minute

// wakeWithin carries Sighting.WakeWithin over the interval.
func (iv *interval) wakeWithin(old *Sighting, m *Member) time.Duration {
	pending := func(op Op) bool {
		return slices.ContainsFunc(iv.pending, func(p Pending) bool { return p.Step.Op == op && p.Step.Member == m.Name })
	}
	switch {
	case !m.inCluster(), m.Health == Up:
		return 0
	case pending(OpSleep) && m.Process != old.Process:
		return wakeTime
	case old.WakeWithin > 0 && (old.Process != "" || pending(OpStart)):
		return max(old.WakeWithin-iv.observed(), 0)
	}
	return old.WakeWithin
}

// isWaking reports whether a member that has been asleep may be about to come up. Until it has, it would be taken for one that is
// down, and be the first to go in a shrink.
func (p *planner) isWaking() bool {
	return anyMember(p.c.Members, func(m *Member) bool {
		mayStart := !m.diskLost() && !m.Unplaced && m.Name != ""
		return m.Waking && mayStart && p.hold(OpStart, m.Name) == nil
	})
}
