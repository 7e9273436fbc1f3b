package membership

import (
	"slices"
	"strings"
	"time"
)

const (
	// longestGap is the longest time between two observations that counts as observed.
	longestGap = 2 * time.Minute
	// provenAfter is how long a member must stay up for the failures under its name to be forgotten.
	provenAfter = 10 * time.Minute
	// undoableFor is how long a step that can be undone stays pending after it was last sent. If it lands later
	// still, the planner undoes it like any other stray.
	undoableFor = time.Minute
	// storeClocksEvery is how often a memory is worth storing when nothing but its clocks has moved.
	storeClocksEvery = 30 * time.Second
	mostTries        = 256
	longestText      = 300
)

// Memory is what [Track] carries from one observation to the next. The zero value is a fresh start. It is a plain
// value that marshals to JSON, to be stored anywhere; with several controllers, store it by compare-and-set.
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
	// Kept equals At if Stall and the later fields of each Sighting are up to date. The first release moves At on, and
	// at most carries those along.
	Kept time.Time `json:"kept,omitzero"`
}

// current returns the memory without what its last writer did not keep up to date.
func (m Memory) current() Memory {
	if m.Kept.Equal(m.At) {
		return m
	}
	m.Kept, m.Stall, m.Members = m.At, Stall{}, slices.Clone(m.Members)
	for i := range m.Members {
		s := &m.Members[i]
		s.Failure, s.Hearsay, s.Draining, s.DrainFor, s.Disk = s.inherited(), false, false, 0, ""
	}
	return m
}

// A Sighting is what [Memory] keeps of one member.
type Sighting struct {
	Name     string        `json:"name,omitempty"`
	ID       string        `json:"id,omitempty"`
	Role     Role          `json:"role,omitempty"`
	Process  string        `json:"process,omitempty"`
	Revision string        `json:"revision,omitempty"`
	Health   Health        `json:"health,omitempty"`
	For      time.Duration `json:"for,omitempty"`
	Progress uint64        `json:"progress,omitempty"`

	// The fields from here on are valid only under [Memory.Kept].
	Failure Failure `json:"failure,omitzero"`
	// Hearsay says that only stale lists have had the member, so it may never have been one.
	Hearsay  bool          `json:"hearsay,omitempty"`
	Draining bool          `json:"draining,omitempty"`
	DrainFor time.Duration `json:"drainFor,omitempty"`
	// Disk is set for a newcomer that the cluster has yet to list. Without an ID, that tells one try from the next.
	Disk string `json:"disk,omitempty"`
}

// Tries counts the members that have failed in a row under one name.
type Tries struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Idle is the time since the last of them was removed.
	Idle time.Duration `json:"idle,omitempty"`
}

// Track folds an observation made at now into the memory. It returns the new memory, and the cluster with Pending,
// Tries, and each member's For, Failure and DrainFor filled in from it.
//
// Time during which nobody was observing does not count as time down: a gap of over two minutes adds nothing to the
// clock of a member that is not up. A member that is up, in the same process, before and after a gap counts as having
// been up throughout.
//
// A pending step is dropped once the observation shows it done, or void because its target is gone. If that happens
// (see [Memory.Landed]), observe again before deciding: part of this observation may date from before the step landed.
func Track(m Memory, c Cluster, now time.Time) (Memory, Cluster) {
	m = m.current()
	next := Memory{At: now}
	var elapsed time.Duration
	if !m.At.IsZero() {
		elapsed = now.Sub(m.At)
	}
	if elapsed < 0 {
		// Another controller's clock is ahead. Going back with ours would count the same time twice.
		if elapsed > -longestGap {
			next.At = m.At
		}
		elapsed = 0
	}
	c.Members = slices.Clone(c.Members)
	for i := range c.Members {
		if c.Members[i].outOfReach() {
			c.Members[i].Health = Unknown
		}
	}
	sighted := sight(&m, &c, elapsed)
	seen := sighted.seen
	next.Kept, next.Members = next.At, sighted.members
	if !sighted.advanced {
		next.Stall = m.Stall
	}
	next.Pending = stillPending(m.Pending, &c, elapsed)
	next.Tries = countTries(&m, &c, seen, elapsed)
	if c.Stale {
		// A stale list proves nothing about who has left, so the failures that the next good one shows still count.
		for k := range m.Members {
			if s := m.Members[k]; !seen[k] && s.ID != "" && s.Role != None && c.find(&Step{ID: s.ID}) < 0 {
				if s.Failure.Clock == ClockRunning {
					s.Failure.Clock = ClockPaused
				}
				next.Members = append(next.Members, s)
			}
		}
	}
	c.Pending, c.Tries = slices.Clone(next.Pending), slices.Clone(next.Tries)
	return next, c
}

