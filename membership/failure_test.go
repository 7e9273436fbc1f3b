package membership_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// A watch is a controller's loop over three voters, of which a test changes the last by hand.
type watch struct {
	t       *testing.T
	memory  membership.Memory
	cluster membership.Cluster
	goal    membership.Goal
	member  *membership.Member
	elapsed time.Duration
	serial  int
}

const tick = 5 * time.Second

func newWatch(t *testing.T, revision string) *watch {
	w := &watch{t: t, goal: membership.Goal{Members: membership.Ordinals("m", 3), Revision: revision}}
	for i, slot := range w.goal.Members {
		w.cluster.Members = append(w.cluster.Members, membership.Member{Name: slot.Name, ID: fmt.Sprint("id", i), Role: membership.Voter,
			Health: membership.Up, Leader: i == 0, Revision: revision, Process: slot.Name, Disk: slot.Name})
	}
	w.member = &w.cluster.Members[2]
	w.look(tick)
	return w
}

func (w *watch) look(after time.Duration) membership.Decision {
	w.elapsed += after
	now, policy := time.Unix(1e9, 0).Add(w.elapsed), membership.Policy{ReplaceAfter: 5 * time.Minute}
	memory, c := membership.Track(w.memory, w.cluster, now)
	d, err := membership.Next(c, w.goal, policy)
	if err != nil {
		w.t.Fatal(err)
	}
	if w.memory, d = memory.Escalate(d, c, policy, now); d.Verdict == membership.Act {
		w.memory = w.memory.Begin(d.Step)
	}
	return d
}

func (w *watch) newProcess() {
	w.serial++
	w.member.Process = fmt.Sprint("process-", w.serial)
}

// removes looks for so long, with react after each look, and reports whether a member is to be removed.
func (w *watch) removes(within time.Duration, react func(membership.Decision)) bool {
	for end := w.elapsed + within; w.elapsed < end; {
		d := w.look(tick)
		if d.Step.Op == membership.OpRemove {
			return true
		}
		react(d)
	}
	return false
}

func idle(membership.Decision) {}

func TestAVoterThatCatchesUpIsKeptUntilItStops(t *testing.T) {
	for _, every := range []time.Duration{tick, 2 * time.Minute} {
		w := newWatch(t, "v1")
		w.member.Health = membership.Down
		w.removes(time.Minute, func(membership.Decision) { w.newProcess() })
		w.member.Health, w.member.Progress = membership.Lagging, 1000
		if w.removes(time.Hour, func(membership.Decision) {
			if w.elapsed%every == 0 {
				w.member.Progress++
			}
		}) {
			t.Fatalf("with progress every %v it is removed at %v", every, w.elapsed)
		}
		if !w.removes(5*time.Minute+tick, idle) {
			t.Error("it is kept without progress")
		}
	}
}

func TestALaggingVoterWithoutReportedProgressIsKept(t *testing.T) {
	w := newWatch(t, "v1")
	if w.member.Health = membership.Lagging; w.removes(time.Hour, idle) {
		t.Errorf("it is removed at %v", w.elapsed)
	}
}

func TestACrashLoopInsideOneProcessIsAFailure(t *testing.T) {
	w := newWatch(t, "v1")
	w.member.Health, w.member.Progress = membership.Down, 1000
	if !w.removes(7*time.Minute, func(membership.Decision) {
		if w.member.Health = membership.Down; w.elapsed%time.Minute <= tick {
			w.member.Health, w.member.Progress = membership.Lagging, w.member.Progress+3
		}
	}) {
		t.Error("a few entries in each life keep it")
	}
}

func TestAnEndedMemberIsTriedShortlyBeforeItIsGivenUp(t *testing.T) {
	for _, goesAbsent := range []bool{false, true} {
		w := newWatch(t, "v1")
		w.member.Health, w.member.Exit = membership.Down, membership.Ended
		var restarts int
		var last time.Duration
		removed := w.removes(10*time.Minute, func(d membership.Decision) {
			switch {
			case d.Step.Op == membership.OpRestart && goesAbsent:
				w.member.Health, w.member.Exit, w.member.Process = membership.Absent, "", ""
			case d.Verdict == membership.Act:
				w.member.Health, w.member.Exit, restarts, last = membership.Down, membership.Ended, restarts+1, w.elapsed
				w.newProcess()
			}
		})
		if !removed || restarts > 15 || w.elapsed-last > 35*time.Second {
			t.Errorf("absent in between: %v; removed: %v at %v, after %d restarts, the last at %v", goesAbsent, removed, w.elapsed, restarts, last)
		}
	}
}

