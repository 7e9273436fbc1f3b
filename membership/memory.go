package membership

import (
	"slices"
	"strings"
)

// Begin returns the memory with the step pending. Store it before you send the step.
func (m Memory) Begin(s Step) Memory {
	m.Pending = slices.Clone(m.Pending)
	if at := m.indexOf(&s); at >= 0 {
		m.Pending[at] = Pending{Step: s, Age: m.Pending[at].Age}
	} else {
		m.Pending = append(m.Pending, Pending{Step: s})
	}
	return m
}

// MayLand reports whether an attempt at the step may still land.
func (m Memory) MayLand(s Step) bool {
	at := m.indexOf(&s)
	return at >= 0 && !m.Pending[at].Refused
}

// Fail returns the memory with the error of an attempt at a pending step, for verdicts to quote.
//
// Refused says that the step cannot land. That is so only if this attempt was definitely refused, [Memory.MayLand] was
// false before it was begun, and nobody has begun it since.
func (m Memory) Fail(s Step, cause string, refused bool) Memory {
	if at := m.indexOf(&s); at >= 0 {
		m.Pending = slices.Clone(m.Pending)
		m.Pending[at].Cause = strings.ToValidUTF8(cause[:min(len(cause), longestText)], "")
		m.Pending[at].Refused = refused
	}
	return m
}

func (m *Memory) indexOf(s *Step) int {
	return slices.IndexFunc(m.Pending, func(p Pending) bool { return p.Step.same(s) })
}

// Landed reports whether a step that was pending in the earlier memory no longer is.
func (m Memory) Landed(earlier Memory) bool {
	return slices.ContainsFunc(earlier.Pending, func(p Pending) bool { return !p.Refused && m.indexOf(&p.Step) < 0 })
}

// Outdates reports whether the memory is worth writing over the stored one. It is not if [Track] could work it out
// again from the stored one, so a cluster whose members are all up causes no writes.
func (m Memory) Outdates(stored Memory) bool {
	m, stored = m.current(), stored.current()
	sameMembers := slices.EqualFunc(m.Members, stored.Members, func(a, b Sighting) bool { return a.withoutTimes() == b.withoutTimes() })
	samePending := slices.EqualFunc(m.Pending, stored.Pending, func(a, b Pending) bool { return a.Step == b.Step && a.Refused == b.Refused })
	sameTries := slices.EqualFunc(m.Tries, stored.Tries, func(a, b Tries) bool { return a.Name == b.Name && a.Count == b.Count })
	if slices.Contains([]bool{sameMembers, samePending, sameTries, slices.Equal(m.Replacing, stored.Replacing), m.Outage.Equal(stored.Outage)}, false) {
		return true
	}
	gap := m.At.Sub(stored.At)
	watchesOutage := !m.Outage.IsZero() && m.showsProcess()
	clocksAreDue := gap >= storeClocksEvery && (watchesOutage || slices.ContainsFunc(m.Members, Sighting.clockRuns))
	return gap < 0 || clocksAreDue || m.Stall.outdates(stored.Stall)
}

func (m *Memory) showsProcess() bool {
	return slices.ContainsFunc(m.Members, func(s Sighting) bool { return s.Health != Absent })
}

// clockRuns reports whether time spent in this state has to be stored now and then, since a long gap does not count.
// Nothing depends on how long a member has had no process, so a cluster that is asleep causes no writes either.
func (s Sighting) clockRuns() bool { return s.Health != Up && s.Health != Absent }

func (s Sighting) withoutTimes() Sighting {
	s.For, s.DrainFor, s.WakeWithin, s.Failure = 0, 0, min(s.WakeWithin, 1), s.Failure.withoutTimes()
	return s
}
