package membership

import (
	"cmp"
	"time"
)

// The names for the states that a member can be in.

func (m *Member) inCluster() bool { return m.Role != None }

// isRemains reports whether m is what a removed member has left on the host.
func (m *Member) isRemains() bool { return m.Role == None && m.ID != "" }

// isBlankProcess reports whether m has been started, and has never been in the cluster.
func (m *Member) isBlankProcess() bool { return m.Role == None && m.ID == "" && m.Health != Absent }

func (m *Member) isUpVoter() bool { return m.Role == Voter && m.Health == Up }
func (m *Member) leads() bool     { return m.Leader && m.Health == Up }

// hasVoted reports whether the member is a voter, or was one until the engine demoted it.
func (m *Member) hasVoted() bool { return m.Role == Voter || m.Role == Learner && m.Demoted }

// hasProcess reports whether the host has one for the member. A blank one that the gate keeps waiting counts as Absent.
func (m *Member) hasProcess() bool { return m.Process != "" || m.Health != Absent }

// lastRevision returns the revision of the member's process, or of its last if it has none.
func (m *Member) lastRevision() string { return cmp.Or(m.Revision, m.Failure.Revision) }

// isGone reports whether the member is known not to run.
func (m *Member) isGone() bool { return m.Health == Down || m.Health == Absent }

// answers reports whether the member's process is known to have come up, though it may have yet to catch up.
func (m *Member) answers() bool { return m.Health == Up || m.Health == Lagging }

// isUnwell reports whether the member has a process, and is known not to be up.
func (m *Member) isUnwell() bool { return m.Health == Down || m.Health == Lagging }

// hasData reports whether the member has a share of the data, which may be nowhere else.
func (m *Member) hasData() bool { return m.Role == DataOnly || m.HoldsData && m.inCluster() }

// isLasting reports whether the member has a vote or data. The cluster loses nothing with a learner or a blank process.
func (m *Member) isLasting() bool { return m.Role == Voter || m.Role == DataOnly }

// hasBegunToLeave reports whether the engine has been asked to take its vote or its data.
func (m *Member) hasBegunToLeave() bool { return m.Excluded || m.Drain != NotDraining }

// works reports whether the member runs its engine, though it may have yet to catch up.
func (m *Member) works() bool {
	catchingUp := m.Health == Lagging && !m.failing()
	return m.inCluster() && (m.Health == Up || catchingUp)
}

// outOfReach reports whether the member is down only in our eyes.
func (m *Member) outOfReach() bool { return m.Health == Down && m.Witness == Heard && m.Exit != Ended }

// heardOnly reports whether the leader hears the member, and we do not.
func (m *Member) heardOnly() bool { return m.Health == Unknown && m.Witness == Heard }

// runsUnchecked reports whether the member is known to be at work, though no step may rely on it.
func (m *Member) runsUnchecked() bool {
	return m.heardOnly() || m.Health == Unknown && m.mayGoAtAnyMoment()
}

func (m *Member) mayGoAtAnyMoment() bool { return m.Exit == Stopping || m.Reserved != "" }

// isBeingRestarted reports whether the member is between two processes, or has had the new one for a moment only.
func (m *Member) isBeingRestarted() bool {
	justRestarted := m.Failure.Restarts == 1 && m.Failure.Idle < time.Minute
	return m.Exit == Stopping || justRestarted
}

// diskLost reports whether the member can never run again under its ID. Member.Wiped comes from package bootstrap. A
// learner that has yet to be started has no disk to lose.
func (m *Member) diskLost() bool {
	wentWithProcess := m.Ephemeral && (m.Health == Absent || m.Exit == Ended)
	return m.Wiped || wentWithProcess && m.isLasting()
}

// needsDrain reports whether removing the member could lose data.
func (m *Member) needsDrain() bool {
	dataIsGone := m.Health != Up && m.diskLost()
	return m.hasData() && m.Drain != Drained && !dataIsGone
}

// lowestThat returns the first member, in the order of the names, that passes the filter, or nil.
func lowestThat(members []Member, filter func(*Member) bool) *Member {
	var found *Member
	for i := range members {
		if filter(&members[i]) {
			found = lower(found, &members[i])
		}
	}
	return found
}

func anyMember(members []Member, filter func(*Member) bool) bool {
	for i := range members {
		if filter(&members[i]) {
			return true
		}
	}
	return false
}
