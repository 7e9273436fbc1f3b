package membership

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/quorum"
)

// Zen2 returns the rule set of OpenSearch, and of Elasticsearch from 7.8 on, with auto-shrink left on.
//
// A [Voter] is a manager-eligible node. The engine picks an odd number of them to vote; report its committed choice in
// [Member.Vote]. A node joins by starting. It leaves by a drain, a voting exclusion and a stop, and the exclusion is
// then cleared. There is no transfer: a manager that is excluded hands over by itself. Voters get a new revision
// after every [DataOnly] member.
func Zen2() Engine {
	return Engine{
		Name:              "zen2",
		Quorum:            func(c Cluster) quorum.Rule { return quorum.MajorityOf(zen2Voters(c)...) },
		HasRole:           hasDataNodes,
		Join:              joinByStarting,
		Leave:             zen2Leave,
		Refuse:            zen2Refuse,
		React:             zen2React,
		MayFollow:         zen2MayFollow,
		DataNeverVotes:    true,
		DropsDead:         true,
		VotersUpgradeLast: true,
	}
}

// zen2Leave excludes even a spare, which could be given a vote at any moment. A clean stop does not give one up.
func zen2Leave(m Member) Op {
	if m.Role == Voter && !m.Excluded {
		return OpExclude
	}
	return OpStop
}

func zen2Refuse(c Cluster, op Op, i int) *Refusal {
	if op == OpClear {
		return nil
	}
	m := &c.Members[i]
	switch {
	case op == OpDrain && strings.Contains(m.Name, "*"):
		return &Refusal{Verdict: Blocked, Reason: ReasonEngineWouldRefuse,
			Message: "the allocation setting would read the name " + m.Name + " as a wildcard. Drain it by hand."}
	case op == OpExclude && zen2IsLastVoter(c, i):
		return &Refusal{Verdict: Blocked, Reason: ReasonLastMember,
			Message: "no other voter is up to take the vote of " + m.label() + ". Add one to the goal."}
	case op == OpStop && (m.leads() || slices.Contains(zen2Voters(c), i)):
		// A repeated exclusion answers 200 while the node still votes, so only the configuration is proof.
		return &Refusal{Verdict: Wait, Reason: ReasonEngineBusy, Message: m.label() + " is excluded, and has yet to give up its vote."}
	}
	return refuseLastHolder(c, op, i)
}

// zen2IsLastVoter reports whether member i has a vote, or could be given one, and no other node could take it.
func zen2IsLastVoter(c Cluster, i int) bool {
	m := &c.Members[i]
	mayVote := m.Health == Up || slices.Contains(zen2Voters(c), i)
	return mayVote && !anyMember(c.Members, func(o *Member) bool { return o.isUpVoter() && !o.Excluded && o.ID != m.ID })
}

// zen2Voters returns the positions of the voting configuration. If none is reported, it is the one that the engine
// settles on when every eligible node has joined.
func zen2Voters(c Cluster) []int {
	var counted []int
	reported := false
	for i := range c.Members {
		if m := &c.Members[i]; m.Role == Voter && m.Vote != "" {
			reported = true
			if m.Vote == VoteCounted {
				counted = append(counted, i)
			}
		}
	}
	if reported {
		return counted
	}
	eligible := zen2Ranked(c, func(*Member) bool { return true })
	return eligible[:roundDownToOdd(len(eligible))]
}

// zen2Ranked returns the eligible nodes that pass the filter, in the order in which the engine gives out votes.
func zen2Ranked(c Cluster, filter func(*Member) bool) []int {
	var ranked []int
	for i := range c.Members {
		if m := &c.Members[i]; m.Role == Voter && !m.Excluded && filter(m) {
			ranked = append(ranked, i)
		}
	}
	slices.SortFunc(ranked, func(i, j int) int {
		a, b := &c.Members[i], &c.Members[j]
		return cmp.Or(first(a.Leader, b.Leader), first(a.Health == Up, b.Health == Up),
			first(a.Vote == VoteCounted, b.Vote == VoteCounted), cmp.Compare(a.ID, b.ID))
	})
	return ranked
}

// zen2React reconfigures as the elected manager does, and elects another if that one has lost its vote or its life.
func zen2React(c Cluster) []Cluster {
	voters := zen2Voters(c)
	if !hasLiveMajority(c, voters) {
		return nil
	}
	c.Members = slices.Clone(c.Members)
	setVotes(c, voters)
	for i := range c.Members {
		c.Members[i].Leader = c.Members[i].leads()
	}
	candidates := zen2Ranked(c, func(m *Member) bool { return m.Health == Up || m.Vote == VoteCounted })
	live, sitting := 0, 0
	for _, i := range candidates {
		live += count(c.Members[i].Health == Up)
		sitting += count(c.Members[i].Vote == VoteCounted)
	}
	floor := 1
	if sitting >= 3 {
		floor = 3
	}
	if next := candidates[:min(max(roundDownToOdd(live), floor), len(candidates))]; hasLiveMajority(c, next) {
		setVotes(c, next)
		for i := range c.Members {
			c.Members[i].Leader = i == next[0]
		}
	}
	return []Cluster{c}
}

func setVotes(c Cluster, voters []int) {
	for i := range c.Members {
		if c.Members[i].Role == Voter {
			c.Members[i].Vote = VoteSpare
		}
	}
	for _, i := range voters {
		c.Members[i].Vote = VoteCounted
	}
}

func hasLiveMajority(c Cluster, voters []int) bool {
	return marginUnder(quorum.MajorityOf(voters...), c.Members) >= 0
}

func roundDownToOdd(n int) int { return max(n-1+n%2, 0) }
