package membership

import (
	"cmp"
	"slices"
	"time"
)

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
	// Unconfirmed says that only stale lists have had the member, so it may never have been one.
	Unconfirmed bool          `json:"unconfirmed,omitempty"`
	Draining    bool          `json:"draining,omitempty"`
	DrainFor    time.Duration `json:"drainFor,omitempty"`
	Demoted     bool          `json:"demoted,omitempty"`
	// WakeWithin is what is left of the time that a member which has been put to sleep has to come up in.
	WakeWithin time.Duration `json:"wakeWithin,omitempty"`
	// Version is the last that a voter or a learner has told.
	Version string `json:"version,omitempty"`
	// Disk is set for a newcomer that the cluster has yet to list. Without an ID, that tells one try from the next.
	Disk string `json:"disk,omitempty"`
	// MovingTo is as in [Member].
	MovingTo string `json:"movingTo,omitempty"`
}

// A sightingKey finds a member again: by its ID or, while it has none, by its name.
type sightingKey struct{ id, name string }

func keyOf(name, id string) sightingKey {
	if id != "" {
		return sightingKey{id: id}
	}
	return sightingKey{name: name}
}

// sightings are what one observation adds to a memory.
type sightings struct {
	members  []Sighting
	still    []bool // for each of the old sightings, whether the cluster still has its member
	advanced bool   // the cluster has got somewhere
}

// sight sets the clocks of each member of c.
func sight(memory *Memory, c *Cluster, elapsed time.Duration) sightings {
	old := memory.Members
	positions := make(map[sightingKey]int, len(old))
	for k := len(old) - 1; k >= 0; k-- { // of two with one key, the first counts
		positions[keyOf(old[k].Name, old[k].ID)] = k
	}
	result := sightings{members: make([]Sighting, len(c.Members)), still: make([]bool, len(old))}
	before, found := make([]*Sighting, len(c.Members)), make([]bool, len(old))
	for i := range c.Members {
		m := &c.Members[i]
		if k, ok := positions[keyOf(m.Name, m.ID)]; ok {
			before[i], found[k], result.still[k] = &old[k], true, m.inCluster()
		}
	}
	iv := interval{elapsed: elapsed, cluster: c, pending: memory.Pending, outage: isOutage(c, elapsed, before), running: runningRevisions(c.Members)}
	for i := range c.Members {
		m, s := &c.Members[i], &result.members[i]
		*s = iv.sighting(before[i], m)
		result.advanced = result.advanced || advanced(before[i], s, c.Stale)
		m.Demoted, m.Waking, m.Version = m.Demoted || s.Demoted, s.WakeWithin > 0, cmp.Or(m.Version, s.Version)
		m.MovingTo = s.MovingTo
		if m.For, m.DrainFor, m.Failure = s.For, s.DrainFor, s.Failure; m.Health == Up {
			m.Failure = Failure{}
		}
	}
	for k := range old {
		if wasReal := old[k].ID != "" && !old[k].Unconfirmed; wasReal && !found[k] && !c.Stale {
			result.advanced = true // it has left
		}
	}
	slices.SortFunc(result.members, func(a, b Sighting) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return result
}

// sighting returns what to keep of a member. Old is nil at first sight.
func (iv *interval) sighting(old *Sighting, m *Member) Sighting {
	s := Sighting{Name: m.Name, ID: m.ID, Role: m.Role, Process: m.Process, Revision: m.Revision, Health: m.Health,
		Failure: iv.failure(old, m), Unconfirmed: iv.cluster.Stale && (old == nil || old.Unconfirmed), Draining: m.Drain == Draining}
	joining := m.Role == Learner && m.Health != Up
	if joining {
		s.Progress = m.Progress
	}
	if m.isBlankProcess() {
		s.Disk = m.Disk
	}
	if m.Role != DataOnly {
		s.Version = m.Version
	}
	if s.MovingTo = iv.movingTo(old, m); old == nil {
		return s
	}
	s.Version, s.WakeWithin = cmp.Or(s.Version, old.Version), iv.wakeWithin(old, m)
	wasVoter := old.Role == Voter && !old.Unconfirmed
	s.Demoted = m.Role == Learner && (wasVoter || old.Demoted)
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
