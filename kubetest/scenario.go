package kubetest

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Scenario is a cluster and what happens to it. After its last event the faults end, and the operator has to bring the cluster to
// the size and the version that its resource then asks for.
type Scenario struct {
	// Seed decides who wins elections.
	Seed uint64
	Size int
	// Early has the events begin at once. Otherwise they begin when the cluster has formed at its size.
	Early  bool
	Events []Event
}

// An Event is a change of the resource, or a fault.
type Event struct {
	Kind Kind
	// Member picks a pod that runs etcd. It counts back from the last name, and starts again after the first.
	Member int
	// N is the size for Resize, and the seconds for StaleRead. For the other faults on calls, it is how many are spared first.
	N int

	// The event waits for the moment When, then for the time After, and then until the operator has made so many Calls. So it can
	// fall between any two calls. A moment is given up after two minutes or once the cluster is in order, and the calls after 30 s.
	When  Moment
	After time.Duration
	Calls int
}

// Moment is what an event waits for first. The zero value is nothing.
type Moment string

// The moments.
const (
	Settled Moment = "settled" // the cluster is in order
	Changed Moment = "changed" // a member has been added, promoted or removed
	Joined  Moment = "joined"  // a newcomer has begun to serve
)

// Kind is a kind of event.
type Kind string

// The changes of the resource.
const (
	Resize  Kind = "resize"
	Upgrade Kind = "upgrade" // to the next of Operator.Versions
)

// The faults on members.
const (
	Evict     Kind = "evict"     // its pod is deleted, unless a disruption budget forbids that
	EndPod    Kind = "end-pod"   // its pod fails, as when a node is shut down
	Crash     Kind = "crash"     // the machine with its disk goes down for a while
	Kill      Kind = "kill"      // that machine is gone for good, and only another claim helps
	Wipe      Kind = "wipe"      // its data is lost, and its claim stays
	Freeze    Kind = "freeze"    // its process hangs
	Partition Kind = "partition" // it is cut off from the other members, and not from the operator
	Hide      Kind = "hide"      // it is cut off from the operator alone
	Linger    Kind = "linger"    // its kubelet goes silent: its pod stays terminating, and its process runs on
	Wedge     Kind = "wedge"     // it answers, and applies nothing
	FillUp    Kind = "fill-up"   // it raises the alarm NOSPACE
	Recover   Kind = "recover"   // the faults on it end, where they can
)

// The faults on the operator and its calls.
const (
	CrashOperator  Kind = "crash-operator"
	LoseReply      Kind = "lose-reply"       // a change in etcd is made, and the caller never hears
	DropCall       Kind = "drop-call"        // one is not made, and the caller never hears
	FailWrite      Kind = "fail-write"       // a write to the API server fails
	LoseWriteReply Kind = "lose-write-reply" // one is made, and reported as timed out
	Conflict       Kind = "conflict"         // an update meets with a conflict
	StaleRead      Kind = "stale-read"       // the client's cache stands still, for all kinds or for the one that Member picks
)

type weighted struct {
	kind   Kind
	weight int
}

// A seed keeps its scenario only while this table stays as it is.
var weights = []weighted{
	{Resize, 4}, {Upgrade, 4}, {Evict, 4}, {EndPod, 2}, {Crash, 3}, {Kill, 2}, {Wipe, 3}, {Freeze, 7}, {Partition, 6}, {Hide, 2}, {Linger, 1},
	{Wedge, 1}, {FillUp, 1}, {Recover, 3}, {CrashOperator, 4}, {LoseReply, 3}, {DropCall, 1}, {FailWrite, 2}, {LoseWriteReply, 2}, {Conflict, 1}, {StaleRead, 2},
}

func (k Kind) isKnown() bool {
	return slices.ContainsFunc(weights, func(w weighted) bool { return w.kind == k })
}

const (
	mostEvents  = 1000
	longestWait = 24 * time.Hour
)

func (s *Scenario) validate() error {
	isSize := func(n int) bool { return 1 <= n && n <= largestSize }
	if !isSize(s.Size) || len(s.Events) > mostEvents {
		return fmt.Errorf("a scenario needs a Size from 1 to %d, and has at most %d events", largestSize, mostEvents)
	}
	for i, e := range s.Events {
		var problem error
		switch {
		case !e.Kind.isKnown():
			problem = fmt.Errorf("%q is not a kind of event", e.Kind)
		case !slices.Contains([]Moment{"", Settled, Changed, Joined}, e.When):
			problem = fmt.Errorf("%q is not a moment", e.When)
		case min(e.Member, e.N, e.Calls) < 0, e.After < 0, e.After > longestWait:
			problem = errors.New("a number is negative, or After is over 24h")
		case e.Kind == Resize && !isSize(e.N):
			problem = fmt.Errorf("a resize needs an N from 1 to %d", largestSize)
		}
		if problem != nil {
			return fmt.Errorf("event %d: %w", i, problem)
		}
	}
	return nil
}
