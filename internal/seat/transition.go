package seat

import "github.com/quorate-go/quorate/membership"

// Every transition does nothing at a stage where it does not apply, since observations repeat.

// Reserve returns a seat for a founder or a newcomer.
func Reserve(name string, role membership.Role, holdsData bool) Seat {
	return Seat{Name: name, Role: role, HoldsData: holdsData, stage: Reserved, reached: Reserved}
}

// Adopt returns a seat for a disk that has data, or may have.
func Adopt(name string, role membership.Role, holdsData bool) Seat {
	return Seat{Name: name, Role: role, HoldsData: holdsData, stage: Adopted, reached: Adopted}
}

// Fence returns a seat that keeps a disk from before a recovery from ever starting.
func Fence(name string, remains Remains) Seat {
	return Seat{Name: name, Remains: remains, stage: Fenced, reached: Reserved}
}

// Bind ties the seat to the disk with that stamp. The gate does so whenever it lets a process start.
func (s *Seat) Bind(stamp string) {
	if stamp == "" || s.stage == Fenced {
		return
	}
	s.stamp, s.Finding = stamp, OwnDisk
	s.advance(Reserved, Bound)
}

// Activate notes that the member has run: its disk has data, or the engine says so.
func (s *Seat) Activate() {
	s.advance(Reserved, Active)
	s.advance(Bound, Active)
}

// Confirm notes that the engine lists the member of an adopted disk, under its real ID.
func (s *Seat) Confirm() { s.advance(Adopted, Active) }

// advance moves the seat on. One that is on its way out keeps its stage, and will return to the new one.
func (s *Seat) advance(from, to Stage) {
	if s.reached != from || s.stage == Fenced {
		return
	}
	if s.stage == from {
		s.stage = to
	}
	s.reached = to
}

// Leave closes the gate to a member whose removal is pending.
func (s *Seat) Leave() {
	if !s.IsOut() {
		s.stage = Leaving
	}
}

// Stay opens it again.
func (s *Seat) Stay() {
	if s.stage == Leaving {
		s.stage = s.reached
	}
}

// Remove notes that the member is out of the cluster, and what it has left on the host.
func (s *Seat) Remove(remains Remains) {
	if s.stage != Fenced {
		s.stage, s.Remains = Removed, remains
	}
}

// Rejoin notes that the engine lists the member. One that drops dead nodes takes a removed one back if it still runs.
func (s *Seat) Rejoin() {
	if s.stage == Removed {
		s.stage, s.Remains = s.reached, Remains{}
	}
}
