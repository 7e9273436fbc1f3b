package quorate

import (
	"context"
	"errors"
	"slices"

	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// act stores the step and applies it. The deadline starts before the write, so a controller that is paused between
// the two finds that it has passed.
func (r *Reconciler) act(ctx context.Context, rd *round, snap *snapshot, result *Result) error {
	step := result.Decision.Step
	limited, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	switch same, err := r.processesUnchanged(limited, rd, &step); {
	case err != nil:
		*result = observeAgain(result, snap, "")
		unreachable, ended := r.hostUnreachable(ctx, rd.goal, snap, err)
		result.Decision, result.Cause = unreachable.Decision, join(unreachable.Cause, result.Cause)
		return ended
	case !same:
		*result = observeAgain(result, snap, "a process changed during the observation.")
		return nil
	}
	first := !rd.next.Memory.MayLand(step)
	rd.next.Memory = rd.next.Memory.Begin(step)
	rd.openSeat(&step)
	rd.markLeaving()
	snap, err := r.swap(limited, snap, &rd.next)
	if err != nil {
		return err // if the write landed after all, the step is pending, and whoever comes next sends it
	}
	result.Outcome = OutcomeApplied
	cause := r.apply(limited, rd, step)
	if result.Decision = r.afterSending(rd, result.Decision, cause); cause == nil {
		return nil
	}
	var refused *RefusedError
	if result.Outcome = OutcomeUnknown; errors.As(cause, &refused) {
		result.Outcome = OutcomeRefused
	}
	// Whoever sends the step again writes first, so if this write wins, ours was the only attempt. If it fails, the
	// step merely stays pending.
	rd.next.Memory = rd.next.Memory.Fail(step, cause.Error(), refused != nil && first)
	rd.markLeaving()
	noted, done := context.WithTimeout(ctx, r.config.Timeout)
	defer done()
	if _, err = r.swap(noted, snap, &rd.next); errors.Is(err, statemachine.ErrConflict) {
		err = nil
	}
	result.Cause = join(join(cause, err), result.Cause)
	return nil
}

func (r *Reconciler) apply(ctx context.Context, rd *round, step membership.Step) error {
	switch {
	case ctx.Err() != nil:
		return Refused(ctx.Err())
	case !step.Op.OnHost():
		return r.config.Driver.Apply(ctx, step, rd.view)
	case step.Op == membership.OpStop && step.Process == "":
		return nil
	}
	return r.config.Host.Apply(ctx, step)
}

// processesUnchanged asks the host once more before a member that is up is taken down, or given a vote. Health belongs
// to the process that was probed, and another may have taken its place since.
func (r *Reconciler) processesUnchanged(ctx context.Context, rd *round, step *membership.Step) (bool, error) {
	if step.Op == membership.OpAdd || step.Op == membership.OpTransfer || !slices.ContainsFunc(rd.cluster.Members, func(m membership.Member) bool {
		return m.ID == step.ID && m.Health == membership.Up
	}) {
		return true, nil
	}
	list, err := r.config.Host.Observe(ctx)
	same := 0
	for i := range list {
		if was := rd.instances[list[i].Name]; was != nil && was.running() && list[i].running() && was.Process == list[i].Process {
			same++
		}
	}
	for _, was := range rd.instances {
		if was.running() {
			same--
		}
	}
	return same == 0, err
}
