package membership

import "time"

// A Cluster is one observation of a cluster and of the host that runs it. The order of its lists has no meaning.
type Cluster struct {
	Members []Member `json:"members"`

	// Stale says that the list of members is not authoritative: it came from a cache, or from a member without
	// quorum. Only steps that cost no quorum are taken on a stale list.
	Stale bool `json:"stale,omitempty"`
	// ConfigVersion, if set, is the engine's version of the list: text that changes whenever the list does, and never comes back.
	ConfigVersion string `json:"configVersion,omitempty"`
	// Busy, if set, is the engine's reason why no member that is up should be restarted now: shards that are
	// recovering, a rebalance.
	Busy string `json:"busy,omitempty"`
	// Unready, if set, is the engine's reason why clients must not be let in yet, though it has quorum. The cluster is then
	// not done.
	Unready string `json:"unready,omitempty"`
	// BadCertificate, if set, is the TLS error that keeps members from connecting to each other. A newcomer would meet it
	// too, so nobody is given up as failed.
	BadCertificate string `json:"badCertificate,omitempty"`
	// Leftovers says that the engine still has voting exclusions or drain entries for members that are gone.
	Leftovers bool `json:"leftovers,omitempty"`
	// MaxLearners is etcd's --max-learners. Zero means 1, as in etcd.
	MaxLearners int `json:"maxLearners,omitempty"`
	// Alarms are those that the engine has raised.
	Alarms []Alarm `json:"alarms,omitempty"`

	// Pending and Tries are filled in by [Track].
	Pending []Pending `json:"pending,omitempty"`
	Tries   []Tries   `json:"tries,omitempty"`
}

