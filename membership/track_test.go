package membership_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// A tracker passes its memory through JSON at every observation, as a controller that restarts would.
type tracker struct {
	t      *testing.T
	memory membership.Memory
	now    time.Time
	last   membership.Cluster
}

func newTracker(t *testing.T) *tracker { return &tracker{t: t, now: time.Unix(1_700_000_000, 0)} }

func (k *tracker) see(after time.Duration, cluster string) *tracker {
	var s scenario
	s.read(k.t, "cluster", strings.Fields(cluster))
	k.now = k.now.Add(after)
	var memory membership.Memory
	memory, k.last = membership.Track(k.memory, s.cluster, k.now)
	data, _ := json.Marshal(memory)
	k.memory = membership.Memory{}
	if err := json.Unmarshal(data, &k.memory); err != nil {
		k.t.Fatal(err)
	}
	return k
}

func (k *tracker) wantFor(why string, want ...time.Duration) {
	k.t.Helper()
	for i, d := range want {
		if got := k.last.Members[i].For; got != d {
			k.t.Errorf("%s: %s is at %v, want %v", why, k.last.Members[i].Name, got, d)
		}
	}
}

func TestTrackClocks(t *testing.T) {
	const minute = time.Minute
	k := newTracker(t)
	k.see(0, "a b:down").wantFor("at first sight", 0, 0)
	k.see(minute, "a b:down").wantFor("while observed", minute, minute)
	k.see(time.Hour, "a b:down").wantFor("after a gap", time.Hour+minute, minute)
	k.see(-minute, "a b:down").wantFor("under a slower clock", time.Hour+minute, minute)
	k.see(minute, "a b:down").wantFor("under the faster clock again", time.Hour+minute, minute)
	k.see(minute, "a:process=new b:unknown").wantFor("with a new process and a new health", 0, 0)
	k.see(minute, "a:process=new b:id=new,unknown").wantFor("with a new ID", minute, 0)
}

func TestTrackTimesALearnerFromItsLastProgress(t *testing.T) {
	k := newTracker(t)
	k.see(0, "a:learner,lagging,progress=5")
	k.see(time.Minute, "a:learner,lagging,progress=6").wantFor("progress", 0)
	k.see(time.Minute, "a:learner,down,process=second").wantFor("a crash", time.Minute)
	k.see(time.Minute, "a:learner,lagging,progress=6,process=third").wantFor("back where it was", 2*time.Minute)
	k.see(time.Minute, "a:learner").wantFor("up", 0)
}

func TestTrackCountsAndForgivesTries(t *testing.T) {
	k := newTracker(t)
	want := func(why string, count int) {
		t.Helper()
		got := 0
		for _, tries := range k.last.Tries {
			got += tries.Count
		}
		if got != count {
			t.Errorf("%s: tries are %+v, want %d", why, k.last.Tries, count)
		}
	}
	k.see(0, "a b c:down").see(time.Second, "a stale=true")
	want("a stale list", 0)
	k.see(time.Second, "a c:none,down")
	want("one failed, and one left healthy", 1)
	k.see(time.Second, "a").see(time.Second, "a c:id=second,learner,down").see(time.Second, "a")
	want("a second failed", 2)
	k.see(time.Second, "a c:id=third").see(time.Minute, "a c:id=third")
	want("a third is up", 2)
	k.see(10*time.Minute, "a c:id=third")
	want("it has stayed up", 0)
	k.see(time.Second, "a d:id=,none,down,process=p e:id=,none,down").see(time.Second, "a e")
	want("one newcomer gave up, and one joined", 1)
}

func TestTrackKeepsAStepPendingUntilItIsSeen(t *testing.T) {
	for _, test := range []struct {
		step       membership.Step
		open, done string
	}{
		{membership.Step{Op: "remove", Member: "b", ID: "b"}, "a b", "a b:none"},
		{membership.Step{Op: "remove", Member: "b", ID: "b"}, "a stale=true", "a b:id=new"},
		{membership.Step{Op: "promote", Member: "b", ID: "b"}, "a b:learner,down", "a b"},
		{membership.Step{Op: "promote", Member: "b", ID: "b"}, "a b stale=true", "a"},
		{membership.Step{Op: "restart", Member: "b", ID: "b", Process: "p"}, "a b:process=p,down", "a b:process=q stale=true"},
		{membership.Step{Op: "restart", Member: "b", ID: "b", Revision: "v2"}, "a b", "a b:revision=v2"},
		{membership.Step{Op: "delete", Member: "b", Disk: "d"}, "a b:none,disk=d,process=new", "a b:none,id=,disk=e"},
	} {
		k := newTracker(t)
		k.memory = k.see(0, "a").memory.Begin(test.step)
		begun := k.memory
		if k.see(time.Hour, test.open); len(k.last.Pending) != 1 || k.last.Pending[0].Age != time.Hour || k.memory.Landed(begun) {
			t.Errorf("%s in %q: pending %+v", test.step, test.open, k.last.Pending)
		}
		if k.see(time.Second, test.done); len(k.last.Pending) != 0 || !k.memory.Landed(begun) {
			t.Errorf("%s in %q: pending %+v", test.step, test.done, k.last.Pending)
		}
	}
}

func TestTrackLetsGoOfWhatCannotHurt(t *testing.T) {
	add, remove := membership.Step{Op: "add", Member: "c"}, membership.Step{Op: "remove", Member: "b", ID: "b"}
	k := newTracker(t)
	k.memory = k.see(0, "a b").memory.Begin(add).Begin(remove).Fail(remove, strings.Repeat("é", 1000), true)
	if k.see(time.Second, "a b"); !k.memory.MayLand(add) || k.memory.MayLand(remove) || len(k.last.Pending[1].Cause) > 300 {
		t.Errorf("pending: %+v", k.last.Pending)
	}
	if k.see(time.Minute, "a b"); len(k.last.Pending) != 0 {
		t.Errorf("pending: %+v", k.last.Pending)
	}
}

func TestMemoryIsWorthStoringOnlyWhenItTellsSomething(t *testing.T) {
	for _, test := range []struct {
		before, after string
		gap           time.Duration
		want          bool
	}{
		{"a b", "b a", 24 * time.Hour, false},
		{"a b", "a b:down", time.Second, true},
		{"a b:down", "a b:down", time.Second, false},
		{"a b:down", "a b:down", time.Minute, true},
	} {
		k := newTracker(t)
		stored := k.see(0, test.before).memory
		if got := k.see(test.gap, test.after).memory.Outdates(stored); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