func sightingKey(name, id string) string {
	if id == "" {
		return "\x00" + name
	}
	return id
}

// sightings are what one observation adds to a memory.
type sightings struct {
	members  []Sighting
	seen     []bool // for each of the old sightings, whether the cluster still has its member
	advanced bool   // the cluster has got somewhere
}

// sight sets the clocks of each member of c.
func sight(memory *Memory, c *Cluster, elapsed time.Duration) sightings {
	old := memory.Members
	var keys index
	keys.reserve(len(old))
	for k := range old {
		if key := sightingKey(old[k].Name, old[k].ID); keys.find(key) < 0 {
			keys.add(key, k)
		}
	}
	before := func(m *Member) *Sighting {
		if k := keys.find(sightingKey(m.Name, m.ID)); k >= 0 {
			return &old[k]
		}
		return nil
	}
	iv := interval{elapsed: elapsed, cluster: c, pending: memory.Pending, outage: isOutage(c, elapsed, before), running: runningRevisions(c.Members)}
	result := sightings{members: make([]Sighting, len(c.Members)), seen: make([]bool, len(old))}
	listed := make([]bool, len(old))
	for i := range c.Members {
		m := &c.Members[i]
		if k := keys.find(sightingKey(m.Name, m.ID)); k >= 0 {
			result.seen[k], listed[k] = m.inCluster(), true
		}
		s := iv.sighting(before(m), m)
		result.members[i], result.advanced = s, result.advanced || advanced(before(m), &s, c.Stale)
		if m.For, m.DrainFor, m.Failure = s.For, s.DrainFor, s.Failure; m.Health == Up {
			m.Failure = Failure{}
		}
	}
	for k := range old {
		gone := !listed[k] && !c.Stale && old[k].ID != "" && !old[k].Hearsay
		result.advanced = result.advanced || gone
	}
	slices.SortFunc(result.members, func(a, b Sighting) int {
		if a.Name != b.Name {
			return strings.Compare(a.Name, b.Name)
		}
		return strings.Compare(a.ID, b.ID)
	})
	return result
}

// sighting returns what to keep of a member. Old is nil at first sight.
func (iv *interval) sighting(old *Sighting, m *Member) Sighting {
	s := Sighting{Name: m.Name, ID: m.ID, Role: m.Role, Process: m.Process, Revision: m.Revision, Health: m.Health,
		Failure: iv.failure(old, m), Hearsay: iv.cluster.Stale && (old == nil || old.Hearsay), Draining: m.Drain == Draining}
	joining := m.Role == Learner && m.Health != Up
	if joining {
		s.Progress = m.Progress
	}
	if m.Role == None && m.ID == "" && m.Health != Absent {
		s.Disk = m.Disk
	}
	if old == nil {
		return s
	}
	if old.triesOn(m, iv.pending) && m.Health != Up && old.Health != Up {
		s.For = add(old.For, iv.observed())
	} else if s.For = old.clock(&s, iv.elapsed); joining {
		s.Progress = max(s.Progress, old.Progress)
	}
	if old.Draining && (s.Draining || iv.cluster.Stale) { // a stale list may not tell of drains
		s.Draining, s.DrainFor = true, add(old.DrainFor, iv.elapsed)
	}
	return s
}

