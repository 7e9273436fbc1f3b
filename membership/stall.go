package membership

import (
	"cmp"
	"slices"
	"time"
)

const defaultStallAfter = 30 * time.Minute

// A Stall is the time that has been spent waiting since the cluster last got anywhere. [Track] clears it when a member
// joins, leaves, changes its role or its revision, or catches up.
type Stall struct {
	At time.Time `json:"at,omitzero"`
	// Waits has the time for each reason, and the present reason last. They are kept apart so that a long outage does not
	// count against the short wait that follows it, while a member that flaps between two reasons still gets nowhere.
	Waits []Waited `json:"waits,omitempty"`
}

// Waited is the time that has been spent waiting for one reason.
type Waited struct {
	Reason Reason        `json:"reason"`
	For    time.Duration `json:"for,omitempty"`
}

// Escalate turns a wait that has got nowhere for Policy.StallAfter into Blocked, with the same reason. Call it with each
// decision of [Next] and the cluster that it was made on, and keep the memory that it returns. It holds nothing up: once
// the cause is gone, Next goes on.
//
// Holds, reservations and drains are exempt. A wait with a deadline of its own, such as ReplaceAfter, has that much longer. A step is
// returned as it is; if it fails, ask [Memory.Stalled] whether to call a person.
func (m Memory) Escalate(d Decision, c Cluster, p Policy, now time.Time) (Memory, Decision) {
	p.fillDefaults()
	m = m.current()
	if d.Verdict == Done || p.StallAfter < 0 {
		m.Stall = Stall{}
		return m, d
	}
	deadline := p.deadline(d.Reason, &c)
	elapsed := max(now.Sub(m.Stall.At), 0)
	if deadline > 0 {
		elapsed = min(elapsed, longestGap) // a longer gap brings the deadline no closer either
	}
	m.Stall = m.Stall.then(stallReason(&d, &c), elapsed, now)
	return m, endStalledWait(d, m.Stall.present(), add(p.StallAfter, deadline))
}

// endStalledWait is rule 17: a wait that gets nowhere ends in a call for a person. A step that the engine always refuses
// would otherwise leave the cluster "Reconciling" for ever, and nobody is paged for that.
func endStalledWait(d Decision, waited, patience time.Duration) Decision {
	if d.Verdict == Wait && waited >= patience {
		d.Verdict, d.RetryAfter = Blocked, 0
		d.Message = "nothing has changed for " + brief(waited) + ": " + d.Message
	}
	return d
}

// Stalled reports whether the last decision that [Memory.Escalate] saw has been getting nowhere for Policy.StallAfter.
func (m Memory) Stalled(p Policy) bool {
	p.fillDefaults()
	return p.StallAfter > 0 && m.current().Stall.present() >= p.StallAfter
}

// untimed stands for every decision that may last for ever without anyone being called.
const untimed = Reason("Untimed")

// stallReason returns the reason under which a decision's time is counted.
func stallReason(d *Decision, c *Cluster) Reason {
	draining := slices.ContainsFunc(c.Members, func(m Member) bool { return m.Drain == Draining && m.Health == Up })
	switch {
	case d.Verdict == Blocked, d.Reason == ReasonHeld, d.Reason == ReasonPaused, d.Reason == ReasonReserved:
		return untimed
	case d.Verdict == Act, d.Reason == ReasonStepRefused:
		return ReasonStepPending // sending a step and waiting to send it again are one wait
	case draining && (d.Reason == ReasonDraining || d.Reason == ReasonEngineBusy):
		return untimed
	}
	return d.Reason
}

// then returns the stall once the time has passed, with that reason as the present one.
func (s Stall) then(reason Reason, elapsed time.Duration, now time.Time) Stall {
	waits := slices.Clone(s.Waits)
	if n := len(waits); n > 0 && waits[n-1].Reason == untimed {
		waits = waits[:n-1]
	} else if n > 0 {
		waits[n-1].For = add(waits[n-1].For, elapsed)
	}
	present := Waited{Reason: reason}
	if at := slices.IndexFunc(waits, func(w Waited) bool { return w.Reason == reason }); at >= 0 {
		present = waits[at]
		waits = slices.Delete(waits, at, at+1)
	}
	if reason == untimed && len(waits) == 0 {
		return Stall{}
	}
	if s.At.After(now) && s.At.Sub(now) < longestGap {
		now = s.At // another controller's clock is ahead
	}
	return Stall{At: now, Waits: append(waits, present)}
}

// afterLanding returns the stall without the time spent waiting for steps, since they have landed.
func (s Stall) afterLanding() Stall {
	s.Waits = slices.Clone(s.Waits)
	at := slices.IndexFunc(s.Waits, func(w Waited) bool { return w.Reason == ReasonStepPending })
	switch {
	case at < 0:
	case at == len(s.Waits)-1:
		s.Waits[at] = Waited{Reason: untimed} // the time since then belongs to no other reason either
	default:
		s.Waits = slices.Delete(s.Waits, at, at+1)
	}
	return s
}

func (s Stall) present() time.Duration {
	if len(s.Waits) == 0 {
		return 0
	}
	return s.Waits[len(s.Waits)-1].For
}

// outdates reports whether the stall is worth writing over the stored one. While the reason stays the same, the time can
// be worked out again from that.
func (s Stall) outdates(stored Stall) bool {
	if !slices.EqualFunc(s.Waits, stored.Waits, func(a, b Waited) bool { return a.Reason == b.Reason }) {
		return true
	}
	ticking := len(s.Waits) > 0 && s.Waits[len(s.Waits)-1].Reason != untimed
	return ticking && s.At.Sub(stored.At) >= storeClocksEvery
}

// deadline returns how long a wait for that reason may take before the planner ends it by itself.
func (p *Policy) deadline(reason Reason, c *Cluster) time.Duration {
	var longest time.Duration
	switch reason {
	case ReasonBackingOff:
		return longestBackoff
	case ReasonMemberNotStable:
		return p.StableFor
	case ReasonMemberJoining:
		longest = p.JoinTimeout
	case ReasonMemberNotUp, ReasonWouldLoseQuorum, ReasonEngineWouldRefuse, ReasonAwaitingReplacement:
	default:
		return 0
	}
	for i := range c.Members {
		if m := &c.Members[i]; m.failing() || m.Snapshot.Sending {
			longest = max(longest, add(p.patience(m), m.Failure.Excused))
		}
	}
	return longest
}

// patience returns how long a member may fail before something is done about it, or 0 for ever.
func (p *Policy) patience(m *Member) time.Duration {
	switch {
	case m.hasVoted():
		return p.ReplaceAfter
	case m.Role == DataOnly:
		return 0
	default:
		return p.JoinTimeout
	}
}

// advanced reports whether a member has got anywhere between two sightings. Health does not count, or a member that
// flaps would never stall.
func advanced(old, now *Sighting, stale bool) bool {
	switch {
	case now.Role == None || now.Unconfirmed:
		return old != nil && old.Role != None && !old.Unconfirmed
	case old == nil || old.Unconfirmed || old.Role != now.Role:
		return true
	}
	// A member without a process has no revision, and its Failure has the last one.
	last := cmp.Or(old.Revision, old.Failure.Revision)
	revised := last != "" && now.Revision != "" && now.Revision != last
	catchingUp := now.Failure.Progress > old.Failure.Progress && old.Failure.Progress > 0 && now.Failure.For == 0
	return revised || catchingUp && !stale // without a list to trust, even a member that is well is seen to lag
}
