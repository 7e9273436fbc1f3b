package bootstrap

import (
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// A Rebuild is a recovery that a Reconciler carries out, as far as it has come.
type Rebuild struct {
	membership.Approval
	// Incident is the recovery that it is for. An older controller may have finished that one, and left this behind.
	Incident string       `json:"incident"`
	Stage    RebuildStage `json:"stage,omitempty"`
	// Processes are those that may have passed the gate before it closed, and so have to end.
	Processes []string `json:"processes,omitempty"`
	// Admissions counts the processes that the gate has let rebuild the cluster. Until the first, it can all be called off.
	Admissions int `json:"admissions,omitempty"`
}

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
	switch {
	case r.Rebuild.Snapshot == "":
		if refusal := r.needsDiskToForce(name, disk); refusal != nil {
			return *refusal
		}
		d.Action, d.Message, d.Settings.ClusterID = Force, name+" starts as the only member.", r.ClusterID
	case !r.isForeign(disk):
		d.Action, d.Message = Restore, name+" starts from a snapshot."
		d.Settings.Snapshot, d.Settings.Token = r.Rebuild.Snapshot, r.Token+"-"+r.Rebuild.Outage
	case r.Rebuild.Admissions > 0:
		// It has been restored, and may have taken writes since.
		d.Action, d.Message, d.Settings.ClusterID = Resume, name+" resumes from the snapshot that it was given.", disk.ClusterID
	default:
		return refuse(ReasonForeignDisk, "the disk of "+name+" belongs to cluster "+disk.ClusterID+", so no snapshot is restored over it. Give it another.")
	}
	next := r.Record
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
	case r.Rebuild.Admissions == 0 && logWentBack(&r.seats[at], disk):
		refusal = refuse(ReasonOldCopy, name+" is on an old copy of its disk"+wayOut)
	default:
		return nil
	}
	return &refusal
}
