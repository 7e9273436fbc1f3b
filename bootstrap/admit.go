package bootstrap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// Admit is the start gate. It says how the process of that name may start on that disk: Found, Join or Resume, with its
// settings; or that it must Wait; or Refuse. The disk needs its Stamp, and should have its Contents. With its ID
// too, the record notes what a disk without a seat holds, so an empty one need not be vouched for.
//
// Store Decision.Record first, also after a Refuse: it is how a controller learns that a disk was wiped. The error,
// if any, is a [*membership.InputError].
func Admit(r Record, name string, disk Disk) (Decision, error) {
	if err := cmp.Or(r.Validate(), checkName("name", name), disk.validate()); err != nil {
		return Decision{}, err
	}
	if disk.Stamp == "" {
		return Decision{}, &membership.InputError{Field: "disk.stamp", Problem: "is empty"}
	}
	var decision Decision
	var seen *Disk
	switch at := r.seat(name); {
	case r.Phase == Recovering:
		return wait(ReasonRecovering, "recovery "+r.incident()+" is under way, and nothing starts until it is finished."), nil
	case r.Phase == Unclaimed || r.Phase == Abandoned:
		decision, seen = r.admitUnclaimed(name, &disk), &disk
	case at >= 0 && r.Seats[at].Fenced:
		return fenced(name), nil
	case disk.ClusterID != "" && r.ClusterID != "" && disk.ClusterID != r.ClusterID:
		decision = refuse(ReasonForeignDisk, "the disk of "+name+" belongs to cluster "+disk.ClusterID+", not to "+r.ClusterID+". Give it another.")
		seen = &disk
	case at >= 0 && (r.Seats[at].Removed || r.Seats[at].Leaving):
		decision = wait(ReasonMemberRemoved, name+" has been removed, and its disk must be deleted before the name is used again.")
		seat := r.Seats[at]
		seat.Founding = false // the process that had the list has ended
		if !seat.Removed && seat.ID != "" && seat.ownership(&disk) == lostDisk {
			seat.Lost = true // the removal may never land, and then this decides whether quorum can return
		}
		if seat != r.Seats[at] {
			decision.Record = r.withSeat(at, seat)
		}
	case at < 0:
		decision = r.admitSeatless(name, &disk)
	default:
		seat := r.Seats[at]
		if decision = r.admitSeated(&seat, &disk); seat != r.Seats[at] {
			decision.Record = r.withSeat(at, seat)
		}
	}
	decision.Record = cmp.Or(cmp.Or(decision.Record, &r).withSeen(name, seen), decision.Record)
	return decision, nil
}

// admitUnclaimed lets a disk that may hold data start without founding settings, so that it can show what it has.
func (r *Record) admitUnclaimed(name string, disk *Disk) Decision {
	switch at := r.seat(name); {
	case r.Phase == Abandoned && (disk.Contents == Empty || at >= 0 && !r.Seats[at].Occupied):
		return wait(ReasonAbandoning, "the founder list has been abandoned, and there is no new one yet.")
	case disk.Contents == Empty:
		return wait(ReasonNotClaimed, "the disk of "+name+" is empty, and no cluster has been claimed yet.")
	}
	return r.start(Resume, name)
}

func fenced(name string) Decision {
	return refuse(ReasonFenced, "a recovery has fenced the disk of "+name+". With others like it, it could form a second cluster. Delete it.")
}

func (r *Record) admitSeatless(name string, disk *Disk) Decision {
	switch {
	case disk.Contents == Empty || r.Phase == Claimed:
		return wait(ReasonNoSeat, name+" has not been added to the cluster yet.")
	case r.Recoveries > 0:
		return fenced(name)
	}
	// It may be a member that no controller has seen yet, and quorum may need it. If it is not, the engine turns it away.
	return r.start(Resume, name)
}

