package quorate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// loseQuorum cuts off b and c for good or for now, and returns the goal with a person's approval of a recovery from a.
func (r *rig) loseQuorum(fault func(name string) bool) membership.Goal {
	g := goal("a", "b", "c")
	fault("b")
	fault("c")
	for range 20 {
		r.step(g)
		r.Advance(2 * time.Second)
	}
	if g.Recover = r.Approve(false); g.Recover.Member != "a" {
		r.Fatalf("the approval is %+v", g.Recover)
	}
	return g
}

// steps takes so many, two seconds apart, and returns the last result.
func (r *rig) steps(g membership.Goal, n int) (result quorate.Result) {
	for range n {
		result = r.step(g)
		r.Advance(2 * time.Second)
	}
	return result
}

func (r *rig) stepUntilTaken(g membership.Goal, step string) {
	for range 100 {
		if r.steps(g, 1); slices.Contains(r.taken, step) {
			return
		}
	}
	r.Fatalf("took %q, and never %s", r.taken, step)
}

func settledRig(t *testing.T) *rig {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	return r
}

func TestAnApprovalIsVoidOnceQuorumHasBeenSeenAgain(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.reach(goal("a", "b", "c"))
	approved := r.loseQuorum(r.Freeze)
	r.Heal()
	r.reach(goal("a", "b", "c"))

	if second := r.loseQuorum(r.Freeze); second.Recover == approved.Recover {
		t.Fatalf("two outages have the approval %+v", second.Recover)
	}
	r.taken = nil
	for range 50 {
		if result := r.step(approved); result.Phase != bootstrap.Formed || len(r.taken) > 0 {
			t.Fatalf("%+v, after %q", result.Decision, r.taken)
		}
		r.Advance(2 * time.Second)
	}
}

func TestAnApprovalIsVoidAfterATimeInWhichNobodyLooked(t *testing.T) {
	r := settledRig(t)
	approved := r.loseQuorum(r.Freeze)
	r.Heal()
	r.Partition("a")
	if r.Advance(time.Hour); !r.Write(50) {
		t.Fatal("b and c took no writes")
	}
	r.Kill("b")
	r.Kill("c")
	if result := r.steps(approved, 50); result.Phase != bootstrap.Formed || slices.Contains(r.taken, "rebuild a") {
		t.Fatalf("%+v, after %q", result.Decision, r.taken)
	}
}

func TestASecondSnapshotTakesThePlaceOfTheFirst(t *testing.T) {
	r := settledRig(t)
	g := r.loseQuorum(r.Kill)
	g.Recover = r.Approve(true)
	second := r.Approve(true)
	r.stepUntilTaken(g, "rebuild a")
	first := r.Members()[0].ID
	g.Recover = second
	r.stepUntilTaken(g, "delete b")
	if r.Members()[0].ID == first {
		t.Error("the cluster is that of the first snapshot")
	}
}

func TestAFencedDiskIsKeptUntilTheLastHasASuccessor(t *testing.T) {
	r := settledRig(t)
	g := r.loseQuorum(r.Kill)
	r.Unschedule("b")
	r.Unschedule("c")
	if r.steps(g, 1500); !slices.Contains(r.taken, "delete b") || slices.Contains(r.taken, "delete c") {
		t.Errorf("took %q", r.taken)
	}
}

func TestWithdrawingAnApprovalLeavesARecoveryThatWasBegunByHand(t *testing.T) {
	r := settledRig(t)
	approved := r.loseQuorum(r.Kill)
	plan, err := r.reconciler().PlanRecovery(t.Context())
	if err == nil {
		err = r.reconciler().BeginRecovery(t.Context(), plan.Incident)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.steps(approved, 1)
	if result := r.steps(goal("a", "b", "c"), 3); result.Phase != bootstrap.Recovering {
		t.Errorf("the phase is %s", result.Phase)
	}
}

func TestARecoveryWaitsForAReservation(t *testing.T) {
	r := settledRig(t)
	if _, err := r.reconciler().Reserve(t.Context(), "a", "defrag", 5*time.Minute); err != nil {
		t.Fatal(err)
	}
	g := r.loseQuorum(r.Kill)
	if d := r.steps(g, 20).Decision; d.Reason != membership.ReasonReserved || slices.Contains(r.taken, "sleep a") {
		t.Fatalf("%+v, after %q", d, r.taken)
	}
	r.Advance(time.Minute)
	r.reach(g)
}

func TestARecoveryIsNotFinishedUnderAnAlarmThatNamesNobody(t *testing.T) {
	r := settledRig(t)
	g := r.loseQuorum(r.Kill)
	r.stepUntilTaken(g, "rebuild a")
	r.config.Driver = driverFunc{Driver: r.Driver(), observe: func(v quorate.View) (quorate.View, error) {
		v.Alarms = []membership.Alarm{{Kind: membership.AlarmCorrupt}}
		return v, nil
	}}
	if result := r.steps(g, 10); result.Phase != bootstrap.Recovering {
		t.Errorf("%+v", result.Decision)
	}
}
