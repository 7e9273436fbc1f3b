package membership

import (
	"slices"
	"time"
)

// A Failure is what [Track] has seen of one member ID since it was last up. Pass it on as it is.
//
// Its clock runs across processes, because a member in a crash loop gets a new one at every try. It runs only while the
// cluster has quorum and the member is down, or lags without progress. It starts again from zero when the member is up,
// when quorum returns, and when the member is given another revision or address.
type Failure struct {
	// Clock is empty if nobody keeps one. Member.For then stands in for it.
	Clock Clock `json:"clock,omitempty"`
	// For is the time on the clock, which Policy.ReplaceAfter and Policy.JoinTimeout are compared with.
	For time.Duration `json:"for,omitempty"`
	// Excused is the time spent on the snapshot that is now on its way. It goes on the clock if that attempt fails.
	Excused time.Duration `json:"excused,omitempty"`
	// Progress is the highest Member.Progress that has been seen, and Snapshot the last that was being sent.
	Progress uint64   `json:"progress,omitempty"`
	Snapshot Snapshot `json:"snapshot,omitzero"`

	// Restarts counts the processes that have come and gone, and Idle is the time since the last went.
	Restarts int           `json:"restarts,omitempty"`
	Idle     time.Duration `json:"idle,omitempty"`

	// Revision is that of its last process, which the clock is for. LastGood is the last that is known to have run, if any is.
	Revision string `json:"revision,omitempty"`
	LastGood string `json:"lastGood,omitempty"`
	// Unversioned says that the member had no revision when it was last up, so that LastGood cannot name it.
	Unversioned bool `json:"unversioned,omitempty"`
	// Predates says that the member was failing on LastGood already, so a later revision is not the first cause.
	Predates bool `json:"predates,omitempty"`
	// Tried is a revision that did not cure it, and from which it was taken back to LastGood.
	Tried string `json:"tried,omitempty"`
}

// Clock is the state of a failure clock.
type Clock string

// The states of a failure clock.
const (
	ClockRunning Clock = "running"
	ClockPaused  Clock = "paused"
)

// failingFor returns the time on the member's failure clock.
func (m *Member) failingFor() time.Duration {
	if m.Failure.Clock == "" {
		return m.For
	}
	return m.Failure.For
}

// failing reports whether the member's present state counts toward its replacement.
func (m *Member) failing() bool {
	switch m.Failure.Clock {
	case ClockRunning:
		return true
	case ClockPaused:
		return false
	}
	if m.Role == Voter {
		return m.Health == Down && m.Exit != Ended
	}
	return m.isUnwell()
}

// An interval is the time between two observations, with what holds for the whole cluster at its end.
type interval struct {
	elapsed time.Duration
	cluster *Cluster
	pending []Pending // at its start
	outage  bool      // the cluster is known to have no quorum
	running revisionSet
}

// observed returns the part of the interval that counts. Nobody knows what happened in a long gap.
func (iv *interval) observed() time.Duration {
	if iv.elapsed > longestGap {
		return 0
	}
	return iv.elapsed
}

// isOutage tells a cluster without quorum from an observation that merely failed. In both the list is stale. It takes it for
// an outage if a voter that was well has now failed, or if a voter has been silent for longSilence.
//
// Before has the last sighting of each member, or nil.
func isOutage(c *Cluster, elapsed time.Duration, before []*Sighting) bool {
	if !c.Stale {
		return false
	}
	for i, old := range before {
		switch m := &c.Members[i]; {
		case m.Role != Voter || m.Health == Up:
		case m.Health == Unknown:
			if old != nil && old.Health == Unknown && add(old.For, elapsed) >= longSilence {
				return true
			}
		case old == nil || old.Failure.For == 0:
			return true
		}
	}
	return false
}

const longSilence = 30 * time.Second

