package quorate

import (
	"cmp"
	"context"
	"errors"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// step is a Step from the record that it has read: observe and merge, decide, store, apply. It decides nothing itself. With
// an error, the result has what was known by then.
func (r *Reconciler) step(ctx context.Context, goal membership.Goal, stored *snapshot, trail *trail) (Result, error) {
	seen, plan, err := r.planAfter(ctx, goal, stored, trail.take(stored))
	if err != nil {
		return Result{Cause: seen.cause, Cluster: membership.Cluster{Stale: true}}, err
	}
	result := newResult(&seen, &plan)
	if !plan.Acts() {
		return result, r.storeIfChanged(ctx, stored, stored.with(plan.Record, goal.Generation))
	}

	// The deadline starts before the write, so a controller that is paused between storing and applying finds that it has
	// passed, and sends nothing.
	deadline, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	if plan.ReliesOnProcesses() {
		if err = r.confirmProcesses(deadline, &seen); err != nil {
			return result, err
		}
	}
	// If a write that fails has landed after all, the step is pending, and whoever comes next sends it.
	if stored, err = r.store(deadline, stored, stored.with(plan.Record, goal.Generation)); err != nil {
		return result, err
	}
	failure := r.apply(deadline, plan.Decision.Step, seen.view)
	if failure == nil {
		trail.leave(&plan, &seen, stored)
	}
	return r.conclude(ctx, result, &plan, stored, failure), nil
}

// plan observes and decides, and changes nothing.
func (r *Reconciler) plan(ctx context.Context, goal membership.Goal, stored *snapshot) (observation, decide.Plan, decide.Input, error) {
	seen, err := r.observe(ctx, goal, stored)
	if err != nil {
		return seen, decide.Plan{}, decide.Input{}, err
	}
	plan, in, err := r.decide(ctx, goal, stored, &seen)
	return seen, plan, in, err
}

// decide has package decide judge an observation, with what a recovery needs besides.
func (r *Reconciler) decide(ctx context.Context, goal membership.Goal, stored *snapshot, seen *observation) (_ decide.Plan, in decide.Input, err error) {
	in = r.decideInput(goal)
	if rec := &seen.merged.Record; rec.Bootstrap.Rebuilding() {
		in.View, in.Ended = viewToMerge(&seen.view, seen.viewErr), r.config.Ended
	} else if decide.MayBeginRebuild(rec, &goal) {
		if in.Survey, err = r.survey(ctx, *rec); err != nil {
			return decide.Plan{}, in, err
		}
	}
	plan, err := decide.Next(&seen.merged, in)
	return plan, in, cmp.Or(err, checkRoom(&goal, stored.state(), seen.merged.Record))
}

func (r *Reconciler) decideInput(goal membership.Goal) decide.Input {
	return decide.Input{Goal: goal, Policy: r.policy(), Now: r.config.Now(), Unhandled: r.unhandled()}
}

// unhandled returns the ops that the Host or the Driver would have to opt in to, and has not.
func (r *Reconciler) unhandled() []membership.Op {
	host, _ := r.config.Host.(OptIn)
	driver, _ := r.config.Driver.(OptIn)
	handles := func(who OptIn, op membership.Op) bool { return who != nil && who.Handles(op) }
	var ops []membership.Op
	if !handles(host, membership.OpSleep) || r.config.SelfHosted { // the last steps of a sleep could not be stored
		ops = append(ops, membership.OpSleep)
	}
	if len(ops) > 0 || !handles(host, membership.OpRebuild) || !handles(driver, membership.OpRebuild) {
		ops = append(ops, membership.OpRebuild)
	}
	if !handles(driver, membership.OpReaddress) {
		ops = append(ops, membership.OpReaddress)
	}
	return ops
}

func (r *Reconciler) store(ctx context.Context, old *snapshot, next *record) (*snapshot, error) {
	snap, err := r.ledger.swap(ctx, old, next)
	if err == nil {
		r.last.Store(snap)
	}
	return snap, err
}

func (r *Reconciler) storeIfChanged(ctx context.Context, old *snapshot, next *record) error {
	if !next.outdates(&old.record) {
		return nil
	}
	_, err := r.store(ctx, old, next)
	return err
}

func (r *Reconciler) apply(ctx context.Context, step membership.Step, view View) error {
	switch {
	case ctx.Err() != nil:
		return Refused(ctx.Err())
	case !step.Op.OnHost():
		return r.config.Driver.Apply(ctx, step, view)
	case step.Op == membership.OpStop && step.Process == "":
		return nil // there is nothing to stop, and the next observation will show the step done
	}
	return r.config.Host.Apply(ctx, step)
}

// conclude adds how the step has ended to the result, and stores its error, if it has one.
func (r *Reconciler) conclude(ctx context.Context, result Result, plan *decide.Plan, stored *snapshot, failure error) Result {
	result.Outcome = outcomeOf(failure)
	refused := result.Outcome == OutcomeRefused
	if result.Decision = plan.Sent(failure, refused); failure == nil {
		r.applied.Store(&appliedStep{plan.Decision.Step, stored.version})
		return result
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	// If this write fails, the step merely stays pending.
	_, err := r.store(ctx, stored, stored.with(plan.Failed(failure, refused), stored.Generation))
	result.Cause = join(join(failure, unlessConflict(err)), result.Cause)
	return result
}

// asWait turns the errors that only call for another look into a result. It returns any other as it is.
func (r *Reconciler) asWait(ctx context.Context, goal membership.Goal, stored *snapshot, partial Result, err error) (Result, error) {
	// Nothing was stored, so only what was on record before holds.
	result, was := partial, &stored.Bootstrap
	result.Phase, result.ClusterID, result.Ready = was.Phase, was.ClusterID, partial.Ready && was.Phase == bootstrap.Formed
	var host hostError
	switch {
	case errors.As(err, &host):
		if ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
		decision, next := decide.WithoutHost(stored.state(), host.cause, r.decideInput(goal))
		err = r.storeIfChanged(ctx, stored, stored.with(next, stored.Generation))
		result.Decision, result.Cause = decision, join(join(host.cause, result.Cause), unlessConflict(err))
	case errors.Is(err, errProcessChanged):
		result.Decision = decide.ObserveAgain("a process changed during the observation.", partial.Decision.Margin)
	case errors.Is(err, statemachine.ErrConflict):
		result.Decision = decide.ObserveAgain("the record changed during the observation.", partial.Decision.Margin)
	default:
		return Result{}, join(err, partial.Cause)
	}
	return result, nil
}

// unlessConflict drops the error that says only that another controller has written first.
func unlessConflict(err error) error {
	if errors.Is(err, statemachine.ErrConflict) {
		return nil
	}
	return err
}
