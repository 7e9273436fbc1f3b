package membership_test

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// This file drives Next to its end from every small state of the engines that pick their own voters, against models of
// them that share no code with the rule sets.

type machine struct {
	name                       string
	id                         int // 0 once it is out of the cluster
	data, up, old, leads       bool
	counted, excluded, drained bool
}

type model struct {
	engine    membership.Engine
	machines  []machine
	leftovers bool
	// works reports whether the cluster has or can elect a leader, with the members that alive says are.
	works func(machines []machine, alive func(i int) bool) bool
	react func(machines []machine)
}

func zen2Works(machines []machine, alive func(int) bool) bool {
	votes := 0
	for i, m := range machines {
		if m.counted && alive(i) {
			votes++
		} else if m.counted {
			votes--
		}
	}
	return votes > 0
}

func zen2Reconfigure(machines []machine) {
	var ranked []int
	live, sitting := 0, 0
	for i, m := range machines {
		if m.id != 0 && !m.data && !m.excluded && (m.up || m.counted) {
			ranked = append(ranked, i)
			live, sitting = live+one(m.up), sitting+one(m.counted)
		}
	}
	score := func(i int) int {
		m := machines[i]
		return 4000*one(m.leads && m.up) + 2000*one(m.up) + 1000*one(m.counted) - m.id
	}
	slices.SortFunc(ranked, func(i, j int) int { return score(j) - score(i) })
	ranked = ranked[:min(len(ranked), max(live-(live+1)%2, 1+2*one(sitting >= 3)))]
	if 2*min(live, len(ranked)) > len(ranked) {
		for i := range machines {
			machines[i].counted, machines[i].leads = slices.Contains(ranked, i), i == ranked[0]
		}
	}
}

// aistoreWorks holds an election as AIStore does, vote by vote. A machine's rank is its ID.
func aistoreWorks(machines []machine, alive func(int) bool) bool {
	candidate := -1
	for i, m := range machines {
		switch {
		case m.leads && alive(i):
			return true
		case m.counted && !m.data && !m.leads && (candidate < 0 || m.id > machines[candidate].id):
			candidate = i
		}
	}
	return candidate >= 0 && alive(candidate) && zen2Works(slices.Delete(slices.Clone(machines), candidate, candidate+1), func(i int) bool {
		return alive(i + one(i >= candidate))
	})
}

