package merge

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// A seating is the state of the pass that gives each listed member a seat.
type seating struct {
	*facts
	seats   []*seat.Seat
	byID    map[string]*seat.Seat
	renamed map[string]string // real IDs, by the stand-ins that they replace
}

// seatListed gives every member that the engine lists a seat, and notes in it what the engine says.
func (f *facts) seatListed(seats []seat.Seat, memory membership.Memory) ([]seat.Seat, membership.Memory) {
	t := seating{facts: f, seats: make([]*seat.Seat, len(seats)), byID: make(map[string]*seat.Seat, len(seats)), renamed: map[string]string{}}
	for i := len(seats) - 1; i >= 0; i-- { // of two with one ID, the first counts
		t.seats[i], t.byID[seats[i].ID] = &seats[i], &seats[i]
	}
	for _, node := range f.view.Nodes {
		if s := t.seatOf(node); !s.IsOut() || !node.droppedForGood() {
			t.update(s, node)
		}
	}
	seats = seats[:0] // no seat has moved further back, so each is read before its place is written
	for _, s := range t.seats {
		seats = append(seats, *s)
	}
	return seats, redirectPending(memory, t.renamed)
}

// seatOf finds or makes the seat of a listed member.
func (t *seating) seatOf(node *Node) *seat.Seat {
	s := t.byID[node.Member.ID]
	if s == nil {
		return t.seatOfNewID(node)
	}
	if s.Name != "" || s.Finding == seat.LostDisk {
		return s
	}
	named := t.liveSeat(node.Member.Name)
	if named == nil || named.Identified() {
		return s
	}
	// It was first listed as a bare ID, and now turns out to be one of ours.
	t.seats = slices.DeleteFunc(t.seats, func(o *seat.Seat) bool { return o == s })
	return named
}

func (t *seating) seatOfNewID(node *Node) *seat.Seat {
	if s := t.standInSeat(node.Member.Name); s != nil {
		t.renamed[s.ID] = node.Member.ID
		return s
	}
	if s := t.liveSeat(node.Member.Name); s != nil {
		if !s.Identified() {
			return s
		}
		t.makeWay(s, node)
	}
	s := seat.Reserve("", "", false)
	t.seats = append(t.seats, &s)
	return &s
}

// makeWay deals with the seat of a member whose name a node with another ID now has.
func (t *seating) makeWay(s *seat.Seat, successor *Node) {
	predecessor := t.nodes[s.ID]
	predecessorIsUp := predecessor != nil && predecessor.Member.Health == membership.Up
	switch {
	case predecessor == nil && !t.engine.DropsDead:
		// It was removed, and the name added again, between two observations. The old disk is to be deleted; but if the
		// successor has run already, the disk under that name is no longer the old one.
		s.Remove(t.remainsOf(s))
		if successor.Started {
			s.Name = ""
		}
	case successor.Member.Health == membership.Up && !predecessorIsUp:
		s.Name, s.Finding = "", seat.LostDisk // the process of that name answers under another ID, so it has another disk
	}
}

// standInSeat returns the seat that a node had while it was cut off and its ID was not known, or nil. That seat may even be
// Removed: the engine ignores the removal of a stand-in ID, so the node can come back.
func (t *seating) standInSeat(name string) *seat.Seat {
	id := seat.StandInID(name)
	return t.find(func(s *seat.Seat) bool {
		if s.ID != id || s.Name != name {
			return false
		}
		return !s.IsOut() || stored(s).Lingers(t.about(name))
	})
}

// liveSeat returns the seat of that name whose member is not out, or nil.
func (t *seating) liveSeat(name string) *seat.Seat {
	return t.find(func(s *seat.Seat) bool { return name != "" && s.Name == name && !s.IsOut() })
}

func (t *seating) find(matches func(*seat.Seat) bool) *seat.Seat {
	if at := slices.IndexFunc(t.seats, matches); at >= 0 {
		return t.seats[at]
	}
	return nil
}

// update notes in a seat what the engine says of its member.
func (t *seating) update(s *seat.Seat, node *Node) {
	m := &node.Member
	neverSeen := node.Dropped && !node.Started
	s.Placeholder = neverSeen && (s.Placeholder || s.ID != m.ID)
	if s.ID != m.ID {
		delete(t.byID, s.ID)
		s.ID, t.byID[m.ID] = m.ID, s
	}
	s.Address = cmp.Or(node.Address, s.Address)
	s.Rejoin()
	if node.Started {
		s.Activate()
	}
	if s.Identified() {
		s.Confirm()
	}
	if s.Finding == seat.UnplacedData && m.Health == membership.Up {
		s.Finding = seat.OwnDisk // an older gate admits a member without clearing this
	}
	// The engine knows little of a node that it has dropped, so the record's role stands.
	if m.Role != "" && (!node.Dropped || s.Role == "") {
		s.Role, s.HoldsData = m.Role, m.HoldsData
	}
	if wantsName := s.Name == "" && s.Finding != seat.LostDisk; wantsName && membership.CheckName(m.Name) == nil && t.liveSeat(m.Name) == nil {
		s.Name = m.Name
	}
}

// redirectPending gives the host's pending steps their members' real IDs. Such a step also has a process and a disk, so it
// can still land. A step for the engine has only the stand-in ID, which the engine ignores, so it is left to lapse.
func redirectPending(m membership.Memory, renamed map[string]string) membership.Memory {
	m.Pending = slices.Clone(m.Pending)
	for i := range m.Pending {
		step := &m.Pending[i].Step
		if id, ok := renamed[step.ID]; ok && step.Op.OnHost() {
			step.ID = id
		}
	}
	return m
}