// failure carries a member's Failure over the interval. Old is nil at first sight.
func (iv *interval) failure(old *Sighting, m *Member) Failure {
	if !m.inCluster() {
		return Failure{}
	}
	var f Failure
	if old != nil {
		f = old.Failure
		f.For, f.Restarts = max(f.For, 0), max(f.Restarts, 0) // whatever a stored memory says
		f.LastGood = old.lastGood(iv.elapsed)
	}
	if m.Health == Up {
		if f.LastGood == m.Revision || m.Role == DataOnly {
			return Failure{}
		}
		return Failure{LastGood: f.LastGood} // until it has stayed up on its new revision
	}
	if old != nil {
		f.countRestarts(old, m, iv.elapsed)
		f.Unversioned = f.Unversioned || old.Health == Up && old.Revision == ""
	}
	if m.Role == DataOnly {
		// It is never replaced for being down, so it needs no clock. A record must have room for a thousand of these.
		return Failure{Restarts: f.Restarts, Idle: f.Idle}
	}
	wasRunning := f.Clock == ClockRunning
	clusterIsAtFault := iv.cluster.Stale || iv.cluster.BadCertificate != ""
	explained := clusterIsAtFault || m.Reserved != "" || m.Unplaced
	if f.Clock = ClockPaused; !explained && f.counts(m) {
		f.Clock = ClockRunning
	}
	// A member in a crash loop may be caught between two processes.
	stillFails := f.Clock == ClockRunning || m.Health == Absent && !explained
	switch progress := f.judgeProgress(old, m, iv.elapsed); {
	case progress == steadyProgress:
		f.For, f.Excused = 0, 0
	case progress == someProgress:
	case wasRunning && stillFails:
		f.advance(m, iv.observed())
	}
	if f.Progress = max(f.Progress, m.Progress); m.Snapshot.Sending {
		f.Snapshot = m.Snapshot
	}
	if f.noteRevision(old, m, iv); old != nil && f.Revision == "" {
		f.Revision = old.Revision // it has no process now, and the next may have to be like the last
	}
	if iv.outage || iv.readdresses(m) {
		f.For, f.Excused = 0, 0
	}
	return f
}

// lastGood returns the last revision that ran. A member that was up on a new one only briefly has not shown that it runs.
func (s *Sighting) lastGood(elapsed time.Duration) string {
	if s.Health == Up && (s.Failure.LastGood == "" || add(s.For, elapsed) >= provenAfter) {
		return s.Revision
	}
	return s.Failure.LastGood
}

func (f *Failure) countRestarts(old *Sighting, m *Member, elapsed time.Duration) {
	// It goes by the end of the old process, since the member may be seen without one before the next.
	processGone := old.Process != "" && m.Process != old.Process
	// A holder of data counts even the process that was up, which tells one that is on its way back from one that is dead.
	counts := old.Health != Up || m.Role == DataOnly
	switch {
	case processGone && counts:
		f.Restarts, f.Idle = min(f.Restarts+1, mostRestarts), 0
	case f.Restarts > 0:
		f.Idle = add(f.Idle, elapsed)
	}
}

// mostRestarts is as far as restarts are counted. The pause before the next has reached its limit by then.
const mostRestarts = 8

// counts reports whether the member's state is evidence against it.
func (f *Failure) counts(m *Member) bool {
	switch m.Health {
	case Down:
		return m.Exit != Ended || m.Ephemeral || f.Restarts > 0 // a process that has ended may need nothing but a successor
	case Lagging:
		return m.Role == Learner || m.Progress > 0 || m.Snapshot.Sending
	default:
		return false
	}
}

// advance puts the time on the clock, unless a snapshot has been flowing to the member all along.
func (f *Failure) advance(m *Member, elapsed time.Duration) {
	now, before := m.Snapshot, f.Snapshot
	switch {
	case !now.Sending:
		f.For = add(f.For, elapsed)
	case before.Sending && now.Failures != before.Failures:
		f.For, f.Excused = add(add(f.For, f.Excused), elapsed), 0
	case now.Heard == before.Heard:
		f.For = add(f.For, elapsed) // the member is frozen, and its connection has yet to time out
	default:
		f.Excused = add(f.Excused, elapsed)
	}
}

