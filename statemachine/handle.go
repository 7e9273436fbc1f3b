package statemachine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A Handle is the right to do an operation's work, won from a [Machine]. It is
// safe for concurrent use. Either call Run; or call Renew often enough, and then
// Finish or Fail.
type Handle[S, E ~string] struct {
	machine *Machine[S, E]
	key     string
	won     Entry[S, E]
	ran     atomic.Bool
	unsure  atomic.Bool // an attempt to end the operation may have landed

	mu sync.Mutex
	at revision[S, E] // as this Handle last wrote it
}

var (
	errNoWork  = errors.New("the work function is nil")
	errRan     = errors.New("the Handle has been run already")
	errAborted = errors.New("the work panicked, or ended its goroutine")
	errEnded   = errors.New("the operation has ended in this way already")
)

func (m *Machine[S, E]) handle(at revision[S, E], err error) (*Handle[S, E], error) {
	if err != nil {
		return nil, err
	}
	return &Handle[S, E]{machine: m, key: at.key, won: at.record.last(), at: at}, nil
}

// Key returns the key of the resource.
func (h *Handle[S, E]) Key() string { return h.key }

// Event returns the operation's event.
func (h *Handle[S, E]) Event() E { return h.won.Event }

// Lease returns the lease as it was last renewed.
func (h *Handle[S, E]) Lease() Lease { return h.latest().record.Lease }

func (h *Handle[S, E]) latest() revision[S, E] {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.at
}

// Renew extends the lease. After a [LeaseLostError] the work must stop. After any
// other error it may go on until the lease's Expires.
func (h *Handle[S, E]) Renew(ctx context.Context) error {
	at, err := h.machine.update(ctx, h.latest(), h.won.ID, func(r Record[S, E], c Call) (Record[S, E], error) {
		return h.machine.table.Renew(r, h.Lease(), c)
	})
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if at.record.Lease.Expires.After(h.at.record.Lease.Expires) {
		h.at = at
	}
	return nil
}

// Finish moves the record to the operation's Done state, or refuses with a
// [LeaseLostError]. After any other error it is safe to call again.
func (h *Handle[S, E]) Finish(ctx context.Context) error {
	return h.end(ctx, Finished, func(r Record[S, E], c Call) (Record[S, E], error) {
		return h.machine.table.Finish(r, h.Lease(), c)
	})
}

// Fail is like Finish, but moves the record to the operation's Failed state, and
// notes cause (which may be nil) in the history.
func (h *Handle[S, E]) Fail(ctx context.Context, cause error) error {
	return h.end(ctx, Failed, func(r Record[S, E], c Call) (Record[S, E], error) {
		return h.machine.table.Fail(r, h.Lease(), cause, c)
	})
}

// end makes every attempt under the lease's ID, so that it knows an earlier one.
func (h *Handle[S, E]) end(ctx context.Context, action Action, f change[S, E]) error {
	_, err := h.machine.update(ctx, h.latest(), h.won.ID, func(r Record[S, E], c Call) (Record[S, E], error) {
		if r.shows(c.ID, action) {
			return r, errEnded
		}
		next, err := f(r, c)
		// An earlier attempt is ruled out only once the lease is gone, and the
		// history still shows all that has happened since it was won.
		if errors.Is(err, ErrLeaseLost) && h.unsure.Load() && (r.Lease.is(h.Lease()) || !r.shows(c.ID, h.won.Action)) {
			err = ErrUnknownOutcome
		}
		return next, err
	})
	if errors.Is(err, errEnded) {
		return nil
	}
	if errors.Is(err, ErrUnknownOutcome) {
		h.unsure.Store(true)
	}
	return err
}