func aistoreRemap(machines []machine) {
	for i := range machines {
		m := &machines[i]
		m.counted = m.id != 0 && !m.drained && (m.up || m.counted)
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// margin tries every set of further failures.
func (s *model) margin() int {
	fewest := len(s.machines)
	for failed := range uint(1) << len(s.machines) {
		if bits.OnesCount(failed) < fewest && !s.works(s.machines, func(i int) bool { return s.machines[i].up && failed&(1<<i) == 0 }) {
			fewest = bits.OnesCount(failed)
		}
	}
	return fewest - 1
}

func (s *model) cluster() membership.Cluster {
	c := membership.Cluster{Leftovers: s.leftovers}
	for _, m := range s.machines {
		out := membership.Member{Name: m.name, ID: fmt.Sprintf("%03d", m.id), Role: membership.Voter, Health: membership.Down, For: time.Hour,
			Leader: m.leads, Excluded: m.excluded, Rank: uint64(m.id), Revision: []string{"new", "old"}[one(m.old)],
			Vote: []membership.Vote{membership.VoteSpare, membership.VoteCounted}[one(m.counted)], Drain: []membership.Drain{"", membership.Drained}[one(m.drained)]}
		if m.id == 0 {
			out.Role, out.ID = membership.None, "was "+m.name
		} else if m.data {
			out.Role = membership.DataOnly
		}
		if m.up {
			out.Health = membership.Up
		}
		c.Members = append(c.Members, out)
	}
	return c
}

// take carries a step out, and returns the rule that it broke, if any.
func (s *model) take(step membership.Step, id int) (broken string) {
	i := slices.IndexFunc(s.machines, func(m machine) bool { return m.name == step.Member })
	if step.Op == membership.OpStart {
		s.machines = append(s.machines, machine{name: step.Member, id: id, up: true, data: step.Role == membership.DataOnly})
		return ""
	}
	m := &machine{}
	if i >= 0 {
		m = &s.machines[i]
	}
	switch step.Op {
	case membership.OpDrain:
		if m.drained = true; !slices.ContainsFunc(s.machines, func(o machine) bool { return o.data && o.up && o.id != 0 && !o.drained }) {
			return "the data has nowhere to go"
		}
	case membership.OpExclude:
		m.excluded = true
	case membership.OpClear:
		for k := range s.machines {
			s.machines[k].excluded, s.leftovers = false, false
		}
	case membership.OpTransfer:
		for k := range s.machines {
			s.machines[k].leads = k == i
		}
	case membership.OpDelete:
		if m.id != 0 {
			return "a member is deleted"
		}
		s.machines = slices.Delete(s.machines, i, i+1)
	case membership.OpRestart:
		if m.up = false; s.margin() < 0 || m.leads && s.engine.HandOver != nil {
			return "the restart is an outage"
		}
		s.react(s.machines)
		m.up, m.old = true, false
	case membership.OpRemove, membership.OpStop:
		if m.data && !m.drained || m.leads || m.counted && step.Op == membership.OpStop {
			return "it leaves with its data, the lead or its vote"
		}
		s.leftovers = s.leftovers || step.Op == membership.OpStop
		*m = machine{name: m.name}
	default:
		return "the engine has no such step"
	}
	return ""
}

// drive follows Next to its end.
func (s *model) drive(g membership.Goal) (end membership.Decision, err error) {
	policy := membership.Policy{Engine: s.engine}
	for n := 100; n < 200; n++ {
		c := s.cluster()
		if margin, _ := membership.Margin(c, policy); max(margin, -1) != s.margin() {
			return end, fmt.Errorf("the margin is %d, not %d, in %+v", s.margin(), margin, s.machines)
		}
		if end, err = membership.Next(c, g, policy); err != nil || end.Verdict != membership.Act {
			return end, err
		}
		broken := s.take(end.Step, n)
		if s.react(s.machines); s.margin() < 0 {
			broken = "quorum is lost"
		}
		if broken != "" {
			return end, fmt.Errorf("%s: %s, in %+v", end.Step, broken, s.machines)
		}
	}
	return end, fmt.Errorf("it does not end, at %s", end.Step)
}

// A leader and up to three more voters, with up to two data nodes. Each of those is up or down, and is kept, outdated,
// dropped or replaced; a dead one is still counted or has been dropped by the engine; and there may be newcomers.
// Without QUORATE_LONG there are at most three members in all.
func exhaustEngine(t *testing.T, blank model) {
	states, reached := 0, 0
	var grow func(machines []machine, fates []fate, from int)
	grow = func(machines []machine, fates []fate, from int) {
		voters := len(slices.DeleteFunc(slices.Clone(machines), func(m machine) bool { return m.data }))
		for variant := range 8 * one(len(machines) > 0) {
			s := blank
			s.machines = slices.Clone(machines)
			g := membership.Goal{Revision: "new"}
			wantVoters, wantData, healthy, updating := variant&1, variant>>1&1, true, false
			g.Members = []membership.Slot{{Name: "voter"}, {Name: "data", Role: membership.DataOnly}}[1-wantVoters : 1+wantData]
			for i, m := range machines {
				s.machines[i].counted = (m.up || variant < 4) && (s.engine.HandOver != nil || !m.data)
				if healthy = healthy && m.up; fates[i] != dropped {
					g.Members = append(g.Members, membership.Slot{Name: m.name, Role: []membership.Role{membership.Voter, membership.DataOnly}[one(m.data)]})
					wantVoters, wantData, updating = wantVoters+one(!m.data), wantData+one(m.data), updating || m.old && !m.data
				}
				if fates[i] == replaced {
					g.Replace = append(g.Replace, fmt.Sprintf("%03d", m.id))
				}
			}
			if wantVoters == 0 || s.margin() < 0 {
				continue
			}
			s.react(s.machines)
			states++
			end, err := s.drive(g)
			reached += one(end.Verdict == membership.Done)
			// A healthy cluster reaches any goal that leaves its data and its vote somewhere to go, and needs no outage.
			data := len(machines) - voters
			if healthy && end.Verdict != membership.Done && (wantData >= 2 || data == 0) && wantVoters >= 2+one(updating) {
				err = cmp.Or(err, fmt.Errorf("it ends in %s: %s", end.Reason, end.Message))
			}
			if err != nil {
				t.Fatalf("%v\nfrom %+v\nto %+v", err, machines, g)
			}
		}
		for k := from; k < 16; k++ {
			m := machine{name: nodeNames[len(machines)], id: len(machines) + 1, data: k >= 8, up: k&4 == 0, old: fate(k&3) == outdated, leads: len(machines) == 0}
			if m.leads && k >= 4 || !m.data && voters == 4 || m.data && len(machines)-voters == 2 || len(machines) == 3+3*one(long()) {
				continue
			}
			grow(append(slices.Clip(machines), m), append(slices.Clip(fates), fate(k&3)), k*one(!m.leads))
		}
	}
	grow(nil, nil, 0)
	if t.Logf("%d states, of which %d reach their goal", states, reached); reached == 0 {
		t.Error("no state reached its goal")
	}
}

func TestExhaustiveZen2(t *testing.T) {
	exhaustEngine(t, model{engine: membership.Zen2(), works: zen2Works, react: zen2Reconfigure})
}

func TestExhaustiveAIStore(t *testing.T) {
	exhaustEngine(t, model{engine: membership.AIStore(), works: aistoreWorks, react: aistoreRemap})
}
