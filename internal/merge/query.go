package merge

import (
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
)

// A Query is a quorate.Query, which documents the fields.
type Query struct {
	ClusterID string
	Known     []bootstrap.Peer
	Ask       []string
}

// Query returns where a driver should look.
func (inv *Inventory) Query(rec *bootstrap.Record) Query { return inv.query(rec, (*Instance).mayRun) }

// RecoveryQuery also asks the members that the host says have failed, in case the host is wrong.
func (inv *Inventory) RecoveryQuery(rec *bootstrap.Record) Query {
	return inv.query(rec, func(inst *Instance) bool { return inst.mayRun() || inst.State == Failed })
}

func (inv *Inventory) query(rec *bootstrap.Record, worthAsking func(*Instance) bool) Query {
	seats := readSeats(rec.Seats)
	q := Query{ClusterID: rec.ClusterID, Known: make([]bootstrap.Peer, len(inv.entries)), Ask: make([]string, 0, len(inv.entries))}
	if rec.Rebuilding() && rec.Rebuild.Admissions > 0 {
		q.ClusterID = "" // one that is restored from a snapshot has a new one
	}
	for i, held := range inv.seatsByName(seats) {
		e := inv.entries[i]
		q.Known[i] = bootstrap.Peer{Name: e.name}
		if held.live != nil {
			q.Known[i] = peer(held.live)
		}
		if q.Known[i].Address == "" && e.slot != nil {
			q.Known[i].Address = e.slot.Address // a newcomer that has been added has no name yet, and is known only by that
		}
		var ask bool
		switch {
		case held.live == nil && held.out:
		case e.instance != nil:
			ask = worthAsking(e.instance)
		default:
			// A member may be alive where the host cannot see it, and nothing must be founded or replaced beside it.
			ask = rec.Phase == bootstrap.Unclaimed || held.live != nil && held.live.HasRun()
		}
		if ask {
			q.Ask = append(q.Ask, e.name)
		}
	}
	for i := range seats {
		if s := &seats[i]; s.Name == "" && !s.IsOut() {
			q.Known = append(q.Known, peer(s))
		}
	}
	return q
}

func peer(s *seat.Seat) bootstrap.Peer {
	return bootstrap.Peer{Name: s.Name, ID: s.ID, Address: s.Address}
}

// seatsOfName are the seats that have one name. There are two while a successor waits for the last one's disk to go.
type seatsOfName struct {
	live *seat.Seat
	out  bool
}

// seatsByName returns the seats of each entry, in the inventory's order.
func (inv *Inventory) seatsByName(seats []seat.Seat) []seatsOfName {
	all := make([]seatsOfName, len(inv.entries))
	for i := range seats {
		switch e := inv.byName[seats[i].Name]; {
		case e == nil:
		case seats[i].IsOut():
			all[e.position].out = true
		default:
			all[e.position].live = &seats[i]
		}
	}
	return all
}
