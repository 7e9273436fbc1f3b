package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/quorum"
)

func wantBroken(t *testing.T, err error, r rule) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), string(r)) {
		t.Errorf("got %v, want it to have broken %q", err, r)
	}
}

func TestOurEnginesConform(t *testing.T) {
	engines := []membership.Engine{membership.Etcd(), membership.EtcdStrict(), membership.Zen2(), membership.AIStore()}
	for n := range 8 {
		engines = append(engines, membership.Majority("plain", membership.Traits{Learners: n&1 != 0, StartsFirst: n&2 != 0, Transfers: n&4 != 0}))
	}
	for i, e := range engines {
		if err := CheckEngine(e); err != nil {
			t.Error(i, e.Name, err)
		}
	}
}

func TestAFaultyEngineBreaksItsRule(t *testing.T) {
	type (
		engine  = membership.Engine
		cluster = membership.Cluster
		member  = membership.Member
		op      = membership.Op
	)
	majorityOf := func(counts func(int, member) bool) func(cluster) quorum.Rule {
		return func(c cluster) quorum.Rule {
			var voters []int
			for i, m := range c.Members {
				if counts(i, m) {
					voters = append(voters, i)
				}
			}
			return quorum.MajorityOf(voters...)
		}
	}
	sound := membership.Etcd().Quorum
	var kept []member
	for _, test := range []struct {
		rule  rule
		spoil func(*engine)
	}{
		{isComplete, func(e *engine) { e.Leave = nil }},
		{isComplete, func(e *engine) { *e = engine{} }},
		{hasOwnName, func(e *engine) { e.Name = "etcd" }},
		{isPure, func(e *engine) {
			e.Quorum = func(c cluster) quorum.Rule { slices.Reverse(c.Members); return sound(c) }
		}},
		{isPure, func(e *engine) {
			e.Quorum = func(c cluster) quorum.Rule {
				if len(c.Members) != 1 || c.Members[0].Name != "m-0" {
					return sound(c)
				}
				if kept == nil {
					kept = c.Members
				}
				return sound(cluster{Members: kept})
			}
		}},
		{isPure, func(e *engine) { e.MayFollow = func(v []string, _ string) error { slices.Reverse(v); return nil } }},
		{ignoresOrder, func(e *engine) {
			e.Quorum = func(c cluster) quorum.Rule {
				first := slices.IndexFunc(c.Members, func(m member) bool { return m.Role == membership.Voter })
				return majorityOf(func(i int, _ member) bool { return i == first })(c)
			}
		}},
		{ruleIsValid, func(e *engine) { e.Quorum = func(cluster) quorum.Rule { return quorum.MajorityOf(0, 1, 2) } }},
		{ignoresExtras, func(e *engine) { e.Quorum = majorityOf(func(int, member) bool { return true }) }},
		{ignoresData, func(e *engine) {
			e.DataNeverVotes, e.Quorum = true, majorityOf(func(_ int, m member) bool { return m.Role != membership.None })
		}},
		{joinsInOrder, func(e *engine) { e.Join = func(member, membership.Role) op { return membership.OpRestart } }},
		{joinsInOrder, func(e *engine) { e.Join = func(member, membership.Role) op { return membership.OpAdd } }},
		{leavesInOrder, func(e *engine) { e.Leave = func(member) op { return membership.OpDelete } }},
		{leavesInOrder, func(e *engine) { e.Leave = func(member) op { return membership.OpExclude } }},
		{handsOver, func(e *engine) { e.HandOver = func(member) op { return membership.OpRestart } }},
		{refusesInWords, func(e *engine) {
			e.Refuse = func(cluster, op, int) *membership.Refusal { return &membership.Refusal{} }
		}},
		{refusesInWords, func(e *engine) {
			e.Refuse = func(c cluster, _ op, i int) *membership.Refusal { _ = c.Members[i]; return nil }
		}},
		{reactsInPlace, func(e *engine) { e.React = func(cluster) []cluster { return []cluster{{}} } }},
	} {
		e := membership.Majority("mine", membership.Traits{Learners: true})
		test.spoil(&e)
		wantBroken(t, CheckEngine(e), test.rule)
	}
}
