package quorate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A round is one observation, and what follows from it.
type round struct {
	*observation
	goal    *membership.Goal
	next    record // the record as it should now be
	verdict bootstrap.Decision
	cluster membership.Cluster
	earlier []bootstrap.Seat // as they were before the observation
	landed  bool             // a pending step was seen done
	cause   error            // the driver's errors, from every observation of this Step
	// behind is what the verdict would be, but for a step that is being sent yet again.
	behind membership.Decision
}

func (r *Reconciler) step(ctx context.Context, goal *membership.Goal, snap *snapshot) (Result, error) {
	rd := round{goal: goal, next: snap.record}
	rd.next.Generation = goal.Generation
	// Part of an observation that shows a step done may date from before it landed. Each turn settles a pending step,
	// so this ends.
	for again := true; again; again = rd.landed {
		var err error
		if rd.observation, err = r.observe(ctx, goal, &rd.next.Bootstrap, (*Instance).mayRun); err != nil {
			return r.hostUnreachable(ctx, goal, snap, join(err, rd.cause))
		}
		rd.cause = join(rd.engineErr, rd.cause)
		if err = r.digest(&rd, goal); err != nil {
			return Result{}, join(err, rd.cause)
		}
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err // what a cancelled probe failed to reach is not down
	}
	decision, err := r.decide(&rd, goal)
	if err != nil {
		return Result{}, join(fmt.Errorf("the observation or the rule set is malformed: %w", err), rd.cause)
	}
	b := &rd.next.Bootstrap
	result := Result{Decision: r.countTime(&rd, decision), Cluster: rd.cluster, Phase: b.Phase, ClusterID: b.ClusterID,
		Ready: rd.ready(), Cause: rd.cause, Warnings: membership.Warnings(rd.cluster, r.config.Policy)}
	rd.next.noteGoal(goal)
	if decision.Verdict == membership.Act {
		err = r.act(ctx, &rd, snap, &result)
	} else if rd.next.outdates(&snap.record) {
		_, err = r.swap(ctx, snap, &rd.next)
	}
	if errors.Is(err, statemachine.ErrConflict) {
		return observeAgain(&result, snap, "the record changed during the observation."), nil
	}
	if err != nil {
		return Result{}, join(err, rd.cause)
	}
	return result, nil
}

// join is errors.Join, except that it leaves a single error as it is, for callers that compare with ==.
func join(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return errors.Join(a, b)
}

// ready reports whether the cluster has quorum. Members that are stopping or out of our reach count, though no step
// relies on them.
func (rd *round) ready() bool {
	return !rd.cluster.Stale && (rd.margin >= 0 || rd.accountsForQuorum(rd.cluster))
}

// noteGoal notes which goal the tries and the stall were counted under.
func (r *record) noteGoal(goal *membership.Goal) {
	if r.TriedGoal = ""; len(r.Memory.Tries) > 0 || len(r.Memory.Stall.Waits) > 0 {
		r.TriedGoal = fingerprint(goal)
	}
}

// digest brings the record up to date with the observation, and builds the cluster that the planner sees.
func (r *Reconciler) digest(rd *round, goal *membership.Goal) error {
	next, engine := &rd.next, r.policy().Engine
	rd.engine, rd.earlier = &engine, next.Bootstrap.Seats
	request := bootstrap.Request{Evidence: rd.evidence(r.config.Vouched)}
	request.Founders, request.Others = founders(goal, engine.MaxFounders)
	if next.Bootstrap.Phase == bootstrap.Unclaimed || next.Bootstrap.Phase == bootstrap.Abandoned {
		request.Token = r.config.NewToken()
	}
	var err error
	if rd.verdict, err = bootstrap.Decide(next.Bootstrap, request); err != nil {
		return fmt.Errorf("the observation is malformed: %w", err)
	}
	if changed := rd.verdict.Record; changed != nil {
		if changed.Phase != next.Bootstrap.Phase {
			next.Memory = membership.Memory{} // it speaks of members by IDs that they had only for want of real ones
		}
		next.Bootstrap = *changed
	}
	if rd.verdict.Action != bootstrap.Refuse {
		rd.syncSeats(goal)
	}
	before := next.Memory
	if len(before.Tries)+len(before.Stall.Waits) > 0 && next.TriedGoal != fingerprint(goal) {
		before.Tries, before.Stall = nil, membership.Stall{} // another goal deserves its own tries, and its own time
	}
	next.Memory, rd.cluster = membership.Track(before, rd.members(), r.config.Now())
	next.noteGoal(goal)
	rd.landed = next.Memory.Landed(before)
	rd.markLeaving()
	return nil
}

func (r *Reconciler) swap(ctx context.Context, old *snapshot, next *record) (*snapshot, error) {
	snap, err := r.ledger.swap(ctx, old, next)
	if err == nil {
		r.last.Store(snap)
	}
	return snap, err
}

// hostUnreachable is the result of a round without an observation. All that it stores is how long this has gone on.
func (r *Reconciler) hostUnreachable(ctx context.Context, goal *membership.Goal, snap *snapshot, cause error) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	result := Result{Phase: snap.Bootstrap.Phase, ClusterID: snap.Bootstrap.ClusterID, Cause: cause, Cluster: membership.Cluster{Stale: true}}
	next := snap.record
	result.Decision = r.escalate(&next, hostWait(cause), result.Cluster)
	if len(next.Memory.Tries) == 0 {
		next.noteGoal(goal)
	}
	if next.outdates(&snap.record) {
		if _, err := r.swap(ctx, snap, &next); err != nil && !errors.Is(err, statemachine.ErrConflict) {
			result.Cause = errors.Join(cause, err)
		}
	}
	return result, nil
}

func hostWait(cause error) membership.Decision {
	return membership.Decision{Verdict: membership.Wait, Reason: ReasonHostUnreachable, Margin: -1, RetryAfter: time.Second,
		Message: "the host cannot be observed: " + cause.Error() + ". Nothing is done until it can be."}
}

// observeAgain is the result of a round whose record was not stored. Only what was on record before holds.
func observeAgain(of *Result, snap *snapshot, why string) Result {
	margin, b := of.Decision.Margin, &snap.Bootstrap
	return Result{Cluster: of.Cluster, Phase: b.Phase, ClusterID: b.ClusterID, Ready: of.Ready && b.Phase == bootstrap.Formed,
		Cause: of.Cause, Warnings: of.Warnings,
		Decision: membership.Decision{Verdict: membership.Wait, Reason: ReasonObserveAgain, Message: why, Margin: margin, RetryAfter: shortestNap}}
}

// fingerprint tells one goal from another, whatever the order of its members.
func fingerprint(goal *membership.Goal) string {
	hash := func(parts ...string) uint64 {
		h := fnv.New64a()
		h.Write([]byte(strings.Join(parts, "\x00")))
		return h.Sum64()
	}
	sum := hash(goal.Revision) + uint64(goal.Generation)
	for _, s := range goal.Members {
		sum += hash(s.Name, string(s.Role), s.Zone, s.Revision)
	}
	return fmt.Sprintf("%016x", sum)
}
