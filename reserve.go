package quorate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

const longestReservation = 24 * time.Hour

// Reserve asks whether the holder may take a member down now, for a defragmentation, a backup or a node drain, and makes the
// answer hold. Until the deadline that it returns, or [Reconciler.Release], the member counts as down for every step and every
// other reservation, from any controller; no step touches it, and it is not taken for failed.
//
// It is granted if a restart would be safe under the policy. A leader first has its lead handed over. Otherwise the error is a
// [*membership.Refusal]; if its verdict is Wait, ask again later.
//
// The holder is a name that no other caller uses, spelt as a member's is. Calling again with it sets a new deadline, at most 24
// hours away. Controllers go by their own clocks, so finish well before that.
func (r *Reconciler) Reserve(ctx context.Context, member, holder string, d time.Duration) (deadline time.Time, err error) {
	if err := checkReservation(member, holder); err != nil {
		return time.Time{}, err
	}
	if d <= 0 || d > longestReservation {
		return time.Time{}, &membership.InputError{Field: "duration", Problem: fmt.Sprintf("is %s, and must be above 0 and at most 24h", d)}
	}
	for range mostConflicts {
		deadline = r.config.Now().Add(d).UTC()
		switch err = r.tryToReserve(ctx, merge.Reservation{Member: member, Holder: holder, Until: deadline}); {
		case err == nil:
			return deadline, nil
		case !errors.Is(err, statemachine.ErrConflict) && !errors.Is(err, errProcessChanged) && !errors.Is(err, errHandedOver):
			return time.Time{}, err
		}
	}
	return time.Time{}, err
}

var errHandedOver = errors.New("the lead was being handed over")

func (r *Reconciler) tryToReserve(ctx context.Context, want merge.Reservation) error {
	stored, err := r.ledger.load(ctx, nil)
	if err != nil {
		return err
	}
	goal, err := decide.GoalOf(&stored.Bootstrap)
	if err != nil {
		return err
	}
	seen, err := r.observe(ctx, goal, stored)
	if err != nil {
		return err
	}
	plan, refusal := decide.Reserve(&seen.merged, stored.state(), want, r.policy())
	next := stored.with(plan.Record, stored.Generation)
	if refusal != nil {
		// What was seen is stored even so: a member that has just come up must be seen twice to count as stable.
		return join(join(refusal, seen.cause), unlessConflict(r.storeIfChanged(ctx, stored, next)))
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	if err = r.confirmProcesses(ctx, &seen); err != nil {
		return err
	}
	if stored, err = r.store(ctx, stored, next); err != nil || !plan.Acts() {
		return err
	}
	r.conclude(ctx, Result{}, &plan, stored, r.apply(ctx, plan.Decision.Step, seen.view))
	return errHandedOver // the next look shows how that went
}

// Release ends the holder's reservation of a member. It does nothing if there is none.
func (r *Reconciler) Release(ctx context.Context, member, holder string) error {
	if err := checkReservation(member, holder); err != nil {
		return err
	}
	return r.ledger.update(ctx, func(snap *snapshot) (*record, error) {
		next := snap.record
		if next.Reservations = decide.Release(snap.Reservations, member, holder); len(next.Reservations) == len(snap.Reservations) {
			return nil, nil
		}
		return &next, nil
	})
}

func checkReservation(member, holder string) error {
	var bad *membership.InputError
	switch {
	case errors.As(membership.CheckName(member), &bad):
		return &membership.InputError{Field: "member", Problem: bad.Problem}
	case errors.As(membership.CheckName(holder), &bad):
		return &membership.InputError{Field: "holder", Problem: bad.Problem}
	}
	return nil
}
