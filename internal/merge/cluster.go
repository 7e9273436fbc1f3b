package merge

import (
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// cluster returns what the planner is to see: the members that have seats, the remains of those that are out, and
// whatever else the host has.
func (f *facts) cluster(seats []seat.Seat) membership.Cluster {
	c := membership.Cluster{Alarms: f.view.Alarms, BadCertificate: f.view.BadCertificate, Members: make([]membership.Member, 0, len(seats)+1)}
	c.Stale = !f.view.Authoritative || !f.formed() || f.decision.Action == bootstrap.Refuse
	if !c.Stale {
		c.Busy, c.Unready, c.Leftovers, c.MaxLearners = f.view.Busy, f.view.Unready, f.view.Leftovers, f.view.MaxLearners
		c.ConfigVersion = f.view.ConfigVersion
	}
	byName := f.host.seatsByName(seats)
	for i := range seats {
		s := &seats[i]
		var inst *Instance
		var nameHasRemains bool
		if e := f.host.byName[s.Name]; e != nil && e.instance != nil {
			inst, nameHasRemains = e.instance, byName[e.position].out
		}
		switch {
		case s.IsOut() || f.record.Phase == bootstrap.Abandoned:
			if inst != nil {
				remains := outsider(inst, s.MemberID())
				remains.Fenced = s.Stage() == seat.Fenced
				c.Members = append(c.Members, remains)
			}
		case f.leftOutOfFounding(s) && !f.goal.Asleep: // a sleep starts nobody, and must end its process too
		case nameHasRemains:
			c.Members = append(c.Members, f.successor(s))
		default:
			c.Members = append(c.Members, f.member(s, inst))
		}
	}
	for i, e := range f.host.entries {
		if e.instance != nil && byName[i] == (seatsOfName{}) {
			c.Members = append(c.Members, f.seatless(e.instance))
		}
	}
	return f.distrustSilence(c)
}

// leftOutOfFounding reports whether the seat is that of a founder without which the others go on.
func (f *facts) leftOutOfFounding(s *seat.Seat) bool {
	founding := f.record.Phase == bootstrap.Claimed && f.decision.Start != nil
	return founding && slices.Contains(f.record.Founders, s.Name) && !slices.Contains(f.decision.Start, s.Name)
}

// distrustSilence mends a view that contradicts itself. If the cluster has quorum and too few answered to make one, then
// some that were silent are voting. Taken for down, one of those could be restarted, and that would end the quorum.
func (f *facts) distrustSilence(c membership.Cluster) membership.Cluster {
	var silent []*membership.Member
	for i := range c.Members {
		if m := &c.Members[i]; f.merelySilent(m) {
			silent = append(silent, m)
		}
	}
	if len(silent) > 0 && !c.Stale && !f.makeQuorum(c) {
		for _, m := range silent {
			m.Health = membership.Unknown
		}
	}
	return c
}

// merelySilent reports whether a voter is down on no other evidence than that it did not answer.
func (f *facts) merelySilent(m *membership.Member) bool {
	if m.Role != membership.Voter || m.Health != membership.Down {
		return false
	}
	inst := f.host.instance(m.Name)
	hostKnows := inst != nil && !inst.mayRun()
	return !hostKnows && !m.Wiped && m.Witness == membership.NoWitness
}

// makeQuorum reports whether the members that are up, and those that the leader hears, make a quorum.
func (f *facts) makeQuorum(c membership.Cluster) bool {
	c.Members = slices.Clone(c.Members)
	for i := range c.Members {
		if m := &c.Members[i]; m.Witness == membership.Heard {
			m.Health = membership.Up
		}
	}
	margin, err := membership.Margin(c, membership.Policy{Engine: f.engine})
	return err == nil && margin >= 0
}
