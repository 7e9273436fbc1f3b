package membership

import (
	"slices"
	"time"
)

// Op is a kind of step.
type Op string

// The ops that need no opting in; an engine's rule set says which of them its cluster is sent. Start, Restart, Stop and Delete are the host's to carry out, and the others the
// engine's.
const (
	OpAdd      Op = "add"      // add the member, as a learner if the engine has them
	OpStart    Op = "start"    // ask for its process, and for a disk if it has none
	OpPromote  Op = "promote"  // make a learner a voter
	OpTransfer Op = "transfer" // make this member the leader
	OpDrain    Op = "drain"    // move its data to the others
	OpUndrain  Op = "undrain"  // call a drain off
	OpExclude  Op = "exclude"  // ask the engine to take its vote away
	OpClear    Op = "clear"    // drop every voting exclusion, and the drain entries of members that are gone; has no member
	OpRemove   Op = "remove"   // remove it from the cluster
	OpStop     Op = "stop"     // end its process for good and keep its disk: removal, where the engine has no call for it
	OpDelete   Op = "delete"   // end its process and destroy its disk
	OpRestart  Op = "restart"  // replace its process with one of the step's revision, on the same disk
)

// The ops that only a goal's own fields call for. A Reconciler sends one only to a Host or Driver that says it handles it.
const (
	// OpSleep is the host's: end the process, keep the disk, and start no other until asked to. Unlike a stop, it says
	// that the member is to run again.
	OpSleep Op = "sleep"
	// OpReaddress is the engine's: list the member under Step.Address.
	OpReaddress Op = "readdress"
	// OpRebuild is the host's: a start, whose gate will say to force a cluster of one or to restore a snapshot.
	OpRebuild Op = "rebuild"
)

// OpAddVoter adds a member that votes at once, before it runs. [Next] never proposes it. It is there for [Check] to judge code
// that does so.
const OpAddVoter Op = "add-voter"

// OnHost reports whether the host carries the op out, and not the engine.
func (o Op) OnHost() bool { return o.isAny(OpStart, OpRestart, OpStop, OpDelete, OpSleep, OpRebuild) }

func (o Op) isAny(ops ...Op) bool { return slices.Contains(ops, o) }

// final reports whether the op cannot be undone. Once such a step may have been sent, it is never called off.
func (o Op) final() bool { return o.isAny(OpPromote, OpRemove, OpStop, OpDelete, OpRestart, OpSleep) }

// takesDown reports whether the op takes its member's vote away, for a while or for good.
func (o Op) takesDown() bool { return o.interrupts() || o.isAny(OpExclude, OpRemove, OpStop) }

// interrupts reports whether the op may take its member away for a while. The others cannot reach one at a new address until it
// listens there.
func (o Op) interrupts() bool { return o == OpRestart || o == OpReaddress }

func (o Op) removes() bool { return o == OpRemove || o == OpStop }

func (o Op) valid() bool {
	return o.isAny(OpAdd, OpStart, OpPromote, OpTransfer, OpDrain, OpUndrain, OpExclude, OpClear, OpRemove, OpStop, OpDelete, OpRestart,
		OpSleep, OpReaddress, OpRebuild, OpAddVoter)
}

// A Step is one thing to do to one member.
type Step struct {
	Op     Op     `json:"op"`
	Member string `json:"member"`

	// ID, Process and Disk are the identities that the step was decided on; an add has no ID yet. Whoever carries it out must spare any
	// other that now has the name.
	ID      string `json:"id,omitempty"`
	Process string `json:"process,omitempty"`
	Disk    string `json:"disk,omitempty"`

	// For add, start and restart: what the member is to be.
	Role      Role   `json:"role,omitempty"`
	HoldsData bool   `json:"holdsData,omitempty"`
	Pool      string `json:"pool,omitempty"`
	Zone      string `json:"zone,omitempty"`
	Revision  string `json:"revision,omitempty"`
	// Address is set for those and for readdress, if the member's slot has one.
	Address string `json:"address,omitempty"`

	// ConfigVersion is the [Cluster]'s that the step was decided on. It is set for the engine's steps, if the cluster has one.
	// An engine with a compare-and-set must refuse the step at any other.
	ConfigVersion string `json:"configVersion,omitempty"`
}

// String returns the op and the member, as in "remove etcd-2".
func (s Step) String() string {
	if s.Member == "" && s.ID == "" {
		return string(s.Op)
	}
	return string(s.Op) + " " + label(s.Member, s.ID)
}

// same reports whether two steps are the same op on the same target.
func (s *Step) same(t *Step) bool {
	sameTarget := s.ID == t.ID && (s.ID != "" || s.Member == t.Member)
	return s.Op == t.Op && sameTarget
}

// createsMember reports whether the step is a newcomer's first, whose name the cluster need not have yet.
func (s *Step) createsMember() bool { return s.ID == "" && s.Op.isAny(OpAdd, OpAddVoter, OpStart) }

// Verdict is the kind of a decision.
type Verdict string

// The verdicts.
const (
	Done    Verdict = "done"    // the cluster is as the goal says, and every member is up
	Act     Verdict = "act"     // take one step
	Wait    Verdict = "wait"    // time may cure it
	Blocked Verdict = "blocked" // a person or another goal must cure it
)

// A Decision is what to do now, and why.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	Reason  Reason  `json:"reason"`
	// Message names the members and the way out. It is for people, and its wording may change.
	Message string `json:"message"`
	// Step is set if the verdict is Act.
	Step Step `json:"step,omitzero"`
	// Margin is the margin after Step, with a member that it starts or restarts counted as not up. Without a step
	// it is the present margin.
	Margin int `json:"margin"`
	// RetryAfter says when to look again. [Next] sets it for a Wait, to at most 5 seconds.
	RetryAfter time.Duration `json:"retryAfter,omitempty"`
}
