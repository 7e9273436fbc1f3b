package quorum_test

import (
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	raft "go.etcd.io/raft/v3/quorum"

	"github.com/quorate-go/quorate/quorum"
)

func rounds(n int) int {
	if os.Getenv("QUORATE_LONG") != "" {
		return 100 * n
	}
	return n
}

func TestSizes(t *testing.T) {
	for voters, want := range map[int][2]int{1: {1, 0}, 2: {2, 0}, 3: {2, 1}, 4: {3, 1}, 5: {3, 2}, 7: {4, 3}} {
		majority, _ := quorum.Majority(voters)
		tolerance, _ := quorum.Tolerance(voters)
		if got := [2]int{majority, tolerance}; got != want {
			t.Errorf("%d voters: majority and tolerance are %v, want %v", voters, got, want)
		}
	}
	for sizes, want := range map[[2]int]int{{3, 3}: 2, {2, 3}: 2, {4, 5}: 3, {3, 5}: 3, {5, 3}: 3, {0, 1}: 1} {
		if got, err := quorum.DisruptionFloor(sizes[0], sizes[1]); got != want || err != nil {
			t.Errorf("DisruptionFloor%v = %d, %v, want %d", sizes, got, err, want)
		}
	}
	second := func(_ int, err error) error { return err }
	for i, err := range []error{second(quorum.Majority(0)), second(quorum.Tolerance(-1)), second(quorum.DisruptionFloor(-1, 3)), second(quorum.DisruptionFloor(3, 0))} {
		if !errors.Is(err, quorum.ErrSize) {
			t.Errorf("bad size %d: %v", i, err)
		}
	}
}

func TestBadRulesNeverHoldAndSayWhy(t *testing.T) {
	members := []quorum.Member{{State: quorum.Up}, {State: quorum.Up}}
	for want, rule := range map[string]quorum.Rule{
		"zero Rule":         {},
		"need is 0":         quorum.AtLeast(0, 0, 1),
		"-1 is negative":    quorum.AtLeast(1, 0, -1),
		"0 is given twice":  quorum.MajorityOf(0, 0, 1),
		"70 is given twice": quorum.AtLeast(1, 0, 70, 70),
		"at least one rule": quorum.All(),
		"never holds":       quorum.Any(quorum.AtLeast(1, 0), quorum.Rule{}),
		"position 5":        quorum.AtLeast(2, 0, 5),
	} {
		if err := rule.Validate(2); err == nil || !strings.Contains(err.Error(), want) || rule.Margin(members) >= 0 || rule.WeakestZone(members).Survives() {
			t.Errorf("%s: error %v, margin %d", want, err, rule.Margin(members))
		}
	}
	if quorum.MajorityOf().Margin(members) >= 0 {
		t.Error("an empty configuration wins")
	}
}

func randomMembers(r *rand.Rand, n int) []quorum.Member {
	members := make([]quorum.Member, n)
	for i := range members {
		members[i] = quorum.Member{State: []quorum.State{quorum.Up, quorum.Up, quorum.Up, quorum.Down, quorum.Unknown}[r.IntN(5)], Zone: fmt.Sprint("z", r.IntN(3))}
	}
	return members
}

func TestAgreesWithRaft(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	outcomes := map[raft.VoteResult]quorum.Status{raft.VoteWon: quorum.Held, raft.VoteLost: quorum.Lost, raft.VotePending: quorum.Uncertain}
	for range rounds(2000) {
		n, offset := 1+r.IntN(8), 60*r.IntN(2) // with the offset, positions lie on both sides of 64
		members := append(make([]quorum.Member, offset), randomMembers(r, n)...)
		var joint raft.JointConfig
		var halves []quorum.Rule
		for half := range 1 + r.IntN(2) {
			positions := r.Perm(n)[:1+r.IntN(n)]
			joint[half] = raft.MajorityConfig{}
			for k := range positions {
				positions[k] += offset
				joint[half][uint64(positions[k])] = struct{}{}
			}
			halves = append(halves, quorum.MajorityOf(positions...))
		}
		rule := halves[0]
		if len(halves) == 2 {
			rule = quorum.All(halves...)
		}
		vote := func(failed func(i int) bool) raft.VoteResult {
			votes := map[uint64]bool{}
			for i, m := range members {
				if m.State != quorum.Unknown {
					votes[uint64(i)] = m.State == quorum.Up && !failed(i)
				}
			}
			return joint.VoteResult(votes)
		}
		if got, want := rule.Status(members), outcomes[vote(func(int) bool { return false })]; got != want {
			t.Fatalf("%v of %v: %s, and raft says %s", joint, members, got, want)
		}
		fewest := fewestFailures(n, func(failed uint) bool {
			return vote(func(i int) bool { return i >= offset && failed&(1<<(i-offset)) != 0 }) == raft.VoteWon
		})
		if got := max(rule.Margin(members), -1); got != fewest-1 {
			t.Fatalf("%v of %v: margin %d, and raft loses after %d failures", joint, members, got, fewest)
		}
		survives := true
		for _, zone := range []string{"z0", "z1", "z2"} {
			survives = survives && vote(func(i int) bool { return members[i].Zone == zone }) == raft.VoteWon
		}
		weak := rule.WeakestZone(members)
		if weak.Survives() != survives || weak.Survives() != (vote(func(i int) bool { return members[i].Zone == weak.Zone }) == raft.VoteWon) {
			t.Fatalf("%v of %v: weakest zone %+v, and raft survives any: %v", joint, members, weak, survives)
		}
	}
}

