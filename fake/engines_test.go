package fake_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

func (b bed) votes() int {
	return len(slices.DeleteFunc(b.Members(), func(m membership.Member) bool { return m.Vote != membership.VoteCounted }))
}

func (b bed) apply(op membership.Op, name string) error {
	return b.Driver().Apply(b.t.Context(), membership.Step{Op: op, Member: name, ID: b.member(name).ID}, quorate.View{Authoritative: true})
}

// follower returns a voter that does not lead.
func (b bed) follower() string {
	members := b.Members()
	return members[slices.IndexFunc(members, func(m membership.Member) bool {
		return m.Role == membership.Voter && m.Health == membership.Up && !m.Leader
	})].Name
}

func TestZen2PicksAnOddNumberOfVoters(t *testing.T) {
	for n, want := range map[int]int{1: 1, 2: 1, 3: 3, 4: 3, 5: 5} {
		b := running(t, fake.Config{Engine: fake.Zen2}, numbered("m", n)...)
		b.holds(b.votes() == want, strconv.Itoa(want)+" votes")
	}
}

func TestZen2KeepsTheVoteOfAStoppedNode(t *testing.T) {
	b := running(t, fake.Config{Engine: fake.Zen2}, "a", "b", "c")
	b.is(b.Host().Stop(t.Context(), b.follower()), nil)
	b.holds(b.votes() == 3 && b.HasQuorum(), "two of three vote")
	b.is(b.Host().Stop(t.Context(), b.follower()), nil)
	b.broke(fake.KeepQuorum)
}

func TestZen2ExclusionLeavesOneVoter(t *testing.T) {
	b := running(t, fake.Config{Engine: fake.Zen2}, "a", "b", "c")
	old := b.leader()
	b.is(b.apply(membership.OpExclude, old), nil)
	b.holds(b.votes() == 1 && b.leader() != old, "another leads, and alone votes")
	b.is(b.apply(membership.OpClear, ""), nil)
	b.holds(b.votes() == 3, "all vote again")
}

func TestZen2FoundsAgainFromItsList(t *testing.T) {
	b := running(t, fake.Config{Engine: fake.Zen2}, "a", "b", "c")
	b.Wipe("a")
	b.start("a", bootstrap.Settings{Action: bootstrap.Found, Founders: []string{"a", "b", "c"}})
	b.holds(b.Err() == nil && b.member("a").Vote == membership.VoteCounted, "it has joined, and taken its old seat")
	b.Wipe("a")
	b.start("a", bootstrap.Settings{Action: bootstrap.Found, Founders: []string{"a"}})
	b.broke(fake.OneCluster)
}

func TestDrainTakesTimeAndRoom(t *testing.T) {
	for _, engine := range []fake.Engine{fake.Zen2, fake.AIStore} {
		b := running(t, fake.Config{Engine: engine}, "a", "data0", "data1")
		b.Write(1)
		b.is(b.apply(membership.OpDrain, "data0"), nil)
		b.holds(b.member("data0").Drain == membership.Draining, "it is draining")
		b.Advance(time.Minute)
		b.holds(b.member("data0").Drain == membership.Drained, "it is drained")
		b.is(b.Host().Delete(t.Context(), "data0"), nil)
		b.is(b.apply(membership.OpDrain, "data1"), nil)
		b.Advance(time.Minute)
		b.holds(b.Err() == nil && b.member("data1").Drain == membership.DrainStuck, "the last cannot be drained")
		b.is(b.Host().Delete(t.Context(), "data1"), nil)
		b.broke(fake.KeepWrites)
	}
}

// These are the five elections that were recorded on AIStore 5.0.
func TestAIStoreElections(t *testing.T) {
	for _, test := range []struct {
		proxies, targets              int
		maintenance, bystander, elect bool
	}{{3, 1, false, false, true}, {2, 2, false, false, true}, {2, 1, false, false, false}, {3, 1, true, false, false}, {3, 1, false, true, false}} {
		b := running(t, fake.Config{Engine: fake.AIStore}, append(numbered("p", test.proxies), numbered("data", test.targets)...)...)
		if test.maintenance {
			b.is(b.apply(membership.OpDrain, "data0"), nil)
		}
		if test.bystander {
			b.Crash(b.follower())
		}
		b.Crash(b.leader())
		b.Advance(2 * time.Minute)
		if elected := b.leader() != ""; elected != test.elect {
			t.Errorf("%+v: elected is %t", test, elected)
		}
	}
}

func TestAIStoreHandsOverOnlyIfAllAnswer(t *testing.T) {
	b := running(t, fake.Config{Engine: fake.AIStore}, "a", "b", "c", "data0")
	b.holds(b.apply(membership.OpRemove, "a") != nil, "the primary is not removed")
	b.Crash("c")
	b.holds(b.apply(membership.OpTransfer, "b") != nil, "a dead bystander stops the handover")
	b.Advance(time.Minute)
	b.is(b.apply(membership.OpTransfer, "b"), nil)
	b.is(b.apply(membership.OpRemove, "a"), nil)
	b.holds(len(b.Members()) == 2 && b.leader() == "b", "b and the target are left")
}
