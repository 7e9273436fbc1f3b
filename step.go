package quorate

import (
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
	next    record // the record as it should now be
	verdict bootstrap.Decision
	cluster membership.Cluster
	earlier []bootstrap.Seat // as they were before the observation
	landed  bool             // a pending step was seen done
}

func (r *Reconciler) step(ctx context.Context, goal *membership.Goal, snap *snapshot) (Result, error) {
	rd := round{next: snap.record}
	rd.next.Generation = goal.Generation
	// Part of an observation that shows a step done may date from before it landed. Each turn settles a pending step,
	// so this ends.
	for again := true; again; again = rd.landed {
		var err error
		if rd.observation, err = r.observe(ctx, goal, &rd.next.Bootstrap); err != nil {
			return hostUnreachable(snap, err), ctx.Err()
		}
		if err = r.digest(&rd, goal); err != nil {
			return Result{}, err
		}
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err // what a cancelled probe failed to reach is not down
	}
	decision, err := r.decide(&rd, goal)
	if err != nil {
		return Result{}, fmt.Errorf("the observation or the rule set is malformed: %w", err)
	}
	b := &rd.next.Bootstrap
	result := Result{Decision: decision, Cluster: rd.cluster, Phase: b.Phase, ClusterID: b.ClusterID, Cause: rd.engineErr}
	result.Ready = b.Phase == bootstrap.Formed && !rd.cluster.Stale && rd.margin >= 0 && rd.verdict.Action != bootstrap.Refuse
	if decision.Verdict == membership.Act {
		err = r.act(ctx, &rd, snap, &result)
	} else if rd.next.outdates(&snap.record) {
		_, err = r.swap(ctx, snap, &rd.next)
	}
	if errors.Is(err, statemachine.ErrConflict) {
		return observeAgain(&result, snap, "the record changed during the observation."), nil
	}
	return result, err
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
	if len(before.Tries) > 0 && next.TriedGoal != fingerprint(goal) {
		before.Tries = nil // another goal deserves its own tries
	}
	next.Memory, rd.cluster = membership.Track(before, rd.members(), r.config.Now())
	if next.TriedGoal = ""; len(next.Memory.Tries) > 0 {
		next.TriedGoal = fingerprint(goal)
	}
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

func hostUnreachable(snap *snapshot, cause error) Result {
	return Result{Phase: snap.Bootstrap.Phase, ClusterID: snap.Bootstrap.ClusterID, Cause: cause, Cluster: membership.Cluster{Stale: true},
		Decision: membership.Decision{Verdict: membership.Wait, Reason: ReasonHostUnreachable, Margin: -1, RetryAfter: time.Second,
			Message: "the host cannot be observed: " + cause.Error() + "."}}
}

// observeAgain is the result of a round whose record was not stored. Only what was on record before holds.
func observeAgain(of *Result, snap *snapshot, why string) Result {
	margin, b := of.Decision.Margin, &snap.Bootstrap
	return Result{Cluster: of.Cluster, Phase: b.Phase, ClusterID: b.ClusterID, Ready: of.Ready && b.Phase == bootstrap.Formed,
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
