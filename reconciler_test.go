package quorate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// A rig is a fake cluster whose every Step is taken by a new Reconciler, so nothing can hide in memory.
type rig struct {
	*testing.T
	*fake.Cluster
	config quorate.Config
	taken  []string
}

func newRig(t *testing.T, names ...string) *rig {
	return rigOf(t, fake.Config{Members: membership.Named(names...)})
}

func rigOf(t *testing.T, config fake.Config) *rig {
	config.Revision, config.Strict = "v1", true
	c := fake.New(config)
	return &rig{T: t, Cluster: c, config: c.ReconcilerConfig()}
}

func goal(names ...string) membership.Goal {
	return membership.Goal{Members: membership.Named(names...)}
}

func (r *rig) reconciler() *quorate.Reconciler {
	reconciler, err := quorate.New(r.config)
	if err != nil {
		r.Fatal(err)
	}
	return reconciler
}

func (r *rig) step(g membership.Goal) quorate.Result {
	r.Helper()
	r.NoteGoal(g)
	r.NotePolicy(r.config.Policy)
	var result quorate.Result
	var err error
	r.Turn(func() { result, err = r.reconciler().Step(r.Context(), g) })
	if err = errors.Join(err, r.Err()); err != nil || result.Decision.RetryAfter <= 0 {
		r.Fatal(result.Decision, err)
	}
	if result.Outcome == quorate.OutcomeApplied {
		r.taken = append(r.taken, result.Decision.Step.String())
	}
	return result
}

func (r *rig) until(g membership.Goal, reason membership.Reason) (result quorate.Result) {
	r.Helper()
	for range 200 {
		if result = r.step(g); result.Decision.Reason == reason {
			return result
		}
		r.Advance(2 * time.Second)
	}
	r.Fatalf("never %s; the last decision was %+v", reason, result.Decision)
	return result
}

func (r *rig) reach(g membership.Goal) {
	r.Helper()
	if r.until(g, membership.ReasonGoalReached); !r.Reached(g) {
		r.Fatalf("done with %+v", r.Members())
	}
}

// doom gives every call of that op the fate.
func (r *rig) doom(op string, fate fake.Fate) {
	r.Intercept(func(call fake.Call) fake.Fate {
		if call.Op == op {
			return fate
		}
		return fake.Deliver
	})
}

func TestAStepThatMayLandIsFinishedThoughTheGoalChangesBack(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.doom("remove", fake.Delay)
	if result := r.until(goal("a", "b"), membership.ReasonRemoveMember); result.Outcome != quorate.OutcomeUnknown || result.Cause == nil {
		t.Fatalf("%+v", result)
	}
	r.Intercept(nil)
	r.taken = nil
	r.reach(goal("a", "b", "c"))
	if want := []string{"remove c", "delete c", "add c", "start c", "promote c"}; !slices.Equal(r.taken, want) {
		t.Errorf("took %q, want %q", r.taken, want)
	}
	if r.LandDelayed() != 1 || !r.Reached(goal("a", "b", "c")) {
		t.Error("the late removal hit c's successor")
	}
}

type driverFunc struct {
	quorate.Driver
	observe func(quorate.View) (quorate.View, error)
	apply   func(membership.Step) error
}

func (d driverFunc) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	view, err := d.Driver.Observe(ctx, q)
	if d.observe != nil {
		return d.observe(view)
	}
	return view, err
}

func (d driverFunc) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	if d.apply != nil && step.Op == membership.OpRemove {
		return d.apply(step)
	}
	return d.Driver.Apply(ctx, step, v)
}

