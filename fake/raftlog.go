package fake

import (
	"hash/fnv"
	"slices"
	"strconv"

	"go.etcd.io/raft/v3/quorum"
)

// An entry is the end of a log. Entries never change once made, so logs share them, and replication copies a pointer.
type entry struct {
	prev        *entry
	index, term uint64
	roster      *roster // the membership once this entry is applied
	key, value  string
	committed   bool
}

// holds reports whether the log that ends in e has the other entry.
func (e *entry) holds(other *entry) bool {
	for e != nil && other != nil && e.index > other.index {
		e = e.prev
	}
	return other == nil || e == other
}

// behind is Raft's rule for a vote.
func (e *entry) behind(other *entry) bool {
	return e.term < other.term || e.term == other.term && e.index < other.index
}

// A roster is one version of the membership. It never changes once made.
type roster struct {
	seats   []seat // by ID
	removed []uint64
	voters  quorum.MajorityConfig
	before  *roster
	version int
}

type seat struct {
	EtcdMember
	hex string
}

func newSeat(m EtcdMember) seat { return seat{m, hex(m.ID)} }

func hex(id uint64) string { return strconv.FormatUint(id, 16) }

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	sum := h.Sum64()
	return (sum^sum>>29)*0x9e3779b97f4a7c15 | 1
}

func (r *roster) seat(id uint64) *seat {
	for i := range r.seats {
		if r.seats[i].ID == id {
			return &r.seats[i]
		}
	}
	return nil
}

func (r *roster) at(peerURL string) *seat {
	for i := range r.seats {
		if r.seats[i].PeerURL == peerURL {
			return &r.seats[i]
		}
	}
	return nil
}

func (r *roster) votes(id uint64) bool {
	s := r.seat(id)
	return s != nil && !s.IsLearner
}

// with returns the roster with the member added or changed.
func (r *roster) with(m EtcdMember) *roster {
	seats := append(make([]seat, 0, len(r.seats)+1), r.seats...)
	at := 0
	for at < len(seats) && seats[at].ID < m.ID {
		at++
	}
	if at < len(seats) && seats[at].ID == m.ID {
		seats[at].EtcdMember = m
	} else {
		seats = slices.Insert(seats, at, newSeat(m))
	}
	return &roster{seats: seats, removed: r.removed, before: r, version: r.version + 1}
}

func (r *roster) without(id uint64) *roster {
	return &roster{seats: slices.DeleteFunc(slices.Clone(r.seats), func(s seat) bool { return s.ID == id }),
		removed: append(slices.Clip(r.removed), id), before: r, version: r.version + 1}
}

func (r *roster) majority() quorum.MajorityConfig {
	if r.voters == nil {
		r.voters = quorum.MajorityConfig{}
		for i := range r.seats {
			if !r.seats[i].IsLearner {
				r.voters[r.seats[i].ID] = struct{}{}
			}
		}
	}
	return r.voters
}

// count returns how many voters pass the filter.
func (r *roster) count(filter func(*seat) bool) int {
	n := 0
	for i := range r.seats {
		if s := &r.seats[i]; !s.IsLearner && filter(s) {
			n++
		}
	}
	return n
}

// matches is what a leader knows of how far each member's log goes.
type matches map[uint64]uint64

// AckedIndex implements quorum.AckedIndexer.
func (m matches) AckedIndex(id uint64) (quorum.Index, bool) {
	index, ok := m[id]
	return quorum.Index(index), ok
}
