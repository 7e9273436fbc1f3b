package quorate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/internal/stored"
	"github.com/quorate-go/quorate/membership"
)

// MaxMembers is the most members that a Reconciler's goal may have.
//
// The record's size, which the Store limits, allows fewer if their names are long: see [Reconciler.Step].
const MaxMembers = 1000

// The bytes that the record needs. They allow for IDs as long as Kubernetes's and OpenSearch's, for an address that has the
// name in it, and for the clocks of an outage.
const (
	bytesPerMember = 330
	copiesOfAName  = 3 // in its seat, its address and its sighting
	// bytesInReserve are for the pending steps, the tries, the voters' longer clocks and the cluster's own fields.
	bytesInReserve = 24 << 10
)

// checkRoom refuses a goal that would outgrow the record, before any step toward it. Otherwise the write of some later step
// would fail, and the cluster would be left half changed.
//
// It is asked only while the goal has a name that the stored record lacks, so a cluster that fits already is never refused.
func checkRoom(goal *membership.Goal, was, next merge.Record) error {
	sizes := map[string]int{}
	for i := range was.Bootstrap.Seats {
		sizes[was.Bootstrap.Seats[i].Name] = 0
	}
	grows := false
	for i := range goal.Members {
		_, known := sizes[goal.Members[i].Name]
		grows = grows || !known
	}
	if !grows {
		return nil
	}
	for i := range next.Bootstrap.Seats { // those that are to leave are there until they have
		name := next.Bootstrap.Seats[i].Name
		sizes[name] = roomFor(name, goal.Revision)
	}
	need := bytesInReserve
	for _, slot := range goal.Members {
		sizes[slot.Name] = roomFor(slot.Name, cmp.Or(slot.Revision, goal.Revision)) + max(lengthInJSON(slot.Address)-lengthInJSON(slot.Name), 0)
	}
	for _, size := range sizes {
		need += size
	}
	if need <= stored.MaxSize {
		return nil
	}
	return errors.Join(stored.ErrTooLarge, &membership.InputError{Field: "goal.members", Problem: fmt.Sprintf(
		"need about %d bytes of the record, which has room for %d; use fewer members or shorter names", need, stored.MaxSize)})
}

func roomFor(name, revision string) int {
	return bytesPerMember + copiesOfAName*lengthInJSON(name) + lengthInJSON(revision)
}

// lengthInJSON allows for escapes, of up to six bytes for one.
func lengthInJSON(text string) int {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return len(quoted) - len(`""`)
}