func TestOnlyAStepThatWasNeverInDoubtIsCalledOff(t *testing.T) {
	no := quorate.Refused(errors.New("no"))
	for name, test := range map[string]struct {
		replies  []error
		finished bool
	}{"refused twice": {[]error{no, no}, false}, "unknown, then refused": {[]error{errors.New("EOF"), no}, true}} {
		r := newRig(t, "a", "b", "c")
		replies := test.replies
		r.config.Driver = driverFunc{Driver: r.Driver(), apply: func(membership.Step) error {
			reply := replies[0]
			replies = replies[1:]
			return reply
		}}
		for len(replies) > 0 {
			r.step(goal("a", "b"))
			r.Advance(2 * time.Second)
		}
		r.config.Driver = r.Driver()
		if r.reach(goal("a", "b", "c")); slices.Contains(r.taken, "remove c") != test.finished {
			t.Errorf("%s: took %q", name, r.taken)
		}
	}
}

func TestAControllerThatLosesTheRaceDoesNothing(t *testing.T) {
	r := newRig(t, "a", "b", "c", "d")
	r.reach(goal("a", "b", "c", "d"))
	r.Intercept(func(call fake.Call) fake.Fate {
		if call.To == fake.ToStore && call.Write {
			r.Intercept(nil)
			r.step(goal("a", "b", "c"))
		}
		return fake.Deliver
	})
	if result := r.step(goal("a", "b", "d")); result.Decision.Reason != quorate.ReasonObserveAgain || result.Outcome != "" || len(r.taken) != 1 {
		t.Errorf("%+v, after %q", result.Decision, r.taken)
	}
}

func TestNothingIsAppliedUnlessItWasStored(t *testing.T) {
	for _, fate := range []fake.Fate{fake.Drop, fake.LoseReply} {
		r := newRig(t, "a", "b", "c")
		r.Intercept(func(call fake.Call) fake.Fate {
			if call.Write && call.To != fake.ToStore {
				t.Errorf("%s: %s was sent", fate, call)
			} else if call.Write {
				return fate
			}
			return fake.Deliver
		})
		if _, err := r.reconciler().Step(t.Context(), goal("a", "b")); !errors.Is(err, fake.ErrHang) {
			t.Errorf("%s: %v", fate, err)
		}
	}
}

func TestAStepSeenDoneIsFollowedByASecondObservation(t *testing.T) {
	r := newRig(t, "a", "b", "c", "d")
	r.until(goal("a", "b", "c"), membership.ReasonRemoveMember)
	observations := 0
	r.config.Driver = driverFunc{Driver: r.Driver(), observe: func(v quorate.View) (quorate.View, error) { observations++; return v, nil }}
	if r.step(goal("a", "b", "c")); observations != 2 {
		t.Errorf("%d observations", observations)
	}
}

func TestHealthBelongsToTheProcessThatWasProbed(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.config.Driver = driverFunc{Driver: r.Driver(), observe: func(v quorate.View) (quorate.View, error) { r.Restart("b"); return v, nil }}
	g := goal("a", "b", "c")
	g.Members[0].Revision, g.Members[2].Revision = "v2", "v2"
	if result := r.step(g); result.Decision.Reason != quorate.ReasonObserveAgain {
		t.Errorf("%+v", result.Decision)
	}
}

func TestANewcomerThatComesUpDuringAnObservationIsNotWiped(t *testing.T) {
	r := newRig(t, "a")
	r.until(goal("a", "b"), membership.ReasonStartMember)
	r.step(goal("a", "b")) // which sees the start done
	r.Intercept(func(call fake.Call) fake.Fate {
		if call.To == fake.ToEngine {
			r.Advance(time.Second)
		}
		return fake.Deliver
	})
	if b := r.step(goal("a", "b")).Cluster.Members[1]; b.Name != "b" || b.Wiped {
		t.Errorf("%+v", b)
	}
}

func TestAVoterThatQuorumNeedsIsNotDownForMissingAProbe(t *testing.T) {
	r := rigOf(t, fake.Config{Members: membership.Named("a", "b", "c"), SelfStarting: true})
	g := goal("a", "b", "c")
	g.Revision = "bad"
	r.BreakRevision("bad")
	victim := r.until(g, membership.ReasonUpdateMember).Decision.Step.Member
	r.Advance(time.Minute)
	r.config.Driver = driverFunc{Driver: r.Driver(), observe: func(v quorate.View) (quorate.View, error) {
		for i := range v.Nodes {
			if m := &v.Nodes[i].Member; m.Name != victim && !m.Leader {
				m.Health = membership.Down
			}
		}
		return v, nil
	}}
	if result := r.step(g); result.Decision.Verdict != membership.Wait {
		t.Errorf("%+v", result.Decision)
	}
}

