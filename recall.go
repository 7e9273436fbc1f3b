package quorate

import (
	"context"
	"time"

	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// A Recaller is a [Driver] that can bring a view up to date with less work than Observe. It only saves time, and no driver
// needs to be one.
//
// [Reconciler.Run] uses it for three steps that cost no quorum: the delete of a member that it has just removed, the add of a
// learner under a name that it has just deleted, and the start of a member that it has just added. The Result of such a step
// shows the recalled health. For any other decision it calls Observe.
//
// If you embed a Recaller in a type that changes what Observe returns, give that type its own Recall too.
type Recaller interface {
	// Recall returns the view that Observe would, but may take a member that is Up in recent to be up still. It must ask the
	// cluster for all the rest, and above all for an authoritative list, which Run's last step has usually changed. If it cannot,
	// it reports false, and Observe is called. It must not change recent.
	//
	// Recent is the driver's last view. That was authoritative and Synchronous, is at most 100 ms old, and every process that was
	// running then still runs.
	Recall(ctx context.Context, q Query, recent View) (View, bool)
}

// longestRecall is how long after the members were probed a step may be decided on what they said.
const longestRecall = 100 * time.Millisecond

// A trail leads from one step of a Run to the next. The zero value has nothing to recall.
type trail struct{ last *recentStep }

// A recentStep is one that has just been applied, with the observation that it was decided on.
type recentStep struct {
	appliedStep
	view   View
	host   *merge.Inventory
	probed time.Time
}

func (s *recentStep) isFreshAt(now time.Time) bool {
	age := now.Sub(s.probed)
	return age >= 0 && age <= longestRecall
}

// leave keeps a step that has been applied, if it may have a sequel.
func (t *trail) leave(plan *decide.Plan, seen *observation, stored *snapshot) {
	if plan.MayHaveSequel() && seen.view.Authoritative && seen.view.Synchronous {
		t.last = &recentStep{appliedStep: appliedStep{plan.Decision.Step, stored.version}, view: seen.view, host: seen.host, probed: seen.probed}
	}
}

// take returns the last step once, or nil if a gate or another controller has written the record since.
func (t *trail) take(stored *snapshot) *recentStep {
	last := t.last
	if t.last = nil; last == nil || last.version != stored.version {
		return nil
	}
	return last
}

// planAfter is plan, on recalled health if that leads to the sequel of the recent step. Recent may be nil.
func (r *Reconciler) planAfter(ctx context.Context, goal membership.Goal, stored *snapshot, recent *recentStep) (observation, decide.Plan, error) {
	if seen, ok := r.recall(ctx, goal, stored, recent); ok {
		if plan, _, err := r.decide(ctx, goal, stored, &seen); err == nil && plan.IsSequelOf(recent.step) {
			return seen, plan, nil
		}
	}
	seen, plan, _, err := r.plan(ctx, goal, stored)
	return seen, plan, err
}

// recall is observe, through a Recaller. It keeps no error: the whole observation that follows will meet the same one.
//
// One look is enough, since the only pending step is known to have landed.
func (r *Reconciler) recall(ctx context.Context, goal membership.Goal, stored *snapshot, recent *recentStep) (observation, bool) {
	driver, canRecall := r.config.Driver.(Recaller)
	if !canRecall || recent == nil || !recent.isFreshAt(r.config.Now()) {
		return observation{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	rec := stored.state()
	host, list, err := r.lookAtHost(ctx, &goal, &rec.Bootstrap)
	// Health belongs to the process that was probed.
	if err != nil || !recent.host.AllStillRun(list) || !recent.isFreshAt(r.config.Now()) {
		return observation{}, false
	}
	view, ok := driver.Recall(ctx, Query(host.Query(&rec.Bootstrap)), recent.view)
	in := r.mergeInput(goal, rec, host, viewToMerge(&view, nil))
	if !ok || !view.Authoritative || !recent.isFreshAt(in.Now) {
		return observation{}, false
	}
	merged, err := merge.Merge(in)
	return observation{host: host, view: view, probed: recent.probed, merged: merged}, err == nil
}