func fewestFailures(n int, holds func(failed uint) bool) int {
	fewest := n + 1
	for failed := range uint(1) << n {
		if bits.OnesCount(failed) < fewest && !holds(failed) {
			fewest = bits.OnesCount(failed)
		}
	}
	return fewest
}

// randomRule returns a rule together with a plain reading of it.
func randomRule(r *rand.Rand, n, depth int) (quorum.Rule, func(up uint) bool) {
	if depth == 0 || r.IntN(3) == 0 {
		positions, mask := r.Perm(n)[:1+r.IntN(min(n, 4))], uint(0)
		for _, p := range positions {
			mask |= 1 << p
		}
		need := 1 + r.IntN(len(positions))
		return quorum.AtLeast(need, positions...), func(up uint) bool { return bits.OnesCount(up&mask) >= need }
	}
	a, holdsA := randomRule(r, n, depth-1)
	b, holdsB := randomRule(r, n, depth-1)
	if r.IntN(2) == 0 {
		return quorum.All(a, b), func(up uint) bool { return holdsA(up) && holdsB(up) }
	}
	return quorum.Any(a, b), func(up uint) bool { return holdsA(up) || holdsB(up) }
}

func TestMarginOfAnyRuleAgreesWithBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for round := range rounds(2000) {
		n := 1 + r.IntN(8)
		members := randomMembers(r, n)
		rule, holds := randomRule(r, n, 3)
		var up uint
		for i, m := range members {
			if m.State == quorum.Up {
				up |= 1 << i
			}
		}
		want := fewestFailures(n, func(failed uint) bool { return holds(up &^ failed) }) - 1
		if got := rule.MarginFunc(func(i int) bool { return members[i].State == quorum.Up }); got != rule.Margin(members) || rule.MarginFunc(nil) >= 0 {
			t.Fatalf("MarginFunc gives %d, and %d for nil; Margin gives %d", got, rule.MarginFunc(nil), rule.Margin(members))
		}
		if got := max(rule.Margin(members), -1); got != want || rule.Validate(n) != nil {
			t.Fatalf("round %d: margin %d, want %d; %v", round, got, want, rule.Validate(n))
		}
	}
}

func TestMarginDoesNotAllocate(t *testing.T) {
	members := randomMembers(rand.New(rand.NewPCG(5, 6)), 5)
	if n := testing.AllocsPerRun(10, func() { quorum.MajorityOf(0, 1, 2, 3, 4).Margin(members) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

var sink int

func BenchmarkMargin(b *testing.B) {
	for _, n := range []int{3, 5, 7} {
		members, positions, config, votes := make([]quorum.Member, n), make([]int, n), raft.MajorityConfig{}, map[uint64]bool{}
		for i := range n {
			members[i].State, positions[i], config[uint64(i+1)], votes[uint64(i+1)] = quorum.Up, i, struct{}{}, true
		}
		members[1].State, votes[2] = quorum.Down, false
		rule := quorum.MajorityOf(positions...)
		b.Run(fmt.Sprint(n, "/ours"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				sink += rule.Margin(members)
			}
		})
		b.Run(fmt.Sprint(n, "/bare"), func(b *testing.B) {
			for b.Loop() {
				sink += int(config.VoteResult(votes))
			}
		})
	}
}

// nested returns so many Any, each inside the next, over 16 members.
func nested(depth int) quorum.Rule {
	rule := quorum.MajorityOf(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
	for i := range depth {
		rule = quorum.Any(rule, quorum.AtLeast(3, i%16, (i+1)%16, (i+2)%16))
	}
	return rule
}

func allUp(int) bool { return true }

// Every run of three around a ring of 16 is broken by 6 failures, and the majority by 8, which can do both.
func TestNestedAlternativesHaveAnExactMargin(t *testing.T) {
	if margin := nested(80).MarginFunc(allUp); margin != 7 {
		t.Errorf("the margin is %d", margin)
	}
}

func TestARuleThatDoublesAtEveryLevelIsRefused(t *testing.T) {
	rule := quorum.MajorityOf(0, 1, 2)
	for range 80 {
		rule = quorum.Any(rule, rule)
	}
	if err := rule.Validate(3); err == nil || !strings.Contains(err.Error(), "limit") || rule.MarginFunc(allUp) >= 0 {
		t.Errorf("got %v", err)
	}
}

func BenchmarkNestedAny(b *testing.B) {
	rule := nested(80)
	for b.Loop() {
		rule.MarginFunc(allUp)
	}
}
