package statemachine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	sm "github.com/quorate-go/quorate/statemachine"
)

func TestRun(t *testing.T) {
	inBubble(t, "outlasts its lease and short outages", func(t *testing.T, l *link, a, b *machine) {
		expect(t, "Run", a.Run(t.Context(), "k", "scale", func(ctx context.Context, _ sm.Lease) error {
			for range 5 {
				l.down.Store(true)
				time.Sleep(lease / 2)
				l.down.Store(false)
				time.Sleep(lease)
				if r := must(b.Recover(ctx, []string{"k"}, sm.RecoverOptions{})); len(r) > 0 {
					t.Errorf("recovered from a live owner: %+v", r)
				}
			}
			l.down.Store(true)
			time.AfterFunc(lease/4, func() { l.down.Store(false) })
			return ctx.Err()
		}), nil)
		expectHistory(t, b, "a began, a finished")
	})
	inBubble(t, "records an error", func(t *testing.T, _ *link, a, b *machine) {
		cause := errors.New("no capacity")
		expect(t, "Run", a.Run(t.Context(), "k", "scale", func(context.Context, sm.Lease) error { return cause }), cause)
		if r := must(b.Load(t.Context(), "k")); r.State != "alert" || r.History[1].Note != "no capacity" {
			t.Errorf("got %+v", r.Record)
		}
	})
	inBubble(t, "records a panic", func(t *testing.T, _ *link, a, b *machine) {
		defer func() {
			if got := recover(); got != "boom" {
				t.Errorf("the panic became %v", got)
			}
			expectHistory(t, b, "a began, a failed")
		}()
		_ = a.Run(t.Context(), "k", "scale", func(context.Context, sm.Lease) error { panic("boom") })
	})
	inBubble(t, "keeps the lease while cancelled work winds down", func(t *testing.T, _ *link, a, b *machine) {
		ctx, cancel := context.WithCancel(t.Context())
		expect(t, "Run", a.Run(ctx, "k", "scale", func(ctx context.Context, _ sm.Lease) error {
			cancel()
			time.Sleep(3 * lease)
			return ctx.Err()
		}), context.Canceled)
		expectHistory(t, b, "a began, a failed")
	})
	inBubble(t, "runs work once", func(t *testing.T, _ *link, a, _ *machine) {
		h := must(a.Begin(t.Context(), "k", "scale"))
		expect(t, "Run", h.Run(t.Context(), func(ctx context.Context, _ sm.Lease) error {
			never := func(context.Context, sm.Lease) error { panic("ran") }
			expect(t, "a rival", a.Run(ctx, "k", "repair", never), sm.ErrBusy)
			if h.Run(ctx, never) == nil {
				t.Error("the Handle ran twice")
			}
			return nil
		}), nil)
	})
}

func TestLostLeaseCancelsWork(t *testing.T) {
	for name, c := range map[string]struct {
		lose  func(t *testing.T, l *link, b *machine)
		after time.Duration
	}{
		"recovered":       {func(t *testing.T, _ *link, b *machine) { sweep(t, b) }, lease / 3},
		"the store fails": {func(_ *testing.T, l *link, _ *machine) { l.down.Store(true) }, lease},
		"the store hangs": {func(_ *testing.T, l *link, _ *machine) { l.hung.Store(true) }, lease},
	} {
		inBubble(t, name, func(t *testing.T, l *link, a, b *machine) {
			expect(t, "Run", a.Run(t.Context(), "k", "scale", func(ctx context.Context, _ sm.Lease) error {
				start := time.Now()
				c.lose(t, l, b)
				<-ctx.Done()
				l.hung.Store(false)
				if expect(t, "the cause", context.Cause(ctx), sm.ErrLeaseLost); time.Since(start) != c.after {
					t.Errorf("cancelled after %v, want %v", time.Since(start), c.after)
				}
				return nil
			}), sm.ErrLeaseLost)
			if state := must(b.Load(t.Context(), "k")).State; state == "up" {
				t.Error("the operation was finished without a lease")
			}
		})
	}
}
