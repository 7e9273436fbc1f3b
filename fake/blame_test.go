package fake_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

func TestFaultInsideTheWindowIsNotBlamed(t *testing.T) {
	b := etcd(t, "a", "b", "c")
	b.Turn(func() {
		b.Crash("c")
		b.is(b.Host().Stop(t.Context(), "b"), nil)
	})
	b.holds(!b.HasQuorum() && b.Err() == nil, "quorum is lost, and nobody is blamed")

	b = etcd(t, "a", "b", "c")
	b.Crash("c")
	b.Turn(func() { b.is(b.Host().Stop(t.Context(), "b"), nil) })
	b.broke(fake.KeepQuorum)
}

func TestAnotherControllerIsNoExcuse(t *testing.T) {
	b := etcd(t, "a", "b", "c")
	b.Intercept(func(call fake.Call) fake.Fate { return map[string]fake.Fate{"b": fake.Delay}[call.Member] })
	b.Turn(func() { b.is(b.Host().Stop(t.Context(), "b"), fake.ErrHang) })
	b.Turn(func() { b.is(b.Host().Stop(t.Context(), "c"), nil) })
	b.Advance(time.Minute)
	b.is(b.Err(), nil)
	b.LandDelayed()
	b.broke(fake.KeepQuorum)
}

func TestDeletingADiskThatQuorumNeedsIsBlamed(t *testing.T) {
	b := etcd(t, "a", "b")
	b.Crash("b")
	b.is(b.Host().Delete(t.Context(), "b"), nil)
	b.broke(fake.KeepQuorum)
}

func TestDowntimeIsExcusedOnlyWhereItCannotBeHelped(t *testing.T) {
	b := running(t, fake.Config{AllowDowntime: true}, "a", "b")
	b.is(b.Host().Stop(t.Context(), "b"), nil)
	b.is(b.Err(), nil)

	b = running(t, fake.Config{AllowDowntime: true}, "a", "b", "c")
	b.FailZone("zone-c")
	b.is(b.Host().Stop(t.Context(), "b"), nil)
	b.broke(fake.KeepQuorum)
}

func TestLostDisksMustBeReportedAsBlocked(t *testing.T) {
	b, goal := etcd(t, "a", "b", "c"), membership.Goal{Members: membership.Named("a", "b", "c")}
	converge(t, b.Cluster, reconciler(t, b.Cluster), goal)
	b.Wipe("a")
	b.holds(b.CheckProgress(goal, membership.Blocked) != nil, "one disk can be replaced")
	b.Wipe("b")
	b.is(b.CheckProgress(goal, membership.Blocked), nil)
	b.holds(b.CheckProgress(goal, membership.Wait) != nil, "waiting will not bring two back")
}

func TestHostSparesSuccessors(t *testing.T) {
	b := running(t, fake.Config{SelfStarting: true}, "a", "b", "c")
	old := b.member("c")
	b.Restart("c")
	b.Advance(2 * time.Second)
	for _, op := range []membership.Op{membership.OpStart, membership.OpRestart, membership.OpStop, membership.OpDelete} {
		b.is(b.Host().Apply(t.Context(), membership.Step{Op: op, Member: "c", Process: old.Process, Disk: "another"}), nil)
		b.holds(b.member("c").Health == membership.Up, "a late "+string(op)+" does nothing")
	}
}

func TestOwnGateIsAskedAgain(t *testing.T) {
	b, open := running(t, fake.Config{SelfStarting: true}, "a"), false
	b.UseGate(func(context.Context, string, bootstrap.Disk) (bootstrap.Settings, error) {
		if !open {
			return bootstrap.Settings{}, &membership.Refusal{Verdict: membership.Wait}
		}
		return bootstrap.Settings{Action: bootstrap.Resume}, nil
	})
	b.Restart("a")
	b.Advance(time.Minute)
	b.holds(!b.HasQuorum(), "it waits at the gate")
	open = true
	b.Advance(time.Second)
	b.holds(b.Write(1), "it has been let in")
}

func TestMalformedConfig(t *testing.T) {
	for want, config := range map[string]fake.Config{
		`"paxos" is not etcd`: {Engine: "paxos"},
		"MaxLearners is -1":   {MaxLearners: -1},
		"given twice":         {Members: membership.Named("a", "a")},
		"has no role":         {Members: []membership.Slot{{Name: "a"}, {Name: "b", Role: membership.DataOnly}}},
		"too many learner":    {Members: []membership.Slot{{Name: "a"}, {Name: "b", Role: membership.Learner}, {Name: "c", Role: membership.Learner}}},
	} {
		if err := fake.New(config).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFaultSaysWhetherItHitAnything(t *testing.T) {
	for i, fault := range []func(*fake.Cluster, string) bool{
		(*fake.Cluster).Crash, (*fake.Cluster).Kill, (*fake.Cluster).Restart, (*fake.Cluster).Wipe, (*fake.Cluster).Freeze,
	} {
		c := fake.New(fake.Config{Members: membership.Named("a")})
		if fault(c, "A") || !c.HasQuorum() || !fault(c, "a") || c.HasQuorum() {
			t.Errorf("fault %d does not tell a member from a misspelt name", i)
		}
	}
	c := fake.New(fake.Config{Members: []membership.Slot{{Name: "a", Zone: "z"}, {Name: "b"}, {Name: "c"}}})
	c.Turn(nil)
	if c.Partition() || c.Partition("A") || c.Partition("A", "b") || c.Recover("A") || c.FailZone("Z") {
		t.Error("a misspelt name was hit")
	}
	if !c.Partition("a", "b") || !c.Recover("a") || !c.FailZone("z") {
		t.Error("a member was missed")
	}
}
