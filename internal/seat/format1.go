package seat

import "github.com/quorate-go/quorate/membership"

// Stored is a seat in format 1 of the record, which has a flag for each fact. It has the fields of bootstrap.Seat, so each
// converts to the other. No other file reads or sets those flags.
type Stored struct {
	Name      string
	ID        string
	Address   string
	Role      membership.Role
	HoldsData bool

	Stamp       string
	Term, Index uint64

	Used, Founding, Adopted, Provisional, Lost, Unplaced, Occupied, Leaving, Removed, Fenced bool

	Disk, Process string
}

// Read returns the seat that the flags stand for. Where they say several things, the gravest counts.
func Read(f Stored) Seat {
	s := Seat{
		Name: f.Name, ID: f.ID, Address: f.Address, Placeholder: f.Provisional, Role: f.Role, HoldsData: f.HoldsData,
		Log: Position{f.Term, f.Index}, HasFounderList: f.Founding, Remains: Remains{f.Disk, f.Process}, stamp: f.Stamp,
	}
	switch {
	case f.Adopted:
		s.reached = Adopted
	case f.Used:
		s.reached = Active
	case f.Stamp != "":
		s.reached = Bound
	default:
		s.reached = Reserved
	}
	switch {
	case f.Fenced:
		s.stage = Fenced
	case f.Removed:
		s.stage = Removed
	case f.Leaving:
		s.stage = Leaving
	default:
		s.stage = s.reached
	}
	switch {
	case f.Occupied:
		s.Finding = EarlierData
	case f.Lost:
		s.Finding = LostDisk
	case f.Unplaced:
		s.Finding = UnplacedData
	}
	return s
}

// Write returns the seat's flags.
func (s *Seat) Write() Stored {
	return Stored{
		Name: s.Name, ID: s.ID, Address: s.Address, Role: s.Role, HoldsData: s.HoldsData,
		Stamp: s.stamp, Term: s.Log.Term, Index: s.Log.Index, Disk: s.Remains.Disk, Process: s.Remains.Process,
		Used: s.HasRun(), Adopted: s.reached == Adopted, Founding: s.HasFounderList, Provisional: s.Placeholder,
		Lost: s.Finding == LostDisk, Unplaced: s.Finding == UnplacedData, Occupied: s.Finding == EarlierData,
		Leaving: s.stage == Leaving, Removed: s.IsOut(), Fenced: s.stage == Fenced,
	}
}
