package quorate

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// The record's seats are the last list of members that could be trusted. They tell the gate who may start, and stand in
// for the engine's list while there is none.

// syncSeats brings the seats up to date with the observation.
func (rd *round) syncSeats(goal *membership.Goal) {
	rec := &rd.next.Bootstrap
	rec.Seats = slices.Clone(rec.Seats)
	if rd.verdict.Action == bootstrap.Adopt || rec.Phase == bootstrap.Claimed {
		rd.guessRoles(goal)
	}
	switch {
	case rec.Phase == bootstrap.Claimed:
		rd.noteUsed()
		rd.seatEarlyJoiners(goal)
	case rec.Phase != bootstrap.Formed:
	case rd.view.Authoritative:
		rd.enrol()
		rd.seatUnheard(goal)
		rd.retire()
	case rec.Recoveries == 0 && !slices.ContainsFunc(rec.Seats, func(s bootstrap.Seat) bool { return !s.Adopted }):
		rd.enrol() // after an adoption, even a stale list says more than the disks do
	}
}

// guessRoles gives founders and adopted disks the roles that the goal has for their names, until the engine says better.
// An adopted one that the goal does not name may hold data, if the engine has such members.
func (rd *round) guessRoles(goal *membership.Goal) {
	for i := range rd.next.Bootstrap.Seats {
		s := &rd.next.Bootstrap.Seats[i]
		switch k := slices.IndexFunc(goal.Members, func(slot membership.Slot) bool { return slot.Name == s.Name }); {
		case rd.verdict.Action != bootstrap.Adopt:
			s.HoldsData = s.HoldsData || k >= 0 && goal.Members[k].HoldsData
		case k >= 0:
			s.Role, s.HoldsData = cmp.Or(goal.Members[k].Role, membership.Voter), goal.Members[k].HoldsData
		default:
			s.HoldsData = rd.engine.HasRole != nil && rd.engine.HasRole(membership.DataOnly)
		}
	}
}

// noteUsed marks the founders that have run, so that one whose data is deleted and whose stamp is spared cannot found again.
func (rd *round) noteUsed() {
	for i := range rd.next.Bootstrap.Seats {
		s := &rd.next.Bootstrap.Seats[i]
		e := rd.about(s.Name)
		s.Used = s.Used || s.Stamp != "" && (e.Disk.Contents == bootstrap.Data && !e.Disk.NoLog || e.ClusterID != "")
	}
}

// seatEarlyJoiners lets the other members start beside the founders, where an engine is founded by a few and forms only
// when others have registered with them.
func (rd *round) seatEarlyJoiners(goal *membership.Goal) {
	if rd.engine.MaxFounders == 0 || !rd.engine.JoinsByItself() {
		return
	}
	for _, slot := range goal.Members {
		if role := cmp.Or(slot.Role, membership.Voter); role != membership.Voter || goal.Voters == 0 {
			rd.openSeat(&membership.Step{Op: membership.OpStart, Member: slot.Name, Role: role, HoldsData: slot.HoldsData})
		}
	}
}

// openSeat gives a seat to a newcomer that is started before the engine lists it.
func (rd *round) openSeat(step *membership.Step) {
	rec := &rd.next.Bootstrap
	if step.Op == membership.OpStart && step.ID == "" && !slices.ContainsFunc(rec.Seats, func(s bootstrap.Seat) bool { return s.Name == step.Member }) {
		rec.Seats = append(slices.Clip(rec.Seats), bootstrap.Seat{Name: step.Member, Role: step.Role, HoldsData: step.HoldsData})
	}
}

// enrol gives every member that the engine lists a seat.
func (rd *round) enrol() {
	rec := &rd.next.Bootstrap
	for i := range rd.view.Nodes {
		node := &rd.view.Nodes[i]
		m := &node.Member
		at := slices.IndexFunc(rec.Seats, func(s bootstrap.Seat) bool { return s.ID == m.ID })
		if at < 0 {
			at = rd.seatFor(node)
		} else if k := rd.liveSeat(m.Name); k >= 0 && rec.Seats[at].Name == "" && !rec.Seats[at].Lost && !identified(&rec.Seats[k]) {
			// It was first listed as a bare ID, and now turns out to be one of ours.
			rec.Seats = slices.Delete(rec.Seats, at, at+1)
			at = rd.liveSeat(m.Name)
		}
		s := &rec.Seats[at]
		if s.Removed && node.Dropped && m.Vote != membership.VoteCounted {
			continue
		}
		s.Provisional = node.Dropped && !node.Started && (s.Provisional || s.ID != m.ID)
		s.ID, s.Address, s.Used = m.ID, cmp.Or(node.Address, s.Address), s.Used || node.Started
		s.Removed, s.Disk, s.Process, s.Adopted = false, "", "", s.Adopted && !identified(s)
		s.Unplaced = s.Unplaced && m.Health != membership.Up
		if m.Role != "" && (!node.Dropped || s.Role == "") {
			s.Role, s.HoldsData = m.Role, m.HoldsData
		}
		if s.Name == "" && !s.Lost && membership.CheckName(m.Name) == nil && rd.liveSeat(m.Name) < 0 {
			s.Name = m.Name
		}
	}
}

