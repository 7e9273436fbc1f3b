package quorate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// PlanRecovery says how a person can bring back a cluster that has lost quorum for good. It changes nothing.
func (r *Reconciler) PlanRecovery(ctx context.Context) (bootstrap.Recovery, error) {
	snap, err := r.ledger.load(ctx, nil)
	if err != nil {
		return bootstrap.Recovery{}, err
	}
	o, err := r.survey(ctx, snap)
	if err != nil {
		return bootstrap.Recovery{}, err
	}
	plan, err := bootstrap.PlanRecovery(snap.Bootstrap, r.recoveryEvidence(o, snap))
	if err == nil && o.engineErr != nil {
		plan.AtRisk += " The engine cannot be reached: " + o.engineErr.Error() + "."
	}
	return plan, err
}

// BeginRecovery stores that the incident of a plan is being recovered. Until [Reconciler.FinishRecovery], the verdict
// is Blocked and no gate lets a process start. It refuses, with [bootstrap.ErrRecovery], while the cluster has quorum or
// may have it out of sight. Where the host cannot tell that a process has ended, a person can say so in Config.Ended.
func (r *Reconciler) BeginRecovery(ctx context.Context, incident string) error {
	return r.recover(ctx, func(rec bootstrap.Record, evidence []bootstrap.Evidence) (bootstrap.Record, error) {
		return bootstrap.BeginRecovery(rec, incident, evidence)
	})
}

// FinishRecovery adopts the result of a recovery, or a restored snapshot, and fences every other disk. An
// authorisation works once: after that the error wraps [bootstrap.ErrRecovery], and nothing changes.
func (r *Reconciler) FinishRecovery(ctx context.Context, a bootstrap.Authorization) error {
	return r.recover(ctx, func(rec bootstrap.Record, evidence []bootstrap.Evidence) (bootstrap.Record, error) {
		return bootstrap.FinishRecovery(rec, a, evidence)
	})
}

func (r *Reconciler) recover(ctx context.Context, change func(bootstrap.Record, []bootstrap.Evidence) (bootstrap.Record, error)) error {
	return r.ledger.update(ctx, func(snap *snapshot) (*record, error) {
		o, err := r.survey(ctx, snap)
		if err != nil {
			return nil, err
		}
		next := snap.record
		next.Memory, next.TriedGoal = membership.Memory{}, "" // its steps were for the cluster that is lost
		next.Bootstrap, err = change(snap.Bootstrap, r.recoveryEvidence(o, snap))
		if err != nil && o.engineErr != nil {
			err = fmt.Errorf("%w (the engine cannot be reached: %w)", err, o.engineErr)
		}
		return &next, err
	})
}

// survey observes for a recovery. It also asks the members that the host says have failed, in case the host is wrong.
func (r *Reconciler) survey(ctx context.Context, snap *snapshot) (*observation, error) {
	o, err := r.observe(ctx, &membership.Goal{}, &snap.Bootstrap, func(inst *Instance) bool { return inst.mayRun() || inst.State == Failed })
	if err != nil {
		return nil, fmt.Errorf("observing the host: %w", err)
	}
	return o, ctx.Err()
}

// recoveryEvidence adds what only a recovery needs: who may be running out of sight, and how far the running ones are.
func (r *Reconciler) recoveryEvidence(o *observation, snap *snapshot) []bootstrap.Evidence {
	all, running := o.evidence(nil), 0
	for i := range all {
		if all[i].Running = r.mayRun(o.instances[all[i].Name]); all[i].Running {
			running++
		}
	}
	inTheDark := o.engineErr != nil || r.quorumMayReturn(o, snap)
	for i := range all {
		e := &all[i]
		var node Node
		if at := slices.IndexFunc(o.view.Nodes, func(n Node) bool { return n.Member.Name == e.Name }); at >= 0 {
			node = o.view.Nodes[at]
		}
		// The record may lack the last change, so one that does not answer may have a quorum with any of the others.
		silent := e.ClusterID == "" && node.Member.Health != membership.Lagging && running > 1
		e.Unobserved = e.Running && (inTheDark || silent || o.instances[e.Name].State == Stopping)
		if e.Disk.Index == 0 {
			e.Disk.Term, e.Disk.Index = node.Term, cmp.Or(node.Index, node.Member.Progress)
		}
	}
	return all
}

// mayRun reports whether the engine may be running in the instance, which may be nil, going by the host and by a person.
func (r *Reconciler) mayRun(inst *Instance) bool {
	return inst != nil && inst.mayRun() && !slices.Contains(r.config.Ended, inst.Process)
}

// quorumMayReturn reports whether the members that may be running make a quorum by the engine's own rule, which need not be
// a majority of the voters. AIStore elects a primary out of one proxy and enough targets, and takes a while over it.
func (r *Reconciler) quorumMayReturn(o *observation, snap *snapshot) bool {
	engine := r.policy().Engine
	o.engine = &engine
	rd := round{observation: o, next: snap.record, earlier: snap.Bootstrap.Seats}
	c := rd.members()
	for i := range c.Members {
		if m := &c.Members[i]; r.mayRun(o.instances[m.Name]) && !m.Wiped {
			m.Health = membership.Up
		}
	}
	if rd.accountsForQuorum(c) {
		return true
	}
	// The record may lack the last change, which the running members know of or which may have landed unseen.
	c.Members = slices.DeleteFunc(c.Members, func(m membership.Member) bool {
		unlisted := len(o.view.Nodes) > 0 && o.node(m.ID) == nil
		removalPending := snap.Memory.MayLand(membership.Step{Op: membership.OpRemove, Member: m.Name, ID: m.ID})
		return m.Health != membership.Up && (unlisted || removalPending)
	})
	for i := range c.Members {
		if node := o.node(c.Members[i].ID); node != nil && node.Member.Role == membership.Voter {
			c.Members[i].Role = membership.Voter
		}
	}
	return rd.accountsForQuorum(c)
}