func TestTheFirstRevisionOfAnUnversionedClusterMayBeBad(t *testing.T) {
	w := newWatch(t, "")
	w.goal.Revision, w.member.Revision, w.member.Health = "bad", "bad", membership.Down
	if w.newProcess(); w.removes(time.Hour, idle) || w.look(tick).Reason != membership.ReasonRevisionFails {
		t.Errorf("at %v: %+v", w.elapsed, w.look(tick))
	}
}

// A pod is seen down on its old revision while it terminates. That must not pass for a failure from before the roll, or the
// member would be taken back and rolled again for ever.
func TestAMemberThatIsDownWhileItRestartsWasNotFailingBefore(t *testing.T) {
	w := newWatch(t, "v1")
	w.goal.Revision = "bad"
	if d := w.look(tick); d.Step.ID != w.member.ID {
		t.Fatalf("%+v", d)
	}
	w.member.Health = membership.Down
	w.look(time.Millisecond)
	w.member.Revision = "bad"
	w.newProcess()
	w.removes(time.Hour, func(d membership.Decision) {
		if d.Verdict == membership.Act {
			t.Fatalf("at %v: %+v", w.elapsed, d)
		}
	})
}

func TestTheClockStartsAnewAfterALongSilenceAndNotAfterOneLostLook(t *testing.T) {
	for silence, removed := range map[time.Duration]bool{tick: true, 10 * time.Minute: false} {
		w := newWatch(t, "v1")
		w.member.Health = membership.Down
		w.removes(4*time.Minute, idle)
		w.cluster.Stale, w.cluster.Members[0].Health, w.cluster.Members[1].Health = true, membership.Unknown, membership.Unknown
		w.removes(silence, idle)
		w.cluster.Stale, w.cluster.Members[0].Health, w.cluster.Members[1].Health = false, membership.Up, membership.Up
		if w.removes(2*time.Minute, idle) != removed {
			t.Errorf("after %v of silence, removed is %v", silence, !removed)
		}
	}
}

func TestAControllerThatWasAwayDoesNotBlockOnItsNextStep(t *testing.T) {
	w := newWatch(t, "v1")
	all := w.cluster.Members
	all[1].Revision, all[2].Revision, w.goal.Revision = "v2", "v2", "v2"
	transfer := w.look(tick)
	all[0].Leader, all[1].Leader = false, true
	restart := w.look(31 * time.Minute)
	if d := w.look(time.Millisecond); transfer.Step.Op != membership.OpTransfer || restart.Step.Op != membership.OpRestart || d.Verdict != membership.Wait {
		t.Errorf("%v, %v, and then %+v", transfer.Step, restart.Step, d)
	}
}

// The first release moves At on and carries the later fields along unchanged, even for a member that it has seen up.
func TestClocksThatAnOlderWriterCarriedAlongAreDiscarded(t *testing.T) {
	w := newWatch(t, "v1")
	w.member.Health = membership.Down
	w.removes(4*time.Minute, idle)
	w.memory.At, w.memory.Members[2].For = w.memory.At.Add(time.Second), 0
	if w.removes(4*time.Minute, idle) || !w.removes(2*time.Minute, idle) {
		t.Errorf("the old clock counts, or the new one does not: %v", w.elapsed)
	}
}

func TestOnlyALastingLearnerBlocksTheNextNewcomer(t *testing.T) {
	for role, blocks := range map[membership.Role]bool{membership.Voter: false, membership.Learner: true} {
		w := newWatch(t, "v1")
		w.goal.Members = membership.Ordinals("m", 5)
		w.goal.Members[3].Role, w.goal.Members[4].Role = role, role
		w.cluster.Members = append(w.cluster.Members, membership.Member{Name: "m-3", ID: "id3", Role: membership.Learner,
			Health: membership.Unknown, Witness: membership.Heard, Revision: "v1", Process: "m-3", Disk: "m-3"})
		d, err := membership.Next(w.cluster, w.goal, membership.Policy{Engine: membership.Etcd()})
		if err != nil || d.Verdict == membership.Act || (d.Verdict == membership.Blocked) != blocks {
			t.Errorf("behind a learner whose slot is for a %s: %+v, %v", role, d, err)
		}
	}
}
