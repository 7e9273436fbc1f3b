package statemachine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sm "github.com/quorate-go/quorate/statemachine"
)

type (
	machine = sm.Machine[string, string]
)

const lease = sm.DefaultLeaseDuration

var errNetwork = errors.New("network fault")

func newMachine(store sm.Store, owner string) *machine {
	return must(sm.New(table, store, sm.Config{Owner: owner}))
}

// A link is a Store whose calls a test can intercept.
type link struct {
	sm.Store
	down, hung atomic.Bool
	// onWrite replaces the next write, and may call it.
	onWrite func(write func()) error
}

func (l *link) Load(ctx context.Context, key string) ([]byte, sm.Version, error) {
	for l.hung.Load() {
		time.Sleep(time.Second) // deaf to ctx
	}
	if l.down.Load() {
		return nil, "", errNetwork
	}
	return l.Store.Load(ctx, key)
}

func (l *link) CompareAndSwap(ctx context.Context, key string, old sm.Version, value []byte) (sm.Version, error) {
	if f := l.onWrite; f != nil {
		l.onWrite = nil
		return "", f(func() { _, _ = l.Store.CompareAndSwap(context.WithoutCancel(ctx), key, old, value) })
	}
	return l.Store.CompareAndSwap(ctx, key, old, value)
}

// inBubble runs test in virtual time, with machine a behind a link and b direct.
// It fails if a goroutine is left over.
func inBubble(t *testing.T, name string, test func(t *testing.T, l *link, a, b *machine)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			l := &link{Store: new(sm.MemoryStore)}
			test(t, l, newMachine(l, "a"), newMachine(l.Store, "b"))
		})
	})
}

func expectHistory(t *testing.T, m *machine, want string) {
	t.Helper()
	var got []string
	for _, e := range must(m.Load(t.Context(), "k")).History {
		got = append(got, fmt.Sprint(e.Owner, " ", e.Action))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("the history is %q, want %s", got, want)
	}
}

func sweep(t *testing.T, m *machine) []sm.Recovery[string, string] {
	t.Helper()
	return must(m.Recover(t.Context(), []string{"k"}, sm.RecoverOptions{Gone: func(sm.Lease) bool { return true }}))
}

func TestNewRefusesBadOptions(t *testing.T) {
	store := new(sm.MemoryStore)
	for i, err := range []error{
		errOf(sm.New[string, string](nil, store, sm.Config{})),
		errOf(sm.New(new(sm.Table[string, string]), store, sm.Config{})),
		errOf(sm.New(table, nil, sm.Config{})),
		errOf(sm.New(table, store, sm.Config{LeaseDuration: -1})),
		errOf(sm.New(table, store, sm.Config{Owner: strings.Repeat("a", 257)})),
	} {
		if err == nil {
			t.Errorf("case %d was accepted", i)
		}
	}
	m := must(sm.New(table, store, sm.Config{}))
	expect(t, "a bad key", errOf(m.Begin(t.Context(), "a b", "scale")), sm.ErrInvalidKey)
	expect(t, "a zero Snapshot", errOf(m.FireAt(t.Context(), sm.Snapshot[string, string]{}, "fault")), sm.ErrInvalidKey)
	expect(t, "adopting a misspelt state", m.Adopt(t.Context(), "k", "pu"), sm.ErrUnknownState)
	expect(t, "the longest Kubernetes name", sm.CheckKey(strings.Repeat("n", 63)+"/"+strings.Repeat("n", 253)), nil)
}

func TestScannerIsTiedToItsVersion(t *testing.T) {
	inBubble(t, "the state is the same again", func(t *testing.T, _ *link, a, b *machine) {
		ctx := t.Context()
		expect(t, "Adopt", a.Adopt(ctx, "k", "up"), nil)
		expect(t, "Adopt again", b.Adopt(ctx, "k", "alert"), sm.ErrConflict)
		seen := must(a.Load(ctx, "k"))
		expect(t, "Finish", must(b.Begin(ctx, "k", "scale")).Finish(ctx), nil)
		expect(t, "FireAt", errOf(a.FireAt(ctx, seen, "fault")), sm.ErrConflict)
		expect(t, "BeginAt", errOf(a.BeginAt(ctx, seen, "repair")), sm.ErrConflict)

		seen = must(a.Load(ctx, "k"))
		seen.State, seen.History[0].Owner = "alert", "forged"
		must(a.BeginAt(ctx, must(a.FireAt(ctx, seen, "fault")), "repair"))
		expectHistory(t, b, "a adopted, b began, b finished, a fired, a began")
	})
}

