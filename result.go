package quorate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/membership"
)

// The reasons that a Reconciler adds to those of packages membership and bootstrap.
const (
	ReasonEngineUnreachable membership.Reason = decide.ReasonEngineUnreachable
	ReasonHostUnreachable   membership.Reason = decide.ReasonHostUnreachable
	ReasonObserveAgain      membership.Reason = decide.ReasonObserveAgain    // the record or a process changed during the observation
	ReasonNotSupported      membership.Reason = decide.ReasonNotSupported    // the goal needs an op that the Host or the Driver lacks; see [OptIn]
	ReasonRecoveryRefused   membership.Reason = decide.ReasonRecoveryRefused // Goal.Recover is valid, and cannot be carried out
)

// Outcome is how an apply ended.
type Outcome string

// The outcomes. The zero value means that there was no step.
const (
	OutcomeApplied Outcome = "applied"
	OutcomeRefused Outcome = "refused" // it did not take effect, and never will
	OutcomeUnknown Outcome = "unknown" // it may take effect at any moment
)

// A Result is what one Step saw, decided and did. With an error it is zero.
type Result struct {
	// Decision has the verdict, with its reason and message. Its RetryAfter is always positive here, whatever the
	// verdict, so it can be a controller-runtime RequeueAfter as it stands. It is a few milliseconds after a step or a
	// change, grows while nothing happens, and is 30 seconds after Done or Blocked. Waiting longer is safe; but a gap of
	// over two minutes does not count toward ReplaceAfter or JoinTimeout.
	//
	// A step that has got nowhere for Policy.StallAfter is still sent now and then. The verdict is Blocked even so, with
	// that Step and its Outcome.
	Decision membership.Decision
	// Cluster is the observation that the decision was made on.
	Cluster membership.Cluster

	Phase     bootstrap.Phase
	ClusterID string
	// Ready says that the cluster is on record as formed, has quorum, and is not Cluster.Unready. Let no client in before
	// it first is.
	Ready bool

	Outcome Outcome
	// Cause has every error of the Host, the Driver and the Store that this Step went on from: those that kept something
	// from being observed, that of the apply, and that of storing the apply's error. Use errors.Is and errors.As on it.
	// The Driver's is left out only while there is neither a record nor anything on the host, when nobody could answer.
	Cause error
	// Warnings are what is known to be wrong, the gravest first. Even a cluster that is Done and Ready may have some.
	Warnings []membership.Warning
}

func newResult(seen *observation, plan *decide.Plan) Result {
	b := &plan.Record.Bootstrap
	return Result{Decision: plan.Decision, Cluster: seen.merged.Cluster, Phase: b.Phase, ClusterID: b.ClusterID,
		Ready: plan.Ready, Cause: seen.cause, Warnings: plan.Warnings}
}

func outcomeOf(failure error) Outcome {
	switch {
	case failure == nil:
		return OutcomeApplied
	case errors.As(failure, new(*RefusedError)):
		return OutcomeRefused
	}
	return OutcomeUnknown
}

// join is errors.Join, except that it leaves a single error as it is, for callers that compare with ==.
func join(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return errors.Join(a, b)
}

func (r *Reconciler) log(ctx context.Context, result *Result) {
	if r.config.Logger == nil {
		return
	}
	d := result.Decision
	level := slog.LevelInfo
	switch before := r.logged.Swap(&d.Reason); {
	case d.Verdict != membership.Act && before != nil && *before == d.Reason:
		level = slog.LevelDebug
	case d.Verdict == membership.Blocked || result.Outcome == OutcomeUnknown:
		level = slog.LevelWarn
	}
	attrs := []slog.Attr{slog.String("key", r.config.Key), slog.String("verdict", string(d.Verdict)),
		slog.String("reason", string(d.Reason)), slog.Int("margin", d.Margin)}
	for _, w := range result.Warnings[:min(len(result.Warnings), 1)] {
		attrs = append(attrs, slog.String("warning", w.Message), slog.Int("warnings", len(result.Warnings)))
	}
	if result.Outcome != "" {
		attrs = append(attrs, slog.String("step", d.Step.String()), slog.String("outcome", string(result.Outcome)))
	}
	if result.Cause != nil {
		attrs = append(attrs, slog.String("cause", result.Cause.Error()))
	}
	r.config.Logger.LogAttrs(ctx, level, d.Message, attrs...)
}
