package membership_test

import (
	"math/bits"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/quorate-go/quorate/membership"
)

// aistoreSurvives counts the votes one by one, with the members in the set dead.
func aistoreSurvives(members []membership.Member, dead uint) bool {
	candidate := -1
	for i, m := range members {
		if m.Leader && dead&(1<<i) == 0 {
			return true
		}
		if m.Role == membership.Voter && !m.Leader && m.Vote != membership.VoteSpare && m.Rank != membership.Unelectable &&
			(candidate < 0 || m.Rank > members[candidate].Rank) {
			candidate = i
		}
	}
	yes, no := 0, 0
	for i, m := range members {
		switch {
		case i == candidate || m.Vote == membership.VoteSpare:
		case dead&(1<<i) == 0:
			yes++
		default:
			no++
		}
	}
	return candidate >= 0 && dead&(1<<candidate) == 0 && yes > no
}

func TestAIStoreMarginIsTheFewestFailuresThatEndIt(t *testing.T) {
	runs := 2000
	if os.Getenv("QUORATE_LONG") == "1" {
		runs = 200_000
	}
	for seed := range uint64(runs) {
		r := rand.New(rand.NewPCG(seed, 0))
		var c membership.Cluster
		var down uint
		for i, rank := range r.Perm(1 + r.IntN(8)) {
			m := membership.Member{Name: strconv.Itoa(i), ID: strconv.Itoa(i), Role: membership.Voter, Health: membership.Up, Leader: i == 0, Rank: uint64(rank)}
			if i > 0 && r.IntN(2) == 0 {
				m.Role = membership.DataOnly
			}
			if i > 0 && r.IntN(6) == 0 {
				m.Vote = membership.VoteSpare
			}
			if r.IntN(8) == 0 {
				m.Rank = membership.Unelectable
			}
			if r.IntN(5) == 0 {
				m.Health, down = membership.Down, down|1<<i
			}
			c.Members = append(c.Members, m)
		}
		want := len(c.Members)
		for more := range uint(1) << len(c.Members) {
			if !aistoreSurvives(c.Members, down|more) {
				want = min(want, bits.OnesCount(more)-1)
			}
		}
		if got, err := membership.Margin(c, membership.Policy{Engine: membership.AIStore()}); err != nil || max(got, -1) != want {
			t.Fatalf("seed %d: the margin is %d (%v), want %d, of %+v", seed, got, err, want, c.Members)
		}
	}
}

func TestAIStorePlans(t *testing.T) {
	checkPlans(t, membership.AIStore(), []planCase{
		{"the primary leaves", "a leads, b, x data", "b, x data", "transfer b 0, remove a 0, delete a 0, done GoalReached"},
		{"the only proxy is swapped", "a leads, x data", "b, x data", "start b 0, transfer b 0, remove a 0, delete a 0, done GoalReached"},
		{"an update", "a leads old, b old, x data old", "a, b, x data", "restart x 0, restart b 0, transfer b 0, restart a 0, done GoalReached"},
		{"an update of the only proxy", "a leads old, x data", "a, x data", "blocked DowntimeRequired"},
		{"a target leaves", "a leads, b, x data, y data", "a, b, x data", "drain y 0, remove y 0, delete y 0, done GoalReached"},
		{"the last target", "a leads, x data", "a", "blocked LastMember"},
		{"the last target, wiped", "a leads, x data wiped", "a", "blocked LastMember"},
		{"the last target is swapped", "a leads, x data", "a, y data", "start y 0, drain x 0, remove x 0, delete x 0, done GoalReached"},
		{"a dead target", "a leads, x data, y data down", "a, x data", "wait MemberNotUp"},
		{"a dead target that is out of the map", "a leads, x data, y data down spare", "a, x data", "blocked DrainStuck"},
		{"a dead target that was drained", "a leads, x data, y data down spare drained", "a, x data", "remove y 0, delete y 0, done GoalReached"},
		{"a drain is called off", "a leads, b, x data, y data spare drained", "a, b, x data, y data", "undrain y 0, done GoalReached"},
		{"growth beside a dead proxy", "a down spare, b leads, x data, y data", "a, b, c, x data, y data", "start c 0, wait MemberNotUp"},
		{"no election can succeed", "a leads down, b, x data", "a, b, c, x data", "wait NoQuorum"},
		{"an election is under way", "a leads down, b, x data, y data", "b, x data, y data", "wait EngineBusy"},
	})
}

func TestAIStoreGuards(t *testing.T) {
	const four = "a leads, b, x data, y data"
	checkGuards(t, membership.AIStore(), []guardCase{
		{"a leads, b rank2, c rank1, x data, y data", "remove a", membership.ReasonLeaderMustHandOver},
		{four, "restart a", membership.ReasonLeaderMustHandOver},
		{four, "remove y", membership.ReasonDraining},
		{four, "transfer b", ""},
		{four, "transfer x", membership.ReasonNotApplicable},
		{"a leads, b spare drained, x data", "transfer b", membership.ReasonNotApplicable},
		{four + ", z data down", "transfer b", membership.ReasonEngineWouldRefuse},
		{four + ", z data down spare", "transfer b", ""},
		{four + ", z data down", "drain y", membership.ReasonMemberNotUp},
		{four + ", z data lagging", "drain z", membership.ReasonMemberNotUp},
		{"a leads, x data spare drained, y data", "drain y", membership.ReasonLastMember},
	})
	busy := sketch(four)
	busy.Busy = "a rebalance is running"
	for _, op := range []membership.Op{membership.OpRemove, membership.OpRestart, membership.OpTransfer} {
		if err := membership.Check(busy, membership.Step{Op: op, Member: "b"}, membership.Policy{Engine: membership.AIStore()}); err == nil {
			t.Errorf("%s is accepted during a rebalance", op)
		}
	}
}
