package quorate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/internal/stored"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// ErrOtherOwner is wrapped by the error for a record that belongs to another owner.
var ErrOtherOwner = errors.New("the record belongs to another owner")

const recordFormat = 1

// A record is all that must outlive a controller. It is one value under one key, so that a step is stored only if
// nothing that it was decided on has changed, what the gates have admitted included.
type record struct {
	Owner      string           `json:"owner"`
	Generation int64            `json:"generation,omitempty"`
	Bootstrap  bootstrap.Record `json:"bootstrap"`
	// Unclaimed says so in as many words, so that a record which has lost its bootstrap part is not taken for one
	// that allows a founding.
	Unclaimed bool              `json:"unclaimed,omitempty"`
	Memory    membership.Memory `json:"memory,omitzero"`
	// TriedGoal is the fingerprint of the goal under which Memory.Tries and Memory.Stall were counted.
	TriedGoal string `json:"triedGoal,omitempty"`
	// PendingJobs are the pending steps whose ops an older controller does not know, and would refuse among those of Memory. If
	// one of those has written since, they are still judged by the next observation, and only their ages are too low.
	PendingJobs  []membership.Pending `json:"pendingJobs,omitempty"`
	Reservations []merge.Reservation  `json:"reservations,omitempty"`
}

func isJob(p membership.Pending) bool {
	return slices.Contains([]membership.Op{membership.OpSleep, membership.OpReaddress, membership.OpRebuild}, p.Step.Op)
}

// state returns the part of the record that packages merge and decide work on.
func (r *record) state() merge.Record {
	state := merge.Record{Bootstrap: r.Bootstrap, Memory: r.Memory, TriedGoal: r.TriedGoal, Reservations: r.Reservations}
	if len(r.PendingJobs) > 0 {
		state.Memory.Pending = slices.Concat(r.Memory.Pending, r.PendingJobs)
	}
	return state
}

// with returns the same owner's record with another state.
func (r *record) with(state merge.Record, generation int64) *record {
	next := &record{Owner: r.Owner, Generation: generation, Bootstrap: state.Bootstrap, Memory: state.Memory, TriedGoal: state.TriedGoal,
		Reservations: state.Reservations}
	next.Memory.Pending = nil
	for _, p := range state.Memory.Pending {
		if isJob(p) {
			next.PendingJobs = append(next.PendingJobs, p)
		} else {
			next.Memory.Pending = append(next.Memory.Pending, p)
		}
	}
	return next
}

// outdates reports whether the record is worth writing over the stored one.
func (r *record) outdates(stored *record) bool {
	a, b := &r.Bootstrap, &stored.Bootstrap
	sameGoal := r.Generation == stored.Generation && r.TriedGoal == stored.TriedGoal
	sameCluster := a.Phase == b.Phase && a.Token == b.Token && a.ClusterID == b.ClusterID
	sameMembers := slices.Equal(a.Seats, b.Seats) && !r.state().Memory.Outdates(stored.state().Memory)
	sameRebuild := a.Rebuild.Approval == b.Rebuild.Approval && a.Rebuild.Stage == b.Rebuild.Stage
	return slices.Contains([]bool{sameGoal, sameCluster, sameMembers, sameRebuild, slices.Equal(r.Reservations, stored.Reservations)}, false)
}

// A snapshot is a record as it is stored at one version. Nothing in it is changed in place.
type snapshot struct {
	record
	version statemachine.Version
	unknown stored.Unknown
}

// A ledger reads and writes one owner's record.
type ledger struct {
	store      statemachine.Store
	key, owner string
}

func (l ledger) validate() error {
	switch {
	case l.store == nil:
		return errors.New("quorate: Store is nil")
	case l.owner == "":
		return errors.New("quorate: Owner is empty")
	}
	if err := statemachine.CheckKey(l.key); err != nil {
		return fmt.Errorf("quorate: Key: %w", err)
	}
	return nil
}

// load reads the record. It decodes it only if the version is not that of last, which may be nil.
func (l ledger) load(ctx context.Context, last *snapshot) (*snapshot, error) {
	data, version, err := l.store.Load(ctx, l.key)
	switch {
	case err != nil:
		return nil, unreachableError{fmt.Errorf("reading the record %s: %w", l.key, err)}
	case version == "":
		return &snapshot{record: record{Owner: l.owner}}, nil
	case last != nil && last.version == version:
		return last, nil
	}
	rec, unknown, err := stored.Decode[record](data, recordFormat)
	if err == nil {
		err = rec.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the record %s: %w", l.key, err)
	}
	if rec.Owner != l.owner {
		return nil, fmt.Errorf("%w: %s is %s's, not %s's; if that owner is deleted, have it forget the record", ErrOtherOwner, l.key, rec.Owner, l.owner)
	}
	return &snapshot{record: rec, version: version, unknown: unknown}, nil
}

// validate refuses a record that decodes and makes no sense, above all one that would pass for "never founded".
func (r *record) validate() error {
	b := &r.Bootstrap
	hasCluster := b.Token != "" || b.ClusterID != "" || len(b.Seats)+len(b.Founders) > 0
	switch {
	case r.Owner == "":
		return fmt.Errorf("%w: it has no owner", stored.ErrDamaged)
	case b.Phase == bootstrap.Unclaimed && (!r.Unclaimed || hasCluster):
		return fmt.Errorf("%w: it has lost its phase", stored.ErrDamaged)
	}
	if err := b.Validate(); err != nil {
		return fmt.Errorf("%w: %w", stored.ErrDamaged, err)
	}
	return nil
}

// swap stores next in place of old. The error wraps statemachine.ErrConflict if someone else has written since.
func (l ledger) swap(ctx context.Context, old *snapshot, next *record) (*snapshot, error) {
	next.Unclaimed = next.Bootstrap.Phase == bootstrap.Unclaimed
	data, err := stored.Encode(*next, recordFormat, old.unknown)
	if err == nil {
		var version statemachine.Version
		if version, err = l.store.CompareAndSwap(ctx, l.key, old.version, data); err == nil {
			return &snapshot{record: *next, version: version, unknown: old.unknown}, nil
		}
		err = unreachableError{err}
	}
	return nil, fmt.Errorf("writing the record %s: %w", l.key, err)
}

// An unreachableError is one of the Store's own.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// isUnreachable reports whether the Store gave no answer. One that says that the record is unreadable has given one.
func isUnreachable(err error) bool {
	answers := []error{statemachine.ErrConflict, statemachine.ErrDamaged, statemachine.ErrNewerFormat, statemachine.ErrTooLarge}
	return errors.As(err, new(unreachableError)) && !slices.ContainsFunc(answers, func(answer error) bool { return errors.Is(err, answer) })
}

// mostConflicts bounds how often a writer that cannot wait for its next turn reads and tries again.
const mostConflicts = 100

// update applies change to the record until it is stored. Change returns nil to leave it as it is.
func (l ledger) update(ctx context.Context, change func(*snapshot) (*record, error)) error {
	for attempt := 1; ; attempt++ {
		snap, err := l.load(ctx, nil)
		if err != nil {
			return err
		}
		next, err := change(snap)
		if err != nil || next == nil {
			return err
		}
		if _, err = l.swap(ctx, snap, next); !errors.Is(err, statemachine.ErrConflict) || attempt == mostConflicts {
			return err
		}
	}
}