// seatFor finds or makes the seat of a member whose ID is new, and returns its position.
func (rd *round) seatFor(node *Node) int {
	rec := &rd.next.Bootstrap
	if at := rd.standInSeat(node); at >= 0 {
		rd.redirectPending(rec.Seats[at].ID, node.Member.ID)
		return at
	}
	if at := rd.liveSeat(node.Member.Name); at >= 0 {
		s := &rec.Seats[at]
		old := rd.node(s.ID)
		switch {
		case !identified(s):
			return at
		case old == nil && !rd.engine.DropsDead:
			// Removed and added again between two observations. The old disk is retired; the newcomer is seated beside it.
			rd.remove(s)
			if node.Started {
				s.Name = ""
			}
		case node.Member.Health == membership.Up && (old == nil || old.Member.Health != membership.Up):
			s.Name, s.Lost = "", true // the process of that name now answers under another ID
		}
	}
	rec.Seats = append(rec.Seats, bootstrap.Seat{})
	return len(rec.Seats) - 1
}

// standInSeat returns the position of the seat that the node had while it was cut off and its ID was not known, or -1.
// That seat may even be marked as removed: the engine ignores the removal of a stand-in ID, so the node can come back.
func (rd *round) standInSeat(node *Node) int {
	name := node.Member.Name
	return slices.IndexFunc(rd.next.Bootstrap.Seats, func(s bootstrap.Seat) bool {
		sameDisk := !s.Removed || s.Lingers(rd.about(name))
		return s.Name == name && s.ID == unknownID(name) && !s.Fenced && sameDisk
	})
}

// redirectPending gives the pending steps of the host a member's real ID. They name its process and its disk, so they can
// still land.
func (rd *round) redirectPending(standIn, id string) {
	pending := slices.Clone(rd.next.Memory.Pending)
	for i := range pending {
		if step := &pending[i].Step; step.ID == standIn && step.Op.OnHost() {
			step.ID = id
		}
	}
	rd.next.Memory.Pending = pending
}

// seatUnheard gives a stand-in ID to each disk with data that an engine which drops dead nodes has never listed. It may
// have the only copy of something, so it has to leave as a member does.
func (rd *round) seatUnheard(goal *membership.Goal) {
	rec := &rd.next.Bootstrap
	if !rd.engine.DropsDead {
		return
	}
	for _, name := range rd.names {
		inst := rd.instances[name]
		if inst != nil && inst.Disk.Contents == bootstrap.Data && rec.Recoveries == 0 && rd.engine.HasRole != nil && rd.engine.HasRole(membership.DataOnly) &&
			!slices.ContainsFunc(rec.Seats, func(s bootstrap.Seat) bool { return s.Name == name }) {
			rec.Seats = append(rec.Seats, bootstrap.Seat{Name: name, Role: membership.DataOnly, Used: true, Adopted: true})
		}
	}
	for i := range rec.Seats {
		s := &rec.Seats[i]
		if s.ID != "" || s.Removed {
			continue
		}
		// A newcomer that has passed the gate may have been in and out between two observations.
		e := rd.about(s.Name)
		unwanted := s.Stamp != "" && (s.Role == membership.DataOnly || s.HoldsData) && e.Disk.Contents != bootstrap.Empty && !s.DiskLost(e) &&
			!slices.ContainsFunc(goal.Members, func(slot membership.Slot) bool { return slot.Name == s.Name })
		if s.Adopted || unwanted {
			s.ID, s.Used = unknownID(s.Name), true
		}
	}
}

func (rd *round) liveSeat(name string) int {
	return slices.IndexFunc(rd.next.Bootstrap.Seats, func(s bootstrap.Seat) bool { return name != "" && s.Name == name && !s.Removed })
}

// node returns the engine's entry with that ID, or nil.
func (o *observation) node(id string) *Node {
	for i := range o.view.Nodes {
		if id != "" && o.view.Nodes[i].Member.ID == id {
			return &o.view.Nodes[i]
		}
	}
	return nil
}

