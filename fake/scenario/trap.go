package scenario

import (
	"slices"

	"github.com/quorate-go/quorate/fake"
)

// A trap is a call fault that waits for its call.
type trap struct {
	Event
	sprung bool
}

func (t *trap) suits(call fake.Call) bool {
	switch t.Kind {
	case Stale:
		return call.To == fake.ToEngine && (call.Op == "observe" || call.Op == "list")
	case StoreFailure:
		return call.To == fake.ToStore
	case DropCall, CrashController:
		return true
	default:
		return call.Write
	}
}

func (r *run) intercept(call fake.Call) fake.Fate {
	if r.current != nil && r.current.crashed {
		return fake.Drop
	}
	fate := fake.Deliver
	for at, t := range r.traps {
		if !t.suits(call) {
			continue
		}
		if t.Skip--; t.Skip >= 0 {
			continue
		}
		if t.sprung = true; t.N > 0 && (t.Kind == Stale || t.Kind == StoreFailure) {
			t.N--
		} else {
			r.traps = slices.Delete(r.traps, at, at+1)
		}
		fate = r.spring(t, call)
		break
	}
	if call.Write && call.To != fake.ToStore {
		r.stats.Steps++
		r.acted = true
		if !slices.Contains(r.recent[:], call) {
			copy(r.recent[1:], r.recent[:])
			r.recent[0], r.novel = call, true
		}
	}
	return fate
}

func (r *run) spring(t *trap, call fake.Call) fake.Fate {
	if r.log {
		r.cluster.Log("FAULT " + string(t.Kind) + " at the call " + string(call.To) + ": " + call.String())
	}
	switch t.Kind {
	case Stale:
		return fake.Stale
	case LoseReply:
		return fake.LoseReply
	case Delay:
		return fake.Delay
	case Duplicate:
		return fake.Duplicate
	case Pause:
		r.turns(t.Turns)
		for range t.N {
			if len(r.Events) > 0 && r.sound() {
				r.nextEvent()
			}
		}
		r.cluster.Log("the paused controller goes on")
		return fake.Deliver
	case CrashController:
		if r.current != nil {
			r.current.crashed = true
		}
	default:
	}
	return fake.Drop
}

// pause gives the controller a few turns in which to make the write that it is to be stopped at. If it makes none, the
// trap is left for a later turn.
func (r *run) pause(e Event) {
	t := &trap{Event: e}
	r.traps = append(r.traps, t)
	for left := min(e.Skip, mostTurns)/2 + 1; left > 0 && !t.sprung && r.sound(); left-- {
		r.turn()
	}
}
