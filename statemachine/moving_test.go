package statemachine_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/storetest"
)

func newMoving() statemachine.Moving {
	return statemachine.Moving{From: new(statemachine.MemoryStore), To: new(statemachine.MemoryStore)}
}

func TestAMovingStoreKeepsTheContract(t *testing.T) {
	if err := storetest.Check(t.Context(), newMoving()); err != nil {
		t.Error(err)
	}
}

func TestNoWriteIsLostInAMove(t *testing.T) {
	const writers, each = 4, 50
	for range 20 {
		m, ctx := newMoving(), t.Context()
		if _, err := m.CompareAndSwap(ctx, "n", "", []byte("0")); err != nil {
			t.Fatal(err)
		}
		var all sync.WaitGroup
		for w := range writers {
			all.Go(func() {
				for done := 0; done < each; {
					value, version, err := m.Load(ctx, "n")
					n, bad := strconv.Atoi(string(value))
					if _, conflict := m.CompareAndSwap(ctx, "n", version, []byte(strconv.Itoa(n+1))); conflict == nil {
						done++
					}
					if done == 10*(w+1) {
						err = errors.Join(err, m.Move(ctx, "n"))
					}
					if err = errors.Join(err, bad); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		all.Wait()
		if value, _, _ := m.To.Load(ctx, "n"); string(value) != strconv.Itoa(writers*each) {
			t.Fatalf("the count is %q", value)
		}
	}
}

// flaky fails one write, before or after it lands.
type flaky struct {
	statemachine.Store
	left  *int
	lands bool
}

func (f flaky) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	if *f.left--; *f.left != -1 {
		return f.Store.CompareAndSwap(ctx, key, old, value)
	}
	if f.lands {
		_, _ = f.Store.CompareAndSwap(ctx, key, old, value)
	}
	return "", context.DeadlineExceeded
}

func TestAMoveThatFailsAtAnyWriteLosesNothing(t *testing.T) {
	for n := range 6 {
		m, left := newMoving(), n/2
		old, _ := m.CompareAndSwap(t.Context(), "k", "", []byte("v"))
		if (statemachine.Moving{From: flaky{m.From, &left, n%2 == 1}, To: flaky{m.To, &left, n%2 == 1}}).Move(t.Context(), "k") == nil {
			t.Fatal("write", n/2, "did not fail the move")
		}
		value, _, err := m.Load(t.Context(), "k")
		if err = errors.Join(err, m.Move(t.Context(), "k")); err != nil || string(value) != "v" {
			t.Errorf("%d: %q, %v", n, value, err)
		}
		if _, err = m.CompareAndSwap(t.Context(), "k", old, nil); !errors.Is(err, statemachine.ErrConflict) {
			t.Errorf("%d: a write from before the move gave %v", n, err)
		}
	}
	if newMoving().Move(t.Context(), "absent") == nil || (statemachine.Moving{}).Move(t.Context(), "k") == nil {
		t.Error("nothing was moved, and that is no error")
	}
}
