package statemachine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/quorate-go/quorate/internal/stored"
)

// A Clock tells the time of leases, and times their renewal. The fake clocks of
// clockwork and k8s.io/utils implement it.
type Clock interface {
	Now() time.Time
	After(d time.Duration) <-chan time.Time
}

type systemClock struct{}

func (systemClock) Now() time.Time                         { return time.Now() }
func (systemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Config describes a [Machine]. The zero value is ready to use.
type Config struct {
	// Owner names this server in leases, errors and history. The default is the
	// host's name and the process ID. Safety does not depend on its being unique.
	Owner string

	// LeaseDuration is how long an operation outlives its owner's last renewal.
	// Zero means [DefaultLeaseDuration].
	LeaseDuration time.Duration

	// Clock is the system's if nil.
	Clock Clock
}

// A Machine applies a [Table] to the records in a [Store], one for each key. It
// is safe for concurrent use, and any number of Machines may share a Store. Make
// one with [New].
//
// Every change is a compare-and-set. If a write fails with its outcome unknown,
// even because ctx ended, the Machine spends up to five seconds more on reading
// back, and returns [ErrUnknownOutcome] only if it still cannot tell.
type Machine[S, E ~string] struct {
	table  *Table[S, E]
	store  Store
	config Config
}

// New returns a Machine. It does no I/O on the store, and starts nothing.
func New[S, E ~string](table *Table[S, E], store Store, config Config) (*Machine[S, E], error) {
	switch {
	case table == nil || len(table.states) == 0:
		return nil, errors.New("a Machine needs a table from NewTable")
	case store == nil:
		return nil, errors.New("a Machine needs a Store")
	}
	if config.Owner == "" {
		host, _ := os.Hostname() // the process ID will do alone
		config.Owner = fmt.Sprintf("%.200s:%d", host, os.Getpid())
	}
	if config.Clock == nil {
		config.Clock = systemClock{}
	}
	config.LeaseDuration = cmp.Or(config.LeaseDuration, DefaultLeaseDuration)
	m := &Machine[S, E]{table: table, store: store, config: config}
	if err := m.call("").check(); err != nil {
		return nil, fmt.Errorf("invalid options: %w", err)
	}
	return m, nil
}

func (m *Machine[S, E]) call(id string) Call {
	return Call{Owner: m.config.Owner, Now: m.config.Clock.Now(), LeaseDuration: m.config.LeaseDuration, ID: id}
}

// A Snapshot is a record as it was at one version. Its Record is a copy, and
// changing that has no effect.
type Snapshot[S, E ~string] struct {
	Record[S, E]
	at revision[S, E]
}

// Key returns the key that was read.
func (s Snapshot[S, E]) Key() string { return s.at.key }

// Version returns the version that was read, which is zero if there was no
// record. Pass it to [Store.Delete] to forget a resource that is gone.
func (s Snapshot[S, E]) Version() Version { return s.at.version }

type revision[S, E ~string] struct {
	key     string
	version Version
	data    []byte
	record  Record[S, E]
	unknown stored.Unknown
}

func (r revision[S, E]) snapshot() Snapshot[S, E] {
	s := Snapshot[S, E]{Record: r.record, at: r}
	s.History = slices.Clone(s.History)
	return s
}

// Load reads a record. A key that has none is in the table's initial state.
func (m *Machine[S, E]) Load(ctx context.Context, key string) (Snapshot[S, E], error) {
	at, err := m.load(ctx, revision[S, E]{key: key})
	if err != nil {
		return Snapshot[S, E]{}, keyed(key, err)
	}
	return at.snapshot(), nil
}

// Adopt creates the record of a resource that is already in some state. In an
// operation's state it has no lease, and so is an orphan. If the key has a record
// the error is [ErrConflict].
func (m *Machine[S, E]) Adopt(ctx context.Context, key string, state S) error {
	_, err := m.updateAt(ctx, revision[S, E]{key: key}, func(r Record[S, E], c Call) (Record[S, E], error) {
		return r.with(c, Entry[S, E]{Action: Adopted, To: state}), cmp.Or(c.check(), m.table.checkState(state))
	})
	return err
}

// FireAt makes an instant [Transition] from the record as it was seen, and
// returns the result. If the record has changed since, even if it has changed
// back, the error is [ErrConflict]: load it and look at the resource again.
// Otherwise it refuses as [Table.Fire] does.
func (m *Machine[S, E]) FireAt(ctx context.Context, seen Snapshot[S, E], event E) (Snapshot[S, E], error) {
	at, err := m.updateAt(ctx, seen.at, func(r Record[S, E], c Call) (Record[S, E], error) {
		return m.table.Fire(r, event, c)
	})
	if err != nil {
		return Snapshot[S, E]{}, err
	}
	return at.snapshot(), nil
}

// Begin enters an operation's state, and returns the Handle that its work needs.
// It refuses with a [BusyError] or a [NoTransitionError]. Unless the Handle is
// run, renewed or ended, the operation becomes an orphan when its lease runs out.
func (m *Machine[S, E]) Begin(ctx context.Context, key string, event E) (*Handle[S, E], error) {
	return m.handle(m.update(ctx, revision[S, E]{key: key}, newID(), m.begin(event)))
}

// BeginAt is Begin for an operation that was decided on from a Snapshot. If the
// record has changed since, the error is [ErrConflict].
func (m *Machine[S, E]) BeginAt(ctx context.Context, seen Snapshot[S, E], event E) (*Handle[S, E], error) {
	return m.handle(m.updateAt(ctx, seen.at, m.begin(event)))
}

func (m *Machine[S, E]) begin(event E) change[S, E] {
	return func(r Record[S, E], c Call) (Record[S, E], error) { return m.table.Begin(r, event, c) }
}

// TakeUp continues an operation that was begun elsewhere, given its
// [Handle.Lease]. It wins a new token, so the old Handle is spent and a job that
// is delivered twice runs once. The loser, and a job that comes after the lease
// has run out, gets a [LeaseLostError].
func (m *Machine[S, E]) TakeUp(ctx context.Context, key string, lease Lease) (*Handle[S, E], error) {
	return m.handle(m.update(ctx, revision[S, E]{key: key}, newID(), func(r Record[S, E], c Call) (Record[S, E], error) {
		return m.table.TakeUp(r, lease, c)
	}))
}

// Run is [Machine.Begin] and then [Handle.Run]. If the operation cannot begin,
// work is not called.
func (m *Machine[S, E]) Run(ctx context.Context, key string, event E, work func(context.Context, Lease) error) error {
	if work == nil {
		return keyed(key, errNoWork)
	}
	h, err := m.Begin(ctx, key, event)
	if err != nil {
		return err
	}
	return h.run(ctx, work)
}

// A Recovery is an orphan that this Machine recovered.
type Recovery[S, E ~string] struct {
	Key    string
	Event  E     // the operation
	Orphan Lease // the lease that it had, if any
	State  S     // the state now

	// Handle is nil if the operation was failed. If it was resumed, run it.
	Handle *Handle[S, E]
}

// Recover fails or resumes each orphan among keys, as [Table.Recover] does. Of
// any number of recoverers, exactly one gets each orphan. A key that gives an
// error does not stop the others: the errors are joined, and the recoveries that
// come with them stand.
//
// Keys are read in turn, and nothing renews a resumed lease until its Handle is
// run. So pass no more keys at once than can be read well within a lease.
func (m *Machine[S, E]) Recover(ctx context.Context, keys []string, opts RecoverOptions) ([]Recovery[S, E], error) {
	var recovered []Recovery[S, E]
	var errs []error
	for _, key := range keys {
		if err := ctx.Err(); err != nil {
			errs = append(errs, keyed(key, err))
			break
		}
		var orphan Lease
		at, err := m.update(ctx, revision[S, E]{key: key}, newID(), func(r Record[S, E], c Call) (Record[S, E], error) {
			orphan = r.Lease
			return m.table.Recover(r, opts, c)
		})
		if err != nil {
			if !errors.Is(err, ErrNotOrphan) {
				errs = append(errs, err)
			}
			continue
		}
		r := Recovery[S, E]{Key: key, Event: at.record.last().Event, Orphan: orphan, State: at.record.State}
		if !at.record.Lease.IsZero() {
			r.Handle, _ = m.handle(at, nil)
		}
		recovered = append(recovered, r)
	}
	return recovered, errors.Join(errs...)
}

func keyed(key string, err error) error {
	if err == nil || errors.Is(err, ErrInvalidKey) {
		return err
	}
	return fmt.Errorf("%s: %w", key, err)
}
