package bootstrap

import (
	"slices"

	"github.com/quorate-go/quorate/internal/seat"
)

// A record is a Record with its seats read into their state machine. The rest of this package works on it.
type record struct {
	Record
	seats []seat.Seat
}

func open(r Record) *record {
	seats := make([]seat.Seat, len(r.Seats))
	for i := range seats {
		seats[i] = seat.Read(seat.Stored(r.Seats[i]))
	}
	return &record{r, seats}
}

// withSeats returns a copy of the record with those seats in place of its own.
func (r *Record) withSeats(seats []seat.Seat) *Record {
	next := *r
	next.Seats = nil
	for i := range seats {
		next.Seats = append(next.Seats, Seat(seats[i].Write()))
	}
	return &next
}

// withSeat returns a copy of the record with one seat changed, or nil if it is as it was.
func (r *record) withSeat(at int, s seat.Seat) *Record {
	if s == r.seats[at] {
		return nil
	}
	next := r.Record
	next.Seats = slices.Clone(r.Seats)
	next.Seats[at] = Seat(s.Write())
	return &next
}

// find returns the position of the seat with that name, or -1. A removed one comes first: its disk is in the way.
func (r *record) find(name string) int {
	found := -1
	for i := range r.seats {
		if s := &r.seats[i]; s.Name == name && (found < 0 || s.IsOut()) {
			found = i
		}
	}
	return found
}

// first returns the first seat that passes the filter, or nil.
func (r *record) first(filter func(*seat.Seat) bool) *seat.Seat {
	for i := range r.seats {
		if filter(&r.seats[i]) {
			return &r.seats[i]
		}
	}
	return nil
}

func (r *record) isFenced(name string) bool {
	at := r.find(name)
	return at >= 0 && r.seats[at].Stage() == seat.Fenced
}

// isForeign reports whether the disk is known to be another cluster's.
func (r *record) isForeign(disk *Disk) bool {
	return disk.ClusterID != "" && r.ClusterID != "" && disk.ClusterID != r.ClusterID
}

func (r *record) isFounder(name string) bool { return slices.Contains(r.Founders, name) }

func hasEarlierData(s *seat.Seat) bool { return s.Finding == seat.EarlierData }
func hasFounderList(s *seat.Seat) bool { return s.HasFounderList }