// admitSeated is rule 3: a seat's settings work on one disk, and only until a member has run on it. It updates the seat.
func (r *Record) admitSeated(seat *Seat, disk *Disk) Decision {
	name, fresh := seat.Name, seat.Stamp == "" && !seat.Used
	if seat.failedFirstStart(disk) {
		disk = &Disk{ID: disk.ID, Stamp: disk.Stamp, Contents: Empty}
	}
	switch ownership := seat.ownership(disk); {
	case ownership == lostDisk:
		seat.mark(lostDisk)
		return refuse(membership.ReasonDiskLost, name+" has lost the disk that it ran on, and must not start on another. It has to be replaced.")
	case ownership == unplacedDisk:
		seat.mark(unplacedDisk)
		return refuse(membership.ReasonDataUnplaced, "the disk of "+name+" has data that cannot be shown to be its own, so it is kept and not used. "+
			"If it is the member's own, write "+seat.Stamp+" into its stamp file.")
	case seat.wentBack(disk):
		seat.mark(seat.spoilt())
		return refuse(ReasonOldCopy, fmt.Sprintf("the log of %s ends at %d, and had reached %d, so its disk is an old copy. "+
			"Put the newer one back, or let the member be replaced.", name, disk.Index, seat.Index))
	case fresh && disk.Contents == Unknown:
		return wait(ReasonDisksUnknown, name+" is to start afresh, and its disk is not known to be empty.")
	case fresh && disk.Contents == Data && (seat.ID == "" || disk.MemberID != seat.ID):
		if seat.Occupied = r.Phase == Claimed; !seat.Occupied {
			seat.mark(unplacedDisk)
		}
		return refuse(ReasonForeignDisk, name+" is to start afresh, and its disk holds another member's data. Give it another, or empty it.")
	case r.Phase == Claimed && slices.ContainsFunc(r.Seats, func(s Seat) bool { return s.Occupied }):
		return wait(ReasonAbandoning, "data has turned up on a founder's disk, so the founding goes no further.")
	case fresh && r.Phase == Formed && seat.ID == "" && slices.Contains(r.Founders, name):
		// The founders that did not form the cluster are too few to form another, until a blank process takes the name of
		// one that did. A seat with an ID is either such a founder's own, or one that the engine has added.
		if at := slices.IndexFunc(r.Seats, func(s Seat) bool { return s.Founding }); at >= 0 {
			return wait(ReasonFounderAstray, name+" must wait until "+r.Seats[at].Name+
				", which was started as a founder, has joined, restarted or been deleted. Together they could found a second cluster.")
		}
	}
	seat.Stamp, seat.Used = disk.Stamp, seat.Used || disk.Contents == Data
	seat.mark(ownDisk)
	seat.noteLog(disk)
	// Some engines write to their disk before they form, and need the list again after a restart.
	seat.Founding = r.Phase == Claimed && disk.Contents != Unknown && slices.Contains(r.Founders, name)
	switch {
	case seat.Founding:
		return r.start(Found, name)
	case disk.Contents == Empty:
		return r.start(Join, name)
	}
	return r.start(Resume, name)
}

func (r *Record) start(action Action, name string) Decision {
	d := Decision{Action: action, Settings: Settings{Action: action, Name: name, ClusterID: r.ClusterID}}
	switch action {
	case Found:
		d.Reason, d.Message, d.Settings.Token = ReasonFounding, name+" founds the cluster.", r.Token
	case Join:
		d.Reason, d.Message = ReasonJoining, name+" joins the cluster."
	default:
		d.Reason, d.Message = ReasonResuming, name+" resumes from its disk."
	}
	if r.Phase == Claimed {
		d.Settings.Founders = slices.Clone(r.Founders)
	}
	for _, s := range r.Seats {
		if !s.Removed && r.Phase != Abandoned {
			d.Settings.Peers = append(d.Settings.Peers, Peer{Name: s.Name, ID: s.ID, Address: s.Address})
		}
	}
	return d
}
