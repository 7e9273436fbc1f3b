package membership_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate/membership"
)

func long() bool { return os.Getenv("QUORATE_LONG") != "" }

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomInput is well-formed and otherwise wild: any engine, repeated and empty names, holds, pending steps and tries.
func randomInput(r *rand.Rand) (c membership.Cluster, g membership.Goal, p membership.Policy) {
	p = membership.Policy{Engine: oneOf(r, membership.Etcd(), membership.EtcdStrict(), membership.Zen2(), membership.AIStore()),
		StableFor: 10 * time.Second, ReplaceAfter: oneOf(r, 0, time.Minute), AllowDegraded: r.IntN(4) == 0, AllowDowntime: r.IntN(4) == 0}
	other := membership.Learner
	if p.Engine.DropsDead {
		other = membership.DataOnly
	}
	rare := func() bool { return r.IntN(12) == 0 }
	name := func(i int) string { return fmt.Sprint("n-", 7+i) }
	ops := []membership.Op{"add", "start", "promote", "transfer", "drain", "undrain", "exclude", "clear", "remove", "stop", "delete", "restart"}
	n, reported := r.IntN(8), p.Engine.DropsDead && r.IntN(2) == 0
	for i := range n {
		m := membership.Member{Name: name(i), ID: fmt.Sprint("id", r.IntN(100), "-", i), Role: membership.Voter, Health: membership.Up,
			For: oneOf(r, time.Second, time.Hour, time.Hour, time.Hour), Zone: oneOf(r, "", "x", "y"), Revision: oneOf(r, "v1", "v1", "v0"),
			Process: fmt.Sprint("p", i), Disk: fmt.Sprint("d", i), Wiped: rare(), Ephemeral: rare()}
		if r.IntN(4) == 0 {
			m.Role = oneOf(r, other, other, membership.None)
		}
		if r.IntN(4) == 0 {
			m.Health = oneOf(r, membership.Down, membership.Down, membership.Lagging, membership.Absent, membership.Unknown)
		}
		if m.Role == membership.None && r.IntN(2) == 0 {
			m.ID = ""
		} else if rare() {
			m.Name = oneOf(r, "", name(0))
		}
		if p.Engine.DropsDead && m.Role != membership.None {
			m.HoldsData, m.Rank = rare(), r.Uint64N(3)
			m.Excluded = rare() && m.Role == membership.Voter && p.Engine.Name == "zen2"
			if (m.HoldsData || m.Role == other) && r.IntN(4) == 0 {
				m.Drain = oneOf(r, membership.Draining, membership.Drained, membership.DrainStuck)
			}
			if reported {
				m.Vote = oneOf(r, membership.VoteCounted, membership.VoteCounted, membership.VoteSpare)
			}
		}
		m.Leader = m.Role == membership.Voter && !slices.ContainsFunc(c.Members, func(o membership.Member) bool { return o.Leader }) && r.IntN(4) > 0
		c.Members = append(c.Members, m)
		if rare() {
			g.Replace = append(g.Replace, m.ID)
			g.Replace = slices.DeleteFunc(g.Replace, func(id string) bool { return id == "" })
		}
		if rare() {
			idle := oneOf(r, 0, time.Minute)
			c.Pending = append(c.Pending, membership.Pending{Age: idle + time.Duration(i), Idle: idle, Refused: rare(),
				Step: membership.Step{Op: oneOf(r, ops...), Member: m.Name, ID: m.ID, Process: m.Process, Disk: m.Disk}})
		}
	}
	c.Stale, c.Leftovers = rare(), p.Engine.Name == "zen2" && rare()
	g.Members = []membership.Slot{{Name: name(r.IntN(2))}}
	for i := 2; i < n+2; i++ {
		if r.IntN(4) > 0 {
			g.Members = append(g.Members, membership.Slot{Name: name(i), Zone: oneOf(r, "x", "y", "z"), Role: oneOf(r, "", "", "", "", other)})
		}
		if rare() {
			g.Holds = append(g.Holds, membership.Hold{Member: name(i), Ops: oneOf(r, nil, []membership.Op{oneOf(r, ops...)}), Reason: name(i)})
		}
		if rare() {
			c.Tries = append(c.Tries, membership.Tries{Name: name(i), Count: r.IntN(6), Idle: oneOf(r, 0, time.Hour)})
		}
	}
	g.Revision, g.Ordered, g.Voters = "v1", r.IntN(4) == 0, oneOf(r, 0, 0, 0, 1, 3)
	return c, g, p
}

