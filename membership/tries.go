package membership

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Tries counts the members that have failed in a row under one name.
type Tries struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Idle is the time since the last of them was removed.
	Idle time.Duration `json:"idle,omitempty"`
}

const (
	mostTries      = 256 // names, in one memory
	longestBackoff = 10 * time.Minute
)

// triesBackOff is rule 5, with learnerHasCaughtUp: the tries at one name back off, and stop at MaxRetries. Each copies the
// whole database from the leader, so a newcomer that can never join would otherwise wear the cluster out.
func (p *planner) triesBackOff(m *Member) *Refusal {
	tries := p.tries[m.Name]
	if tries.Count > p.policy.MaxRetries {
		return tooManyTries(m, tries)
	}
	left := backoff(tries.Count) - tries.Idle
	if left <= 0 {
		return nil
	}
	r := wait(ReasonBackingOff, fmt.Sprintf("%d members named %s have failed; the next is tried in %s.", tries.Count, m.Name, brief(left)))
	r.RetryAfter = left
	return r
}

// backoff returns how long a name rests after so many failures.
func backoff(failures int) time.Duration {
	if failures < 2 {
		return 0
	}
	return min(30*time.Second<<min(failures-2, 5), longestBackoff)
}

func tooManyTries(m *Member, tries Tries) *Refusal {
	return blocked(ReasonTooManyTries, fmt.Sprintf(
		"%d members named %s have failed in a row. Find out why, then change the goal or raise MaxRetries.", tries.Count, m.Name))
}

func (p *planner) hasTriesLeft(m *Member) bool { return p.tries[m.Name].Count < p.policy.MaxRetries }

// indexTries keeps the gravest entry of each name, whatever their order.
func (p *planner) indexTries() {
	p.tries = map[string]Tries{}
	for _, t := range p.c.Tries {
		if old, ok := p.tries[t.Name]; !ok || cmp.Or(t.Count-old.Count, cmp.Compare(old.Idle, t.Idle)) > 0 {
			p.tries[t.Name] = t
		}
	}
}

// joinHasStalled reports whether member i is a newcomer that the engine has yet to list, and has had its time.
func (p *planner) joinHasStalled(i int) bool {
	m := &p.c.Members[i]
	wanted := p.intents[i].fills && !m.Unplaced
	return wanted && p.onTrial(m) && p.timedOut(m)
}

// retriesJoin reports whether such a newcomer is deleted, to be tried again on a new disk.
func (p *planner) retriesJoin(i int) bool { return p.joinHasStalled(i) && !p.wouldHoldData(i) }

// restartsJoin reports whether it is restarted instead. One that would hold data may have been in the cluster between two
// observations, and have the only copy of something.
func (p *planner) restartsJoin(i int) bool {
	m := &p.c.Members[i]
	if !p.joinHasStalled(i) || !p.wouldHoldData(i) {
		return false
	}
	return m.Process != "" && !m.Ephemeral && p.hasTriesLeft(m)
}

func (p *planner) wouldHoldData(i int) bool {
	mayHaveJoined := p.policy.Engine.JoinsByItself()
	return mayHaveJoined && (p.role(i) != Voter || p.goal.Members[p.intents[i].slot].HoldsData)
}

// countTries counts a failure for each member or newcomer that was not up when last seen, and is now out of the cluster.
// Still has, for each of the memory's sightings, whether the cluster still has its member.
func countTries(m *Memory, c *Cluster, still []bool, elapsed time.Duration) []Tries {
	var tries []Tries
	for _, t := range m.Tries {
		if !anyMember(c.Members, func(o *Member) bool { return o.Name == t.Name && o.hasProvenItself() }) {
			t.Idle = add(t.Idle, elapsed)
			tries = append(tries, t)
		}
	}
	for k := range m.Members {
		s := &m.Members[k]
		if c.Stale || still[k] || !s.wasAFailedTry(c, m.Pending) {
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

func (m *Member) hasProvenItself() bool {
	return m.inCluster() && m.Health == Up && m.For >= provenAfter
}

// wasAFailedTry reports whether a sighting that the cluster does not have counts against its name.
func (s *Sighting) wasAFailedTry(c *Cluster, pending []Pending) bool {
	switch {
	case s.Name == "", s.Unconfirmed, s.Health == Up, s.Health == Unknown:
		return false
	case s.Role != None:
		return true
	}
	wasJoining := s.ID == "" && s.Health != Absent
	return wasJoining && !anyMember(c.Members, func(m *Member) bool { return m.Name == s.Name && s.goesOnAs(m, pending) })
}

// goesOnAs reports whether the blank process of the sighting has joined as m, or is still trying to. One that was restarted
// on another revision is still trying.
func (s *Sighting) goesOnAs(m *Member, pending []Pending) bool {
	revised := m.Revision != s.Revision && m.Health != Absent
	stillBlank := m.ID == "" && (m.Process == s.Process || revised)
	return m.inCluster() || stillBlank || s.triesOn(m, pending)
}

// triesOn reports whether m is the newcomer of the sighting, still on the same try. In a crash loop its host gives it one
// process after another, and only a restart of ours begins a new try.
func (s *Sighting) triesOn(m *Member, pending []Pending) bool {
	sameDisk := s.Disk != "" && m.Disk == s.Disk
	if !sameDisk || !m.isBlankProcess() || m.Revision != s.Revision {
		return false
	}
	return m.Process == s.Process || !slices.ContainsFunc(pending, func(p Pending) bool {
		return p.Step.Op == OpRestart && p.Step.Member == m.Name && !p.Refused
	})
}
