package quorate_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// hanging is an etcd without quorum.
type hanging struct{ statemachine.Store }

func (hanging) Load(ctx context.Context, _ string) ([]byte, statemachine.Version, error) {
	<-ctx.Done()
	return nil, "", ctx.Err()
}

func TestAMarkAdmitsOnlyItsOwnDiskAndOnlyToResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		own := bootstrap.Disk{Contents: bootstrap.Data, Stamp: "s", ClusterID: "c", MemberID: "1", Term: 2, Index: 9}
		gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: "k", Owner: "o", Mark: quorate.MarkIn(dir)}
		cutOff := gate
		cutOff.Store = hanging{}
		waits := func(g quorate.Gate, name string, disk bootstrap.Disk, why string) {
			t.Helper()
			_, err := g.Admit(t.Context(), name, disk)
			if r := new(membership.Refusal); !errors.As(err, &r) || r.Verdict != membership.Wait || !strings.Contains(r.Message, why) {
				t.Errorf("got %v, want a wait with %q", err, why)
			}
		}
		waits(cutOff, "a", own, "no gate has admitted it")
		if _, err := gate.Admit(t.Context(), "a", own); err != nil {
			t.Fatal(err)
		}
		for why, spoil := range map[string]func(*bootstrap.Disk){
			"no gate has": func(d *bootstrap.Disk) { d.Stamp = "t" },
			"no log":      func(d *bootstrap.Disk) { d.Contents = bootstrap.Empty },
			"no log to":   func(d *bootstrap.Disk) { d.NoLog = true },
			"other data":  func(d *bootstrap.Disk) { d.MemberID = "2" },
			"old copy":    func(d *bootstrap.Disk) { d.Index-- },
		} {
			disk := own
			spoil(&disk)
			waits(cutOff, "a", disk, why)
		}
		waits(cutOff, "b", own, "no gate has")
		stranger := cutOff
		stranger.Owner = "another"
		waits(stranger, "a", own, "no gate has")
		if s, err := cutOff.Admit(t.Context(), "a", own); err != nil || s.Action != bootstrap.Resume {
			t.Error(s, err)
		}

		t.Log("a record that answers outranks the mark, and takes it away")
		waits(gate, "a", bootstrap.Disk{Contents: bootstrap.Empty, Stamp: "s"}, "is empty")
		waits(cutOff, "a", own, "no gate has")

		t.Log("the stored form is read for ever, and a damaged one is named")
		golden, err := os.ReadFile("testdata/mark.json")
		if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "quorate-mark"), golden, 0o600)); err != nil {
			t.Fatal(err)
		}
		if s, err := cutOff.Admit(t.Context(), "a", own); err != nil || s.ClusterID != "c" || !slices.Equal(s.Peers, []bootstrap.Peer{{Name: "a", ID: "1", Address: "http://a:2380"}}) {
			t.Error(s, err)
		}
		if err = gate.Mark.Write([]byte("{")); err != nil {
			t.Fatal(err)
		}
		waits(cutOff, "a", own, "reading the disk's mark")
	})
}

// selfHosted runs a cluster for a while, under a Reconciler that is made anew for each Step.
type selfHosted struct {
	*fake.Cluster
	t *testing.T
}

func newSelfHosted(t *testing.T, voters int) selfHosted {
	s := selfHosted{fake.New(fake.Config{SelfHosted: true, Strict: true, OpaqueDisks: true}), t}
	if r := s.run(voters, 30); r.Decision.Verdict != membership.Done {
		t.Fatal(r.Decision)
	}
	return s
}

