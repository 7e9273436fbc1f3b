package membership

import (
	"cmp"
	"slices"
)

// A revision that we have just rolled out says nothing about a member that fails on it. The rules in this file keep such
// a member's disk, and stop the roll at it.

// A revisionSet holds revisions by the kind of member that has them. One that runs on a data node may still fail on a
// voter, which has other settings.
type revisionSet map[revisionKey]bool

type revisionKey struct {
	revision string
	dataOnly bool
}

func (s revisionSet) add(revision string, role Role) {
	s[revisionKey{revision, role == DataOnly}] = true
}

func (s revisionSet) has(revision string, role Role) bool {
	return revision != "" && s[revisionKey{revision, role == DataOnly}]
}

// runningRevisions returns the revisions that are proven, because a member is up on them.
func runningRevisions(members []Member) revisionSet {
	running := revisionSet{}
	for i := range members {
		if m := &members[i]; m.Health == Up && m.inCluster() && !running.has(m.Revision, m.Role) {
			running.add(m.Revision, m.Role)
		}
	}
	return running
}

// revisions is what the planner knows of the revisions in a cluster. Each set is worked out when it is first needed.
type revisions struct {
	running, awaited revisionSet
	data             *dataRevisions
	moves            *moves
	// forbidden is set, once judged is, if the goal's revision must not follow those that run.
	forbidden *Refusal
	judged    bool
}

// proven reports whether a member like that one is up on the revision.
func (p *planner) proven(revision string, role Role) bool {
	if p.revisions.running == nil {
		p.revisions.running = runningRevisions(p.c.Members)
	}
	return p.revisions.running.has(revision, role)
}

// rollingOut reports whether a member that is up has yet to be restarted onto the revision.
func (p *planner) rollingOut(revision string, role Role) bool {
	if p.revisions.awaited == nil {
		p.revisions.awaited = revisionSet{}
		for i := range p.observed {
			m := &p.c.Members[i]
			if m.Health != Up || !m.inCluster() {
				continue
			}
			if p.outdated(i) {
				p.revisions.awaited.add(p.revision(i), m.Role)
			}
			// A voter that waits for the data nodes is not outdated, and still has the roll ahead of it.
			if want := p.goalRevision(i); p.votersGoLast(i, want) != "" {
				p.revisions.awaited.add(want, m.Role)
			}
		}
	}
	return p.revisions.awaited.has(revision, role)
}

// blamesRevision is rule 12, with awaitsProof: a member that fails on a revision which runs nowhere keeps its disk.
// Otherwise a typo in a flag has one member after another restarted, found dead, removed and deleted.
//
// It reports whether member i is not up, and its revision may be the reason.
func (p *planner) blamesRevision(i int) bool {
	m := &p.c.Members[i]
	switch {
	case m.Health == Up, m.Revision == "", m.Revision == m.Failure.LastGood, p.proven(m.Revision, m.Role):
		return false
	case m.Failure.LastGood != "", m.Failure.Unversioned:
		return true
	}
	// Nobody has seen it up. Its revision is new if the others are being moved to it, or if the goal has moved on from it.
	return m.Role == Voter && (p.rollingOut(m.Revision, m.Role) || p.outdated(i) || p.isToChange(i))
}

// goalRevision returns the revision that the goal has for member i.
func (p *planner) goalRevision(i int) string {
	if k := p.intents[i].slot; k >= 0 && p.goal.Members[k].Revision != "" {
		return p.goal.Members[k].Revision
	}
	return p.goal.Revision
}

// revision returns the revision that member i should run now.
func (p *planner) revision(i int) string {
	want := p.goalRevision(i)
	if kept := cmp.Or(p.keepsOffForbidden(i, want), p.votersGoLast(i, want), p.comesBackWhereListed(i, want)); kept != "" {
		return kept
	}
	if m := &p.c.Members[i]; p.goesBack(m, want) {
		return m.Failure.LastGood
	}
	return want
}

// goesBack is for a member that was failing before the goal's revision came, and that it has not cured. Either the member
// is dead, or it has recovered and the revision cannot run. Only another try on its last good revision tells which.
func (p *planner) goesBack(m *Member, want string) bool {
	f := &m.Failure
	if !f.Predates || m.Ephemeral {
		return false
	}
	if knownToRun := want == "" || want == f.LastGood || p.proven(want, m.Role); knownToRun {
		return false
	}
	if f.Tried == want {
		return m.Revision != want // it stays there; if it is on the goal's again, the host cannot take it back
	}
	return m.Revision == want && p.overdue(m)
}

func (p *planner) outdated(i int) bool {
	have := p.c.Members[i].Revision
	if have == "" {
		return false
	}
	want := p.revision(i)
	return have != want && want != ""
}

// revisionFails is the verdict on a member that has had its time on a revision which runs nowhere.
func revisionFails(m *Member) *Refusal {
	return blocked(ReasonRevisionFails, m.condition()+", and no member runs on its revision "+m.Revision+
		". It keeps its disk. Roll the revision back; or, if the member itself is at fault, list its ID "+m.ID+" under Replace.")
}

// awaitsProof is rule 12, with blamesRevision: a working member stays off a revision that runs nowhere, while another
// member is trying it. Rule 3 alone would not stop the roll at a newcomer that cannot start, since that is not a voter
// yet.
func (p *planner) awaitsProof(i int) *Refusal {
	m, revision := &p.c.Members[i], p.revision(i)
	if p.proven(revision, m.Role) || p.finishes(OpRestart, i) {
		return nil
	}
	var firstToTry *Member
	for j := range p.c.Members {
		if sameKind := (p.role(j) == DataOnly) == (m.Role == DataOnly); j != i && sameKind && p.isTrying(j, revision) {
			firstToTry = lower(firstToTry, &p.c.Members[j])
		}
	}
	if firstToTry == nil {
		return nil
	}
	return wait(ReasonMemberNotUp, doing(OpRestart, m)+" must wait until revision "+revision+" has run on "+firstToTry.label()+": "+
		firstToTry.condition()+". Find out why, or roll the revision back.")
}

// isTrying reports whether member j is trying the revision, or is a newcomer that is about to.
func (p *planner) isTrying(j int, revision string) bool {
	m := &p.c.Members[j]
	switch {
	case !p.intents[j].fills, m.Health == Up, p.goalRevision(j) != revision:
		return false
	case m.isLasting():
		newToIt := m.Revision == revision && m.Failure.LastGood != revision
		return newToIt && p.stays(j) && m.Health != Lagging
	case m.Health != Absent:
		return m.Revision == revision
	case m.Role == None && p.role(j) == Voter && p.census.full():
		return false // it waits for a shrink, which may be waiting for this restart
	}
	begun := m.Role == Learner || p.tries[m.Name].Count > 0 || slices.ContainsFunc(p.c.Pending, func(o Pending) bool {
		return o.Step.Member == m.Name && o.Step.Op.isAny(OpAdd, OpStart)
	})
	return begun && p.hold(OpStart, m.Name) == nil
}