// Run checks that the lease is still held, and calls work while renewing it every
// third of its duration. Then it finishes the operation; or fails it, if work
// returned an error or panicked. It returns work's error joined with its own,
// or panics again. Work is called at most once for a Handle.
//
// Work's context is cancelled, with a [LeaseLostError] as its [context.Cause],
// when a renewal is refused or the lease runs out, even if the Store hangs.
//
// Cancelling ctx cancels work's context, but Run keeps the lease until work has
// returned, and then tries for up to a lease's duration to record the outcome.
func (h *Handle[S, E]) Run(ctx context.Context, work func(context.Context, Lease) error) error {
	if work == nil {
		return keyed(h.key, errNoWork)
	}
	if err := h.Renew(ctx); err != nil {
		return err
	}
	return h.run(ctx, work)
}

func (h *Handle[S, E]) run(ctx context.Context, work func(context.Context, Lease) error) (err error) {
	if l := h.Lease(); l.expired(h.machine.config.Clock.Now()) {
		return keyed(h.key, ranOut(l))
	}
	if h.ran.Swap(true) {
		return keyed(h.key, errRan)
	}
	workCtx, cancelWork := context.WithCancelCause(ctx)
	leaseCtx, endLease := context.WithCancelCause(context.WithoutCancel(ctx))
	lose := func(err error) {
		endLease(err)
		cancelWork(err)
	}
	var keepers sync.WaitGroup
	keepers.Go(func() { h.keepRenewing(leaseCtx, lose) })
	keepers.Go(func() { h.watchExpiry(leaseCtx, lose) })

	err = errAborted // stands if work does not return
	defer func() {
		lose(nil)
		keepers.Wait()
		if lost := context.Cause(leaseCtx); errors.Is(lost, ErrLeaseLost) {
			err = errors.Join(lost, err)
		} else if failure := h.conclude(ctx, err); failure != nil {
			err = errors.Join(err, failure)
		}
	}()
	return work(workCtx, h.Lease())
}

func (h *Handle[S, E]) keepRenewing(ctx context.Context, lose func(error)) {
	config := h.machine.config
	for wait := config.LeaseDuration / 3; ; {
		select {
		case <-ctx.Done():
			return
		case <-config.Clock.After(wait):
		}
		// One call that hangs must not use up the whole lease.
		try, cancel := context.WithTimeout(ctx, config.LeaseDuration/3)
		err := h.Renew(try)
		cancel()
		switch {
		case errors.Is(err, ErrLeaseLost):
			lose(err)
			return
		case err != nil:
			wait = config.LeaseDuration / 10
		default:
			wait = config.LeaseDuration / 3
		}
	}
}

// watchExpiry runs apart from the renewals, which may be stuck in the Store.
func (h *Handle[S, E]) watchExpiry(ctx context.Context, lose func(error)) {
	clock := h.machine.config.Clock
	for {
		l := h.Lease()
		select {
		case <-ctx.Done():
			return
		case <-clock.After(l.Expires.Sub(clock.Now())):
		}
		if h.Lease().Expires.Equal(l.Expires) {
			lose(keyed(h.key, ranOut(l)))
			return
		}
	}
}

// conclude outlasts a short outage of the Store, which would otherwise turn
// finished work into an orphan.
func (h *Handle[S, E]) conclude(ctx context.Context, outcome error) error {
	duration := h.machine.config.LeaseDuration
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), duration)
	defer cancel()
	for wait := settlePause; ; wait = min(2*wait, time.Second) {
		var err error
		if outcome == nil {
			err = h.Finish(ctx)
		} else {
			err = h.Fail(ctx, outcome)
		}
		if err == nil || lasting(err) {
			return err
		}
		if !pause(ctx, wait) {
			if h.unsure.Load() && !errors.Is(err, ErrUnknownOutcome) {
				return unknownOutcome(err)
			}
			return err
		}
	}
}

// lasting reports whether trying again would give the same error.
func lasting(err error) bool {
	for _, target := range []error{ErrLeaseLost, ErrDamaged, ErrNewerFormat, ErrTooLarge, ErrUnknownState} {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
