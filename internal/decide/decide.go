// Package decide turns a merged observation into a Step's verdict and the record to store.
//
// Packages bootstrap and membership each have a verdict. This package says which of the two counts, when a wait has
// stalled, and how soon to look again. It is pure.
package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// The reasons that a Reconciler adds to those of packages membership and bootstrap.
const (
	ReasonEngineUnreachable membership.Reason = "EngineUnreachable"
	ReasonHostUnreachable   membership.Reason = "HostUnreachable"
	ReasonObserveAgain      membership.Reason = "ObserveAgain"
	ReasonNotSupported      membership.Reason = "NotSupported"
	ReasonRecoveryRefused   membership.Reason = "RecoveryRefused"
)

// Input is all that a decision depends on, besides the observation.
type Input struct {
	Goal   membership.Goal
	Policy membership.Policy
	Now    time.Time
	// Unhandled has the ops that a goal can call for, and that the host or the driver has not said that it handles.
	Unhandled []membership.Op

	// View and Ended are the driver's own view and Config.Ended. Only a recovery goes by them.
	View  merge.View
	Ended []string
	// Survey is needed if [MayBeginRebuild].
	Survey Survey
}

// A Plan is what one Step is to do.
type Plan struct {
	Decision membership.Decision
	// Record is to be stored before the decision's step, if there is one, is sent. It has that step pending.
	Record merge.Record
	// Ready says that the cluster has formed, has quorum, and is not Unready. Members that are stopping or out of our reach
	// count for quorum, though no step relies on them.
	Ready    bool
	Warnings []membership.Warning

	merged *merge.Output
	policy membership.Policy
	// firstTry says that no earlier attempt at the step can still land.
	firstTry bool
	// nextWait is set if the step is being sent yet again. It is the verdict that there will be once it has been.
	nextWait membership.Decision
	// followsStall says that the step restarts a member yet again, and that the wait since its last restart was Blocked. That
	// wait may have another reason than nextWait, since it is for a process that runs.
	followsStall bool
}

// Next returns an error, which wraps a [*membership.InputError], if the observation or the engine's rule set is malformed.
func Next(merged *merge.Output, in Input) (Plan, error) {
	d, margin, err := verdict(merged, merged.Cluster, &in)
	if err != nil {
		return Plan{}, fmt.Errorf("the observation or the rule set is malformed: %w", err)
	}
	p := Plan{Decision: d, merged: merged, policy: in.Policy, Warnings: warnings(merged.Cluster, &in)}
	if next, news := advanceRebuild(merged, &in); news != "" {
		p.Record, p.Decision = next, ObserveAgain(news, margin)
		p.Decision.Reason = bootstrap.ReasonRecovering
		return p, nil
	}
	hasQuorum := !merged.Cluster.Stale && (margin >= 0 || merged.HasQuorum())
	p.Ready = hasQuorum && merged.Cluster.Unready == ""

	memory := merged.Record.Memory
	if p.repeatsStep() {
		p.followsStall = p.restartsAgain() && lastWaitHasStalled(memory, merged.Cluster, &in)
		memory, p.nextWait = escalate(memory, verdictOnceSent(merged, d, &in), merged.Cluster, &in)
	} else {
		memory, p.Decision = escalate(memory, d, merged.Cluster, &in)
	}
	p.Record = merged.Record.WithMemory(memory, &in.Goal)
	if p.Acts() {
		p.firstTry, p.Record = !memory.MayLand(d.Step), merged.Begin(p.Record, d.Step)
	}
	return p, nil
}

// warnings leaves out that members are not up, if they are meant not to be.
func warnings(c membership.Cluster, in *Input) []membership.Warning {
	return slices.DeleteFunc(membership.Warnings(c, in.Policy), func(w membership.Warning) bool {
		return in.Goal.Asleep && (w.Kind == membership.WarnMemberNotUp || w.Kind == membership.WarnMemberStopping)
	})
}

// Acts reports whether there is a step to send.
func (p *Plan) Acts() bool { return p.Decision.Verdict == membership.Act }

// ReliesOnProcesses reports whether the step is for a member that is up, and could cost quorum that is wanted.
// Health belongs to the process that was probed, so such a step is safe only if no member has had a new process since.
func (p *Plan) ReliesOnProcesses() bool {
	step := &p.Decision.Step
	if !p.Acts() || slices.Contains([]membership.Op{membership.OpAdd, membership.OpTransfer, membership.OpSleep}, step.Op) {
		return false
	}
	for i := range p.merged.Cluster.Members {
		if m := &p.merged.Cluster.Members[i]; m.ID == step.ID && m.Health == membership.Up {
			return true
		}
	}
	return false
}

// Failed returns the record to store after the step has ended in an error. Refused says that this attempt had no effect.
//
// A step is called off only if no attempt at it can still land. That holds if ours was refused and was the first: another
// controller that has sent it since has written the record first, and then storing this one fails.
func (p *Plan) Failed(cause error, refused bool) merge.Record {
	return p.merged.Fail(p.Record, p.Decision.Step, cause.Error(), refused && p.firstTry)
}

// WithoutHost returns the verdict when the host cannot be observed, and the record with the time that this has gone on.
func WithoutHost(rec merge.Record, cause error, in Input) (membership.Decision, merge.Record) {
	d := membership.Decision{Verdict: membership.Wait, Reason: ReasonHostUnreachable, Margin: -1, RetryAfter: time.Second,
		Message: "the host cannot be observed: " + cause.Error() + ". Nothing is done until it can be."}
	memory, d := escalate(rec.Memory, d, membership.Cluster{Stale: true}, &in)
	if len(memory.Tries) > 0 {
		rec.Memory = memory // the tries may be another goal's, and only a merge can clear them
		return d, rec
	}
	return d, rec.WithMemory(memory, &in.Goal)
}

// ObserveAgain returns the verdict of a Step that something has overtaken.
func ObserveAgain(why string, margin int) membership.Decision {
	return membership.Decision{Verdict: membership.Wait, Reason: ReasonObserveAgain, Message: why, Margin: margin, RetryAfter: shortestPause}
}
