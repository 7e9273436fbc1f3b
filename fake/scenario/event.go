package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

const voterPool, otherPool = "m", "d"

func (r *run) nextEvent() {
	e := r.Events[0]
	r.Events, r.idle = r.Events[1:], 0
	r.stats.Events++
	e.Member, e.N, e.Turns = max(e.Member, 0), min(max(e.N, 0), mostMembers), min(e.Turns, mostTurns)
	switch e.Kind {
	case Resize, ResizeOthers, Roll, BadRoll, BlindRoll, Replace, Move:
		r.changeGoal(e)
	case Stale, StoreFailure, DropCall, LoseReply, Delay, Duplicate, CrashController:
		r.traps = append(r.traps, &trap{Event: e})
	case Pause:
		r.pause(e)
		return
	case Reserve, Sleep, Wake, Readdress, ForbiddenRoll, Approve, Expire:
		r.doJob(e)
	case Wait:
	case Land:
		r.cluster.LandDelayed()
	case Heal:
		r.cluster.Heal()
	default:
		r.hurt(e)
	}
	r.turns(e.Turns)
}

func (r *run) changeGoal(e Event) {
	switch e.Kind {
	case Resize:
		r.resize(voterPool, max(e.N, 1))
	case ResizeOthers:
		r.resize(otherPool, e.N)
	case Roll, BadRoll:
		if r.goal.Revision, r.bad = r.newRevision(), e.Kind == BadRoll; r.bad {
			r.cluster.BreakRevision(r.goal.Revision)
		}
	case BlindRoll:
		r.goal.Revision, r.bad = r.newRevision(), false
		r.cluster.HideRevision(r.goal.Revision)
	case Replace:
		name := r.victims(e.Member, 0)[0].Name
		for _, m := range r.cluster.Members() {
			if m.Name == name {
				r.goal.Replace = append(slices.Clip(r.goal.Replace), m.ID)
				r.cluster.Log("GOAL replace " + name)
			}
		}
		r.goal.Generation++
		return
	default:
		at := e.Member % len(r.goal.Members)
		if r.SelfStarting || r.goal.Members[at].Pool != voterPool {
			return
		}
		r.moves++
		r.goal.Members = slices.Clone(r.goal.Members)
		r.goal.Members[at] = r.slot(voterPool, 2*mostMembers+r.moves)
	}
	r.goal.Generation++
	r.announce()
}

func (r *run) newRevision() string {
	r.revisions++
	r.goal.From = nil
	return "v" + strconv.Itoa(r.revisions)
}

func (r *run) otherRole() membership.Role {
	if r.Engine == fake.Zen2 || r.Engine == fake.AIStore {
		return membership.DataOnly
	}
	return membership.Learner
}

func (r *run) mostLearners() int {
	most := max(r.Others, 0)
	for _, e := range r.Events {
		if e.Kind == ResizeOthers {
			most = max(most, e.N)
		}
	}
	return min(most, mostMembers)
}

func (r *run) slot(pool string, ordinal int) membership.Slot {
	s := membership.Slot{Name: pool + "-" + strconv.Itoa(ordinal), Pool: pool, Zone: [...]string{"z0", "z1", "z2"}[ordinal%3]}
	if r.scheme != "" {
		s.Address = r.scheme + strings.TrimPrefix(fake.PeerURL(s.Name), "http")
	}
	if pool == otherPool {
		s.Role = r.otherRole()
	} else {
		s.HoldsData = r.Mixed
	}
	return s
}

// resize makes a new list of members, since a paused controller may still be reading the old one.
func (r *run) resize(pool string, n int) {
	var voters, others []membership.Slot
	for _, s := range r.goal.Members {
		if s.Pool == voterPool {
			voters = append(voters, s)
		} else {
			others = append(others, s)
		}
	}
	list := &voters
	if pool == otherPool {
		list = &others
	}
	if n = min(max(n, 0), mostMembers); pool == voterPool && r.Spares > 0 {
		r.goal.Voters, n = n, n+r.Spares
	}
	for len(*list) < n {
		*list = append(*list, r.slot(pool, len(*list)))
	}
	*list = (*list)[:n]
	r.goal.Members = append(voters, others...)
}

