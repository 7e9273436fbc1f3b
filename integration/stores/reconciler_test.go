package stores

import (
	"errors"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// Two Reconcilers and the gates share one record. Now and then one takes a whole turn while the other is about to apply
// a step, and every third such step is held up and lands late.
func TestTwoControllersKeepTheirRecordOnEveryStore(t *testing.T) {
	eachStore(t, func(t *testing.T, store statemachine.Store) {
		c := fake.New(fake.Config{})
		config := c.ReconcilerConfig()
		config.Store, config.Policy.ReplaceAfter = store, 10*time.Second
		c.UseGate(quorate.Gate{Store: store, Key: config.Key, Owner: config.Owner}.Admit)
		first, err := quorate.New(config)
		check(t, err)
		second, err := quorate.New(config)
		check(t, err)

		var goal membership.Goal
		steps, nested := 0, false
		c.Intercept(func(call fake.Call) fake.Fate {
			if !call.Write || call.To == fake.ToStore || nested {
				return fake.Deliver
			}
			nested = true
			_, err := second.Step(t.Context(), goal)
			check(t, err)
			nested = false
			if steps++; steps%3 == 0 {
				return fake.Delay
			}
			return fake.Deliver
		})
		reach := func(voters int, revision string) {
			goal = membership.Goal{Members: membership.Ordinals("db", voters), Revision: revision, Generation: goal.Generation + 1}
			for turn := 0; ; turn++ {
				result, err := first.Step(t.Context(), goal)
				if check(t, errors.Join(err, c.Err())); result.Decision.Verdict == membership.Done && c.Reached(goal) {
					return
				}
				if turn == 200 {
					t.Fatalf("stuck at %+v", result.Decision)
				}
				c.Advance(3 * time.Second)
				c.LandDelayed()
			}
		}
		reach(3, "v1")
		c.Kill("db-1")
		reach(5, "v2")
		reach(1, "v2")

		goal.Generation--
		if _, err := second.Step(t.Context(), goal); !errors.Is(err, quorate.ErrStaleGoal) {
			t.Errorf("an old goal: %v", err)
		}
		config.Owner = "another"
		stranger, err := quorate.New(config)
		check(t, err)
		if _, err := stranger.Step(t.Context(), goal); !errors.Is(err, quorate.ErrOtherOwner) {
			t.Errorf("another owner: %v", err)
		}
		check(t, first.Forget(t.Context()))
		if _, version, err := store.Load(t.Context(), config.Key); err != nil || version != "" {
			t.Errorf("after Forget: version %q, %v", version, err)
		}
	})
}
