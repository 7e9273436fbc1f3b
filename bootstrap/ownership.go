package bootstrap

import (
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// This file says whose a disk is. A wiped disk is detected here, both at the gate and from a host's evidence.

// judgeDisk is rule 14: what is on a disk outranks its stamp. A stamp is one small file, which a clean-up script or a copy
// can drop while the data stays. Taking that for a wipe would delete the last copy of a data node's writes.
func judgeDisk(s *seat.Seat, disk *Disk) seat.Finding {
	restamped := s.Stamp() != "" && disk.Stamp != "" && s.Stamp() != disk.Stamp
	switch {
	case isWiped(s, disk), tookAnotherID(s, disk):
		return seat.LostDisk
	case s.HasRun() && disk.NoLog:
		return unusable(s) // a member that has forgotten its log has forgotten its votes
	case !restamped, namesItsMember(s, disk):
		return seat.OwnDisk
	case disk.Contents == Data && !disk.NoLog:
		return seat.UnplacedData
	case disk.Contents == Unknown:
		return unusable(s)
	}
	return seat.LostDisk // it has another stamp, and no data
}

// isWiped reports whether a member that has run has an empty disk.
func isWiped(s *seat.Seat, disk *Disk) bool { return s.HasRun() && disk.Contents == Empty }

// unusable is the finding for a disk that the member must not run on, though it may have something on it. A quorum has all
// that a mere voter had, so that disk can go. A share of the data may be nowhere else.
func unusable(s *seat.Seat) seat.Finding {
	if s.HasData() {
		return seat.UnplacedData
	}
	return seat.LostDisk
}

// namesItsMember reports whether the disk's own data says that it is this member's.
func namesItsMember(s *seat.Seat, disk *Disk) bool {
	return disk.Contents == Data && s.ID != "" && disk.MemberID == s.ID
}

// tookAnotherID reports whether a learner has joined under another ID than its own. It gets its ID from the first peer that
// answers, and a peer that was cut off may still list its predecessor under the same address.
func tookAnotherID(s *seat.Seat, disk *Disk) bool {
	bothKnown := s.ID != "" && disk.MemberID != ""
	return s.Role == membership.Learner && bothKnown && disk.MemberID != s.ID
}

// logWentBack is rule 15: a log never goes backwards. A voter whose directory was put back from a copy has forgotten votes
// and entries that the others count on, and can help to elect a leader that lacks acknowledged writes.
//
// A log may get shorter in a later term, when a new leader overwrites its end.
func logWentBack(s *seat.Seat, disk *Disk) bool {
	return disk.Index != 0 && disk.Index < s.Log.Index && disk.Term <= s.Log.Term
}

// noteLog raises the point that the member's log is known to have reached. Only those that can come to vote have one.
func noteLog(s *seat.Seat, disk *Disk) {
	theirs := s.Reached() == seat.Adopted || s.ID != "" && (disk.MemberID == "" || disk.MemberID == s.ID)
	hasLog := s.Role != membership.DataOnly && disk.Index != 0
	if theirs && hasLog && !logWentBack(s, disk) {
		s.Log = seat.Position{Term: disk.Term, Index: disk.Index}
	}
}

// failedFirstStart reports whether all that the disk has is what the seat's own first start left behind before it failed.
func failedFirstStart(s *seat.Seat, disk *Disk) bool { return disk.NoLog && s.Reached() == seat.Bound }

func hasLostDisk(s *seat.Seat, e *Evidence) bool {
	return s.Finding == seat.LostDisk || judgeDisk(s, &e.Disk) == seat.LostDisk
}

func remainsLinger(s *seat.Seat, e *Evidence) bool {
	switch {
	case s.Remains.Disk != "":
		return e.Disk.ID == s.Remains.Disk
	case s.Remains.Process != "" && e.Process == s.Remains.Process:
		return true
	}
	return e.Disk.Contents != Empty
}

// DiskLost reports whether the evidence shows that the disk which the seat's member ran on is gone.
func (s Seat) DiskLost(e Evidence) bool {
	read := seat.Read(seat.Stored(s))
	return hasLostDisk(&read, &e)
}

// DiskUnplaced reports whether the disk under the seat's name has data that cannot be shown to be its member's. The member
// must not run on it, and only a person may give it up.
func (s Seat) DiskUnplaced(e Evidence) bool {
	read := seat.Read(seat.Stored(s))
	return !hasLostDisk(&read, &e) && (read.Finding == seat.UnplacedData || judgeDisk(&read, &e.Disk) == seat.UnplacedData)
}

// Lingers reports whether the evidence is still of the disk that a removed or abandoned seat left behind.
func (s Seat) Lingers(e Evidence) bool {
	read := seat.Read(seat.Stored(s))
	return remainsLinger(&read, &e)
}
