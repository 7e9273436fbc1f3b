package scenario_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
)

func policy() membership.Policy {
	return membership.Policy{ReplaceAfter: 30 * time.Second, StableFor: time.Second, JoinTimeout: 2 * time.Minute}
}

func lax() membership.Policy {
	return membership.Policy{ReplaceAfter: time.Second, JoinTimeout: time.Minute, AllowDegraded: true, AllowDowntime: true}
}

// strict fails the scenario if Step returns an error that no injected fault explains.
func strict(p membership.Policy) scenario.Factory {
	return func(c *fake.Cluster) scenario.Controller {
		turn := scenario.Reconciler(p)(c)
		return func(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
			verdict, err := turn(ctx, goal)
			if err != nil && !errors.Is(err, fake.ErrHang) && !errors.Is(err, quorate.ErrStaleGoal) {
				panic(err)
			}
			return verdict, err
		}
	}
}

func budget(quick int) int {
	if os.Getenv("QUORATE_LONG") == "1" {
		return 100 * quick
	}
	return quick
}

func TestReconciler(t *testing.T) {
	for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2, fake.AIStore} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			scenario.Check(t, strict(policy()), scenario.Options{Engine: engine, Strict: true, Scenarios: budget(250)})
		})
	}
}

// Without Strict the faults end while the controller is still at work on them, and its driver has no witness.
func TestReconcilerWithoutStrict(t *testing.T) {
	for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2, fake.AIStore} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			scenario.Check(t, strict(policy()), scenario.Options{Engine: engine, Scenarios: budget(250)})
		})
	}
}

// The policy's exceptions must not cost quorum either, and learners must not get in the way.
func TestLaxReconciler(t *testing.T) {
	for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2, fake.AIStore} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			scenario.Check(t, strict(lax()), scenario.Options{Engine: engine, Scenarios: budget(80), Seed: 1 << 32, Learners: true, Strict: true,
				Adjust: func(s *scenario.Scenario) { s.AllowDowntime = true }})
		})
	}
}

func TestReconcilerOnOtherHosts(t *testing.T) {
	for name, adjust := range map[string]func(*scenario.Scenario){
		"ephemeral":  func(s *scenario.Scenario) { s.SelfStarting, s.EphemeralDisks = false, true },
		"candidates": func(s *scenario.Scenario) { s.SelfStarting, s.Spares = false, 1+int(s.Seed%2) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario.Check(t, strict(policy()), scenario.Options{Strict: true, Scenarios: budget(60), Adjust: adjust})
		})
	}
}

// Few scenarios have a move with a fault or another goal in its middle, so here every one has a move.
func TestReconcilerDuringAMove(t *testing.T) {
	t.Parallel()
	scenario.Check(t, strict(policy()), scenario.Options{Strict: true, Scenarios: budget(100), Adjust: func(s *scenario.Scenario) {
		s.Voters = max(s.Voters, 3)
		if !slices.ContainsFunc(s.Events, func(e scenario.Event) bool { return e.Kind == scenario.Readdress }) {
			s.Events = slices.Insert(s.Events, min(int(s.Seed%3), len(s.Events)), scenario.Event{Kind: scenario.Readdress, Turns: int(s.Seed / 3 % 3)})
		}
	}})
}

func TestSelfHostedReconciler(t *testing.T) {
	t.Parallel()
	scenario.Check(t, strict(policy()), scenario.Options{Strict: true, Scenarios: budget(200), Adjust: func(s *scenario.Scenario) { s.SelfHosted = true }})
}
