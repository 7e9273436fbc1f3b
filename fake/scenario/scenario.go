package scenario

import (
	"time"

	"github.com/quorate-go/quorate/fake"
)

// A Scenario is all that decides one run. It is a plain value, which can be kept as a regression test.
type Scenario struct {
	// These go into the cluster's [fake.Config].
	Engine                                                   fake.Engine
	Seed                                                     uint64
	SelfStarting, OpaqueDisks, EphemeralDisks, AllowDowntime bool
	// SelfHosted goes there too. The events Sleep, Approve and Rescue then do not apply.
	SelfHosted bool
	// Strict goes there too. With it, the faults are also held still before they end, and the controller must come to Done
	// or Blocked; and if it is blocked in the end, a person lists the members that are spent under Replace.
	Strict bool

	// Voters and Others are the sizes of the first goal's pools. The voters are m-0, m-1 and so on. The others are
	// learners for etcd and data-only members otherwise, named d-0 and so on. Ordinal k is in zone z(k mod 3).
	Voters, Others int
	// Mixed gives the voters a share of the data too. It is for Zen2.
	Mixed bool
	// Spares, if set, makes each goal list so many more candidates than it wants voters.
	Spares int
	// Founded says that this cluster is running already, and the controller has had a turn to see it.
	Founded bool
	// Unseen leaves that turn out, so that the first events degrade a cluster that has yet to be adopted.
	Unseen bool
	// Pace is the time from a turn that does something new to the next. After any other the wait grows, to 100 seconds.
	Pace time.Duration

	Events []Event
}

// An Event is one thing that happens to the goal, a member or the controller.
type Event struct {
	Kind Kind
	// Member picks whom it hits: a position, which wraps around, among the goal's names and then the other members.
	Member int
	// N is a size or a count, as its Kind says.
	N int
	// Skip is how many calls go by before one that a call fault hits.
	Skip int
	// Turns is how many turns the controller gets before the next event.
	Turns int
}

// Kind is a kind of event.
type Kind string

// Wait is an event in which nothing happens but its turns.
const Wait Kind = "wait"

// Changes of the goal.
const (
	Resize       Kind = "resize"        // to N voters
	ResizeOthers Kind = "resize-others" // to N learners or data-only members
	Roll         Kind = "roll"          // to a new revision
	BadRoll      Kind = "bad-roll"      // to a revision that cannot run; it is rolled on when the faults end
	Replace      Kind = "replace"       // the member's ID is listed under Replace
	Move         Kind = "move"          // the voter gives way to one of a new name; ignored on a self-starting host
)

// Faults of members. Each is the method of [fake.Cluster] of that name.
const (
	Crash      Kind = "crash"
	Kill       Kind = "kill"
	Restart    Kind = "restart"
	Wipe       Kind = "wipe" // the member and the next N
	Freeze     Kind = "freeze"
	Partition  Kind = "partition" // the member and the next N
	FailZone   Kind = "fail-zone" // the member's
	Slow       Kind = "slow"      // by N+1 minutes
	Unschedule Kind = "unschedule"
	Recover    Kind = "recover"
	Heal       Kind = "heal"
)

// Events that are generated only for [Options.Strict]. Each but BlindRoll is the method of [fake.Cluster] of that name.
const (
	BlindRoll  Kind = "blind-roll" // to a revision that shuts the controller out, until the faults end
	Hide       Kind = "hide"       // the member and the next N
	Linger     Kind = "linger"     // if N is not 0, the process is evicted too
	End        Kind = "end"        // the member and the next N
	Outage     Kind = "outage"     // of ten minutes, after which the machines return N+1 times five seconds apart
	CrashLoop  Kind = "crash-loop"
	Wedge      Kind = "wedge"
	FillUp     Kind = "fill-up"
	Corrupt    Kind = "corrupt"
	LoseStamp  Kind = "lose-stamp"
	Rewind     Kind = "rewind" // after a restart, so that the gate has seen the member's log
	LoseRecord Kind = "lose-record"
	Rescue     Kind = "rescue" // after N members have been killed, from this one on
	Demote     Kind = "demote"
)

// Jobs of an operator's, which are generated only for [Options.Strict] too. Leave out those that your controller does not do.
const (
	// Reserve has a job reserve the member for N+1 times two minutes. If N is odd, the job takes it down too.
	Reserve Kind = "reserve"
	// Sleep makes the goal Asleep. If N is 0 the cluster wakes three days after it has settled, and otherwise at the next Wake.
	Sleep Kind = "sleep"
	Wake  Kind = "wake"
	// Readdress moves etcd's peers between http and https, with a new revision.
	Readdress Kind = "readdress"
	// ForbiddenRoll is to a revision that the goal's From forbids. It is rolled on when the faults end.
	ForbiddenRoll Kind = "forbidden-roll"
	// Approve kills N members, from this one on, and has a person approve a recovery of etcd; from a snapshot, if Skip is 1. The
	// approval stays in the goal, whatever happens next.
	Approve Kind = "approve"
	// Expire is [fake.Cluster.ExpireCertificates].
	Expire Kind = "expire"
)

// Faults of the controller and its calls.
const (
	Stale        Kind = "stale"         // the next N+1 observations of the engine are old, where they can be
	StoreFailure Kind = "store-failure" // N+1 calls to the store are dropped
	DropCall     Kind = "drop-call"     // one call of any kind
	LoseReply    Kind = "lose-reply"    // of one write
	Delay        Kind = "delay"         // one write lands at the next Land, or after the goal has been reached
	Duplicate    Kind = "duplicate"     // one write lands now, and again like a delayed one
	Land         Kind = "land"
	// CrashController ends the controller before one of its calls, and starts a new one.
	CrashController Kind = "crash-controller"
	// Pause stops the controller before one of its writes. A second controller takes the event's turns and those of the
	// next N events. Then the first goes on where it was, and from there on the two take turns.
	Pause Kind = "pause"
)

// The most that a scenario's numbers may be. Any more is taken for this.
const (
	mostMembers = 15
	mostTurns   = 1000
)
