package scenario_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
)

func TestReconcilerOnMajorityEngines(t *testing.T) {
	for choice := range 8 {
		m := fake.Majority{Traits: membership.Traits{Learners: choice&1 != 0, StartsFirst: choice&2 != 0}, ReusesIDs: choice&4 != 0}
		m.Transfers, m.OneFounder = m.Learners != m.ReusesIDs, m.StartsFirst && m.Learners
		t.Run(string(m.Engine()), func(t *testing.T) {
			t.Parallel()
			scenario.Check(t, strict(policy()), scenario.Options{Engine: m.Engine(), Strict: true, Learners: m.Learners, Scenarios: budget(40)})
		})
	}
}

var likeHashiraft = fake.Majority{Traits: membership.Traits{Learners: true, StartsFirst: true, Transfers: true}, ReusesIDs: true}

type versionless struct{ quorate.Driver }

func (d versionless) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	step.ConfigVersion = ""
	return d.Driver.Apply(ctx, step, v)
}

// A rig is a Reconciler on a cluster that has been adopted.
type rig struct {
	*fake.Cluster
	t     *testing.T
	r     *quorate.Reconciler
	steps []string
}

func newRig(t *testing.T, size int, wrap func(quorate.Driver) quorate.Driver) *rig {
	g := &rig{t: t, Cluster: fake.New(fake.Config{Engine: likeHashiraft.Engine(), Members: membership.Ordinals("m", size), Revision: "good", Strict: true})}
	config := g.ReconcilerConfig()
	if wrap != nil {
		config.Driver = wrap(config.Driver)
	}
	var err error
	if g.r, err = quorate.New(config); err != nil {
		t.Fatal(err)
	}
	return g
}

func goalOf(size int, revision string) membership.Goal {
	return membership.Goal{Members: membership.Ordinals("m", size), Revision: revision}
}

// run takes a step every ten seconds, and returns the last decision.
func (g *rig) run(goal membership.Goal, d time.Duration) (last membership.Decision) {
	g.t.Helper()
	for ; d > 0; d -= 10 * time.Second {
		result, err := g.r.Step(g.t.Context(), goal)
		if err != nil {
			g.t.Fatal(err)
		}
		if last = result.Decision; last.Verdict == membership.Act {
			g.steps = append(g.steps, last.Step.String())
		}
		g.Advance(10 * time.Second)
	}
	return last
}

func (g *rig) count(step string) int {
	return len(slices.DeleteFunc(slices.Clone(g.steps), func(s string) bool { return s != step }))
}

func TestALatePromotionIsRefusedByItsVersion(t *testing.T) {
	play := func(wrap func(quorate.Driver) quorate.Driver) *rig {
		g, delayed := newRig(t, 1, wrap), false
		g.Intercept(func(call fake.Call) fake.Fate {
			if call.Op == "promote" && !delayed {
				delayed = true
				return fake.Delay
			}
			return fake.Deliver
		})
		g.run(goalOf(2, ""), 3*time.Minute)
		if d := g.run(goalOf(1, ""), 3*time.Minute); d.Verdict != membership.Done || g.LandDelayed() != 1 {
			t.Fatal(d, g.steps)
		}
		return g
	}
	if g := play(nil); !g.HasQuorum() {
		t.Error("quorum is lost:", g.Members())
	}
	if play(func(d quorate.Driver) quorate.Driver { return versionless{d} }).HasQuorum() {
		t.Error("without the version, the promotion should have added a dead voter")
	}
}

func TestAnIDThatFollowsFromItsNameIsReplacedOnceForEachListing(t *testing.T) {
	g, goal := newRig(t, 3, nil), goalOf(3, "")
	victim := g.Members()[0]
	for want := 1; want <= 2; want++ {
		goal.Replace = nil
		g.run(goal, time.Minute)
		goal.Replace = []string{victim.ID}
		if d := g.run(goal, time.Hour); d.Verdict != membership.Done || g.count("delete "+victim.Name) != want {
			t.Fatal(d, g.steps)
		}
		// A reservation is decided without the goal, and must not forget what that has spent.
		if _, err := g.r.Reserve(t.Context(), g.Members()[1].Name, "job", time.Minute); err != nil {
			t.Fatal(err)
		}
		if g.run(goal, 10*time.Minute); g.count("delete "+victim.Name) != want {
			t.Fatal(g.steps)
		}
	}
}

func TestANewcomerThatIsStartedFirstGetsTheCorrectedRevision(t *testing.T) {
	g, goal := newRig(t, 3, nil), goalOf(4, "good")
	g.BreakRevision("bad")
	goal.Members[3].Revision = "bad"
	g.run(goal, time.Minute)
	g.Advance(21 * 24 * time.Hour)
	if d := g.run(goalOf(4, "good"), 2*time.Minute); d.Verdict != membership.Done || g.count("restart m-3") == 0 || g.count("delete m-3") > 0 {
		t.Fatal(d, g.steps)
	}
}

func TestANewcomerThatNeverAnswersIsNotAddedAndUsesItsTries(t *testing.T) {
	g := newRig(t, 3, nil)
	g.Hide("m-3")
	d := g.run(goalOf(4, ""), 2*time.Hour)
	if d.Reason != membership.ReasonTooManyTries || g.count("start m-3") != 4 || g.count("add m-3") > 0 {
		t.Fatal(d, g.steps)
	}
}

func TestAnEngineThatIsNotDescribedIsAnError(t *testing.T) {
	err := scenario.Run(scenario.Scenario{Engine: "majority+fast"}, strict(policy()), nil)
	if v := new(fake.Violation); err == nil || errors.As(err, &v) || !strings.Contains(err.Error(), "majority+fast") {
		t.Error(err)
	}
}
