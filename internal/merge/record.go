package merge

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// A Record is the part of the Reconciler's record that follows from observations. Nothing in it is changed in place.
type Record struct {
	Bootstrap bootstrap.Record
	Memory    membership.Memory
	// TriedGoal is the fingerprint of the goal under which Memory.Tries and Memory.Stall were counted.
	TriedGoal    string
	Reservations []Reservation
}

// NeedsToken reports whether a merge may claim or adopt a cluster, for which it needs a fresh random token.
func (r Record) NeedsToken() bool {
	return r.Bootstrap.Phase == bootstrap.Unclaimed || r.Bootstrap.Phase == bootstrap.Abandoned
}

// following returns the record once bootstrap's decision and the present goal are taken into account.
func (r Record) following(d *bootstrap.Decision, goal *membership.Goal) Record {
	if d.Record != nil {
		if d.Record.Phase != r.Bootstrap.Phase {
			r.Memory = membership.Memory{} // it is keyed by stand-in IDs, which the new phase replaces
		}
		r.Bootstrap = *d.Record
	}
	if countsAgainstGoal(&r.Memory) && r.TriedGoal != fingerprint(goal) {
		r.Memory.Tries, r.Memory.Stall = nil, membership.Stall{} // another goal gets its own tries, and its own time
	}
	return r
}

// WithMemory returns the record with a memory whose tries and stall were counted under that goal.
func (r Record) WithMemory(m membership.Memory, goal *membership.Goal) Record {
	r.Memory, r.TriedGoal = m, ""
	if countsAgainstGoal(&m) {
		r.TriedGoal = fingerprint(goal)
	}
	return r
}

func countsAgainstGoal(m *membership.Memory) bool { return len(m.Tries) > 0 || len(m.Stall.Waits) > 0 }

// fingerprint tells one goal from another, whatever the order of its members.
func fingerprint(goal *membership.Goal) string {
	hash := func(parts ...string) uint64 {
		h := fnv.New64a()
		h.Write([]byte(strings.Join(parts, "\x00")))
		return h.Sum64()
	}
	sum := hash(goal.Revision) + uint64(goal.Generation)
	for _, s := range goal.Members {
		if sum += hash(s.Name, string(s.Role), s.Zone, s.Revision); s.Address != "" {
			sum += hash(s.Name, s.Address)
		}
	}
	if goal.Asleep || goal.Recover != (membership.Approval{}) {
		sum += hash(strconv.FormatBool(goal.Asleep), goal.Recover.Outage, goal.Recover.Member, goal.Recover.Snapshot)
	}
	return fmt.Sprintf("%016x", sum)
}

func readSeats(stored []bootstrap.Seat) []seat.Seat {
	seats := make([]seat.Seat, len(stored))
	for i := range seats {
		seats[i] = seat.Read(seat.Stored(stored[i]))
	}
	return seats
}

func stored(s *seat.Seat) bootstrap.Seat { return bootstrap.Seat(s.Write()) }

func (r Record) withSeats(seats []seat.Seat) Record {
	if slices.EqualFunc(seats, r.Bootstrap.Seats, func(s seat.Seat, was bootstrap.Seat) bool { return stored(&s) == was }) {
		return r
	}
	r.Bootstrap.Seats = make([]bootstrap.Seat, len(seats))
	for i := range seats {
		r.Bootstrap.Seats[i] = stored(&seats[i])
	}
	return r
}
