package membership

import (
	"fmt"

	"github.com/quorate-go/quorate/quorum"
)

// Etcd returns the rule set of Raft as etcd runs it, from 3.6.11 and 3.5.30 on. A newcomer is added as a learner,
// started and promoted, and the leader hands over by a transfer. It goes up one minor version at a time, and never down.
func Etcd() Engine {
	return Engine{
		Name:           "etcd",
		Quorum:         raftQuorum,
		HasRole:        func(r Role) bool { return r == Learner },
		Join:           raftJoin,
		Leave:          func(Member) Op { return OpRemove },
		HandOver:       raftHandOver,
		Refuse:         func(c Cluster, op Op, _ int) *Refusal { return etcdRefuse(c, op, false) },
		MayFollow:      etcdMayFollow,
		ListsAddresses: true,
	}
}

// EtcdStrict is [Etcd] for servers before 3.6.11 and 3.5.30, which add nobody unless every voter is connected.
func EtcdStrict() Engine {
	e := Etcd()
	e.Name = "etcd-strict"
	e.Refuse = func(c Cluster, op Op, _ int) *Refusal { return etcdRefuse(c, op, true) }
	return e
}

func raftQuorum(c Cluster) quorum.Rule {
	var voters []int
	for i := range c.Members {
		if c.Members[i].Role == Voter {
			voters = append(voters, i)
		}
	}
	return quorum.MajorityOf(voters...)
}

func raftHandOver(heir Member) Op {
	if heir.Rank == Unelectable {
		return ""
	}
	return OpTransfer
}

func raftJoin(m Member, want Role) Op {
	switch {
	case m.Role == None:
		return OpAdd
	case m.Role == Learner && want == Voter:
		return OpPromote
	}
	return ""
}

// etcdRefuse holds etcd's rules for an add. Its rules for the other calls are weaker than the planner's own.
func etcdRefuse(c Cluster, op Op, strict bool) *Refusal {
	if op != OpAdd {
		return nil
	}
	var voters, up, learners int
	var learner, missing *Member
	for i := range c.Members {
		switch m := &c.Members[i]; {
		case m.Role == Learner:
			learners++
			learner = lower(learner, m)
		case m.Role == Voter && m.Health == Up:
			voters++
			up++
		case m.Role == Voter:
			voters++
			missing = lower(missing, m)
		}
	}
	// etcd judges even a learner by the majority that the cluster would need with one voter more.
	need := (voters+1)/2 + 1
	if strict {
		need = voters
	}
	if missing != nil && up < need {
		return &Refusal{Verdict: Wait, Reason: ReasonEngineWouldRefuse, Message: fmt.Sprintf(
			"etcd adds nobody while %d of %d voters are up, and %s. Bring it back, or replace it.", up, voters, missing.condition())}
	}
	if limit := max(c.MaxLearners, 1); learners >= limit {
		return &Refusal{Verdict: Blocked, Reason: ReasonTooManyLearners, Message: fmt.Sprintf(
			"etcd allows %d learner(s), and %s is one. Drop it from the goal, or raise --max-learners.", limit, learner.label())}
	}
	return nil
}
