package quorate

import (
	"context"
	"fmt"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// PlanRecovery says how a person can bring back a cluster that has lost quorum for good. It changes nothing.
func (r *Reconciler) PlanRecovery(ctx context.Context) (bootstrap.Recovery, error) {
	snap, err := r.ledger.load(ctx, nil)
	if err != nil {
		return bootstrap.Recovery{}, err
	}
	evidence, err := r.gather(ctx, snap)
	if err != nil {
		return bootstrap.Recovery{}, err
	}
	return bootstrap.PlanRecovery(snap.Bootstrap, evidence)
}

// BeginRecovery stores that the incident of a plan is being recovered. Until [Reconciler.FinishRecovery], the verdict
// is Blocked and no gate lets a process start. It refuses while the cluster has quorum.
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
		evidence, err := r.gather(ctx, snap)
		if err != nil {
			return nil, err
		}
		next := snap.record
		next.Memory, next.TriedGoal = membership.Memory{}, "" // its steps were for the cluster that is lost
		next.Bootstrap, err = change(snap.Bootstrap, evidence)
		return &next, err
	})
}

func (r *Reconciler) gather(ctx context.Context, snap *snapshot) ([]bootstrap.Evidence, error) {
	o, err := r.observe(ctx, &membership.Goal{}, &snap.Bootstrap)
	if err != nil {
		return nil, fmt.Errorf("observing the host: %w", err)
	}
	return o.evidence(nil), ctx.Err()
}
