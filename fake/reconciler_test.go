package fake_test

import (
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// converge steps the Reconciler until it is done, and gives the cluster a moment after each step.
func converge(tb testing.TB, c *fake.Cluster, r *quorate.Reconciler, goal membership.Goal) {
	tb.Helper()
	var result quorate.Result
	for range 200 {
		var err error
		if result, err = r.Step(tb.Context(), goal); err != nil {
			tb.Fatal(err)
		}
		if result.Decision.Verdict == membership.Done {
			break
		}
		if result.Outcome == quorate.OutcomeApplied {
			c.Advance(time.Second)
		} else {
			c.Advance(5 * time.Second)
		}
	}
	if err := c.Err(); err != nil {
		tb.Fatal(err)
	}
	if result.Decision.Verdict != membership.Done || !c.Reached(goal) {
		tb.Fatalf("%v; the last decision was %+v", c.CheckProgress(goal, result.Decision.Verdict), result.Decision)
	}
}

func reconciler(tb testing.TB, c *fake.Cluster) *quorate.Reconciler {
	tb.Helper()
	config := c.ReconcilerConfig()
	config.Policy.ReplaceAfter = time.Second
	r, err := quorate.New(config)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func TestReconcilerLifecycle(t *testing.T) {
	for name, config := range map[string]fake.Config{"plain": {}, "statefulset": {SelfStarting: true, OpaqueDisks: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config.Log = func(line string) { t.Log(line) }
			c := fake.New(config)
			r := reconciler(t, c)
			reach := func(voters int, revision string) {
				t.Helper()
				converge(t, c, r, membership.Goal{Members: membership.Ordinals("etcd", voters), Revision: revision, Ordered: config.SelfStarting})
			}
			reach(1, "v1")
			if err := c.Etcd("etcd-0").Put("key", "value"); err != nil {
				t.Fatal(err)
			}
			reach(3, "v1")
			c.Kill("etcd-0")
			reach(3, "v1")
			c.Wipe("etcd-1")
			reach(5, "v2")
			reach(1, "v2")
			if value, _, err := c.Etcd("etcd-0").Get("key", fake.Linearizable); value != "value" {
				t.Errorf("the first write reads %q, %v", value, err)
			}
		})
	}
}

// BenchmarkGrowAndReplace has the Reconciler grow one member to three, and replace one that has died.
func BenchmarkGrowAndReplace(b *testing.B) {
	goal := membership.Goal{Members: membership.Ordinals("etcd", 3)}
	b.ReportAllocs()
	for b.Loop() {
		c := fake.New(fake.Config{Members: goal.Members[:1]})
		r := reconciler(b, c)
		converge(b, c, r, goal)
		c.Kill("etcd-2")
		converge(b, c, r, goal)
	}
}
