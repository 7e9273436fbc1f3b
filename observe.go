package quorate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// An observation is what the host and the engine said, and what follows from it.
type observation struct {
	host    *merge.Inventory
	view    View
	viewErr error
	probed  time.Time // when the members' health was seen
	merged  merge.Output
	cause   error // the driver's errors; without the engine there may still be members to start
}

// A hostError says that the host could not be observed. Without its list nothing can be decided.
type hostError struct{ cause error }

func (e hostError) Error() string { return "observing the host: " + e.cause.Error() }
func (e hostError) Unwrap() error { return e.cause }

var errProcessChanged = errors.New("a process changed during the observation")

// observe looks at the cluster, and merges what it sees with the record.
//
// A look that shows a pending step done is followed by another, since part of it may date from before the step landed. Each
// of those settles a pending step, so this ends.
func (r *Reconciler) observe(ctx context.Context, goal membership.Goal, stored *snapshot) (observation, error) {
	var seen observation
	rec, applied := stored.state(), r.applied.Swap(nil)
	if applied != nil && applied.version != stored.version {
		applied = nil // another controller may have sent the same step since
	}
	for {
		in, view, err := r.look(ctx, goal, rec, (*merge.Inventory).Query)
		if err != nil {
			return seen, err
		}
		if rec.NeedsToken() {
			in.Token = r.config.NewToken()
		}
		merged, err := merge.Merge(in)
		if err != nil {
			return seen, join(err, in.View.Err)
		}
		seen = observation{host: in.Host, view: view, viewErr: in.View.Err, probed: in.Now, merged: merged, cause: join(merged.EngineErr, seen.cause)}
		predatesLook := view.Synchronous && !merged.Record.Memory.Landed(mayLandUnseen(rec.Memory, applied))
		if rec = merged.Record; !merged.Landed || predatesLook {
			return seen, ctx.Err() // what a cancelled probe failed to reach is not down
		}
	}
}

// An appliedStep is one whose apply has just returned nil, with the version of the record that has it pending.
type appliedStep struct {
	step    membership.Step
	version statemachine.Version
}

// mayLandUnseen returns the memory with only those pending steps that can land between two probes of one look. The step that was
// just applied had landed before the look; and one that the host's list shows done had landed before any probe.
func mayLandUnseen(m membership.Memory, applied *appliedStep) membership.Memory {
	m.Pending = slices.DeleteFunc(slices.Clone(m.Pending), func(p membership.Pending) bool {
		shownByHost := slices.Contains([]membership.Op{membership.OpStart, membership.OpRestart, membership.OpDelete}, p.Step.Op)
		return shownByHost || applied != nil && p.Step == applied.step && !p.Step.Op.OnHost()
	})
	return m
}

// look asks the host, and then the engine. The other way round, a probe of a process that has since been replaced would
// vouch for its successor. Its error is a hostError.
func (r *Reconciler) look(ctx context.Context, goal membership.Goal, rec merge.Record,
	query func(*merge.Inventory, *bootstrap.Record) merge.Query,
) (merge.Input, View, error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	host, _, err := r.lookAtHost(ctx, &goal, &rec.Bootstrap)
	if err != nil {
		return merge.Input{}, View{}, hostError{err}
	}
	view, err := r.config.Driver.Observe(ctx, Query(query(host, &rec.Bootstrap)))
	return r.mergeInput(goal, rec, host, viewToMerge(&view, err)), view, nil
}

// lookAtHost returns the host's list, both as an inventory and as it came.
func (r *Reconciler) lookAtHost(ctx context.Context, goal *membership.Goal, rec *bootstrap.Record) (*merge.Inventory, []merge.Instance, error) {
	instances, err := r.config.Host.Observe(ctx)
	if err != nil {
		return nil, nil, err
	}
	list := instancesToMerge(instances)
	host, err := merge.NewInventory(list, goal, rec)
	return host, list, err
}

func (r *Reconciler) mergeInput(goal membership.Goal, rec merge.Record, host *merge.Inventory, view merge.View) merge.Input {
	return merge.Input{Record: rec, Goal: goal, Engine: r.policy().Engine, Host: host, View: view, Vouched: r.config.Vouched, Now: r.config.Now()}
}

// confirmProcesses asks the host once more whether the processes that were probed still run.
func (r *Reconciler) confirmProcesses(ctx context.Context, seen *observation) error {
	list, err := r.config.Host.Observe(ctx)
	if err != nil {
		return hostError{err}
	}
	if !seen.host.AllStillRun(instancesToMerge(list)) {
		return errProcessChanged
	}
	return nil
}

// Package merge cannot import this one, so it has its own copies of the types that a Host and a Driver return.

func instancesToMerge(list []Instance) []merge.Instance {
	all := make([]merge.Instance, len(list))
	for i := range list {
		inst := &list[i]
		all[i] = merge.Instance{Name: inst.Name, Pool: inst.Pool, Zone: inst.Zone, Revision: inst.Revision, Process: inst.Process,
			State: merge.ProcessState(inst.State), Detail: inst.Detail, Disk: inst.Disk, Ephemeral: inst.Ephemeral}
	}
	return all
}

func viewToMerge(v *View, err error) merge.View {
	nodes := make([]*merge.Node, len(v.Nodes))
	for i := range nodes {
		nodes[i] = (*merge.Node)(&v.Nodes[i])
	}
	newcomers := make([]string, len(v.Newcomers))
	for i := range newcomers {
		newcomers[i] = v.Newcomers[i].Member.Name
	}
	return merge.View{Authoritative: v.Authoritative, ClusterID: v.ClusterID, Nodes: nodes, Identities: v.Identities,
		ConfigVersion: v.ConfigVersion, Newcomers: newcomers, ListsNewcomers: v.ListsNewcomers,
		Busy: v.Busy, Unready: v.Unready, BadCertificate: v.BadCertificate, Leftovers: v.Leftovers, MaxLearners: v.MaxLearners, Alarms: v.Alarms, Err: err}
}