func (s selfHosted) reconciler() *quorate.Reconciler {
	r, err := quorate.New(s.ReconcilerConfig())
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

func (s selfHosted) run(voters, steps int) (last quorate.Result) {
	s.t.Helper()
	for range steps {
		var err error
		if last, err = s.reconciler().Step(s.t.Context(), membership.Goal{Members: membership.Ordinals("m", voters)}); err != nil || s.Err() != nil {
			s.t.Fatal(err, s.Err())
		}
		s.Advance(2 * time.Second)
	}
	return last
}

func TestASelfHostedClusterComesBackFromAFullStopWithoutItsRemovedMember(t *testing.T) {
	s := newSelfHosted(t, 4)
	s.Intercept(func(call fake.Call) fake.Fate {
		if call.Op == "delete" {
			return fake.Drop // so m-3 keeps its disk, and its mark
		}
		return fake.Deliver
	})
	s.run(3, 10)
	for _, slot := range membership.Ordinals("m", 4) {
		s.End(slot.Name)
	}
	if r := s.run(3, 30); !r.Ready || len(s.Members()) != 3 {
		t.Error(r.Decision, s.Members())
	}
}

func TestWithoutQuorumASelfHostedClusterIsExplainedAndItsRecoveryPlanned(t *testing.T) {
	s := newSelfHosted(t, 3)
	s.Kill("m-0")
	s.Kill("m-2")
	r := s.run(3, 5)
	if d := r.Decision; r.Ready || d.Reason != membership.ReasonNoQuorum || !strings.Contains(d.Message, "m-2") || !errors.Is(r.Cause, fake.ErrHang) {
		t.Errorf("%+v", r)
	}
	plan, err := s.reconciler().PlanRecovery(t.Context())
	if err != nil || !slices.Equal(plan.Keep, []string{"m-1"}) || plan.Outage != "" || !strings.Contains(plan.Steps[1], "m-0, m-2") {
		t.Errorf("%+v, %v", plan, err)
	}
}

func TestAFullStopIsExplainedWithoutARecordAndWithoutDisks(t *testing.T) {
	s := newSelfHosted(t, 3)
	for _, slot := range membership.Ordinals("m", 3) {
		s.Crash(slot.Name)
	}
	if d := s.run(3, 5).Decision; d.Verdict != membership.Wait || !strings.Contains(d.Message, "m-2 is down") {
		t.Errorf("%+v", d)
	}
}

func TestAMemberThatNeverStartsDoesNotKeepTheOthersDown(t *testing.T) {
	s := newSelfHosted(t, 3)
	s.End("m-0")
	s.End("m-1")
	s.Intercept(func(call fake.Call) fake.Fate {
		if call.Member == "m-0" {
			return fake.Drop
		}
		return fake.Deliver
	})
	if r := s.run(3, 30); !s.HasQuorum() {
		t.Error(r.Decision)
	}
}

func TestAnOutageThatCouldNotBeStoredStillResetsTheFailureClock(t *testing.T) {
	s := newSelfHosted(t, 3)
	config := s.ReconcilerConfig()
	config.Policy.ReplaceAfter = 5 * time.Minute
	r, err := quorate.New(config)
	watch := func(d time.Duration) {
		for ; d > 0 && err == nil; d -= 5 * time.Second {
			_, err = r.Step(t.Context(), membership.Goal{Members: membership.Ordinals("m", 3)})
			s.Advance(5 * time.Second)
		}
	}
	s.Crash("m-2")
	watch(220 * time.Second)
	s.Freeze("m-1")
	watch(90 * time.Second)
	s.Recover("m-1")
	s.Advance(5 * time.Second)
	value, version, failed := config.Store.Load(t.Context(), config.Key)
	_, err = config.Store.CompareAndSwap(t.Context(), config.Key, version, value) // as a gate might
	if watch(4 * time.Minute); errors.Join(err, failed) != nil || len(s.Members()) != 3 {
		t.Error(err, failed, s.Members())
	}
}

type readOnly struct{ statemachine.Store }

func (readOnly) CompareAndSwap(context.Context, string, statemachine.Version, []byte) (statemachine.Version, error) {
	return "", errors.New("no space")
}

func TestAMarkDoesNotOverruleARefusalThatCouldNotBeStored(t *testing.T) {
	config := newSelfHosted(t, 3).ReconcilerConfig()
	disk := bootstrap.Disk{Contents: bootstrap.Data, Stamp: "another", MemberID: "another"}
	gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: config.Key, Owner: config.Owner, Mark: quorate.MarkIn(t.TempDir())}
	if _, err := gate.Admit(t.Context(), "m-0", disk); err != nil {
		t.Fatal(err)
	}
	gate.Store = readOnly{config.Store}
	if s, err := gate.Admit(t.Context(), "m-0", disk); err == nil {
		t.Error(s)
	}
}
