package bootstrap

import (
	"slices"
	"strconv"

	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// A Rebuild is a recovery that a Reconciler carries out, as far as it has come. It is part of the stored record, and only a
// Reconciler sets it.
type Rebuild struct {
	membership.Approval
	// Incident is the recovery that it is for. An older controller may have finished that one, and left this behind.
	Incident string       `json:"incident"`
	Stage    RebuildStage `json:"stage,omitempty"`
	// Processes are those that may have passed the gate before it closed, and so have to end.
	Processes []string `json:"processes,omitempty"`
	// Admissions counts the processes that the gate has let rebuild the cluster. Until the first, it can all be called off.
	Admissions int `json:"admissions,omitempty"`
	// Earlier is how many of those were under earlier approvals.
	Earlier int `json:"earlier,omitempty"`
	// Restored has the members whose own data may have made way for a snapshot. Replaced is the cluster that the disk was of
	// when this approval's snapshot was first given out.
	Restored []string `json:"restored,omitempty"`
	Replaced string   `json:"replaced,omitempty"`
	// ByHand says that a person had begun the recovery before, and may have forced a member.
	ByHand bool `json:"byHand,omitempty"`
}

// Tried reports whether the gate has let a process carry out the present approval.
func (r Rebuild) Tried() bool { return r.Admissions > r.Earlier }

// RebuildStage is how far a [Rebuild] has come.
type RebuildStage string

// The stages, in their order.
const (
	RebuildBegun    RebuildStage = ""         // the gate is closed
	RebuildStopping RebuildStage = "stopping" // Processes is set, and they are being ended
	RebuildStarting RebuildStage = "starting" // they have ended, and the gate is open to one member
)

// Rebuilding reports whether the record's Rebuild is under way.
func (r Record) Rebuilding() bool { return r.Phase == Recovering && r.Rebuild.Incident == r.incident() }

// admitToRebuild is the only source of the settings that force or restore a cluster. They come from the gate, and not with a
// step, because a step can land late: on a cluster that has grown back, it would throw the other members out.
//
// Each admission is a write, so a controller cannot finish the recovery on an observation from before it.
func (r *record) admitToRebuild(disk *Disk) Decision {
	name := r.Rebuild.Member
	d := Decision{Reason: ReasonRecovering, Settings: Settings{Name: name, Peers: []Peer{{Name: name}}}}
	next, wasRestored := r.Record, slices.Contains(r.Rebuild.Restored, name)
	switch {
	case r.Rebuild.Snapshot == "":
		if refusal := r.needsDiskToForce(name, disk); refusal != nil {
			return *refusal
		}
		d.Action, d.Message, d.Settings.ClusterID = Force, name+" starts as the only member.", r.ClusterID
	case r.Rebuild.Tried() && r.isForeign(disk) && disk.ClusterID != r.Rebuild.Replaced:
		// It has been restored, and may have taken writes since.
		d.Action, d.Message, d.Settings.ClusterID = Resume, name+" resumes from the snapshot that it was given.", disk.ClusterID
	case r.isForeign(disk) && !wasRestored:
		return refuse(ReasonForeignDisk, "the disk of "+name+" belongs to cluster "+disk.ClusterID+", so no snapshot is restored over it. Give it another.")
	default:
		d.Action, d.Message = Restore, name+" starts from a snapshot."
		d.Settings.Snapshot, d.Settings.Token = r.Rebuild.Snapshot, r.Token+"-"+r.Rebuild.Outage+"-"+strconv.Itoa(r.Rebuild.Earlier)
		if !r.Rebuild.Tried() {
			next.Rebuild.Replaced = disk.ClusterID
		}
		if !wasRestored {
			next.Rebuild.Restored = append(slices.Clip(r.Rebuild.Restored), name)
		}
	}
	next.Rebuild.Admissions++
	d.Settings.Action, d.Record = d.Action, &next
	return d
}

// needsDiskToForce refuses any disk but the one that was approved. Forcing cuts off what was never committed, so only before the
// first try does a shorter log show an old copy.
func (r *record) needsDiskToForce(name string, disk *Disk) *Decision {
	at := r.find(name)
	hasOurData := disk.Contents != Empty && !disk.NoLog && !r.isForeign(disk)
	const wayOut = ", so no cluster is forced on it. Put the right disk back, or approve another member or a snapshot."
	var refusal Decision
	switch {
	case !hasOurData || at < 0 || judgeDisk(&r.seats[at], disk) != seat.OwnDisk:
		refusal = refuse(membership.ReasonDiskLost, name+" is not on the disk that it ran on"+wayOut)
	case !r.Rebuild.Tried() && logWentBack(&r.seats[at], disk):
		refusal = refuse(ReasonOldCopy, name+" is on an old copy of its disk"+wayOut)
	default:
		return nil
	}
	return &refusal
}
