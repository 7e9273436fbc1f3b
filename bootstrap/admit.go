package bootstrap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// Admit is the start gate. It says how the process of that name may start on that disk: Found, Join or Resume, with its
// settings; or that it must Wait; or Refuse. The disk needs its Stamp, and should have its Contents.
//
// Set Disk.ID too if the host cannot read disks. The record then notes what a disk without a seat holds, and the controller
// learns from that whether it may found a cluster.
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
	rec := open(r)
	switch {
	case r.Rebuilding() && r.Rebuild.Stage == RebuildStarting && r.Rebuild.Member == name:
		return rec.admitToRebuild(&disk), nil
	case r.Phase == Recovering:
		return wait(ReasonRecovering, "recovery "+r.incident()+" is under way, and nothing starts until it is finished."), nil
	case r.Phase == Unclaimed || r.Phase == Abandoned:
		return rec.reportDisk(rec.admitUnclaimed(name, &disk), name, &disk), nil
	case rec.isFenced(name):
		return fenced(name), nil
	case rec.isForeign(&disk):
		foreign := refuse(ReasonForeignDisk, "the disk of "+name+" belongs to cluster "+disk.ClusterID+", not to "+r.ClusterID+". Give it another.")
		return rec.reportDisk(foreign, name, &disk), nil
	}
	return rec.reportDisk(rec.admit(name, &disk), name, nil), nil
}

// reportDisk adds to the decision what the gate has seen on a disk that has no part in the cluster. With nil it withdraws
// an earlier report.
func (r *record) reportDisk(d Decision, name string, disk *Disk) Decision {
	if next := cmp.Or(d.Record, &r.Record).withSeen(name, disk); next != nil {
		d.Record = next
	}
	return d
}

// admitUnclaimed lets a disk that may hold data start without founding settings, so that it can show what it has.
func (r *record) admitUnclaimed(name string, disk *Disk) Decision {
	at := r.find(name)
	dueForDeletion := at >= 0 && !hasEarlierData(&r.seats[at])
	switch {
	case r.Phase == Abandoned && (disk.Contents == Empty || dueForDeletion):
		return wait(ReasonAbandoning, "the founder list has been abandoned, and there is no new one yet.")
	case disk.Contents == Empty:
		return wait(ReasonNotClaimed, "the disk of "+name+" is empty, and no cluster has been claimed yet.")
	}
	return r.start(Resume, name)
}

func fenced(name string) Decision {
	return refuse(ReasonFenced, "a recovery has fenced the disk of "+name+". With others like it, it could form a second cluster. Delete it.")
}

// admit decides by the name's seat, in a cluster that has been claimed or has formed.
func (r *record) admit(name string, disk *Disk) Decision {
	at := r.find(name)
	if at < 0 {
		return r.admitSeatless(name, disk)
	}
	var d Decision
	s := r.seats[at]
	if s.Stage() == seat.Leaving || s.Stage() == seat.Removed {
		d = turnAwayLeaver(&s, disk)
	} else {
		d = r.admitSeated(&s, disk)
	}
	d.Record = r.withSeat(at, s)
	return d
}

func (r *record) admitSeatless(name string, disk *Disk) Decision {
	switch {
	case disk.Contents == Empty || r.Phase == Claimed:
		return wait(ReasonNoSeat, name+" has not been added to the cluster yet.")
	case r.Recoveries > 0:
		return fenced(name)
	}
	// It may be a member that no controller has seen yet, and quorum may need it. If it is not, the engine turns it away.
	return r.start(Resume, name)
}

// turnAwayLeaver updates the seat of a member on its way out, and has it wait.
func turnAwayLeaver(s *seat.Seat, disk *Disk) Decision {
	s.HasFounderList = false // a new process is at the gate, so the one that had the list has ended
	if s.Stage() == seat.Removed {
		return wait(ReasonMemberRemoved, s.Name+" has been removed, and its disk must be deleted before the name is used again.")
	}
	if s.ID != "" && judgeDisk(s, disk) == seat.LostDisk {
		s.Finding = seat.LostDisk // the removal may never land, and then this decides whether quorum can return
	}
	return wait(ReasonMemberRemoved, s.Name+" is being removed, and must not start meanwhile. Leave its disk to the controller.")
}

