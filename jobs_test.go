package quorate_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// forbidWrites fails the test at any call that could change something.
func (r *rig) forbidWrites() {
	r.Intercept(func(call fake.Call) fake.Fate {
		if call.Write {
			r.Errorf("%s was sent", call)
		}
		return fake.Deliver
	})
}

func refusalReason(err error) membership.Reason {
	if refusal := new(membership.Refusal); errors.As(err, &refusal) {
		return refusal.Reason
	}
	return ""
}

func TestOfTwoReservationsThatRaceOneWins(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	var rival error
	r.Intercept(func(call fake.Call) fake.Fate {
		if call.To == fake.ToStore && call.Write {
			r.Intercept(nil)
			_, rival = r.reconciler().Reserve(t.Context(), "c", "backup", time.Minute)
		}
		return fake.Deliver
	})
	_, err := r.reconciler().Reserve(t.Context(), "b", "defrag", time.Minute)
	if rival != nil || refusalReason(err) != membership.ReasonReserved {
		t.Fatalf("the first to write got %v, and the second %v", rival, err)
	}
}

func TestAReservationEndsAtItsDeadlineAndOnlyItsHolderEndsItSooner(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.config.Policy.ReplaceAfter = 10 * time.Second
	g := goal("a", "b", "c")
	r.reach(g)
	deadline, err := r.reconciler().Reserve(t.Context(), "b", "defrag", time.Minute)
	if err = errors.Join(err, r.reconciler().Release(t.Context(), "b", "another")); err != nil {
		t.Fatal(err)
	}
	r.Freeze("b")
	for g.Revision = "v2"; r.Now().Before(deadline); r.Advance(2 * time.Second) {
		if r.step(g); len(r.taken) > 0 {
			t.Fatalf("took %q while b was reserved", r.taken)
		}
	}
	r.Heal()
	r.reach(g)
	if slices.Contains(r.taken, "remove b") {
		t.Errorf("the time of the reservation counted against b: %q", r.taken)
	}
}

func TestReserveRefusesBadInput(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	for field, reserve := range map[string]struct {
		member, holder string
		d              time.Duration
	}{"member": {"", "job", time.Minute}, "holder": {"b", "my job", time.Minute}, "duration": {"b", "job", 25 * time.Hour}} {
		_, err := r.reconciler().Reserve(t.Context(), reserve.member, reserve.holder, reserve.d)
		if bad := new(membership.InputError); !errors.As(err, &bad) || bad.Field != field {
			t.Errorf("a bad %s gives %v", field, err)
		}
	}
	if _, err := r.reconciler().Reserve(t.Context(), "z", "job", time.Minute); refusalReason(err) != membership.ReasonNotApplicable {
		t.Errorf("a stranger gives %v", err)
	}
}

func TestADryRunChangesNothingAndForetellsTheSteps(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	g := goal("a", "b", "d")
	r.forbidWrites()
	_, forecast, err := r.reconciler().DryRun(t.Context(), g)
	if err != nil {
		t.Fatal(err)
	}
	var foretold []string
	for _, step := range forecast.Steps {
		foretold = append(foretold, step.String())
	}
	r.Intercept(nil)
	if r.reach(g); len(foretold) == 0 || !slices.Equal(foretold, r.taken) {
		t.Errorf("foretold %q, and took %q", foretold, r.taken)
	}
}

func TestASleepingClusterCausesNoWritesAndRunsNoClocks(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.config.Policy.ReplaceAfter = time.Minute
	g := goal("a", "b", "c")
	g.Asleep = true
	r.until(g, membership.ReasonAsleep)
	r.Advance(5 * time.Minute)
	r.step(g)
	r.forbidWrites()
	for range 200 {
		if r.Advance(time.Minute); r.step(g).Decision.Verdict != membership.Done {
			t.Fatal(r.step(g).Decision)
		}
	}
	r.Intercept(nil)
	r.taken = nil
	if r.reach(goal("a", "b", "c")); !slices.Equal(r.taken, []string{"start a", "start b", "start c"}) {
		t.Errorf("it woke with %q", r.taken)
	}
}

// Embedding the interfaces hides Handles, which a Host or a Driver of the first release does not have.
func TestAHostAndADriverThatHaveNotOptedInAreSentNoNewOp(t *testing.T) {
	for job, ask := range map[string]func(*rig) membership.Goal{
		"sleep": func(*rig) membership.Goal {
			return membership.Goal{Members: membership.Named("a", "b", "c"), Asleep: true}
		},
		"move": func(*rig) membership.Goal {
			g := goal("a", "b", "c")
			g.Revision = "v2"
			for i, slot := range g.Members {
				g.Members[i].Address = "https://" + slot.Name + ":2380"
			}
			return g
		},
		"recovery": func(r *rig) membership.Goal { return r.loseQuorum(r.Kill) },
	} {
		r := newRig(t, "a", "b", "c")
		r.config.Host, r.config.Driver = struct{ quorate.Host }{r.Host()}, struct{ quorate.Driver }{r.Driver()}
		r.reach(goal("a", "b", "c"))
		g := ask(r)
		r.taken = nil
		if d := r.until(g, quorate.ReasonNotSupported).Decision; d.Verdict != membership.Blocked || len(r.taken) > 0 {
			t.Errorf("%s: %+v, after %q", job, d, r.taken)
		}
	}
}

// A controller of the first release refuses a memory with an op that it does not know.
func TestTheStepsOfJobsAreStoredApartFromThoseOfTheFirstRelease(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	g := goal("a", "b", "c")
	g.Asleep = true
	r.doom("sleep", fake.Delay)
	r.until(g, membership.ReasonFallingAsleep)
	stored, _, err := r.Store().Load(t.Context(), r.config.Key)
	if text := string(stored); err != nil || !strings.Contains(text, `"pendingJobs"`) || strings.Contains(text, `"pending"`) {
		t.Errorf("%s, %v", stored, err)
	}
}

func TestAMemberThatIsDownIsNotReservedBesideAnother(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	if _, err := r.reconciler().Reserve(t.Context(), "b", "defrag", time.Hour); err != nil {
		t.Fatal(err)
	}
	r.Freeze("c")
	r.Advance(5 * time.Second)
	if _, err := r.reconciler().Reserve(t.Context(), "c", "backup", time.Hour); refusalReason(err) != membership.ReasonReserved {
		t.Errorf("with both reserved, quorum would be lost once c is back; got %v", err)
	}
}