// A progress is what a member has gained over one interval, as far as it speaks for the member.
type progress int

const (
	noProgress     progress = iota
	someProgress            // the interval does not count against it
	steadyProgress          // it is catching up, and its clock starts anew
)

// steadyAfter is how long a voter must have answered in one process for its progress to clear its record.
const steadyAfter = time.Minute

// judgeProgress tells a voter that is catching up from one in a crash loop, which may apply a few entries in each of its
// lives. That may be inside one process, as the host sees it: a pod keeps its UID while its container crashes.
func (f *Failure) judgeProgress(old *Sighting, m *Member, elapsed time.Duration) progress {
	switch {
	case old == nil, m.Progress <= f.Progress:
		return noProgress
	case m.Role == Learner:
		return steadyProgress
	case f.Progress == 0, m.Process != old.Process:
		return noProgress
	case old.Health == Lagging && m.Health == Lagging && add(old.For, elapsed) >= steadyAfter:
		return steadyProgress
	}
	return someProgress
}

// noteRevision gives each revision a clock of its own: time spent failing on one says nothing about another.
func (f *Failure) noteRevision(old *Sighting, m *Member, iv *interval) {
	if f.LastGood == "" && m.Role == Voter && iv.running.has(m.Revision, m.Role) {
		f.LastGood = m.Revision // we never saw it up, but others run on what it has
	}
	if old != nil && f.Revision != f.LastGood && iv.tookBack(old, m, f.LastGood) {
		f.Tried = f.Revision
	}
	if m.Revision != "" && m.Revision != f.Revision {
		f.Revision, f.For, f.Excused = m.Revision, 0, 0
	}
	fails := f.Clock == ClockRunning || m.Health == Down
	askedToStop := m.Exit == Stopping || iv.restarts(m)
	if onLastGood := f.Revision != "" && f.Revision == f.LastGood; onLastGood && fails && !askedToStop {
		f.Predates = true
	}
}

// restarts reports whether we have asked for a restart of the member. Its old process may be seen down before the new one
// is there, and that is no failure on the old revision.
func (iv *interval) restarts(m *Member) bool {
	return slices.ContainsFunc(iv.pending, func(p Pending) bool { return p.mayRestart(m) })
}

// readdresses reports whether the member is getting another address, at which it has its time anew.
func (iv *interval) readdresses(m *Member) bool {
	return slices.ContainsFunc(iv.pending, func(p Pending) bool { return p.Step.Op == OpReaddress && p.Step.ID == m.ID && !p.Refused })
}

func (p *Pending) mayRestart(m *Member) bool {
	return p.Step.Op == OpRestart && p.Step.ID == m.ID && !p.Refused
}

// tookBack reports whether a restart of the member onto that revision has landed. It goes by the step and not by the new
// process, because a host that starts processes on its own may put it on the goal's revision again.
func (iv *interval) tookBack(old *Sighting, m *Member, revision string) bool {
	replaced := old.Process != m.Process || old.Revision != m.Revision
	return replaced && revision != "" && slices.ContainsFunc(iv.pending, func(p Pending) bool {
		return p.mayRestart(m) && p.Step.Revision == revision
	})
}

// inherited returns the Failure of a sighting whose last writer kept none. All that it knew is Sighting.For.
func (s *Sighting) inherited() Failure {
	if s.Health == Up || s.Role == None || s.Role == DataOnly {
		return Failure{}
	}
	f := Failure{Clock: ClockPaused, Revision: s.Revision, Progress: s.Progress}
	if s.Health == Down || s.Health == Lagging && s.Role == Learner {
		f.Clock, f.For = ClockRunning, s.For
	}
	return f
}

// withoutTimes returns what is left of a Failure to compare, once all that Track can work out again is taken away.
func (f Failure) withoutTimes() Failure {
	if f.Clock == "" {
		f.LastGood = ""
	}
	f.For, f.Excused, f.Idle, f.Snapshot.Heard = 0, 0, 0, 0
	return f
}