func TestWhatCannotBeReachedIsAWaitWithItsCause(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	r.config.Policy.ReplaceAfter = time.Second
	cause := errors.New("dial tcp: no route to host")
	r.config.Driver = driverFunc{Driver: r.Driver(), observe: func(quorate.View) (quorate.View, error) { return quorate.View{}, cause }}
	for range 3 {
		result := r.step(goal("a"))
		if d := result.Decision; d.Verdict != membership.Wait || d.Reason != quorate.ReasonEngineUnreachable ||
			!strings.Contains(d.Message, cause.Error()) || !errors.Is(result.Cause, cause) || result.Ready {
			t.Fatalf("%+v", result)
		}
		r.Advance(time.Minute)
	}
	r.doom("observe", fake.Drop)
	if result := r.step(goal("a")); result.Decision.Reason != quorate.ReasonHostUnreachable || !errors.Is(result.Cause, fake.ErrHang) {
		t.Errorf("%+v", result)
	}
}

func TestAnotherClusterAtTheSameAddressesBlocksEverything(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	r.config.Driver = driverFunc{Driver: r.Driver(), observe: func(v quorate.View) (quorate.View, error) {
		v.ClusterID, v.Identities = "other", map[string]string{"a": "other"}
		return v, nil
	}}
	if result := r.step(goal("a")); result.Decision.Verdict != membership.Blocked || result.Decision.Reason != "SplitBrain" || result.Ready {
		t.Errorf("%+v", result)
	}
}

func TestTheRecordHasOneOwnerAndGoalsOnlyGetNewer(t *testing.T) {
	r := newRig(t, "a")
	g := goal("a")
	g.Generation = 5
	r.reach(g)
	g.Generation = 4
	first := r.reconciler()
	if _, err := first.Step(t.Context(), g); !errors.Is(err, quorate.ErrStaleGoal) {
		t.Errorf("an old goal: %v", err)
	}
	r.config.Owner = "the next"
	if _, err := r.reconciler().Step(t.Context(), g); !errors.Is(err, quorate.ErrOtherOwner) {
		t.Errorf("another owner: %v", err)
	}
	if err := r.reconciler().Forget(t.Context()); !errors.Is(err, quorate.ErrOtherOwner) {
		t.Errorf("another owner forgets: %v", err)
	}
	if err := errors.Join(first.Forget(t.Context()), first.Forget(t.Context())); err != nil {
		t.Fatal(err)
	}
	if r.reach(g); len(r.taken) > 0 {
		t.Errorf("the next owner took %q", r.taken)
	}
}

func TestAPersonCanVouchForADisk(t *testing.T) {
	c := fake.New(fake.Config{OpaqueDisks: true})
	r := &rig{T: t, Cluster: c, config: c.ReconcilerConfig()}
	r.Unschedule("a")
	if err := r.Host().Apply(t.Context(), membership.Step{Op: membership.OpStart, Member: "a"}); err != nil {
		t.Fatal(err)
	}
	r.config.Vouched = []string{"another disk"}
	result := r.until(goal("a"), "DisksUnknown")
	r.config.Vouched = []string{result.Cluster.Members[0].Disk}
	r.until(goal("a"), "Founding")
}

func TestASettledClusterCausesNoWrites(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	r.Intercept(func(call fake.Call) fake.Fate {
		if call.Write {
			t.Fatalf("%s to the %s", call, call.To)
		}
		return fake.Deliver
	})
	for range 100 {
		r.Advance(r.step(goal("a", "b", "c")).Decision.RetryAfter)
	}
}

