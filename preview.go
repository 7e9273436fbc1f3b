package quorate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// DryRun returns what [Reconciler.Step] would decide now, and the whole plan that would follow. It writes nothing to the Store,
// applies nothing, and tells neither the Logger nor OnResult. So the result has no Outcome, and its Phase and Ready are what they
// would be. A cluster with no record is judged as if it were adopted.
//
// The forecast is that of [membership.Plan], for members that have been up for StableFor. Its errors are those of Step, and also
// that of a Host that cannot be observed.
func (r *Reconciler) DryRun(ctx context.Context, goal membership.Goal) (Result, membership.Forecast, error) {
	stored, err := r.read(ctx, &goal)
	if err != nil {
		return Result{}, membership.Forecast{}, err
	}
	seen, plan, in, err := r.plan(ctx, goal, stored)
	if err != nil {
		return Result{}, membership.Forecast{}, err
	}
	forecast, err := plan.Forecast(in)
	if err != nil {
		return Result{}, membership.Forecast{}, err
	}
	return newResult(&seen, &plan), forecast, nil
}

// Inspect returns the cluster that a driver finds through the members of those names, for [membership.Check],
// [membership.Margin] and [membership.Warnings]. It needs no Host and no Store, and changes nothing. One name that answers is
// enough.
//
// Without a host nothing is known of processes and disks, and without a record nothing of pending steps or of how long a member
// has been up. So judge it with a policy that has no StableFor, or pass it through [membership.Track]. Give that policy the
// driver's Engine.
//
// A cluster without quorum is no error, and is Stale. The error wraps [bootstrap.ErrNoCluster] if no member gave a list, and
// [bootstrap.ErrSplitBrain] if the names are in two clusters.
func Inspect(ctx context.Context, driver Driver, names ...string) (membership.Cluster, error) {
	if driver == nil || len(names) == 0 || len(names) > MaxMembers {
		return membership.Cluster{}, fmt.Errorf("quorate: Inspect needs a Driver, and from 1 to %d names", MaxMembers)
	}
	var q Query
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := membership.CheckName(name); err != nil {
			return membership.Cluster{}, err
		}
		q.Ask, q.Known = append(q.Ask, name), append(q.Known, bootstrap.Peer{Name: name})
	}
	view, err := driver.Observe(ctx, q)
	if ctx.Err() != nil || len(view.Nodes) == 0 {
		return membership.Cluster{}, join(bootstrap.ErrNoCluster, cmp.Or(err, ctx.Err()))
	}
	for _, name := range q.Ask {
		if id := view.Identities[name]; id != "" && id != view.ClusterID {
			return membership.Cluster{}, fmt.Errorf("%w: %s is in %s, and others in %s", bootstrap.ErrSplitBrain, name, id, view.ClusterID)
		}
	}
	return merge.Bare(viewToMerge(&view, err), driver.Engine()), nil
}
