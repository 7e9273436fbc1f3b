package membership

import (
	"fmt"

	"github.com/quorate-go/quorate/quorum"
)

// Every question to the Engine goes through here. An answer that breaks its contract is kept in state.fault, and the
// call then returns that error in place of whatever was decided on it.

func (s *state) misanswered(function, problem string) {
	if s.fault == nil {
		s.fault = bad("policy.engine", s.policy.Engine.Name+"'s "+function+" "+problem)
	}
}

func (s *state) quorumOf(c *Cluster) quorum.Rule {
	rule := s.policy.Engine.Quorum(*c)
	if err := rule.Validate(len(c.Members)); err != nil {
		s.misanswered("Quorum", "returned a bad rule: "+err.Error())
	}
	return rule
}

func (s *state) join(m *Member, want Role) Op {
	op := s.policy.Engine.Join(*m, want)
	if !op.isAny("", OpAdd, OpStart, OpPromote) {
		s.misanswered("Join", fmt.Sprintf("returned %q, and must return add, start, promote or nothing", op))
		return ""
	}
	return op
}

func (s *state) leave(m *Member) Op {
	op := s.policy.Engine.Leave(*m)
	if op != OpExclude && !op.removes() {
		s.misanswered("Leave", fmt.Sprintf("returned %q, and must return exclude, remove or stop", op))
		return ""
	}
	return op
}

// handOver returns the op that makes heir the leader, or "" if there is none or it cannot lead.
func (s *state) handOver(heir *Member) Op {
	if s.policy.Engine.HandOver == nil || heir.Role != Voter || heir.Health != Up {
		return ""
	}
	op := s.policy.Engine.HandOver(*heir)
	if op != "" && op != OpTransfer {
		s.misanswered("HandOver", fmt.Sprintf("returned %q, and must return transfer or nothing", op))
		return ""
	}
	return op
}

func (s *state) refuse(c *Cluster, op Op, i int) *Refusal {
	if s.policy.Engine.Refuse == nil {
		return nil
	}
	r := s.policy.Engine.Refuse(*c, op, i)
	if r == nil {
		return nil
	}
	if !oneOf(r.Verdict, Wait, Blocked) || r.Reason == "" {
		s.misanswered("Refuse", fmt.Sprintf("returned the verdict %q and the reason %q, and must give wait or blocked, and a reason", r.Verdict, r.Reason))
	}
	return r
}

// react lets the engine respond to a change. It returns where c ends up, and the lowest margin on the way.
func (s *state) react(c Cluster) (Cluster, int) {
	lowest := s.marginOf(c)
	if s.policy.Engine.React != nil {
		for _, next := range s.policy.Engine.React(c) {
			if len(next.Members) != len(c.Members) {
				s.misanswered("React", fmt.Sprintf("returned %d members for %d", len(next.Members), len(c.Members)))
				break
			}
			c, lowest = next, min(lowest, s.marginOf(next))
		}
	}
	return c, lowest
}