func (r *run) announce() {
	if !r.log {
		return
	}
	names := make([]string, len(r.goal.Members))
	for i, s := range r.goal.Members {
		names[i] = s.Name
	}
	if r.goal.Voters > 0 {
		names = append(names, "("+strconv.Itoa(r.goal.Voters)+" to vote)")
	}
	r.cluster.Log("GOAL " + strings.Join(names, " ") + " on " + r.goal.Revision)
}

// victims returns the name at a position, and so many more after it.
func (r *run) victims(at, more int) []membership.Slot {
	all := slices.Clone(r.goal.Members)
	for _, m := range r.cluster.Members() {
		if m.Name != "" && !slices.ContainsFunc(all, func(s membership.Slot) bool { return s.Name == m.Name }) {
			all = append(all, membership.Slot{Name: m.Name, Zone: m.Zone})
		}
	}
	at %= len(all)
	return append(all[at:], all[:at]...)[:min(more+1, len(all))]
}

func (r *run) hurt(e Event) {
	c, victims := r.cluster, r.victims(e.Member, e.N)
	name := victims[0].Name
	switch e.Kind {
	case Crash:
		c.Crash(name)
	case Kill:
		c.Kill(name)
	case Restart:
		c.Restart(name)
	case Wipe:
		for _, s := range victims {
			c.Wipe(s.Name)
		}
	case Freeze:
		c.Freeze(name)
	case Partition:
		names := make([]string, len(victims))
		for i, s := range victims {
			names[i] = s.Name
		}
		c.Partition(names...)
	case FailZone:
		c.FailZone(victims[0].Zone)
	case Slow:
		c.Slow(name, time.Duration(e.N+1)*time.Minute)
	case Unschedule:
		c.Unschedule(name)
	case Recover:
		c.Recover(name)
	default:
		r.tempt(e, victims)
	}
}

// tempt plays the events of Options.Strict.
func (r *run) tempt(e Event, victims []membership.Slot) {
	c, name := r.cluster, victims[0].Name
	each := func(victims []membership.Slot, fault func(string) bool) {
		for _, s := range victims {
			fault(s.Name)
		}
	}
	switch e.Kind {
	case Hide:
		each(victims, c.Hide)
	case Linger:
		if c.Linger(name); e.N > 0 {
			c.Restart(name)
		}
	case End:
		each(victims, c.End)
	case Outage:
		r.outage(time.Duration(e.N+1) * 5 * time.Second)
	case CrashLoop:
		c.CrashLoop(name)
	case Wedge:
		c.Wedge(name)
	case FillUp:
		c.FillUp(name)
	case Corrupt:
		c.Corrupt(name)
	case LoseStamp:
		c.LoseStamp(name)
	case Rewind:
		c.Restart(name)
		r.turns(2)
		c.Rewind(name)
	case Demote:
		c.Demote(name)
	case LoseRecord:
		c.LoseRecord()
	case Rescue:
		each(victims[:min(e.N, len(victims))], c.Kill)
		r.turns(1)
		c.Rescue()
	default:
		r.invalid = fmt.Errorf("scenario: %q is not a kind of event", e.Kind)
	}
}

// outage gives the controller turns until every machine is back, and brisk ones while they return.
func (r *run) outage(stagger time.Duration) {
	const length = 10 * time.Minute
	first := r.cluster.Now().Add(length)
	last := r.cluster.Now().Add(r.cluster.Outage(length, stagger))
	for turns := 0; turns < mostTurns && r.sound() && r.cluster.Now().Before(last); turns++ {
		r.wake = first
		if !r.cluster.Now().Before(first) {
			r.idle = 0
		}
		r.turn()
	}
}
