package quorate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A Gate stands before every start of an engine's process, in an init container or a wrapper. It derives the process's
// settings from the record and the process's own disk, and binds the member's seat to that disk. That is what keeps
// a wiped member from founding a second cluster, or from coming back under its old ID.
//
// Store, Key and Owner are those of the Reconciler's [Config]. It writes to the Store.
type Gate struct {
	Store statemachine.Store
	Key   string
	Owner string

	// Mark, if set, lets the member resume on its own disk while the Store cannot be reached, by a mark that the gate left there when
	// it last admitted it. A cluster that holds its own record needs that after a full stop; see Config.SelfHosted. Founding and
	// joining still need the Store. A member that was adopted while it ran has no mark, until Admit has been called for it once.
	//
	// The price is that a disk which has the mark can no longer be fenced or shut out. So use it only with an engine that keeps a
	// removed member out by itself, as etcd does; and in a recovery, destroy the other disks first.
	Mark MarkFile
}

// Admit returns the settings for one start of the named member on the disk, which needs a [Stamp]. Use them
// at once, and never again. If the process may not start, the error is a [*membership.Refusal].
func (g Gate) Admit(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Settings, error) {
	admit := g.admit
	if g.Mark != nil {
		admit = g.admitOrResume
	}
	d, err := admit(ctx, name, disk)
	if err != nil {
		return bootstrap.Settings{}, err
	}
	switch d.Action {
	case bootstrap.Wait:
		return bootstrap.Settings{}, &membership.Refusal{Verdict: membership.Wait, Reason: d.Reason, Message: d.Message}
	case bootstrap.Refuse:
		return bootstrap.Settings{}, &membership.Refusal{Verdict: membership.Blocked, Reason: d.Reason, Message: d.Message}
	default:
		return d.Settings, nil
	}
}

// admit decides by the record, and stores what follows.
func (g Gate) admit(ctx context.Context, name string, disk bootstrap.Disk) (d bootstrap.Decision, err error) {
	l := ledger{store: g.Store, key: g.Key, owner: g.Owner}
	if err := l.validate(); err != nil {
		return d, err
	}
	err = l.update(ctx, func(snap *snapshot) (*record, error) {
		var err error
		if d, err = bootstrap.Admit(snap.Bootstrap, name, disk); err != nil || d.Record == nil {
			return nil, err
		}
		next := snap.record
		next.Bootstrap = *d.Record
		return &next, nil
	})
	return d, err
}

// Await is [Gate.Admit] for a process that starts on its own: it asks again for as long as it is told to wait.
func (g Gate) Await(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Settings, error) {
	for pause := 50 * time.Millisecond; ; pause = min(pause+pause/4, 2*time.Second) {
		settings, err := g.Admit(ctx, name, disk)
		var refusal *membership.Refusal
		if !errors.As(err, &refusal) || refusal.Verdict != membership.Wait {
			return settings, err
		}
		if ended := sleep(ctx, pause); ended != nil {
			return settings, fmt.Errorf("%w, while told to wait: %w", ended, err)
		}
	}
}
