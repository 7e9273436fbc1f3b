// Package merge joins the record, the host's list and the driver's view into the cluster that the planner sees, and
// returns the next record. It settles who holds which seat, whose disk is lost, and whose silence is trusted.
//
// It is pure. An [Inventory] of the host's list comes first, and says where the driver should look. [Merge] then does all
// the rest in one call, and lists its passes in their order. Each pass takes the result of the last, and reads the same
// facts, which none of them changes. [Output.Begin] and [Output.Fail] add a step to the record that it returns.
package merge

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// Input is all that a merge depends on.
type Input struct {
	Record Record
	Goal   membership.Goal
	Engine membership.Engine
	// Host must have been made from the same record and goal.
	Host *Inventory
	View View
	// Vouched lists the disks that a person has sworn are empty.
	Vouched []string
	// Token is needed if [Record.NeedsToken].
	Token string
	Now   time.Time
}

// Output is the result of a merge.
type Output struct {
	// Record is the record as it should now be, before any step is added to it.
	Record  Record
	Cluster membership.Cluster
	// Replace is the goal's, without the IDs that are spent.
	Replace []string
	// Bootstrap is package bootstrap's decision about the cluster as a whole.
	Bootstrap bootstrap.Decision
	// FounderWait is set while newcomers have to wait for a founder.
	FounderWait FounderWait
	// Landed says that a pending step was seen done. Part of the observation may date from before that, so observe and merge
	// again, from this Record, before deciding anything.
	Landed bool
	// EngineErr is the view's error, unless nothing could have answered.
	EngineErr error

	facts *facts
}

// Merge returns an error, which wraps a [*membership.InputError], only if the observation is malformed.
func Merge(in Input) (Output, error) {
	f := gather(&in)
	decision, err := bootstrap.Decide(in.Record.Bootstrap, f.request(in.Token))
	if err != nil {
		return Output{}, fmt.Errorf("the observation is malformed: %w", err)
	}
	rec := in.Record.following(&decision, &in.Goal)
	f = f.under(rec.Bootstrap, decision)

	seats, before := f.updateSeats(readSeats(rec.Bootstrap.Seats), rec.Memory)
	rec.Reservations = inForce(rec.Reservations, in.Now)
	memory, cluster := membership.Track(before, markReserved(f.cluster(seats), rec.Reservations), in.Now)
	memory, unspent := memory.Spend(cluster, in.Goal)
	seats = f.closeGateToLeavers(seats, memory.Pending)

	return Output{
		Record: rec.withSeats(seats).WithMemory(memory, &in.Goal), Cluster: cluster, Bootstrap: decision, Replace: unspent.Replace,
		FounderWait: f.founderWait(seats), Landed: memory.Landed(before), EngineErr: f.view.Err, facts: f,
	}, nil
}

// Begin returns the record to store before a step is sent. Rec is o.Record, or follows from it.
func (o *Output) Begin(rec Record, step membership.Step) Record {
	rec.Memory = rec.Memory.Begin(step)
	seats := readSeats(rec.Bootstrap.Seats)
	if step.Op == membership.OpStart && step.ID == "" {
		// This newcomer is started before the engine lists it, and the gate needs to know of it.
		seats = reserve(seats, seat.Reserve(step.Member, step.Role, step.HoldsData))
	}
	return rec.withSeats(o.facts.closeGateToLeavers(seats, rec.Memory.Pending))
}

// Fail returns the record to store after a step has failed. The arguments are those of [membership.Memory.Fail].
func (o *Output) Fail(rec Record, step membership.Step, cause string, refused bool) Record {
	rec.Memory = rec.Memory.Fail(step, cause, refused)
	return rec.withSeats(o.facts.closeGateToLeavers(readSeats(rec.Bootstrap.Seats), rec.Memory.Pending))
}

// Instance returns what the host has under a name, or nil.
func (o *Output) Instance(name string) *Instance { return o.facts.host.instance(name) }

// Evidence returns what is known under each name.
func (o *Output) Evidence() []bootstrap.Evidence { return slices.Clone(o.facts.evidence) }

// HasQuorum reports whether the members that answer, and those that the leader hears, make a quorum.
func (o *Output) HasQuorum() bool { return o.facts.makeQuorum(o.Cluster) }
