package quorate_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// A recallRig has the etcd driver on the fake, and notes which results rest on recalled health.
type recallRig struct {
	*rig
	*etcd.Driver
	offers, looks int
	recallTakes   time.Duration
	recalled      bool
	renewed       string // the name under which the host reports a new process, which has passed no gate
}

type renewingHost struct {
	quorate.Host
	name *string
}

func (h renewingHost) Observe(ctx context.Context) ([]quorate.Instance, error) {
	list, err := h.Host.Observe(ctx)
	for i := range list {
		if list[i].Name == *h.name {
			list[i].Process += "-new"
		}
	}
	return list, err
}

func withRecallRig(t *testing.T, names []string, test func(*recallRig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &recallRig{rig: newRig(t, names...)}
		r.useEtcdDriver()
		r.Driver = r.config.Driver.(*etcd.Driver)
		r.config.Driver, r.config.Host = r, renewingHost{r.config.Host, &r.renewed}
		r.step(goal(names...))
		r.Advance(time.Minute)
		test(r)
	})
}

func (r *recallRig) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	r.recalled = false
	r.looks++
	return r.Driver.Observe(ctx, q)
}

func (r *recallRig) Recall(ctx context.Context, q quorate.Query, recent quorate.View) (view quorate.View, _ bool) {
	r.offers++
	r.Advance(r.recallTakes)
	view, r.recalled = r.Driver.Recall(ctx, q, recent)
	return view, r.recalled
}

func (r *recallRig) replacing(dead string, names ...string) membership.Goal {
	g := goal(names...)
	g.Replace = []string{r.member(dead).ID}
	r.Kill(dead)
	return g
}

// run returns the first n results of a Run: the step or else the verdict, and a star if health was recalled.
func (r *recallRig) run(g membership.Goal, n int, after map[string]func()) (results []string) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	config := r.config
	config.OnResult = func(result quorate.Result) {
		said := string(result.Decision.Verdict)
		if result.Decision.Verdict == membership.Act {
			said = result.Decision.Step.String()
		}
		if do := after[said]; do != nil {
			defer do()
		}
		if r.recalled {
			said += "*"
		}
		if results = append(results, said); len(results) == n {
			cancel()
		}
	}
	reconciler, err := quorate.New(config)
	if err != nil {
		r.Fatal(err)
	}
	r.NoteGoal(g)
	if _, err := reconciler.Run(ctx, g); err != nil && ctx.Err() == nil {
		r.Fatal(err)
	}
	return results
}

func TestRunRecallsHealthOnlyWhileNothingElseHasHappened(t *testing.T) {
	five := []string{"a", "b", "c", "d", "e"}
	for name, test := range map[string]struct {
		afterRemoval func(*recallRig)
		want         []string
	}{
		"nothing happens":     {func(*recallRig) {}, []string{"delete e*", "add e*", "start e*"}},
		"time passes":         {func(r *recallRig) { r.Advance(101 * time.Millisecond) }, []string{"delete e", "add e*", "start e*"}},
		"the driver is slow":  {func(r *recallRig) { r.recallTakes = time.Second }, []string{"delete e"}},
		"a process ends":      {func(r *recallRig) { r.End("d") }, []string{"restart d"}},
		"a process is new":    {func(r *recallRig) { r.renewed = "d" }, []string{"delete e"}},
		"quorum is lost":      {func(r *recallRig) { r.Freeze("c"); r.Freeze("d") }, []string{"wait"}},
		"a copy goes corrupt": {func(r *recallRig) { r.Corrupt("d") }, []string{"blocked"}},
		"the record is written": {func(r *recallRig) {
			data, version, _ := r.config.Store.Load(r.Context(), r.config.Key)
			if _, err := r.config.Store.CompareAndSwap(r.Context(), r.config.Key, version, append(data, ' ')); err != nil {
				r.Fatal(err)
			}
		}, []string{"delete e"}},
	} {
		t.Run(name, func(t *testing.T) {
			withRecallRig(t, five, func(r *recallRig) {
				got := r.run(r.replacing("e", five...), 1+len(test.want), map[string]func(){"remove e": func() { test.afterRemoval(r) }})
				if diff := cmp.Diff(append([]string{"remove e"}, test.want...), got); diff != "" {
					r.Error(diff)
				}
			})
		})
	}
}

func TestRecallingDoesNotMakeHealthYounger(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c"}, func(r *recallRig) {
		dawdle := func() { r.Advance(60 * time.Millisecond) }
		got := r.run(r.replacing("c", "a", "b", "c"), 3, map[string]func(){"remove c": dawdle, "delete c": dawdle})
		if want := []string{"remove c", "delete c*", "add c"}; !slices.Equal(got, want) {
			r.Error(got)
		}
	})
}

