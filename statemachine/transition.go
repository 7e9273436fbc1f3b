package statemachine

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// DefaultLeaseDuration is how long a lease lasts if no duration is given.
const DefaultLeaseDuration = 30 * time.Second

// A Call says who asks a [Table] for a change, and when.
type Call struct {
	Owner string    // required: the server that asks
	Now   time.Time // required

	// LeaseDuration is how long from Now a lease lasts if the call wins or renews
	// one. Zero means [DefaultLeaseDuration].
	LeaseDuration time.Duration

	// ID is optional. It is copied to the history and to a lease that the call
	// wins. Make it unique, and reading back shows whether this call landed.
	ID string
}

func (c Call) check() error {
	switch {
	case c.Now.IsZero():
		return errors.New("the time of the call (Now) is zero")
	case c.LeaseDuration < 0:
		return fmt.Errorf("LeaseDuration is negative: %v", c.LeaseDuration)
	case c.ID != "":
		if err := checkName("ID", c.ID); err != nil {
			return err
		}
	}
	return checkName("Owner", c.Owner)
}

func (c Call) expiry() time.Time {
	return c.Now.Add(cmp.Or(c.LeaseDuration, DefaultLeaseDuration)).UTC()
}

// Fire returns r after an instant [Transition]. It refuses with a [BusyError] or
// a [NoTransitionError]. Like all the methods that change a record, it returns r
// itself with any error.
func (t *Table[S, E]) Fire(r Record[S, E], event E, c Call) (Record[S, E], error) {
	to, err := t.follow(r, event, c, false)
	if err != nil {
		return r, err
	}
	return r.with(c, Entry[S, E]{Action: Fired, Event: event, To: to}), nil
}

// Begin returns r in the state of an [Operation], with a new lease for the
// caller. It refuses with a [BusyError] or a [NoTransitionError]. Do none of the
// work until the result is stored.
func (t *Table[S, E]) Begin(r Record[S, E], event E, c Call) (Record[S, E], error) {
	to, err := t.follow(r, event, c, true)
	if err != nil {
		return r, err
	}
	return r.grant(c, 0, Entry[S, E]{Action: Began, Event: event, To: to}), nil
}

// Renew returns r with its lease extended, and never shortened. It refuses with
// a [LeaseLostError] unless held is r's lease, is the caller's, and has not run out.
func (t *Table[S, E]) Renew(r Record[S, E], held Lease, c Call) (Record[S, E], error) {
	if _, err := t.owned(r, held, c); err != nil {
		return r, err
	}
	if until := c.expiry(); until.After(r.Lease.Expires) {
		r.Lease.Expires = until
	}
	return r, nil
}

// Finish returns r in its operation's Done state. It refuses as Renew does.
func (t *Table[S, E]) Finish(r Record[S, E], held Lease, c Call) (Record[S, E], error) {
	op, err := t.owned(r, held, c)
	if err != nil {
		return r, err
	}
	return r.release(c, Entry[S, E]{Action: Finished, Event: op.Event, To: op.Done}), nil
}

// Fail returns r in its operation's Failed state, with cause (which may be nil)
// in its history. It refuses as Renew does.
func (t *Table[S, E]) Fail(r Record[S, E], held Lease, cause error, c Call) (Record[S, E], error) {
	op, err := t.owned(r, held, c)
	if err != nil {
		return r, err
	}
	e := Entry[S, E]{Action: Failed, Event: op.Event, To: op.Failed}
	if cause != nil {
		e.Note = cause.Error()
	}
	return r.release(c, e), nil
}

// TakeUp returns r with a new lease for the caller in place of held, which is
// thereby spent. It refuses with a [LeaseLostError] unless held is r's lease and
// has not run out.
func (t *Table[S, E]) TakeUp(r Record[S, E], held Lease, c Call) (Record[S, E], error) {
	op, err := t.current(r, held, c)
	if err != nil {
		return r, err
	}
	return r.grant(c, r.Lease.Resumes, Entry[S, E]{Action: TookUp, Event: op.Event, To: r.State}), nil
}

