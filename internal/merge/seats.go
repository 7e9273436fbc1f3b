package merge

import (
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// The seats are the last list of members that could be trusted. They tell the gate who may start, and stand in for the
// engine's list while there is none.

// updateSeats brings the seats up to date with the observation, and the IDs in the memory's pending steps with them.
func (f *facts) updateSeats(seats []seat.Seat, memory membership.Memory) ([]seat.Seat, membership.Memory) {
	if f.decision.Action == bootstrap.Adopt {
		seats = f.guessRoles(seats)
	}
	switch {
	case f.decision.Action == bootstrap.Refuse: // the cluster's identity is in doubt, so no list says anything
	case f.record.Phase == bootstrap.Claimed:
		seats = f.updateFounders(seats)
	case !f.formed():
	case f.view.Authoritative:
		seats, memory = f.seatListed(seats, memory)
		seats = f.seatUnlistedData(seats)
		seats = f.retire(seats, memory)
	case f.justAdopted(seats):
		seats, memory = f.seatListed(seats, memory) // even a stale list says more than the disks do
	}
	return seats, memory
}

// justAdopted reports whether the seats rest on the disks alone. After a recovery they do too, but then a stale list is
// that of the cluster which was lost.
func (f *facts) justAdopted(seats []seat.Seat) bool {
	return f.record.Recoveries == 0 && !slices.ContainsFunc(seats, func(s seat.Seat) bool { return s.Reached() != seat.Adopted })
}

// guessRoles gives adopted disks the roles that the goal has for their names, until the engine says better. One that the
// goal does not name may hold data, if the engine has such members.
func (f *facts) guessRoles(seats []seat.Seat) []seat.Seat {
	for i := range seats {
		if s, slot := &seats[i], f.host.slot(seats[i].Name); slot != nil {
			s.Role, s.HoldsData = roleOf(slot), slot.HoldsData
		} else {
			s.HoldsData = f.hasDataNodes()
		}
	}
	return seats
}

// reserve adds a seat, unless its name has one.
func reserve(seats []seat.Seat, s seat.Seat) []seat.Seat {
	if slices.ContainsFunc(seats, func(o seat.Seat) bool { return o.Name == s.Name }) {
		return seats
	}
	return append(seats, s)
}

// seatUnlistedData is for engines that drop dead nodes, whose list may never have had a node that has data. Its disk may
// have the only copy of something, so it gets a stand-in ID, and has to leave as a member does: drained first.
func (f *facts) seatUnlistedData(seats []seat.Seat) []seat.Seat {
	if !f.engine.DropsDead {
		return seats
	}
	// After a recovery, a disk without a seat is one of the lost cluster's.
	if f.record.Recoveries == 0 && f.hasDataNodes() {
		for i, held := range f.host.seatsByName(seats) {
			e := f.host.entries[i]
			if hasData := e.instance != nil && e.instance.Disk.Contents == bootstrap.Data; hasData && held == (seatsOfName{}) {
				seats = append(seats, seat.Adopt(e.name, membership.DataOnly, false))
			}
		}
	}
	for i := range seats {
		s := &seats[i]
		if unlisted := s.ID == "" && !s.IsOut(); unlisted && (s.Reached() == seat.Adopted || f.mayHaveComeAndGone(s)) {
			s.ID = seat.StandInID(s.Name)
			s.Activate()
		}
	}
	return seats
}

// mayHaveComeAndGone reports whether a newcomer that the goal no longer wants may have joined, taken data and dropped out
// again, all between two observations.
func (f *facts) mayHaveComeAndGone(s *seat.Seat) bool {
	if s.Stamp() == "" || !s.HasData() || f.host.slot(s.Name) != nil {
		return false
	}
	e := f.about(s.Name)
	return e.Disk.Contents != bootstrap.Empty && !stored(s).DiskLost(e)
}

// closeGateToLeavers keeps a member from starting while its removal is pending, in an engine that a start would bring it
// back into. It would be given data or a vote, and then the removal would land.
func (f *facts) closeGateToLeavers(seats []seat.Seat, pending []membership.Pending) []seat.Seat {
	if !f.engine.DropsDead {
		return seats
	}
	for i := range seats {
		s := &seats[i]
		if slices.ContainsFunc(pending, func(p membership.Pending) bool { return !p.Refused && f.shutsOut(&p.Step, s) }) {
			s.Leave()
		} else {
			s.Stay()
		}
	}
	return seats
}

// shutsOut reports whether the seat's member must not start while the step is pending.
func (f *facts) shutsOut(step *membership.Step, s *seat.Seat) bool {
	switch step.Op {
	case membership.OpStop:
		return step.ID == s.MemberID()
	case membership.OpRemove:
		// Without a leader the removal cannot land, and an election may need this vote.
		voteNeeded := !f.view.Authoritative && s.Role == membership.Voter && !s.HoldsData
		return step.ID == s.MemberID() && !voteNeeded
	case membership.OpDelete:
		return step.ID == "" && step.Member == s.Name
	default:
		return false
	}
}