// A Member is something that the engine lists, or that the host has, or both.
//
// Where an engine drops dead nodes from its list ([Engine.DropsDead]), list such a node under its last role and ID
// until you have removed it. With the role [None] it would be taken for a removed member's remains, and deleted.
type Member struct {
	// Name is the slot that the member fills. It may be empty or repeated, as in the engines' own lists.
	Name string `json:"name"`
	// ID is its identity in the engine. Only a blank process has none.
	ID string `json:"id,omitempty"`
	// Role is required: an observation has no default.
	Role   Role   `json:"role"`
	Health Health `json:"health"`
	// For is how long it has had this health. For a learner that is down or lagging, it is the time since it last
	// made progress. [Track] fills it in.
	For    time.Duration `json:"for,omitempty"`
	Leader bool          `json:"leader,omitempty"`
	// Witness is what the leader says of a member that does not answer us.
	Witness Witness `json:"witness,omitempty"`
	// Exit is what the host says of a process that is ending, or has ended.
	Exit Exit `json:"exit,omitempty"`
	// NeedsRestart says that the member is lagging in a way that only a new process cures. It gets one, on its own disk.
	NeedsRestart bool `json:"needsRestart,omitempty"`
	// Demoted says that this learner has been a voter, as one can be after an upgrade of etcd to 3.6. It has a voter's claim
	// to its place and its disk, and no voter is restarted until it votes again. [Track] fills it in.
	Demoted bool `json:"demoted,omitempty"`
	// Reserved names whoever has been promised that they may take the member down. No step relies on it or touches it, and
	// its failure clock stands.
	Reserved string `json:"reserved,omitempty"`
	// Waking says that the member has been put to sleep, and has had no time yet to come up. [Track] fills it in.
	Waking bool `json:"waking,omitempty"`
	// Failure is filled in by [Track], for a member that is not up.
	Failure Failure `json:"failure,omitzero"`

	Pool string `json:"pool,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Revision is the version of the configuration that it runs. Empty means not known, and is never outdated.
	Revision string `json:"revision,omitempty"`
	// Version is that of the engine that it runs. [Track] remembers it while a voter does not say.
	Version string `json:"version,omitempty"`
	// Address is the one that the engine lists it under, and HostAddress the one that its name has now, if those are known.
	Address     string `json:"address,omitempty"`
	HostAddress string `json:"hostAddress,omitempty"`
	// MovingTo is the address that its process was started at, while it is listed under another. [Track] fills it in.
	MovingTo string `json:"movingTo,omitempty"`
	// Process and Disk are the host's identities for one process and one disk: its incarnations, such as the UIDs of
	// a pod and of its volume. A step carries them, so that if it lands late it spares their successors.
	Process string `json:"process,omitempty"`
	Disk    string `json:"disk,omitempty"`
	// Wiped says that the disk which it had under this ID is gone.
	Wiped bool `json:"wiped,omitempty"`
	// Unplaced says that its disk has data which may not be its own. It is not replaced unless the goal says so.
	Unplaced bool `json:"unplaced,omitempty"`
	// Fenced marks remains that a recovery has left out. They may have writes that the cluster lacks, so they go last.
	Fenced bool `json:"fenced,omitempty"`
	// Ephemeral says that its disk does not outlive its process, so that a restart is a replacement.
	Ephemeral bool `json:"ephemeral,omitempty"`
	// Progress is a number that rises while a member catches up, such as its applied index. A voter that lags counts as
	// failing only if this is set, and stands still.
	Progress uint64 `json:"progress,omitempty"`
	// Snapshot is set while the leader sends it one. That is progress too.
	Snapshot Snapshot `json:"snapshot,omitzero"`

	// HoldsData marks a voter that has a share of the data, and must be drained. [DataOnly] implies it.
	HoldsData bool  `json:"holdsData,omitempty"`
	Drain     Drain `json:"drain,omitempty"`
	// LastCopy says that the member has the only working copy of some data, whose other copies no member can take now.
	LastCopy bool `json:"lastCopy,omitempty"`
	// DrainFor is how long it has been draining. [Track] fills it in.
	DrainFor time.Duration `json:"drainFor,omitempty"`
	// Vote and Excluded are for engines that pick their own voters. Excluded says that the engine has been asked to
	// take this member's vote away; Vote says whether it has.
	Vote     Vote `json:"vote,omitempty"`
	Excluded bool `json:"excluded,omitempty"`
	// Rank orders the candidates in engines whose elections do not depend on chance; the highest stands.
	Rank uint64 `json:"rank,omitempty"`

	// Detail is the engine's or host's explanation of a bad health or a stuck drain. Messages quote it.
	Detail string `json:"detail,omitempty"`
}

// Role is a member's part in the cluster.
type Role string

// The roles.
const (
	Voter    Role = "voter"   // may vote and lead: a Raft voter, a manager-eligible node, a proxy
	Learner  Role = "learner" // a non-voter that follows the log
	DataOnly Role = "data"    // holds a share of the data, and never leads
	None     Role = "none"    // the host has it and the cluster does not: with an ID, remains; without, a blank process
)

// Health is what is known of one process. The zero value is Unknown.
type Health string

// The states of health. Only Up counts toward quorum, and Unknown never counts as failed.
const (
	Unknown Health = ""        // it could not be found out
	Up      Health = "up"      // serves, and has caught up
	Lagging Health = "lagging" // runs, and has not caught up
	Down    Health = "down"    // a working cluster cannot reach it, or the host says that it failed or cannot be scheduled
	Absent  Health = "absent"  // no process has been asked for
)

// String returns the health as the JSON form spells it.
func (h Health) String() string {
	if h == Unknown {
		return "unknown"
	}
	return string(h)
}

// Witness is the leader's word on a member that does not answer us. It tells a failure from our own blindness.
type Witness string

// What a witness can say.
const (
	NoWitness Witness = ""        // nobody could be asked
	Heard     Witness = "heard"   // the leader hears it, and it keeps up; a health of Down is then taken for Unknown
	Unheard   Witness = "unheard" // the leader has lost it too
)

// Exit is how far a process is on its way out.
type Exit string

// The stages of an exit. The zero value means that there is none, or that the host does not say.
const (
	// Stopping says that the process has been asked to stop, and may still run. If it answers it is Up, and counts toward
	// [Margin]; but no step relies on it.
	Stopping Exit = "stopping"
	// Ended says that the process has ended, and nothing will restart it. It is Down, and gets a new one on its own disk.
	Ended Exit = "ended"
)

// A Snapshot is what the leader knows of the copy of the data that it is sending to a member. No engine tells how far
// one has got, so it counts as flowing for as long as the member is heard and the attempt has not failed.
type Snapshot struct {
	Sending bool `json:"sending,omitempty"`
	// Failures counts the attempts that have failed.
	Failures uint64 `json:"failures,omitempty"`
	// Heard is a number that rises whenever the leader hears from the member.
	Heard uint64 `json:"heard,omitempty"`
}

// Drain is the state of the move of a member's data to the others.
type Drain string

// The states of a drain.
const (
	NotDraining Drain = ""
	Draining    Drain = "draining"
	Drained     Drain = "drained" // the engine confirms that nothing would be lost with this member
	DrainStuck  Drain = "stuck"   // it cannot finish; Member.Detail says why
	// DrainInterrupted says that the engine has given it up for other work. It is called off, and begun again.
	DrainInterrupted Drain = "interrupted"
)

// Vote says whether an engine that picks its own voters has picked a member. The zero value means not reported, and
// the engine's rule set works it out.
type Vote string

// The votes.
const (
	VoteCounted Vote = "counted"
	VoteSpare   Vote = "spare"
)
