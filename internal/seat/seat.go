// Package seat is the state machine of a seat: one member's right to run, on one disk.
//
// The gate (package bootstrap) and the controller (package merge) both change seats, and only through the transitions
// here. docs/architecture.md has the diagram. The package is pure.
package seat

import "github.com/quorate-go/quorate/membership"

// Stage is where a seat is in its life.
type Stage string

// The stages of a seat whose member belongs in the cluster.
const (
	// Reserved is a seat for a name whose process has yet to pass the gate. It needs an empty disk.
	Reserved Stage = "Reserved"
	// Bound is a seat that the gate has tied to one disk. Its member is not known to have run, so that disk may still be empty.
	Bound Stage = "Bound"
	// Adopted is a seat for a disk that was found without a record. The engine has yet to list a member for it.
	Adopted Stage = "Adopted"
	// Active is the seat of a member that has run. From here on an empty disk is a wiped one.
	Active Stage = "Active"
)

// The stages of a seat on its way out. The gate is closed to all of them.
const (
	// Leaving is the seat of a member whose removal is pending, in an engine that a start would bring it back into.
	Leaving Stage = "Leaving"
	// Removed is the seat of a member that is out of the cluster. It is dropped once its disk has been deleted.
	Removed Stage = "Removed"
	// Fenced is like Removed, for a disk that a recovery has left out. What its process says is ignored.
	Fenced Stage = "Fenced"
)

// Finding is what the gate last found on the disk under a seat's name. A controller that cannot read disks goes by it.
type Finding string

// The findings.
const (
	OwnDisk      Finding = ""         // nothing speaks against it
	LostDisk     Finding = "lost"     // the seat's disk is gone, and this one has nothing of worth
	UnplacedData Finding = "unplaced" // data that may be the last copy, and cannot be shown to be the member's
	EarlierData  Finding = "earlier"  // data from before the founding, on a founder's disk
)

// A Seat is one member's right to run, on one disk. Make one with [Reserve], [Adopt], [Fence] or [Read].
type Seat struct {
	// Name is empty for a member that the engine lists and the host does not have.
	Name string
	// ID and Address are the engine's, once it lists the member. See [Seat.Identified].
	ID, Address string
	// Placeholder says that ID is the engine's placeholder for a founder that has yet to join.
	Placeholder bool
	Role        membership.Role
	HoldsData   bool

	Finding Finding
	// Log is the furthest that the member's log has been seen to reach.
	Log Position
	// HasFounderList says that a process may be running with the founder list, and looking for others to found with.
	HasFounderList bool
	// Remains is what is to be deleted, for a seat that is out or whose founding was abandoned.
	Remains Remains

	stage Stage
	// reached is the stage that it has reached apart from leaving. A removal can be called off, and it returns there.
	reached Stage
	stamp   string
}

// A Position is a point in a member's log.
type Position struct{ Term, Index uint64 }

// Remains are the host's incarnations of a disk and a process. Either may be empty.
type Remains struct{ Disk, Process string }

// Stage returns where the seat is in its life.
func (s *Seat) Stage() Stage { return s.stage }

// Reached returns the stage that the seat is at, or was at before it began to leave.
func (s *Seat) Reached() Stage { return s.reached }

// Stamp returns the stamp of the disk that the seat is bound to. A member that was adopted has none until its next start.
func (s *Seat) Stamp() string { return s.stamp }

// HasRun reports whether a member has run under this seat.
func (s *Seat) HasRun() bool { return s.reached == Active || s.reached == Adopted }

// IsOut reports whether the member is out of the cluster.
func (s *Seat) IsOut() bool { return s.stage == Removed || s.stage == Fenced }

// HasData reports whether the member has a share of the data, which may be nowhere else.
func (s *Seat) HasData() bool { return s.HoldsData || s.Role == membership.DataOnly }

// Identified reports whether ID is the member's real one, and not a stand-in of ours or a placeholder of the engine's.
func (s *Seat) Identified() bool { return s.ID != "" && s.ID != StandInID(s.Name) && !s.Placeholder }

// MemberID returns the ID by which the planner knows the member.
func (s *Seat) MemberID() string {
	if s.ID == "" {
		return StandInID(s.Name)
	}
	return s.ID
}

// StandInID returns the ID of a member whose real one the engine has yet to tell.
func StandInID(name string) string { return "unknown:" + name }
