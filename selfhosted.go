package quorate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// load reads the record. If no controller has written it since an outage, it gets the memory of that outage, which could not be stored: a
// member's failure clock must not count the time without quorum.
func (r *Reconciler) load(ctx context.Context) (*snapshot, error) {
	if r.config.SelfHosted {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(r.config.Timeout, storePatience))
		defer cancel()
	}
	snap, err := r.ledger.load(ctx, r.last.Load())
	if err != nil {
		return nil, err
	}
	if seen, last := r.unstored.Swap(nil), r.last.Load(); seen != nil && last != nil && snap.hasOnlyGatesWritesSince(last) {
		caughtUp := *snap
		caughtUp.Memory, caughtUp.TriedGoal = seen.Memory, seen.TriedGoal
		caughtUp.Memory.Pending = snap.Memory.Pending
		snap = &caughtUp
	}
	r.last.Store(snap)
	return snap, nil
}

func (s *snapshot) hasOnlyGatesWritesSince(earlier *snapshot) bool {
	sameCluster := s.Bootstrap.Phase == bootstrap.Formed && s.Bootstrap.Token == earlier.Bootstrap.Token
	return sameCluster && !s.Memory.At.After(earlier.Memory.At)
}

// doesWithout reports whether the Reconciler goes on after that error of reading the record.
func (r *Reconciler) doesWithout(ctx context.Context, err error) bool {
	return r.config.SelfHosted && isUnreachable(err) && ctx.Err() == nil
}

// remembered returns the best that this Reconciler has in place of the record. Without any, it sees the cluster as if to adopt it.
func (r *Reconciler) remembered() *snapshot {
	for _, snap := range []*snapshot{r.unstored.Load(), r.last.Load()} {
		if snap != nil {
			return snap
		}
	}
	return &snapshot{record: record{Owner: r.config.Owner}}
}

// stepWithoutStore is a Step that stores nothing, and so takes only a step that needs no storing.
func (r *Reconciler) stepWithoutStore(ctx context.Context, goal membership.Goal, cause error) (Result, error) {
	base := r.remembered()
	if goal.Generation < base.Generation {
		return Result{}, fmt.Errorf("%w: generation %d, after %d", ErrStaleGoal, goal.Generation, base.Generation)
	}
	remember := func(rec merge.Record) {
		r.unstored.Store(&snapshot{record: *base.with(rec, goal.Generation)})
	}
	seen, err := r.observe(ctx, goal, base)
	if errors.As(err, new(hostError)) && ctx.Err() == nil {
		d, next := decide.WithoutHost(base.state(), errors.Unwrap(err), r.decideInput(goal))
		remember(next)
		return Result{Decision: d, Cluster: membership.Cluster{Stale: true}, Cause: join(err, cause)}, nil
	}
	var plan decide.Plan
	if err == nil {
		in := r.decideInput(goal)
		if isFirstLook := r.unstored.Load() == nil; isFirstLook {
			in.Goal = decide.TakingTurns(&seen.merged, in)
		}
		plan, err = decide.WithoutStore(&seen.merged, cause, in)
	}
	if err != nil {
		return Result{}, err
	}
	result := newResult(&seen, &plan)
	result.Phase, result.Cause = base.Bootstrap.Phase, join(cause, result.Cause)
	remember(plan.Record)
	if plan.Acts() {
		deadline, cancel := context.WithTimeout(ctx, r.config.Timeout)
		defer cancel()
		failure := r.apply(deadline, plan.Decision.Step, seen.view)
		result.Outcome, result.Cause = outcomeOf(failure), join(failure, result.Cause)
		result.Decision = plan.Sent(failure, result.Outcome == OutcomeRefused)
		// A Reconciler that is made anew for each Step has nothing to pace these by.
		result.Decision.RetryAfter = max(result.Decision.RetryAfter, time.Second)
	}
	return result, nil
}

// recordToRecoverBy is for PlanRecovery. It reports whether the record is the stored one.
func (r *Reconciler) recordToRecoverBy(ctx context.Context) (_ *snapshot, isStored bool, _ error) {
	snap, err := r.load(ctx)
	if !r.doesWithout(ctx, err) {
		return snap, true, err
	}
	base := r.remembered()
	if base.Bootstrap.Phase == bootstrap.Formed {
		return base, false, nil
	}
	list, err := r.config.Host.Observe(ctx)
	if err != nil || len(list) == 0 {
		return base, false, err
	}
	var all membership.Goal
	for _, inst := range list {
		all.Members = append(all.Members, membership.Slot{Name: inst.Name})
	}
	seen, err := r.observe(ctx, all, base)
	return &snapshot{record: *base.with(seen.merged.Record, 0)}, false, err
}
