package quorate

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

const (
	soon        = time.Millisecond
	shortestNap = 5 * time.Millisecond
	longestNap  = 30 * time.Second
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
		return Result{}, fmt.Errorf("the observation is malformed: %w", err)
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

// decide asks the planner, unless the cluster's identity is in doubt.
func (r *Reconciler) decide(rd *round, goal *membership.Goal) (membership.Decision, error) {
	policy := r.config.Policy
	policy.Engine = *rd.engine
	d, err := membership.Next(rd.cluster, *goal, policy)
	if rd.margin = d.Margin; err == nil && d.Verdict == membership.Act {
		rd.margin, err = membership.Margin(rd.cluster, policy)
	}
	if err != nil {
		return d, err
	}
	verdict, _ := verdictOf(rd.verdict.Action)
	ofBootstrap := membership.Decision{Verdict: verdict, Reason: rd.verdict.Reason, Message: rd.verdict.Message, Margin: rd.margin, RetryAfter: time.Second}
	switch {
	case rd.verdict.Action == bootstrap.Refuse:
		d = ofBootstrap
	case rd.verdict.Reason == bootstrap.ReasonAbandoning:
		d = rd.deleteAbandoned(ofBootstrap, goal)
	case d.Verdict == membership.Act:
		if rd.verdict.Action == bootstrap.Found && d.Step.Op == membership.OpStart {
			d.Reason, d.Message = bootstrap.ReasonFounding, "starting "+d.Step.Member+" to found the cluster."
		}
	case d.Reason == membership.ReasonPaused:
	case rd.next.Bootstrap.Phase != bootstrap.Formed:
		d = ofBootstrap
	case rd.engineErr != nil && d.Verdict == membership.Wait:
		d.Reason, d.Message = ReasonEngineUnreachable, "the engine cannot be reached: "+rd.engineErr.Error()+". As far as is known, "+d.Message
	}
	d.RetryAfter = rd.pace(&d)
	if d.Verdict != membership.Act && d.Verdict != membership.Done {
		for _, p := range rd.cluster.Pending {
			if p.Cause != "" && !strings.Contains(d.Message, p.Cause) {
				d.Message += " The step " + p.Step.String() + " failed: " + p.Cause + "."
				break
			}
		}
	}
	return d, nil
}

// deleteAbandoned picks the next disk of an abandoned claim. The planner cannot: it deletes only with quorum.
func (rd *round) deleteAbandoned(d membership.Decision, goal *membership.Goal) membership.Decision {
	for _, name := range rd.verdict.Delete {
		inst := rd.instances[name]
		if inst == nil || slices.ContainsFunc(goal.Holds, func(h membership.Hold) bool {
			return (h.Member == "" || h.Member == name) && (len(h.Ops) == 0 || slices.Contains(h.Ops, membership.OpDelete))
		}) {
			continue
		}
		step := membership.Step{Op: membership.OpDelete, Member: name, Process: inst.Process, Disk: inst.Disk.ID}
		if !slices.ContainsFunc(rd.cluster.Pending, func(p membership.Pending) bool { return p.Step == step && p.Idle < time.Second }) {
			d.Verdict, d.Step = membership.Act, step
			break
		}
	}
	return d
}

// pace looks again quickly after a change, when the next is likely, and ever more slowly as nothing happens.
func (rd *round) pace(d *membership.Decision) time.Duration {
	switch d.Verdict {
	case membership.Act:
		return soon
	case membership.Wait:
		if d.Reason == membership.ReasonMemberNotStable || d.Reason == membership.ReasonStepRefused {
			return d.RetryAfter // the planner knows when the wait ends
		}
		quiet := 8 * d.RetryAfter
		for i := range rd.cluster.Members {
			if m := &rd.cluster.Members[i]; m.Role != membership.None || m.Health != membership.Absent {
				quiet = min(quiet, m.For)
			}
		}
		for _, p := range rd.cluster.Pending {
			quiet = min(quiet, p.Age)
		}
		return min(max(quiet/8, shortestNap), d.RetryAfter)
	default:
		return longestNap
	}
}

// act stores the step and applies it. The deadline starts before the write, so a controller that is paused between
// the two finds that it has passed.
func (r *Reconciler) act(ctx context.Context, rd *round, snap *snapshot, result *Result) error {
	step := result.Decision.Step
	limited, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	if !r.processesUnchanged(limited, rd, &step) {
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
	if result.Cause = r.apply(limited, rd, step); result.Cause == nil {
		return nil
	}
	var refused *RefusedError
	if result.Outcome = OutcomeUnknown; errors.As(result.Cause, &refused) {
		result.Outcome = OutcomeRefused
	}
	// Whoever sends the step again writes first, so if this write wins, ours was the only attempt. If it fails, the
	// step merely stays pending.
	rd.next.Memory = rd.next.Memory.Fail(step, result.Cause.Error(), refused != nil && first)
	rd.markLeaving()
	noted, done := context.WithTimeout(ctx, r.config.Timeout)
	defer done()
	_, _ = r.swap(noted, snap, &rd.next)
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
func (r *Reconciler) processesUnchanged(ctx context.Context, rd *round, step *membership.Step) bool {
	if step.Op == membership.OpAdd || step.Op == membership.OpTransfer || !slices.ContainsFunc(rd.cluster.Members, func(m membership.Member) bool {
		return m.ID == step.ID && m.Health == membership.Up
	}) {
		return true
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
	return err == nil && same == 0
}

func (r *Reconciler) swap(ctx context.Context, old *snapshot, next *record) (*snapshot, error) {
	snap, err := r.ledger.swap(ctx, old, next)
	if err == nil {
		r.last.Store(snap)
	}
	return snap, err
}

// outdates reports whether the record is worth writing over the stored one.
func (r *record) outdates(stored *record) bool {
	a, b := &r.Bootstrap, &stored.Bootstrap
	return r.Generation != stored.Generation || r.TriedGoal != stored.TriedGoal || r.Memory.Outdates(stored.Memory) ||
		a.Phase != b.Phase || a.Token != b.Token || a.ClusterID != b.ClusterID || !slices.Equal(a.Seats, b.Seats)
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
