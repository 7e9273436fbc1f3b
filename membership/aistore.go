package membership

import (
	"cmp"
	"math"
	"slices"

	"github.com/quorate-go/quorate/quorum"
)

// Unelectable is the [Member.Rank] of a voter that cannot take the lead, such as an AIStore proxy that is non-electable.
const Unelectable uint64 = math.MaxUint64

// AIStore returns the rule set of AIStore. A [Voter] is a proxy, the leader is the primary, and a target is [DataOnly].
//
// The cluster works while its primary is up or another can be elected, and the margin counts the failures that it
// takes to end both. Report each proxy's id_digest as [Member.Rank], and [VoteSpare] for a node that is in maintenance
// or has dropped out of the map. Maintenance is also a drain, which for a proxy is [Drained] at once. Keep Leader set on
// a dead primary for as long as the map names it.
func AIStore() Engine {
	return Engine{
		Name:    "aistore",
		Quorum:  aistoreQuorum,
		HasRole: hasDataNodes,
		Join:    joinByStarting,
		Leave:   func(Member) Op { return OpRemove },
		HandOver: func(heir Member) Op {
			if !active(&heir) {
				return ""
			}
			return OpTransfer
		},
		Refuse:       aistoreRefuse,
		React:        aistoreReact,
		DropsDead:    true,
		OneRebalance: true,
		MaxFounders:  1,
	}
}

// active reports whether a node takes part in elections: it is in the map, and not in maintenance.
func active(m *Member) bool { return m.inCluster() && m.Vote != VoteSpare && m.Drain == NotDraining }

func aistoreQuorum(c Cluster) quorum.Rule {
	election, _ := aistoreElection(c)
	primary := slices.IndexFunc(c.Members, func(m Member) bool { return m.Leader })
	if primary < 0 {
		return election
	}
	return quorum.Any(quorum.AtLeast(1, primary), election)
}

// aistoreElection returns the rule under which a new primary can be elected, and who would stand.
//
// The candidate polls every other active node, targets included. It has no vote itself, and silence, the old
// primary's too, is a no. Voters accept only the proxy of the highest rank; where ranks do not tell which that is,
// all that it could be must be up.
func aistoreElection(c Cluster) (quorum.Rule, []int) {
	var others, candidates []int
	nodes := 0
	for i := range c.Members {
		m := &c.Members[i]
		nodes += count(active(m))
		if !active(m) || m.Leader {
			continue
		}
		others = append(others, i)
		switch {
		case m.Role != Voter || m.Rank == Unelectable:
		case len(candidates) == 0 || m.Rank > c.Members[candidates[0]].Rank:
			candidates = append(candidates[:0], i)
		case m.Rank == c.Members[candidates[0]].Rank:
			candidates = append(candidates, i)
		}
	}
	yes := max(nodes-1, 0)/2 + 1
	return quorum.All(quorum.AtLeast(max(len(candidates), 1), candidates...), quorum.AtLeast(yes+1, others...)), candidates
}

func aistoreRefuse(c Cluster, op Op, i int) *Refusal {
	if op == OpClear || op.OnHost() && c.Members[i].inCluster() {
		return nil
	}
	var primary, silent *Member
	for j := range c.Members {
		switch m := &c.Members[j]; {
		case m.leads():
			primary = m
		case active(m) && m.Health != Up:
			silent = lower(silent, m)
		}
	}
	switch {
	case primary == nil:
		return wait(ReasonEngineBusy, "there is no live primary, and the election has yet to end.")
	case c.Busy != "" && !op.OnHost():
		return &Refusal{Verdict: Wait, Reason: ReasonEngineBusy, Message: "AIStore takes no change now: " + c.Busy + "."}
	case op == OpTransfer && silent != nil:
		return &Refusal{Verdict: Wait, Reason: ReasonEngineWouldRefuse,
			Message: "AIStore hands over only if every node in its map answers, and " + silent.condition() + "."}
	}
	return cmp.Or(refuseLastTarget(c, op, i), refuseLastHolder(c, op, i), refuseBlindDrain(c, op, i))
}

// refuseBlindDrain lets a rebalance start only when every target can take part. A target sends its objects itself, so
// one that is dead moves nothing, however the rebalance ends.
func refuseBlindDrain(c Cluster, op Op, i int) *Refusal {
	if op != OpDrain {
		return nil
	}
	m := &c.Members[i]
	if droppedOut := m.Health == Down && m.Vote == VoteSpare; droppedOut && !m.isBeingRestarted() {
		return blocked(ReasonDrainStuck, "the data of "+m.label()+" cannot be moved, because it has dropped out of the map. "+
			"Bring it back, or give its data up by deleting its disk.")
	}
	var silent *Member
	for j := range c.Members {
		o := &c.Members[j]
		if takesPart := j == i || o.Role == DataOnly && active(o); takesPart && o.Health != Up {
			silent = lower(silent, o)
		}
	}
	if silent == nil {
		return nil
	}
	return wait(ReasonMemberNotUp, doing(op, m)+" must wait, because a rebalance needs every target, and "+silent.condition()+".")
}

// refuseLastTarget keeps even a wiped target in the map while it is the only one: AIStore would accept its removal.
func refuseLastTarget(c Cluster, op Op, i int) *Refusal {
	m := &c.Members[i]
	if op != OpRemove || m.Role != DataOnly {
		return nil
	}
	droppedOut := m.Vote == VoteSpare && m.Health != Up
	if droppedOut || anyMember(c.Members, func(o *Member) bool { return o.Role == DataOnly && o.ID != m.ID }) {
		return nil
	}
	return &Refusal{Verdict: Blocked, Reason: ReasonLastMember, Message: m.label() + " is the last target. Keep it, or add another to the goal."}
}

// aistoreReact puts nodes that are up back into the map, and elects a primary if there is none and it can.
func aistoreReact(c Cluster) []Cluster {
	c.Members = slices.Clone(c.Members)
	led := false
	for i := range c.Members {
		m := &c.Members[i]
		led = led || m.leads()
		if m.inCluster() && m.Health == Up && m.Drain == NotDraining {
			m.Vote = VoteCounted
		}
	}
	if election, candidates := aistoreElection(c); !led && marginUnder(election, c.Members) >= 0 {
		winner := slices.MinFunc(candidates, func(i, j int) int { return compareMembers(&c.Members[i], &c.Members[j]) })
		for i := range c.Members {
			if m := &c.Members[i]; m.Leader {
				m.Leader, m.Vote = false, VoteSpare
			}
		}
		c.Members[winner].Leader = true
	}
	return []Cluster{c}
}
