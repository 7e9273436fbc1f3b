package bootstrap

import "github.com/quorate-go/quorate/membership"

// Action is what to do about a cluster or a process.
type Action string

// The actions.
const (
	Found  Action = "found"  // start as a founder; for the cluster, start the founders
	Join   Action = "join"   // start as a newcomer
	Resume Action = "resume" // start from what is on disk; for the cluster, it exists, so carry on
	Adopt  Action = "adopt"  // a cluster exists and had no record
	Wait   Action = "wait"   // time may cure it
	Refuse Action = "refuse" // a person must cure it
	// Only the member that an approved recovery rebuilds the cluster on is given these.
	Force   Action = "force"   // start from what is on disk, as the only member
	Restore Action = "restore" // put a snapshot in place of what is on disk, as a cluster of one, and start from that
)

// The reasons that this package gives, besides [membership.ReasonDiskLost] and [membership.ReasonDataUnplaced].
const (
	ReasonFounding      membership.Reason = "Founding"
	ReasonJoining       membership.Reason = "Joining"
	ReasonResuming      membership.Reason = "Resuming"
	ReasonAdopting      membership.Reason = "Adopting"
	ReasonNotClaimed    membership.Reason = "NotClaimed"
	ReasonNoSeat        membership.Reason = "NoSeat"
	ReasonDisksUnknown  membership.Reason = "DisksUnknown"
	ReasonClusterExists membership.Reason = "ClusterExists"
	ReasonAbandoning    membership.Reason = "Abandoning"
	ReasonFoundersLost  membership.Reason = "FoundersLost"
	ReasonFounderAstray membership.Reason = "FounderAstray"
	ReasonSplitBrain    membership.Reason = "SplitBrain"
	ReasonAllDisksEmpty membership.Reason = "AllDisksEmpty"
	ReasonRecovering    membership.Reason = "Recovering"
	ReasonMemberRemoved membership.Reason = "MemberRemoved"
	ReasonFenced        membership.Reason = "Fenced"
	ReasonOldCopy       membership.Reason = "OldCopy"
	ReasonForeignDisk   membership.Reason = "ForeignDisk"
)

// A Decision is what to do, and why.
type Decision struct {
	Action  Action
	Reason  membership.Reason
	Message string
	// Record, if not nil, must be stored by compare-and-set before anything else is done. If that fails, read the
	// record and decide again.
	Record *Record

	// Start names the members to start, each through [Admit], and Delete those whose disks to delete. [Decide] sets
	// them.
	Start, Delete []string
	// Settings are those for a process that may start. Admit sets them.
	Settings Settings
}

// Settings are what a process needs in order to start. A driver renders them in its engine's terms.
type Settings struct {
	// Action is Found, Join or Resume; or, for a Host that handles OpRebuild, Force or Restore.
	Action Action
	Name   string
	// Token is set for Found and Restore, and Snapshot for Restore.
	Token    string
	Snapshot string
	// Founders are set until the cluster has formed. Only Found makes a process one of them.
	Founders []string
	// Peers are the cluster's members, this one included. A newcomer joins through any of the others.
	Peers     []Peer
	ClusterID string
}

// A Peer is one member of a cluster. Its ID and Address are empty until the engine has listed it, and its name may be.
type Peer struct {
	Name, ID, Address string
}

func refuse(reason membership.Reason, message string) Decision {
	return Decision{Action: Refuse, Reason: reason, Message: message}
}

func wait(reason membership.Reason, message string) Decision {
	return Decision{Action: Wait, Reason: reason, Message: message}
}