// retire marks the seats of members that an authoritative list shows removed, and drops those whose disks are gone.
func (rd *round) retire() {
	rec := &rd.next.Bootstrap
	// The seat of a newcomer that we have deleted goes with its disk, or the next disk would be taken for a wiped one.
	rec.Seats = slices.DeleteFunc(rec.Seats, func(s bootstrap.Seat) bool {
		return s.ID == "" && !s.Removed && slices.ContainsFunc(rd.next.Memory.Pending, func(p membership.Pending) bool {
			return p.Step.Op == membership.OpDelete && p.Step.Member == s.Name && p.Step.ID == "" && p.Step.Disk != rd.about(s.Name).Disk.ID
		})
	})
	for i := range rec.Seats {
		if s := &rec.Seats[i]; !s.Removed && rd.isOut(s) {
			rd.remove(s)
		}
	}
	rec.Seats = slices.DeleteFunc(rec.Seats, func(s bootstrap.Seat) bool {
		inst := rd.instances[s.Name]
		if s.Removed {
			// An adopted disk that is no member's and that nobody has read is not remains. The gate will say what it is.
			unread := inst != nil && s.Adopted && s.ID == "" && s.Stamp == "" && !s.Lost && inst.Disk.Contents == bootstrap.Unknown && rec.Seen[s.Name].ID == ""
			return inst == nil || unread || !s.Lingers(rd.about(s.Name))
		}
		// A newcomer's seat lapses with its process, but not before its start has had time to land.
		return s.ID == "" && !s.Used && inst == nil && !rd.next.Memory.MayLand(membership.Step{Op: membership.OpStart, Member: s.Name})
	})
}

func (rd *round) remove(s *bootstrap.Seat) {
	e := rd.about(s.Name)
	s.Removed, s.Leaving, s.Disk, s.Process = true, false, e.Disk.ID, e.Process
}

// isOut reports whether a seat's member has left the cluster.
func (rd *round) isOut(s *bootstrap.Seat) bool {
	node := rd.node(s.ID)
	switch {
	case node != nil && (!node.Dropped || node.Member.Vote == membership.VoteCounted):
		return false
	case s.ID == "" && !s.Adopted:
		return s.DiskLost(rd.about(s.Name)) // it is still on its way in
	case s.ID == "" && slices.ContainsFunc(rd.next.Bootstrap.Seats, rd.unplaceable):
		return false // a member that we cannot place may be the one that runs on this disk
	case !rd.engine.DropsDead:
		return true
	}
	// The engine drops a node that is merely dead, so only our own step, seen to have landed, is a removal.
	inst := rd.instances[s.Name]
	return slices.ContainsFunc(rd.next.Memory.Pending, func(p membership.Pending) bool {
		stopped := p.Step.Op == membership.OpStop && (inst == nil || !inst.mayRun() || inst.Process != p.Step.Process)
		return p.Step.ID == memberID(s) && !p.Refused && (stopped || p.Step.Op == membership.OpRemove)
	})
}

// unplaceable reports whether a seat's member has run, under a name that neither the host nor the goal has.
func (rd *round) unplaceable(s bootstrap.Seat) bool {
	node := rd.node(s.ID)
	wanted := slices.ContainsFunc(rd.goal.Members, func(slot membership.Slot) bool { return slot.Name == s.Name })
	return !s.Removed && node != nil && node.Started && rd.instances[s.Name] == nil && !wanted
}

// markLeaving closes the gate to members whose removal is pending, where a start would bring them back in. While
// there is no authoritative list it stays open to a voter without data, since the removal may need that vote to land.
func (rd *round) markLeaving() {
	if !rd.engine.DropsDead {
		return
	}
	rec := &rd.next.Bootstrap
	rec.Seats = slices.Clone(rec.Seats)
	for i := range rec.Seats {
		s := &rec.Seats[i]
		s.Leaving = !s.Removed && slices.ContainsFunc(rd.next.Memory.Pending, func(p membership.Pending) bool {
			needed := !rd.view.Authoritative && s.Role == membership.Voter && !s.HoldsData
			removal := p.Step.ID == memberID(s) && (p.Step.Op == membership.OpStop || p.Step.Op == membership.OpRemove && !needed)
			return !p.Refused && (removal || p.Step.Op == membership.OpDelete && p.Step.ID == "" && p.Step.Member == s.Name)
		})
	}
}

// memberID returns the seat's ID, or a stand-in for one that the engine has yet to tell.
func memberID(s *bootstrap.Seat) string {
	if s.ID == "" {
		return unknownID(s.Name)
	}
	return s.ID
}

func identified(s *bootstrap.Seat) bool { return memberID(s) != unknownID(s.Name) && !s.Provisional }

func unknownID(name string) string { return "unknown:" + name }
