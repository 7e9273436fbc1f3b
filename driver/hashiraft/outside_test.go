package hashiraft_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/conformance"
	"github.com/quorate-go/quorate/membership"
)

func TestConformance(t *testing.T) {
	for _, check := range []func(context.Context, conformance.Rig) error{conformance.CheckDriver, conformance.CheckHost} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t)
			rig := conformance.Rig{Config: s.reconcilerConfig(), Crash: func(name string) error { s.stop(name); return nil },
				LoseReply: func() { s.loseReply.Store(true) }}
			if err := check(t.Context(), rig); err != nil {
				t.Error(err)
			}
		})
	}
}

// delaying holds the first promotion back.
type delaying struct {
	quorate.Driver
	land func() error
}

func (d *delaying) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	if step.Op != membership.OpPromote || d.land != nil {
		return d.Driver.Apply(ctx, step, v)
	}
	d.land = func() error { return d.Driver.Apply(context.Background(), step, v) }
	return context.DeadlineExceeded
}

func reacher(t *testing.T, config quorate.Config) func(membership.Goal) {
	r, err := quorate.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return func(goal membership.Goal) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		if result, err := r.Run(ctx, goal); err != nil || result.Decision.Verdict != membership.Done {
			t.Fatal(result.Decision, err)
		}
	}
}

func goalOf(n int) membership.Goal {
	return membership.Goal{Members: membership.Ordinals("m", n), Revision: "v1"}
}

func TestALatePromotionAddsNoDeadVoter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		config, driver := s.reconcilerConfig(), &delaying{Driver: s.driver()}
		config.Driver = driver
		reach := reacher(t, config)
		for _, n := range []int{1, 2, 1} {
			reach(goalOf(n))
		}
		if err := driver.land(); !errors.As(err, new(*quorate.RefusedError)) || len(s.view("m-0").Nodes) != 1 {
			t.Error(err, s.view("m-0").Nodes)
		}
	})
}

func TestAReconcilerReplacesRollsAndMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		config, goal := s.reconcilerConfig(), goalOf(3)
		config.Policy.ReplaceAfter = time.Minute
		reach := reacher(t, config)
		reach(goal)
		cluster := s.view("m-0").ClusterID
		for name, hurt := range map[string]func(string){"m-0": s.destroy, "m-1": s.stop, "m-2": func(id string) { goal.Replace = []string{id} }} {
			disk := s.machine(name).Disk.ID
			hurt(name)
			if reach(goal); s.machine(name).Disk.ID == disk {
				t.Error(name, "has its old disk")
			}
		}
		goal.Revision = "v2"
		for i := range goal.Members {
			goal.Members[i].Address = "new-" + goal.Members[i].Name
		}
		reach(goal)
		v := s.view("m-0", "m-1", "m-2")
		for _, n := range v.Nodes {
			if n.Address != "new-"+n.Member.Name || v.ClusterID != cluster || s.machine(n.Member.Name).Revision != "v2" {
				t.Errorf("%+v in %s", n, v.ClusterID)
			}
		}
	})
}
