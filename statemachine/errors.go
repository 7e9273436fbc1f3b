package statemachine

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrBusy matches every [BusyError].
	ErrBusy = errors.New("another operation is in progress")

	// ErrNoTransition matches every [NoTransitionError].
	ErrNoTransition = errors.New("no such transition")

	// ErrLeaseLost matches every [LeaseLostError].
	ErrLeaseLost = errors.New("lease lost")

	// ErrNotOrphan means that [Table.Recover] found nothing to recover.
	ErrNotOrphan = errors.New("not an orphan")

	// ErrUnknownState means that the table lacks the record's state. A server
	// with a newer table may have written it. The record is left as it is.
	ErrUnknownState = errors.New("state is not in the table")

	// ErrUnknownOutcome means that a write failed, and reading back did not show
	// whether it landed. If it began an operation, that is now an orphan.
	ErrUnknownOutcome = errors.New("the write may or may not have landed")
)

// A BusyError refuses an event because an operation is in progress.
type BusyError struct {
	Event  string // the event that was refused
	State  string // the state of the operation in progress
	Holder Lease  // zero if the operation has no lease, and awaits recovery
}

// Error names the holder.
func (e *BusyError) Error() string {
	if e.Holder.IsZero() {
		return fmt.Sprintf("%q refused: busy in state %q, with no owner; recover it first", e.Event, e.State)
	}
	return fmt.Sprintf("%q refused: busy in state %q, held by %q (token %d) until %s",
		e.Event, e.State, e.Holder.Owner, e.Holder.Token, e.Holder.Expires.Format(time.RFC3339))
}

// Unwrap returns [ErrBusy].
func (e *BusyError) Unwrap() error { return ErrBusy }

// A NoTransitionError refuses an event that the table does not allow in the
// record's state. Firing an operation's event, or beginning a transition's, is
// refused in the same way.
type NoTransitionError struct {
	Event string
	State string
	hint  string
}

// Error names the state and the event.
func (e *NoTransitionError) Error() string {
	return fmt.Sprintf("%v: event %q in state %q%s", ErrNoTransition, e.Event, e.State, e.hint)
}

// Unwrap returns [ErrNoTransition].
func (e *NoTransitionError) Unwrap() error { return ErrNoTransition }

// A LeaseLostError means that a lease has run out, or its operation has ended or
// passed to another owner. The work must stop.
type LeaseLostError struct {
	Lease  Lease // the lease that was lost
	Holder Lease // the lease that took its place, if one is known
	why    string
}

// Error says how the lease was lost.
func (e *LeaseLostError) Error() string {
	s := fmt.Sprintf("%v by %q (token %d)", ErrLeaseLost, e.Lease.Owner, e.Lease.Token)
	if !e.Holder.IsZero() {
		return fmt.Sprintf("%s: %q holds token %d", s, e.Holder.Owner, e.Holder.Token)
	}
	if e.why != "" {
		s += ": " + e.why
	}
	return s
}

// Unwrap returns [ErrLeaseLost].
func (e *LeaseLostError) Unwrap() error { return ErrLeaseLost }

func ranOut(l Lease) error {
	return &LeaseLostError{Lease: l, why: "it ran out at " + l.Expires.Format(time.RFC3339)}
}