func shuffled[T any](r *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

type jsonForm struct {
	Cluster membership.Cluster `json:"cluster"`
	Goal    membership.Goal    `json:"goal"`
	Policy  membership.Policy  `json:"policy"`
}

func TestPropertiesOfAnyInput(t *testing.T) {
	rounds := 4000
	if long() {
		rounds = 400_000
	}
	acts := 0
	seeds := []uint64{4240, 6505, 86207, 292195} // each once failed
	for seed := range uint64(rounds) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 0))
		c, g, p := randomInput(r)
		text, _ := json.Marshal(jsonForm{c, g, p})
		fail := func(rule string, detail any) { t.Fatalf("seed %d: %s: %v\n%s", seed, rule, detail, text) }

		d, err := membership.Next(c, g, p)
		if err != nil {
			fail("well-formed input is refused", err)
		}
		f, err := membership.Plan(c, g, p)
		switch after, _ := json.Marshal(jsonForm{c, g, p}); {
		case err != nil || f.End == membership.Act:
			fail("the forecast does not end", fmt.Sprint(err, f.Steps[:min(len(f.Steps), 20)]))
		case string(after) != string(text):
			fail("the arguments were changed", string(after))
		case f.Verdict != d.Verdict || d.Verdict == membership.Act && f.Steps[0].Step != d.Step:
			fail("Plan does not begin with Next", f)
		case d.Reason == "" || d.Message == "" || (d.Verdict == membership.Wait) != (d.RetryAfter > 0):
			fail("the verdict is incomplete", d)
		}
		if d.Verdict == membership.Act {
			acts++
			if err := membership.Check(c, d.Step, p); err != nil {
				fail("Check refuses "+d.Step.String(), err)
			}
			if before, _ := membership.Margin(c, p); d.Margin < min(before, 0) && !p.AllowDowntime {
				fail("quorum is lost", d)
			}
		}

		if whole := p; p.Engine.DataNeverVotes {
			whole.Engine.DataNeverVotes = false
			if again, _ := membership.Plan(c, g, whole); !cmp.Equal(f, again) {
				fail("leaving out the data nodes changes the forecast", cmp.Diff(f, again))
			}
		}

		var back jsonForm
		if err := json.Unmarshal(text, &back); err != nil {
			fail("the JSON form does not read back", err)
		}
		c, g = back.Cluster, back.Goal
		c.Members, c.Pending, c.Tries = shuffled(r, c.Members), shuffled(r, c.Pending), shuffled(r, c.Tries)
		g.Members, g.Holds, g.Replace = shuffled(r, g.Members), shuffled(r, g.Holds), shuffled(r, g.Replace)
		if again, _ := membership.Next(c, g, back.Policy); again != d {
			fail("the order of the input changes the decision", cmp.Diff(d, again))
		}
		if again, _ := membership.Plan(c, g, back.Policy); describePlan(again) != describePlan(f) || again.EndMessage != f.EndMessage {
			fail("the order of the input changes the forecast", cmp.Diff(f, again))
		}
	}
	if acts < rounds/4 {
		t.Errorf("only %d of %d inputs led to a step", acts, rounds)
	}
}

// Under the race detector this also catches a change that is taken back before the call returns.
func TestArgumentsMayBeShared(t *testing.T) {
	for seed := range uint64(500) {
		c, g, p := randomInput(rand.New(rand.NewPCG(seed, 2)))
		c.Members = slices.Grow(c.Members, 8)
		before := slices.Clone(c.Members[:cap(c.Members)])
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				f, _ := membership.Plan(c, g, p)
				for _, step := range f.Steps {
					_ = membership.Check(c, step.Step, p)
				}
			})
		}
		if wg.Wait(); !slices.Equal(before, c.Members[:cap(c.Members)]) {
			t.Fatalf("seed %d: the members, or the room behind them, were changed: %s", seed, cmp.Diff(before, c.Members[:cap(c.Members)]))
		}
	}
}

func FuzzJSONForm(f *testing.F) {
	for seed := range uint64(8) {
		c, g, p := randomInput(rand.New(rand.NewPCG(seed, 1)))
		text, _ := json.Marshal(jsonForm{c, g, p})
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var in jsonForm
		if json.Unmarshal(text, &in) != nil {
			return
		}
		if d, err := membership.Next(in.Cluster, in.Goal, in.Policy); err == nil && d.Verdict == membership.Act {
			if err := membership.Check(in.Cluster, d.Step, in.Policy); err != nil {
				t.Errorf("Check refuses %s: %v", d.Step, err)
			}
		}
	})
}