func TestUnknownOutcome(t *testing.T) {
	inBubble(t, "the reply is lost as the context ends", func(t *testing.T, l *link, a, b *machine) {
		ctx, cancel := context.WithCancel(t.Context())
		l.onWrite = func(write func()) error { write(); cancel(); return ctx.Err() }
		must(a.Begin(ctx, "k", "scale"))
		expectHistory(t, b, "a began")
	})
	inBubble(t, "the write lands late", func(t *testing.T, l *link, a, b *machine) {
		l.onWrite = func(late func()) error {
			l.onWrite = func(func()) error { late(); return sm.ErrConflict }
			return errNetwork
		}
		must(a.Begin(t.Context(), "k", "scale"))
		expectHistory(t, b, "a began")
	})
	inBubble(t, "a twin wins instead", func(t *testing.T, l *link, a, _ *machine) {
		l.onWrite = func(func()) error { must(a.Begin(t.Context(), "k", "scale")); return errNetwork }
		expect(t, "the same owner, event and time", errOf(a.Begin(t.Context(), "k", "scale")), sm.ErrBusy)
	})
	inBubble(t, "it is recovered before the read", func(t *testing.T, l *link, a, b *machine) {
		l.onWrite = func(write func()) error { write(); sweep(t, b); return errNetwork }
		expect(t, "Begin", errOf(a.Begin(t.Context(), "k", "repair")), sm.ErrLeaseLost)
		expectHistory(t, b, "a began, b resumed")
	})
	inBubble(t, "a verdict is overtaken", func(t *testing.T, l *link, a, b *machine) {
		l.onWrite = func(write func()) error { write(); must(b.Begin(t.Context(), "k", "repair")); return errNetwork }
		fired := must(a.FireAt(t.Context(), must(a.Load(t.Context(), "k")), "fault"))
		expect(t, "acting on the result", errOf(a.FireAt(t.Context(), fired, "clear")), sm.ErrConflict)
		expectHistory(t, b, "a fired, b began")
	})
	inBubble(t, "the history has moved on", func(t *testing.T, l *link, a, b *machine) {
		l.onWrite = func(write func()) error {
			write()
			sweep(t, b)
			for range 5 {
				expect(t, "Finish", must(b.Begin(t.Context(), "k", "repair")).Finish(t.Context()), nil)
			}
			return errNetwork
		}
		expect(t, "Begin", errOf(a.Begin(t.Context(), "k", "scale")), sm.ErrUnknownOutcome)
	})
	inBubble(t, "Finish is called again", func(t *testing.T, l *link, a, b *machine) {
		h := must(a.Begin(t.Context(), "k", "scale"))
		var late func()
		l.onWrite = func(write func()) error { late = write; l.down.Store(true); return errNetwork }
		expect(t, "with the store down", h.Finish(t.Context()), sm.ErrUnknownOutcome)
		l.down.Store(false)
		time.Sleep(lease)
		expect(t, "while the first may still land", h.Finish(t.Context()), sm.ErrUnknownOutcome)
		late()
		must(b.Begin(t.Context(), "k", "scale"))
		expect(t, "once it has", h.Finish(t.Context()), nil)
		expectHistory(t, b, "a began, a finished, b began")
	})
}

func TestRecover(t *testing.T) {
	inBubble(t, "one of many recoverers", func(t *testing.T, l *link, a, _ *machine) {
		ctx := t.Context()
		must(a.Begin(ctx, "expired", "scale"))
		time.Sleep(lease)
		must(a.Begin(ctx, "live", "scale"))
		expect(t, "Adopt", a.Adopt(ctx, "leaseless", "scaling"), nil)
		must(l.CompareAndSwap(ctx, "damaged", "", []byte("{")))
		var wins atomic.Int32
		var wg sync.WaitGroup
		for range 16 {
			wg.Go(func() {
				recovered, err := a.Recover(ctx, []string{"damaged", "absent", "expired", "live", "leaseless"}, sm.RecoverOptions{})
				expect(t, "Recover", err, sm.ErrDamaged)
				for _, r := range recovered {
					if wins.Add(1); r.Key == "live" || r.State != "alert" || r.Event != "scale" || r.Handle != nil {
						t.Errorf("recovered %+v", r)
					}
				}
			})
		}
		if wg.Wait(); wins.Load() != 2 {
			t.Errorf("two orphans were recovered %d times", wins.Load())
		}
	})
	inBubble(t, "resumed until the cap", func(t *testing.T, _ *link, a, b *machine) {
		h := must(a.Begin(t.Context(), "k", "repair"))
		for h != nil {
			next := sweep(t, b)[0].Handle
			expect(t, "the old owner's Finish", h.Finish(t.Context()), sm.ErrLeaseLost)
			h = next
		}
		expectHistory(t, b, "a began, b resumed, b resumed, b orphaned")
	})
}

func TestHandleIsSpent(t *testing.T) {
	inBubble(t, "by TakeUp", func(t *testing.T, _ *link, a, b *machine) {
		first := must(a.Begin(t.Context(), "k", "scale"))
		job := must(b.TakeUp(t.Context(), "k", first.Lease()))
		expect(t, "a second delivery", errOf(b.TakeUp(t.Context(), "k", first.Lease())), sm.ErrLeaseLost)
		expect(t, "the first Handle", first.Run(t.Context(), func(context.Context, sm.Lease) error { panic("ran") }), sm.ErrLeaseLost)
		expect(t, "the job", job.Finish(t.Context()), nil)
		expect(t, "Fail after Finish", job.Fail(t.Context(), nil), sm.ErrLeaseLost)
		expectHistory(t, b, "a began, b tookUp, b finished")
	})
	inBubble(t, "by Delete", func(t *testing.T, l *link, a, _ *machine) {
		old := must(a.Begin(t.Context(), "k", "scale"))
		expect(t, "Delete", l.Delete(t.Context(), "k", must(a.Load(t.Context(), "k")).Version()), nil)
		must(a.Begin(t.Context(), "k", "scale"))
		expect(t, "the same owner and token", old.Finish(t.Context()), sm.ErrLeaseLost)
	})
}

// editedInPlace changes a value but not its version, as an UPDATE by hand does.
type editedInPlace struct {
	sm.MemoryStore
	value []byte
}

func (s *editedInPlace) Load(ctx context.Context, key string) ([]byte, sm.Version, error) {
	_, version, err := s.MemoryStore.Load(ctx, key)
	return s.value, version, err
}

func TestOwnerDoesNotOverwriteDamage(t *testing.T) {
	store := new(editedInPlace)
	expect(t, "Run", newMachine(store, "a").Run(t.Context(), "k", "scale", func(context.Context, sm.Lease) error {
		store.value = []byte("{")
		return nil
	}), sm.ErrDamaged)
}