// Recover returns r with its orphaned operation failed or, while MaxResumes
// allows, under a new lease for the caller. An operation is an orphan if its
// lease has run out, if it has none, or if opts says that its owner is gone. For
// any other record the error is [ErrNotOrphan].
func (t *Table[S, E]) Recover(r Record[S, E], opts RecoverOptions, c Call) (Record[S, E], error) {
	if err := cmp.Or(c.check(), r.check()); err != nil {
		return r, err
	}
	op, running := t.during[r.State]
	var why string
	switch l := r.Lease; {
	case l.IsZero() && !running:
		return r, cmp.Or(t.checkState(r.State), ErrNotOrphan)
	case l.IsZero():
		why = "it had no lease"
	case l.expired(c.Now):
		why = fmt.Sprintf("the lease of %q ran out", l.Owner)
	case opts.Gone != nil && opts.Gone(l):
		why = fmt.Sprintf("its owner %q is gone", l.Owner)
	default:
		return r, ErrNotOrphan
	}
	if err := t.checkState(r.State); err != nil {
		return r, err
	}
	if r.Lease.Resumes < op.MaxResumes {
		return r.grant(c, r.Lease.Resumes+1, Entry[S, E]{Action: Resumed, Event: op.Event, To: r.State, Note: why}), nil
	}
	// A lease outside an operation's state (the table has changed since, or the
	// state was set by hand) is dropped, or it would hold the record for ever.
	return r.release(c, Entry[S, E]{Action: Orphaned, Event: op.Event, To: cmp.Or(op.Failed, r.State), Note: why}), nil
}

// RecoverOptions adjusts what counts as an orphan. The zero value waits for
// leases to run out.
type RecoverOptions struct {
	// Gone reports whether the owner of a lease that has not run out is known to
	// be dead. A wrong yes cannot let two owners commit, but the old owner's work
	// goes on until its next renewal.
	Gone func(Lease) bool
}

// follow finds where an event leads. An operation in progress refuses every
// event, even as an orphan: what it left half done needs recovery first.
func (t *Table[S, E]) follow(r Record[S, E], event E, c Call, begins bool) (S, error) {
	if err := cmp.Or(c.check(), r.check()); err != nil {
		return "", err
	}
	if _, running := t.during[r.State]; running || !r.Lease.IsZero() {
		return "", &BusyError{Event: string(event), State: string(r.State), Holder: r.Lease}
	}
	e, ok := t.byEvent[trigger[S, E]{r.State, event}]
	if ok && e.begins == begins {
		return e.to, nil
	}
	refusal := &NoTransitionError{Event: string(event), State: string(r.State)}
	switch {
	case ok && begins:
		refusal.hint = " is instant, and must be fired"
	case ok:
		refusal.hint = " is an operation, and must be begun"
	}
	return "", cmp.Or[error](t.checkState(r.State), refusal)
}

// current checks that held is the record's lease, and has not run out.
func (t *Table[S, E]) current(r Record[S, E], held Lease, c Call) (Operation[S, E], error) {
	op, running := t.during[r.State]
	if err := cmp.Or(c.check(), r.check()); err != nil {
		return op, err
	}
	ended := func(holder Lease) error {
		return &LeaseLostError{Lease: held, Holder: holder, why: fmt.Sprintf("its operation is over, and the state is %q", r.State)}
	}
	switch {
	case !r.Lease.is(held):
		return op, ended(r.Lease)
	case r.Lease.expired(c.Now):
		return op, ranOut(r.Lease)
	case !running:
		return op, cmp.Or(t.checkState(r.State), ended(Lease{}))
	}
	return op, nil
}

// owned checks all three: the token, the lease and the owner.
func (t *Table[S, E]) owned(r Record[S, E], held Lease, c Call) (Operation[S, E], error) {
	op, err := t.current(r, held, c)
	if err == nil && c.Owner != held.Owner {
		err = &LeaseLostError{Lease: held, why: fmt.Sprintf("%q must take it up before using it", c.Owner)}
	}
	return op, err
}

// grant gives the caller a lease, whose higher token voids all earlier ones.
func (r Record[S, E]) grant(c Call, resumes int, e Entry[S, E]) Record[S, E] {
	r.Token++
	r.Lease = Lease{Owner: c.Owner, Token: r.Token, Expires: c.expiry(), Resumes: resumes, ID: c.ID}
	e.Token = r.Token
	return r.with(c, e)
}

func (r Record[S, E]) release(c Call, e Entry[S, E]) Record[S, E] {
	e.Token, r.Lease = r.Lease.Token, Lease{}
	return r.with(c, e)
}