// admitSeated is founding rule 3: a seat's settings work on one disk, and only until a member has run on it. Otherwise two
// wiped founders found a second cluster with the same flags, and a wiped voter comes back without its votes.
//
// It updates the seat.
func (r *record) admitSeated(s *seat.Seat, disk *Disk) Decision {
	if failedFirstStart(s, disk) {
		disk = &Disk{ID: disk.ID, Stamp: disk.Stamp, Contents: Empty}
	}
	if obstacle := cmp.Or(needsOwnDisk(s, disk), r.needsEmptyDisk(s, disk), r.needsFoundingToGoOn(), r.needsFoundersJoined(s)); obstacle != nil {
		s.Finding = cmp.Or(obstacle.finding, s.Finding)
		return obstacle.Decision
	}
	s.Bind(disk.Stamp)
	if disk.Contents == Data {
		s.Activate()
	}
	noteLog(s, disk)
	// Some engines write to their disk before they form, and need the list again after a restart.
	s.HasFounderList = r.Phase == Claimed && disk.Contents != Unknown && r.isFounder(s.Name)
	switch {
	case s.HasFounderList:
		return r.start(Found, s.Name)
	case disk.Contents == Empty:
		return r.start(Join, s.Name)
	}
	return r.start(Resume, s.Name)
}

// An obstacle keeps a process from starting. If it is about the disk, the seat keeps the finding for the controller.
type obstacle struct {
	Decision
	finding seat.Finding
}

// needsOwnDisk stops a member on any disk but the one that it ran on, in the state that it left it.
func needsOwnDisk(s *seat.Seat, disk *Disk) *obstacle {
	switch finding := judgeDisk(s, disk); {
	case finding == seat.LostDisk:
		return &obstacle{refuse(membership.ReasonDiskLost,
			s.Name+" has lost the disk that it ran on, and must not start on another. It has to be replaced."), finding}
	case finding == seat.UnplacedData:
		return &obstacle{refuse(membership.ReasonDataUnplaced, "the disk of "+s.Name+" has data that cannot be shown to be its own, "+
			"so it is kept and not used. If it is the member's own, write "+s.Stamp()+" into its stamp file."), finding}
	case logWentBack(s, disk):
		return &obstacle{refuse(ReasonOldCopy, fmt.Sprintf("the log of %s ends at %d, and had reached %d, so its disk is an old copy. "+
			"Put the newer one back, or let the member be replaced.", s.Name, disk.Index, s.Log.Index)), unusable(s)}
	}
	return nil
}

// needsEmptyDisk stops a first start on a disk that has somebody else's data, or may have.
func (r *record) needsEmptyDisk(s *seat.Seat, disk *Disk) *obstacle {
	switch {
	case s.Stage() != seat.Reserved, disk.Contents == Empty, namesItsMember(s, disk):
		return nil
	case disk.Contents == Unknown:
		return &obstacle{Decision: wait(ReasonDisksUnknown, s.Name+" is to start afresh, and its disk is not known to be empty.")}
	}
	refusal := refuse(ReasonForeignDisk, s.Name+" is to start afresh, and its disk holds another member's data. Give it another, or empty it.")
	if r.Phase == Claimed {
		return &obstacle{refusal, seat.EarlierData}
	}
	return &obstacle{refusal, seat.UnplacedData}
}

// needsFoundingToGoOn stops every founder once one has turned out to have data. There may be a cluster to adopt.
func (r *record) needsFoundingToGoOn() *obstacle {
	if r.Phase == Claimed && r.first(hasEarlierData) != nil {
		return &obstacle{Decision: wait(ReasonAbandoning, "data has turned up on a founder's disk, so the founding goes no further.")}
	}
	return nil
}

// needsFoundersJoined stops a newcomer that has a founder's name, while another founder has yet to join.
//
// Say a, b and c are the founders, and a and b form the cluster while c is cut off. Alone, c can form nothing. But if a is
// then replaced, c takes the blank newcomer for the founder a, and the two found a second cluster. A seat that has an ID is
// safe: it is a late founder's own, or one that the engine has added.
func (r *record) needsFoundersJoined(s *seat.Seat) *obstacle {
	blankNewcomer := s.Stage() == seat.Reserved && s.ID == ""
	if r.Phase != Formed || !blankNewcomer || !r.isFounder(s.Name) {
		return nil
	}
	unjoined := r.first(hasFounderList)
	if unjoined == nil {
		return nil
	}
	return &obstacle{Decision: wait(ReasonFounderAstray, s.Name+" must wait until "+unjoined.Name+
		", which was started as a founder, has joined, restarted or been deleted. Together they could found a second cluster.")}
}

// start is founding rule 6: the settings list every member, so a newcomer can join through any that is alive. One that is
// sent to the first ordinal cannot join while that is dead.
func (r *record) start(action Action, name string) Decision {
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
	for _, s := range r.seats {
		if !s.IsOut() && r.Phase != Abandoned {
			d.Settings.Peers = append(d.Settings.Peers, Peer{Name: s.Name, ID: s.ID, Address: s.Address})
		}
	}
	return d
}
