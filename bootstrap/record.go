package bootstrap

import (
	"fmt"
	"maps"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// Phase is how far a cluster has come.
type Phase string

// The phases.
const (
	Unclaimed  Phase = ""           // there is no record
	Claimed    Phase = "claimed"    // the founders and the token are fixed
	Abandoned  Phase = "abandoned"  // the claim cannot form, and its disks are to be deleted
	Formed     Phase = "formed"     // a cluster exists; none may be founded again
	Recovering Phase = "recovering" // a person is at work, and nothing may start
)

// A Record is the durable memory of one cluster's identity. The zero Record means that there is none.
type Record struct {
	Phase Phase `json:"phase,omitempty"`
	// Token is fresh for every claim and adoption, so that no two foundings can come out with the same identity.
	Token    string   `json:"token,omitempty"`
	Founders []string `json:"founders,omitempty"`
	// ClusterID is the engine's identity for the cluster. After an adoption it is empty until a member tells it.
	ClusterID string `json:"clusterID,omitempty"`
	Seats     []Seat `json:"seats,omitempty"`
	// Seen has, by name, what [Admit] has found on disks that have no part in the cluster: any before there is a claim,
	// and afterwards those of another cluster. It is how a controller that cannot read disks learns of them.
	Seen map[string]SeenDisk `json:"seen,omitempty"`
	// Recoveries counts the recoveries that have been finished.
	Recoveries int `json:"recoveries,omitempty"`
	// Rebuild is set while a Reconciler carries a recovery out. Go by [Record.Rebuilding].
	Rebuild Rebuild `json:"rebuild,omitzero"`
}

// A SeenDisk is what a gate has found on the disk with that ID.
type SeenDisk struct {
	ID        string   `json:"id"`
	Contents  Contents `json:"contents"`
	ClusterID string   `json:"clusterID,omitempty"`
}

// A Seat is one member's right to run, on one disk. This is its stored form. Between them its flags spell one of seven
// stages, which the repository's docs/architecture.md draws.
type Seat struct {
	Name string `json:"name,omitempty"`
	// ID and Address are the engine's, once it lists the member.
	ID        string          `json:"id,omitempty"`
	Address   string          `json:"address,omitempty"`
	Role      membership.Role `json:"role,omitempty"`
	HoldsData bool            `json:"holdsData,omitempty"`

	// Stamp is that of the disk to which [Admit] has bound the seat.
	Stamp string `json:"stamp,omitempty"`
	// Term and Index are the furthest that the member's log has been seen to reach, at a gate or when a recovery was begun.
	Term  uint64 `json:"term,omitempty"`
	Index uint64 `json:"index,omitempty"`
	// Used says that the member has run, so that an empty disk means a wiped one.
	Used bool `json:"used,omitempty"`
	// Founding says that a process may be running with the founder list, and looking for others to found with. [Decide]
	// clears it once the member says that it is in the cluster, or is Removed and no longer has that Process.
	Founding bool `json:"founding,omitempty"`
	// Adopted says that the seat was made for a disk that was found, and that the engine has yet to list its member.
	Adopted bool `json:"adopted,omitempty"`
	// Provisional says that ID is the engine's placeholder for a founder that has yet to join.
	Provisional bool `json:"provisional,omitempty"`
	// Lost says that Admit has found another disk than the seat's under its name.
	Lost bool `json:"lost,omitempty"`
	// Unplaced says that Admit has found data there which it could not show to be the member's. Lost outranks it, and it is
	// void once the member runs: an older gate sets the one and admits the other without clearing this.
	Unplaced bool `json:"unplaced,omitempty"`
	// Occupied says that Admit has found data on the disk of a founder that was never started.
	Occupied bool `json:"occupied,omitempty"`
	// Leaving keeps the member from starting while it is being removed, where a start would bring it back in.
	Leaving bool `json:"leaving,omitempty"`
	// Removed says that the member is out of the cluster, and its disk has yet to be deleted. Fenced says that a
	// recovery put it out, so that what it says is ignored.
	Removed bool `json:"removed,omitempty"`
	Fenced  bool `json:"fenced,omitempty"`
	// Disk and Process are the host's incarnations of what is to be deleted, for a seat that is removed or abandoned.
	Disk    string `json:"disk,omitempty"`
	Process string `json:"process,omitempty"`
}

// Validate returns a [*membership.InputError] if the record is one that this package could not have made.
func (r Record) Validate() error {
	switch r.Phase {
	case Unclaimed, Abandoned, Formed, Recovering:
	case Claimed:
		if r.Token == "" || len(r.Founders) == 0 {
			return &membership.InputError{Field: "record", Problem: "is claimed, and lacks its token or its founders"}
		}
	default:
		return &membership.InputError{Field: "record.phase", Problem: fmt.Sprintf("%q is not a phase", r.Phase)}
	}
	return nil
}

// withSeen returns a copy of the record with what was seen under the name, which may be nothing. It returns nil if the
// record says so already.
func (r *Record) withSeen(name string, disk *Disk) *Record {
	var seen SeenDisk
	if disk != nil && disk.ID != "" && disk.Contents != Unknown {
		seen = SeenDisk{ID: disk.ID, Contents: disk.Contents, ClusterID: disk.ClusterID}
	}
	if r.Seen[name] == seen {
		return nil
	}
	next := *r
	next.Seen = map[string]SeenDisk{}
	maps.Copy(next.Seen, r.Seen)
	if next.Seen[name] = seen; seen.ID == "" {
		delete(next.Seen, name)
	}
	return &next
}

// addSeen adds what the gates have seen to evidence that lacks it.
func (r *Record) addSeen(ev evidenceSet) evidenceSet {
	if len(r.Seen) == 0 {
		return ev
	}
	ev = slices.Clone(ev)
	for i := range ev {
		seen, disk := r.Seen[ev[i].Name], &ev[i].Disk
		if sameDisk := disk.ID != "" && disk.ID == seen.ID; sameDisk && disk.Contents == Unknown {
			disk.Contents, disk.ClusterID = seen.Contents, seen.ClusterID
		}
	}
	return ev
}
