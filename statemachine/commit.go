package statemachine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-go/quorate/internal/stored"
)

const (
	recordFormat = 1

	// Each conflict means that another writer got through, so this many in a row
	// points to a Store that serves stale reads.
	maxConflicts = 100

	settleTimeout = 5 * time.Second
	settleTries   = 5
	settlePause   = 10 * time.Millisecond // doubled after each try
)

// A change is one of the table's pure functions, with its other arguments bound.
type change[S, E ~string] func(Record[S, E], Call) (Record[S, E], error)

// newID returns 80 random bits, to tell a call from others on the same record.
func newID() string { return rand.Text()[:16] }

// load reads the key of known. It always asks the Store, but if it gets the very
// bytes that known was made from, it need not decode them.
func (m *Machine[S, E]) load(ctx context.Context, known revision[S, E]) (revision[S, E], error) {
	key := known.key
	at := revision[S, E]{key: key, record: Record[S, E]{State: m.table.initial}}
	if err := CheckKey(key); err != nil {
		return at, err
	}
	data, version, err := m.store.Load(ctx, key)
	if err != nil || version == "" {
		return at, err
	}
	if version == known.version && bytes.Equal(data, known.data) {
		return known, nil
	}
	at.version, at.data = version, data
	if at.record, at.unknown, err = stored.Decode[Record[S, E]](data, recordFormat); err != nil {
		return at, err
	}
	return at, at.record.check()
}

// update applies f to the newest record, and decides again after each conflict.
func (m *Machine[S, E]) update(ctx context.Context, known revision[S, E], id string, f change[S, E]) (at revision[S, E], err error) {
	for range maxConflicts {
		if at, err = m.load(ctx, known); err != nil {
			break
		}
		if at, err = m.commit(ctx, at, id, f); !errors.Is(err, ErrConflict) {
			break
		}
	}
	return at, keyed(known.key, err)
}

// updateAt applies f to the record at one version, or not at all.
func (m *Machine[S, E]) updateAt(ctx context.Context, at revision[S, E], f change[S, E]) (revision[S, E], error) {
	if err := CheckKey(at.key); err != nil {
		return at, err
	}
	next, err := m.commit(ctx, at, newID(), f)
	if errors.Is(err, ErrConflict) {
		err = fmt.Errorf("the record is not as it was seen: %w", err)
	}
	return next, keyed(at.key, err)
}

// commit writes f's result in place of old, and returns what it wrote.
func (m *Machine[S, E]) commit(ctx context.Context, old revision[S, E], id string, f change[S, E]) (revision[S, E], error) {
	record, err := f(old.record, m.call(id))
	if err != nil {
		return old, err
	}
	data, err := stored.Encode(record, recordFormat, old.unknown)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return old, err
	}
	next := revision[S, E]{key: old.key, data: data, record: record, unknown: old.unknown}
	next.version, err = m.store.CompareAndSwap(ctx, old.key, old.version, data)
	if err == nil || errors.Is(err, ErrConflict) || errors.Is(err, ErrTooLarge) {
		return next, err
	}
	return m.settle(ctx, old, next, err)
}

// settle finds out what became of a write whose outcome is unknown. While the key
// is at the old version the write may still land, so reading back proves nothing;
// sending the same write again forces the matter, and only one of them can land.
func (m *Machine[S, E]) settle(ctx context.Context, old, next revision[S, E], cause error) (revision[S, E], error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	for try := range settleTries {
		now, err := m.load(ctx, old)
		if err == nil && now.version == old.version {
			if next.version, err = m.store.CompareAndSwap(ctx, old.key, old.version, next.data); err == nil {
				return next, nil
			}
			if errors.Is(err, ErrConflict) {
				now, err = m.load(ctx, old)
			}
		}
		if err == nil && now.version != old.version {
			return judge(old, next, now, cause)
		}
		if try == settleTries-1 || !pause(ctx, settlePause<<try) {
			break
		}
	}
	return old, unknownOutcome(cause)
}

// judge tells from a later record whether next was written in place of old. The
// error is ErrConflict if it was not.
func judge[S, E ~string](old, next, now revision[S, E], cause error) (revision[S, E], error) {
	before, mine := old.record.last(), next.record.last()
	switch {
	case mine.ID == before.ID && mine.Action == before.Action:
		// A renewal leaves no entry, and it does no harm to make it again.
		if l := now.record.Lease; l.is(next.record.Lease) && !l.Expires.Before(next.record.Lease.Expires) {
			return now, nil
		}
		return old, ErrConflict
	case now.record.shows(mine.ID, mine.Action):
		if won := next.record.Lease; !won.IsZero() && !now.record.Lease.is(won) {
			return old, &LeaseLostError{Lease: won, Holder: now.record.Lease, why: "it was recovered as soon as it was won"}
		}
		// If more has happened since, what we wrote is stale already. Tied to the
		// old version, it can only ever conflict.
		next.version = now.version
		if latest := now.record.last(); latest.ID != mine.ID || latest.Action != mine.Action {
			next.version = cmp.Or(old.version, "superseded")
		}
		return next, nil
	case now.record.shows(before.ID, before.Action),
		len(old.record.History) == 0 && now.version != "" && len(now.record.History) < maxHistory:
		// The history reaches back to where our entry would be.
		return old, ErrConflict
	}
	return old, unknownOutcome(cause)
}

func unknownOutcome(cause error) error { return fmt.Errorf("%w: %w", ErrUnknownOutcome, cause) }

// pause waits in real time, as it waits for the Store and not for a lease.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
