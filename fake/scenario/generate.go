package scenario

import (
	"math/rand/v2"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/quorate-go/quorate/fake"
)

type weighted struct {
	kind   Kind
	weight int
}

// weights says how often each kind of event comes up. Those that destroy are rare, because a cluster that is beyond
// repair tests little.
var weights = [...]weighted{
	{Resize, 14}, {ResizeOthers, 6}, {Roll, 6}, {BadRoll, 2}, {Replace, 5}, {Move, 2},
	{Crash, 4}, {Kill, 3}, {Restart, 3}, {Wipe, 3}, {Freeze, 5}, {Partition, 4}, {FailZone, 1}, {Slow, 1}, {Unschedule, 2},
	{Recover, 3}, {Heal, 2},
	{Stale, 2}, {StoreFailure, 1}, {DropCall, 1}, {LoseReply, 2}, {Delay, 4}, {Duplicate, 2}, {Land, 3}, {CrashController, 3}, {Pause, 6},
	{BlindRoll, 2}, {Hide, 6}, {Linger, 5}, {End, 4}, {Outage, 3}, {CrashLoop, 3}, {Wedge, 3}, {FillUp, 1}, {Corrupt, 2},
	{LoseStamp, 3}, {Rewind, 2}, {LoseRecord, 3}, {Rescue, 3}, {Demote, 2},
	{Reserve, 7}, {Sleep, 4}, {Wake, 2}, {Readdress, 5}, {ForbiddenRoll, 2}, {Approve, 6}, {Expire, 2},
}

// strictOnly reports whether the weight at k is that of a kind which needs Options.Strict. Those come last, so that they
// change no other seed's scenario.
func strictOnly(k int) bool {
	return k >= slices.IndexFunc(weights[:], func(w weighted) bool { return w.kind == BlindRoll })
}

// A dice returns a number from 0 to n-1. The lowest are the simplest choices.
type dice func(n int) int

func (d dice) of(choices ...int) int { return choices[d(len(choices))] }

func (o *Options) hasData() bool { return o.Engine == fake.Zen2 || o.Engine == fake.AIStore }

func isEtcd(e fake.Engine) bool { return e == fake.Etcd || e == "" }

func (o *Options) weight(k int) int {
	switch kind := weights[k].kind; {
	case slices.Contains(o.Without, kind),
		kind == ResizeOthers && !o.hasData() && !o.Learners,
		!o.Strict && strictOnly(k),
		!isEtcd(o.Engine) && slices.Contains([]Kind{Wedge, FillUp, Corrupt, Rewind, Demote, Readdress, Approve, Expire}, kind):
		return 0
	}
	return weights[k].weight
}

func (o *Options) others(d dice) int {
	switch {
	case o.hasData():
		return d.of(1, 2, 2, 3)
	case o.Learners:
		return d(2)
	}
	return 0
}

func voters(d dice) int { return d.of(1, 1, 2, 2, 3, 3, 3, 3, 4, 5) }

func (o *Options) event(d dice) Event {
	total := 0
	for k := range weights {
		total += o.weight(k)
	}
	if total == 0 {
		return Event{Kind: Wait}
	}
	at := 0
	for left := d(total); left >= o.weight(at); at++ {
		left -= o.weight(at)
	}
	e := Event{Kind: weights[at].kind, Turns: d.of(0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 8)}
	switch e.Kind {
	case Resize:
		e.N = voters(d)
	case ResizeOthers:
		e.N = o.others(d)
	case Wipe, Partition, Slow:
		e.Member, e.N = d(6), d.of(0, 0, 0, 0, 0, 1, 1, 2)
	case Stale, StoreFailure:
		e.N, e.Skip = d(3), d(3)
	case DropCall, CrashController:
		e.Skip = d(12)
	case LoseReply, Delay, Duplicate:
		e.Skip = d.of(0, 1, 1, 1, 2, 3, 3)
	case Pause:
		e.N, e.Skip, e.Turns = d.of(0, 1, 1, 2), d.of(0, 0, 0, 1, 1, 2, 3), d.of(0, 0, 1, 3)
	case Hide, End, Linger, Outage, Rescue, Reserve:
		e.Member, e.N = d(6), d.of(0, 0, 0, 1, 1, 2)
	case Approve:
		e.Member, e.N, e.Skip = d(6), d.of(0, 1, 2, 2, 2, 3), d.of(0, 0, 1)
	case Sleep:
		e.N = d(2)
	case Roll, BadRoll, BlindRoll, Heal, Land, LoseRecord, Wake, Readdress, ForbiddenRoll, Expire:
	default:
		e.Member = d(6)
	}
	return e
}

func (o *Options) cluster(d dice) Scenario {
	s := Scenario{Engine: o.Engine, Seed: uint64(d(1 << 16)), Voters: voters(d), Others: o.others(d), Founded: d(4) < 3,
		SelfStarting: d(2) == 1, OpaqueDisks: d(2) == 1, Pace: time.Duration(d.of(1000, 1000, 100)) * time.Millisecond,
		Mixed: o.Engine == fake.Zen2 && d(3) == 2, Strict: o.Strict}
	s.Unseen = o.Strict && s.Founded && d(5) == 4
	return s
}

// generate returns the scenario of a seed, before Options.Adjust.
func (o *Options) generate(seed uint64) Scenario {
	d := dice(rand.New(rand.NewPCG(seed, seed*0x9e3779b97f4a7c15+1)).IntN)
	s := o.cluster(d)
	s.Events = make([]Event, 2+d(8))
	for i := range s.Events {
		s.Events[i] = o.event(d)
	}
	return s
}

func (o *Options) adjusted(s Scenario) Scenario {
	if o.Adjust != nil {
		s.Events = slices.Clone(s.Events)
		o.Adjust(&s)
	}
	return s
}

func drawn(t *rapid.T) dice {
	return func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") }
}

// Events returns a rapid generator of the events that [Check] would use.
func Events(o Options) *rapid.Generator[Event] {
	return rapid.Custom(func(t *rapid.T) Event { return o.event(drawn(t)) })
}

// Scenarios returns a rapid generator of the scenarios that [Check] would use. Pass each to [Run], beside any checks
// of your own.
func Scenarios(o Options) *rapid.Generator[Scenario] {
	events := rapid.SliceOfN(Events(o), 0, 12)
	return rapid.Custom(func(t *rapid.T) Scenario {
		s := o.cluster(drawn(t))
		s.Events = events.Draw(t, "events")
		return o.adjusted(s)
	})
}
