package bootstrap

import "github.com/quorate-go/quorate/membership"

// An ownership is how a disk stands to a seat.
type ownership int

const (
	ownDisk      ownership = iota // nothing speaks against it
	lostDisk                      // the seat's disk is gone, and this one has nothing of worth
	unplacedDisk                  // it has data that may be the last copy, and that cannot be shown to be the member's
)

// ownership goes by what is on the disk, and by its stamp only where the contents do not tell. A stamp is one small file,
// which a clean-up script or a copy can drop while the data stays.
func (s *Seat) ownership(disk *Disk) ownership {
	restamped := s.Stamp != "" && disk.Stamp != "" && s.Stamp != disk.Stamp
	switch {
	case s.Used && disk.Contents == Empty, s.misjoined(disk):
		return lostDisk
	case s.Used && disk.NoLog:
		return s.spoilt() // a member that has forgotten its log has forgotten its votes
	case !restamped, s.identifies(disk):
		return ownDisk
	case disk.Contents == Data && !disk.NoLog:
		return unplacedDisk
	case disk.Contents == Unknown:
		return s.spoilt()
	}
	return lostDisk
}

// mark notes what the gate has found, for a controller that cannot read disks.
func (s *Seat) mark(o ownership) { s.Lost, s.Unplaced = o == lostDisk, o == unplacedDisk }

// spoilt is the ownership of a disk that the member must not run on, though it may have something on it. A quorum has
// all that a mere voter had; a share of the data may be nowhere else.
func (s *Seat) spoilt() ownership {
	if s.holdsData() {
		return unplacedDisk
	}
	return lostDisk
}

func (s *Seat) holdsData() bool { return s.HoldsData || s.Role == membership.DataOnly }

// identifies reports whether the disk's own data says that it is this member's.
func (s *Seat) identifies(disk *Disk) bool {
	return disk.Contents == Data && s.ID != "" && disk.MemberID == s.ID
}

// misjoined reports whether a learner took another ID than its own. It gets its ID from the first peer that answers,
// and one that was cut off may still have its predecessor's under the same address.
func (s *Seat) misjoined(disk *Disk) bool {
	return s.Role == membership.Learner && s.ID != "" && disk.MemberID != "" && disk.MemberID != s.ID
}

// wentBack reports whether the disk's log ends before a point that the member is known to have reached, as it does when
// a directory is put back from a copy. Such a member has forgotten votes and entries that the others count on. A log can
// get shorter in a later term, when a new leader overwrites its end.
func (s *Seat) wentBack(disk *Disk) bool {
	return disk.Index != 0 && disk.Index < s.Index && disk.Term <= s.Term
}

// noteLog raises the point that the member is known to have reached. Only those that can come to vote have one.
func (s *Seat) noteLog(disk *Disk) {
	theirs := s.ID != "" && (disk.MemberID == "" || disk.MemberID == s.ID)
	if theirs && s.Role != membership.DataOnly && disk.Index != 0 && !s.wentBack(disk) {
		s.Term, s.Index = disk.Term, disk.Index
	}
}

// failedFirstStart reports whether all that the disk has is what the seat's own first start left behind before it failed.
func (s *Seat) failedFirstStart(disk *Disk) bool {
	return disk.NoLog && !s.Used && s.Stamp != ""
}

// DiskLost reports whether the evidence shows that the disk which the seat's member ran on is gone.
func (s Seat) DiskLost(e Evidence) bool { return s.Lost || s.ownership(&e.Disk) == lostDisk }

// DiskUnplaced reports whether the disk under the seat's name has data that cannot be shown to be its member's. The member
// must not run on it, and only a person may give it up.
func (s Seat) DiskUnplaced(e Evidence) bool {
	return !s.DiskLost(e) && (s.Unplaced || s.ownership(&e.Disk) == unplacedDisk)
}