// By recalled health, c is up and d can go.
func TestNoVoterIsRemovedOnRecalledHealth(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c", "d", "e"}, func(r *recallRig) {
		r.Kill("e")
		got := r.run(goal("a", "b", "c"), 3, map[string]func(){"delete e": func() { r.Freeze("c") }})
		if want := []string{"remove e", "delete e*", "wait"}; !slices.Equal(got, want) {
			r.Error(got)
		}
	})
}

func TestNothingIsRecalledBesideAnotherPendingStep(t *testing.T) {
	five := []string{"a", "b", "c", "d", "e"}
	withRecallRig(t, five, func(r *recallRig) {
		r.Intercept(func(call fake.Call) fake.Fate {
			if call.Op == "add" {
				return fake.Delay
			}
			return fake.Deliver
		})
		r.step(goal("a", "b", "c", "d", "e", "f"))
		if got, want := r.run(r.replacing("e", five...), 2, nil), []string{"remove e", "delete e"}; !slices.Equal(got, want) {
			r.Error(got)
		}
	})
}

// The failure cannot be stored, so the record does not show it.
func TestNothingIsRecalledAfterAStepWhoseOutcomeIsUnknown(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c"}, func(r *recallRig) {
		var lastOp string
		r.Intercept(func(call fake.Call) fake.Fate {
			afterRemoval := lastOp == "remove"
			switch lastOp = call.Op; {
			case call.Op == "remove":
				return fake.LoseReply
			case afterRemoval:
				return fake.Drop
			default:
				return fake.Deliver
			}
		})
		if r.run(r.replacing("c", "a", "b", "c"), 2, nil); r.offers != 0 {
			r.Errorf("the driver was offered %d recent views", r.offers)
		}
	})
}

func TestNothingIsRecalledByAClockThatHasGoneBack(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c"}, func(r *recallRig) {
		var back time.Duration
		r.config.Now = func() time.Time { return r.Now().Add(-back) }
		if r.run(r.replacing("c", "a", "b", "c"), 2, map[string]func(){"remove c": func() { back = time.Second }}); r.offers != 0 {
			r.Errorf("the driver was offered %d recent views", r.offers)
		}
	})
}

func TestNothingIsRecalledAfterASlowListFromTheHost(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c"}, func(r *recallRig) {
		slowHost := func(call fake.Call) fake.Fate {
			if call.To == fake.ToHost {
				r.Advance(time.Second)
			}
			return fake.Deliver
		}
		if r.run(r.replacing("c", "a", "b", "c"), 2, map[string]func(){"remove c": func() { r.Intercept(slowHost) }}); r.offers != 0 {
			r.Errorf("the driver was offered %d recent views", r.offers)
		}
	})
}

func TestARecalledViewThatLeadsToNoSequelIsFollowedByOneLook(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c"}, func(r *recallRig) {
		g := r.replacing("c", "a", "b", "c")
		got := r.run(g, 2, map[string]func(){"remove c": func() {
			r.looks = 0
			host, _ := r.Host().Observe(r.Context())
			if err := r.Host().Apply(r.Context(), membership.Step{Op: membership.OpDelete, Member: "c", Disk: host[2].Disk.ID}); err != nil {
				r.Fatal(err)
			}
		}})
		if !slices.Equal(got, []string{"remove c", "add c"}) || r.offers != 1 || r.looks != 1 {
			r.Errorf("got %v, after %d offers and %d looks", got, r.offers, r.looks)
		}
	})
}

func TestStepRecallsNothing(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c"}, func(r *recallRig) {
		g, reconciler := r.replacing("c", "a", "b", "c"), r.reconciler()
		for _, want := range []string{"remove c", "delete c", "add c", "start c"} {
			if result, err := reconciler.Step(r.Context(), g); err != nil || result.Decision.Step.String() != want || r.recalled {
				r.Fatalf("want %s on a whole observation, got %+v, %v; recalled: %v", want, result.Decision, err, r.recalled)
			}
		}
	})
}

func TestRunLeavesALearnerAloneWhileItStarts(t *testing.T) {
	withRecallRig(t, []string{"a", "b", "c"}, func(r *recallRig) {
		var at []time.Duration
		began := time.Now() // in the bubble, only Run's pauses take time
		note := func() { at = append(at, time.Since(began)) }
		r.run(r.replacing("c", "a", "b", "c"), 5, map[string]func(){"start c": note, "wait": note, "promote c": note})
		if want := []time.Duration{0, 20 * time.Millisecond}; !slices.Equal(at, want) {
			r.Errorf("the start and the next result came at %v", at)
		}
	})
}