// clock returns how long the member has been as it is now.
func (s *Sighting) clock(now *Sighting, elapsed time.Duration) time.Duration {
	if now.Health != Up && elapsed > longestGap {
		elapsed = 0
	}
	stalled := func(s *Sighting) bool { return s.Role == Learner && (s.Health == Down || s.Health == Lagging) }
	switch {
	case stalled(s) && stalled(now):
		// A learner in a crash loop changes its process and its health, and gets nowhere.
		if now.Progress > s.Progress || now.Revision != s.Revision {
			return 0
		}
	case now.Health != s.Health || now.Process != s.Process:
		return 0
	}
	return add(s.For, elapsed)
}

// add sums two durations without going negative, whatever a stored memory says.
func add(a, b time.Duration) time.Duration {
	const longest = 100 * 365 * 24 * time.Hour
	return min(min(max(a, 0), longest)+min(b, longest), longest)
}

func stillPending(old []Pending, c *Cluster, elapsed time.Duration) []Pending {
	var pending []Pending
	for _, p := range old {
		p.Age, p.Idle = add(p.Age, elapsed), add(p.Idle, elapsed)
		at, open := c.outstanding(&p.Step)
		// The host's word on its own processes holds even while the engine's list is stale.
		hostKnows := at >= 0 && (p.Step.Op == OpStart || p.Step.Op == OpRestart)
		expired := (p.Refused || !p.Step.Op.final()) && p.Idle > undoableFor
		if (open || c.Stale && !hostKnows) && !expired {
			pending = append(pending, p)
		}
	}
	return pending
}

// triesOn reports whether m is the newcomer of the sighting, still on the same try. In a crash loop its host gives it one
// process after another, and only a restart of ours begins a new try.
func (s *Sighting) triesOn(m *Member, pending []Pending) bool {
	sameNewcomer := s.Disk != "" && m.Disk == s.Disk && m.Role == None && m.ID == "" && m.Health != Absent && m.Revision == s.Revision
	restarted := m.Process != s.Process && slices.ContainsFunc(pending, func(p Pending) bool {
		return p.Step.Op == OpRestart && p.Step.Member == m.Name && !p.Refused
	})
	return sameNewcomer && !restarted
}

// gaveUp reports whether the sighting is of a blank process that was trying to join, and is gone without having joined.
// One that was restarted on another revision is still trying.
func (s *Sighting) gaveUp(c *Cluster, pending []Pending) bool {
	return s.ID == "" && s.Health != Absent && !slices.ContainsFunc(c.Members, func(m Member) bool {
		return m.Name == s.Name && (m.inCluster() || s.triesOn(&m, pending) || m.ID == "" && (m.Process == s.Process || m.Revision != s.Revision && m.Health != Absent))
	})
}

// countTries counts a failure for each member or newcomer that was not up when last seen, and is now out of the cluster.
func countTries(m *Memory, c *Cluster, seen []bool, elapsed time.Duration) []Tries {
	var tries []Tries
	for _, t := range m.Tries {
		if !slices.ContainsFunc(c.Members, func(o Member) bool {
			return o.Name == t.Name && o.inCluster() && o.Health == Up && o.For >= provenAfter
		}) {
			t.Idle = add(t.Idle, elapsed)
			tries = append(tries, t)
		}
	}
	for k := range m.Members {
		s := &m.Members[k]
		if c.Stale || seen[k] || s.Hearsay || s.Role == None && !s.gaveUp(c, m.Pending) || s.Health == Up || s.Health == Unknown || s.Name == "" {
			continue
		}
		failed := Tries{Name: s.Name, Count: 1}
		if at := slices.IndexFunc(tries, func(t Tries) bool { return t.Name == s.Name }); at >= 0 {
			failed.Count += tries[at].Count
			tries = slices.Delete(tries, at, at+1)
		}
		tries = append(tries, failed)
	}
	return tries[max(len(tries)-mostTries, 0):]
}
