package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

func newController(env environment) (*controller, *time.Time) {
	now := time.Unix(0, 0)
	return &controller{env: env, voters: 3, policy: membership.Policy{StableFor: 10 * time.Second, ReplaceAfter: 5 * time.Minute}}, &now
}

func expect(t *testing.T, c *controller, now *time.Time, reason membership.Reason, want ...string) {
	t.Helper()
	steps, last, err := settle(c, now)
	var got []string
	for _, d := range steps {
		got = append(got, d.Step.String())
	}
	if err != nil || last.Reason != reason || !slices.Equal(got, want) {
		t.Fatalf("got %q, then %+v, %v; want %q, then %s", got, last, err, want, reason)
	}
}

func TestDeletedHealthyMachineWaitsForItsReplacement(t *testing.T) {
	w := newWorld(1, "a", "b", "c")
	c, now := newController(w)
	old := w.machines[2].name
	w.machine(old).deleted = true
	for range 10 {
		expect(t, c, now, membership.ReasonTooFewCandidates)
	}
	next := w.create("c")
	expect(t, c, now, membership.ReasonHeld)
	w.machine(next).booted = true
	expect(t, c, now, membership.ReasonGoalReached, "add "+next, "start "+next, "promote "+next, "remove "+old, "delete "+old)
}

func TestDeletedDeadMachineIsRemovedAtOnce(t *testing.T) {
	w := newWorld(1, "a", "b", "c")
	c, now := newController(w)
	old := w.machines[0].name
	w.crash(old)
	w.machine(old).deleted = true
	if d, err := c.reconcile(*now); err != nil || d.Step.String() != "remove "+old {
		t.Fatalf("the first decision is %+v, %v", d, err)
	}
	expect(t, c, now, membership.ReasonTooFewCandidates, "delete "+old)
}

func TestDeadMachineThatNobodyDeletesGoesAfterReplaceAfter(t *testing.T) {
	w := newWorld(1, "a", "b", "c")
	c, now := newController(w)
	old := w.machines[1].name
	w.crash(old)
	for range 5 {
		expect(t, c, now, membership.ReasonMemberNotUp)
	}
	expect(t, c, now, membership.ReasonTooFewCandidates, "remove "+old, "delete "+old)
}

func TestDeletingEveryMachineRemovesNobody(t *testing.T) {
	w := newWorld(1, "a", "b", "c")
	c, now := newController(w)
	for i := range w.machines {
		w.machines[i].deleted = true
	}
	if steps, _, err := settle(c, now); err == nil || len(steps) > 0 {
		t.Fatalf("got %+v, %v", steps, err)
	}
}

// A lossy world loses some calls, and the replies to others.
type lossy struct{ *world }

func (l lossy) apply(step membership.Step) error {
	switch l.random.IntN(4) {
	case 0:
		return errors.New("the call was lost")
	case 1:
		return errors.Join(l.world.apply(step), errors.New("the reply was lost"))
	}
	return l.world.apply(step)
}

func TestChurnOfHealthyMachinesNeverCostsAVoter(t *testing.T) {
	seeds := uint64(30)
	if os.Getenv("QUORATE_LONG") == "1" {
		seeds = 3000
	}
	for seed := range seeds {
		w := newWorld(seed, "a", "b", "c")
		c, now := newController(lossy{w})
		var last membership.Decision
		for second := range 600 {
			staying := slices.DeleteFunc(slices.Clone(w.machines), func(m machine) bool { return m.deleted })
			switch churn := second < 200; {
			case churn && len(staying) > 1 && w.random.IntN(15) == 0:
				w.machine(staying[w.random.IntN(len(staying))].name).deleted = true
			case len(staying) < 3 && w.random.IntN(10) == 0:
				w.machine(w.create(fmt.Sprint(w.random.IntN(3)))).booted = true
			}
			*now = now.Add(time.Second)
			var err error
			last, err = c.reconcile(*now)
			voters := slices.DeleteFunc(slices.Clone(w.members), func(m membership.Member) bool {
				return !isUpVoter(m) || !slices.ContainsFunc(w.machines, func(o machine) bool { return o.name == m.Name })
			})
			if err != nil || len(voters) < 3 || len(voters) > 4 {
				t.Fatalf("seed %d, second %d: after %+v, %v, the voters on machines are %+v", seed, second, last, err, voters)
			}
		}
		if last.Verdict != membership.Done || len(w.machines) != 3 {
			t.Fatalf("seed %d: it ends with %+v, on %+v", seed, last, w.machines)
		}
	}
}
