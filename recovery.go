package quorate

import (
	"context"
	"fmt"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// PlanRecovery says how a person can bring back a cluster that has lost quorum for good. It changes nothing. To have
// the Reconciler carry it out, put its Outage and the survivor to keep into Goal.Recover. Under Config.SelfHosted a person has
// to follow its Steps.
func (r *Reconciler) PlanRecovery(ctx context.Context) (bootstrap.Recovery, error) {
	snap, isStored, err := r.recordToRecoverBy(ctx)
	if err != nil {
		return bootstrap.Recovery{}, err
	}
	rec := snap.state()
	s, err := r.survey(ctx, rec)
	if err != nil {
		return bootstrap.Recovery{}, err
	}
	plan, err := bootstrap.PlanRecovery(snap.Bootstrap, s.Evidence)
	if err != nil {
		return plan, err
	}
	if plan.Outage = decide.Outage(&rec); s.EngineErr != nil {
		plan.AtRisk += " The engine cannot be reached: " + s.EngineErr.Error() + "."
	}
	if !isStored {
		plan = decide.ByHandAlone(plan)
	}
	return plan, nil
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
		s, err := r.survey(ctx, snap.state())
		if err != nil {
			return nil, err
		}
		changed, err := change(snap.Bootstrap, s.Evidence)
		if err != nil && s.EngineErr != nil {
			err = fmt.Errorf("%w (the engine cannot be reached: %w)", err, s.EngineErr)
		}
		// The memory is left behind: its pending steps were for the cluster that is lost.
		return snap.with(merge.Record{Bootstrap: changed}, snap.Generation), err
	})
}

// survey observes for a recovery.
func (r *Reconciler) survey(ctx context.Context, rec merge.Record) (decide.Survey, error) {
	in, _, err := r.look(ctx, membership.Goal{}, rec, (*merge.Inventory).RecoveryQuery)
	if err != nil {
		return decide.Survey{}, err
	}
	evidence, engineErr := merge.RecoveryEvidence(in, r.config.Ended)
	return decide.Survey{Evidence: evidence, EngineErr: engineErr}, ctx.Err()
}