// A goroutine inherits the label of the one that starts it. They are counted in each of Step's calls too, since one that
// ends with its context would hide from a count at the end. What a driver starts is counted on real etcd, in the module integration.
func TestStepStartsNoGoroutine(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	check := func() {
		var profile bytes.Buffer
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil || strings.Count(profile.String(), t.Name()+`"}`) != 1 {
			t.Fatalf("%v\n%s", err, &profile)
		}
	}
	r.Intercept(func(fake.Call) fake.Fate { check(); return fake.Deliver })
	pprof.Do(t.Context(), pprof.Labels("test", t.Name()), func(context.Context) {
		r.reach(goal("a", "b"))
		check()
	})
}

func TestRunEndsWithItsContextAndLogsEachVerdictOnce(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.Crash("c")
	r.Advance(time.Minute)
	var log bytes.Buffer
	ctx, cancel := context.WithCancel(t.Context())
	results := 0
	r.config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	r.config.OnResult = func(quorate.Result) {
		if results++; results == 3 {
			cancel()
		}
	}
	result, err := r.reconciler().Run(ctx, goal("a", "b", "c"))
	if !errors.Is(err, context.Canceled) || result.Decision.Reason != membership.ReasonMemberNotUp || strings.Count(log.String(), "reason=MemberNotUp") != 1 {
		t.Errorf("%+v, %v\n%s", result.Decision, err, &log)
	}
}

func TestBadConfigsAndGoals(t *testing.T) {
	for want, spoil := range map[string]func(*quorate.Config){
		"Host":             func(c *quorate.Config) { c.Host = nil },
		"Driver":           func(c *quorate.Config) { c.Driver = nil },
		"Store":            func(c *quorate.Config) { c.Store = nil },
		"Key":              func(c *quorate.Config) { c.Key = "a b" },
		"Owner":            func(c *quorate.Config) { c.Owner = "" },
		"Timeout":          func(c *quorate.Config) { c.Timeout = -1 },
		"policy.stableFor": func(c *quorate.Config) { c.Policy.StableFor = -1 },
	} {
		config := newRig(t).config
		spoil(&config)
		if _, err := quorate.New(config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	r := newRig(t)
	r.Intercept(func(call fake.Call) fake.Fate { t.Errorf("a bad goal led to %s", call); return fake.Deliver })
	for _, g := range []membership.Goal{{}, goal("a,b"), {Members: membership.Ordinals("e", quorate.MaxMembers+1)}} {
		if _, err := r.reconciler().Step(t.Context(), g); !errors.As(err, new(*membership.InputError)) {
			t.Errorf("got %v", err)
		}
	}
}

// counting is a driver that counts its looks.
type counting struct {
	quorate.Driver
	synchronous bool
	looks       int
}

func (d *counting) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	v, err := d.Driver.Observe(ctx, q)
	v.Synchronous = d.synchronous
	d.looks++
	return v, err
}

func TestOnlyAStepThatIsKnownToHaveLandedFirstSparesTheSecondLook(t *testing.T) {
	for _, test := range []struct {
		synchronous bool
		fate        fake.Fate
		looks       int
	}{{true, fake.Deliver, 1}, {true, fake.LoseReply, 2}, {false, fake.Deliver, 2}} {
		c := fake.New(fake.Config{Members: membership.Ordinals("m", 3)})
		c.Intercept(func(call fake.Call) fake.Fate { return map[bool]fake.Fate{true: test.fate}[call.Op == "add"] })
		config, driver := c.ReconcilerConfig(), &counting{Driver: c.Driver(), synchronous: test.synchronous}
		config.Driver = driver
		r, err := quorate.New(config)
		for n := 0; n < 2 && err == nil; n++ {
			driver.looks = 0
			_, err = r.Step(t.Context(), membership.Goal{Members: membership.Ordinals("m", 4)})
		}
		if err != nil || driver.looks != test.looks {
			t.Errorf("%+v: %d looks, %v", test, driver.looks, err)
		}
	}
}
