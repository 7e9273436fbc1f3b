package quorate

import (
	"context"
	"fmt"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// A Driver talks to the cluster itself. The packages under driver have one for each engine.
type Driver interface {
	// Engine returns the engine's rule set. It may depend on the versions that Observe last saw.
	Engine() membership.Engine

	// Observe asks the live cluster, never a cache. Members that do not answer are no error, and are still listed. If none answers it
	// returns the cause, together with whatever it did learn.
	Observe(ctx context.Context, q Query) (View, error)

	// Apply carries out a step that is not the host's, on the cluster that the view shows. It may be called again with
	// the same step. Wrap an error in [Refused] only if the step has not taken effect and never will.
	//
	// A call may land late, when other steps have long overtaken it. If the engine has a compare-and-set on its list, report
	// View.ConfigVersion, and have it refuse the step at any version but Step.ConfigVersion. Without one, you must guarantee that
	// an ID is never used again; that a step for an ID which is no longer a member does nothing; and that a late add brings in
	// nobody who votes.
	Apply(ctx context.Context, step membership.Step, v View) error
}

// A Query tells a [Driver] where to look.
type Query struct {
	// ClusterID is the cluster to report on. It is empty until one is on record.
	ClusterID string
	// Known has every name in the goal, on the host or on record, with the ID that it was last seen to have. Where
	// the engine drops dead nodes, a member that it has never listed has the stand-in "unknown:NAME".
	Known []bootstrap.Peer
	// Ask has those of the names under which the engine may be running.
	Ask []string
}

// A View is what a [Driver] saw.
type View struct {
	// Authoritative says that Nodes is the list that a cluster with quorum had at some moment during the call.
	Authoritative bool
	ClusterID     string
	Nodes         []Node
	// ConfigVersion, if set, is the engine's version of that list: text that changes whenever the list does, and never comes back.
	ConfigVersion string
	// Newcomers are the processes that answer, are not members, and are ready to be added. Each needs a Member.Name, and the rest is
	// for the driver's own use in Apply. They count only if ListsNewcomers is set; without it, an engine that starts a newcomer
	// first is told to add it as soon as the host says that it runs.
	Newcomers      []Node
	ListsNewcomers bool
	// Identities has, for each name that told it, the cluster that it says it is in, even if that is another.
	Identities map[string]string

	// Synchronous says that a step has taken effect on every list by the time that Apply returns nil. It spares the Reconciler a
	// second look after each step.
	Synchronous bool

	// Busy, Unready, BadCertificate, Leftovers, MaxLearners and Alarms are as in [membership.Cluster].
	Busy           string
	Unready        string
	BadCertificate string
	Leftovers      bool
	MaxLearners    int
	Alarms         []membership.Alarm
}

// A Node is one member as its engine sees it.
type Node struct {
	// Member needs an ID and a Health, a Role unless the member is in Query.Known, and the Name if the driver can tell it.
	// Give it a Version and a HostAddress if you know them. What the host knows, and For, are filled in later.
	// A member that does not answer is Down in an authoritative view,
	// and Unknown in any other. Before you call one Down, ask the leader whether it still hears it, and set Witness: one
	// that is Heard is taken for Unknown, and is never replaced.
	Member membership.Member
	// Term and Index are those of the member's log, if it has told them itself. They rank the survivors in a recovery.
	Term, Index uint64
	// Address is where other members reach it. It is kept on record, and given to newcomers.
	Address string
	// Endpoint is where the driver reaches it, for the driver's own use in Apply.
	Endpoint string
	// Started says that the member has run at some time.
	Started bool
	// Dropped marks a member that the engine has dropped as dead, and that is reported only because it still has a
	// vote or is in Query.Known.
	Dropped bool
}

// A RefusedError is the error of an apply that definitely did not take effect. Any other error leaves the outcome
// unknown. It is not a [membership.Refusal], which is quorate's own word that something must not be tried.
type RefusedError struct {
	Err error
}

func (e *RefusedError) Error() string { return fmt.Sprint(e.Err) }
func (e *RefusedError) Unwrap() error { return e.Err }

// Refused wraps err in a [RefusedError]. It returns nil for nil.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return &RefusedError{Err: err}
}
