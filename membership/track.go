package membership

import (
	"slices"
	"time"
)

const (
	// longestGap is the longest time between two observations that counts as observed.
	longestGap = 2 * time.Minute
	// provenAfter is how long a member must stay up for the failures under its name to be forgotten, and for a new
	// revision to become its Failure.LastGood.
	provenAfter = 10 * time.Minute
	// undoableFor is how long a step that can be undone stays pending after it was last sent. If it lands later
	// still, the planner undoes it like any other stray.
	undoableFor = time.Minute
	// storeClocksEvery is how often a memory is worth storing when nothing but its clocks has moved.
	storeClocksEvery = 30 * time.Second
	longestText      = 300
)

// Memory is what [Track] carries from one observation to the next. The zero value is a fresh start. It is a plain
// value that marshals to JSON, to be stored anywhere; with several controllers, store it by compare-and-set.
//
// Its parts, such as [Stall] and [Replacement], are exported so that they marshal. You need not read them.
//
// Its JSON is for storage, and is not the JSON form: durations are nanoseconds, and unknown fields are ignored. Every
// later release reads it.
type Memory struct {
	At      time.Time  `json:"at,omitzero"`
	Members []Sighting `json:"members,omitempty"`
	Pending []Pending  `json:"pending,omitempty"`
	// Tries may be cleared to give names that have used theirs up a fresh start.
	Tries []Tries `json:"tries,omitempty"`
	// Stall is kept by [Memory.Escalate]. Clear it when the goal changes.
	Stall Stall `json:"stall,omitzero"`
	// Outage is when the present loss of quorum was first seen, or zero. It tells one loss from the next, so it is set anew after a
	// gap in which quorum may have returned unseen.
	Outage time.Time `json:"outage,omitzero"`
	// Replacing is kept by [Memory.Spend].
	Replacing []Replacement `json:"replacing,omitempty"`
	// Kept is when Stall, Outage, Replacing, and the fields of each Sighting from Failure on, were last updated. An older version of this package
	// updates At and not those, so they are discarded unless the two times are equal.
	Kept time.Time `json:"kept,omitzero"`
}

// current returns the memory without what its last writer did not keep up to date.
func (m Memory) current() Memory {
	if m.Kept.Equal(m.At) {
		return m
	}
	m.Kept, m.Stall, m.Outage, m.Members = m.At, Stall{}, time.Time{}, slices.Clone(m.Members)
	m.Replacing = nil
	for i, s := range m.Members {
		m.Members[i] = Sighting{Name: s.Name, ID: s.ID, Role: s.Role, Process: s.Process, Revision: s.Revision, Health: s.Health,
			For: s.For, Progress: s.Progress, Failure: s.inherited()}
	}
	return m
}

// Track folds an observation made at now into the memory. It returns the new memory, and the cluster with Pending,
// Tries, and each member's For, Failure, DrainFor, Demoted and Waking filled in from it.
//
// Time during which nobody was observing does not count as time down: a gap of over two minutes adds nothing to the
// clock of a member that is not up. A member that is up, in the same process, before and after a gap counts as having
// been up throughout.
//
// A pending step is dropped once the observation shows it done, or void because its target is gone. If that happens
// (see [Memory.Landed]), observe again before deciding: part of this observation may date from before the step landed.
func Track(m Memory, c Cluster, now time.Time) (Memory, Cluster) {
	m = m.current()
	at, elapsed := m.timeAt(now)
	c.Members = slices.Clone(c.Members)
	for i := range c.Members {
		if c.Members[i].outOfReach() {
			c.Members[i].Health = Unknown
		}
	}
	seen := sight(&m, &c, elapsed)
	next := Memory{At: at, Kept: at, Members: seen.members, Replacing: m.Replacing}
	next.Pending = stillPending(m.Pending, &c, elapsed)
	switch {
	case seen.advanced:
	case elapsed > longestGap && showsAllDone(&c, m.Pending):
		// The steps may have landed at once. In plain sight the time counts, or endless restarts would never stall.
		next.Stall = m.Stall.afterLanding()
	default:
		next.Stall = m.Stall
	}
	next.Tries = countTries(&m, &c, seen.still, elapsed)
	if c.Stale {
		mayHaveHadQuorum := elapsed > longestGap && (m.showsProcess() || next.showsProcess())
		if next.Outage = m.Outage; next.Outage.IsZero() || mayHaveHadQuorum {
			next.Outage = at
		}
		next.Members = append(next.Members, unlisted(&m, &c, seen.still)...)
	}
	c.Pending, c.Tries = slices.Clone(next.Pending), slices.Clone(next.Tries)
	return next, c
}

// timeAt returns the time to store for an observation at now, and how much has passed since the last.
func (m *Memory) timeAt(now time.Time) (at time.Time, elapsed time.Duration) {
	if m.At.IsZero() {
		return now, 0
	}
	elapsed = now.Sub(m.At)
	if elapsed < 0 && elapsed > -longestGap {
		return m.At, 0 // another controller's clock is a little ahead; keeping the later time keeps the two from adding up
	}
	return now, max(elapsed, 0)
}

// unlisted returns the sightings of members that a stale list lacks. It proves nothing about who has left, so they are kept,
// and the failures that the next good list shows still count.
func unlisted(m *Memory, c *Cluster, still []bool) []Sighting {
	var kept []Sighting
	for k, s := range m.Members {
		if wasMember := s.ID != "" && s.Role != None; !wasMember || still[k] || c.find(&Step{ID: s.ID}) >= 0 {
			continue
		}
		if s.Failure.Clock == ClockRunning {
			s.Failure.Clock = ClockPaused
		}
		kept = append(kept, s)
	}
	return kept
}

// add sums two durations without going negative, whatever a stored memory says.
func add(a, b time.Duration) time.Duration {
	const longest = 100 * 365 * 24 * time.Hour
	return min(min(max(a, 0), longest)+min(b, longest), longest)
}

// showsAllDone reports whether there were steps, and each has landed. One that has merely lapsed has not.
func showsAllDone(c *Cluster, pending []Pending) bool {
	return !c.Stale && len(pending) > 0 && !slices.ContainsFunc(pending, func(p Pending) bool {
		_, open := c.outstanding(&p.Step)
		return open
	})
}

// stillPending returns the steps that the observation shows neither done nor void, and that have not lapsed.
func stillPending(old []Pending, c *Cluster, elapsed time.Duration) []Pending {
	var pending []Pending
	for _, p := range old {
		p.Age, p.Idle = add(p.Age, elapsed), add(p.Idle, elapsed)
		at, open := c.outstanding(&p.Step)
		// The host's word on its own processes holds even while the engine's list is stale.
		hostKnows := at >= 0 && p.Step.Op.isAny(OpStart, OpRestart, OpSleep, OpRebuild)
		cannotTell := c.Stale && !hostKnows
		lapsed := (p.Refused || !p.Step.Op.final()) && p.Idle > undoableFor
		if (open || cannotTell) && !lapsed {
			pending = append(pending, p)
		}
	}
	return pending
}
