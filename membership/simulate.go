package membership

import (
	"slices"
)

// The guards weigh a step by carrying it out on a copy of the cluster.

func (s *state) copy() Cluster {
	c := s.c
	c.Members = slices.Clone(c.Members)
	return c
}

// land does to c what the step does at once, before the engine reacts. A step whose target has moved on does nothing.
func (s *state) land(c *Cluster, op Op, i int, role Role) {
	if op == OpClear {
		c.Leftovers = false
		for j := range c.Members {
			c.Members[j].Excluded = false
		}
		return
	}
	m := &c.Members[i]
	switch op {
	case OpAdd:
		if m.Role = role; s.policy.Engine.has(Learner) {
			m.Role = Learner
		}
	case OpAddVoter:
		if m.Role = Voter; m.Health == Up {
			m.Health = Lagging // a process that waits to be added has yet to catch up
		}
	case OpStart, OpRestart, OpDelete, OpRebuild:
		m.Health = Lagging
	case OpReaddress:
		// The only voter needs to be reached by nobody.
		if anyMember(c.Members, func(o *Member) bool { return o != m && o.Role == Voter }) {
			m.Health = Lagging
		}
	case OpSleep:
		m.Health = Absent
	case OpPromote:
		if m.Role == Learner {
			m.Role = Voter
		}
	case OpTransfer:
		if m.Role == Voter && m.Health == Up {
			for j := range c.Members {
				c.Members[j].Leader = j == i
			}
		}
	case OpDrain:
		m.Drain = Draining
	case OpUndrain:
		m.Drain = NotDraining
	case OpExclude:
		m.Excluded = m.inCluster()
	default:
		leavesDrainEntry := op == OpStop && m.Drain != NotDraining
		c.Leftovers = c.Leftovers || m.Excluded || leavesDrainEntry
		m.Role, m.Health, m.Leader, m.Vote, m.Excluded, m.Drain = None, Down, false, "", false, NotDraining
	}
}

// marginAfter returns the lowest margin that a step passes through.
func (s *state) marginAfter(op Op, i int, role Role) int {
	c, at := s.electorate(i)
	s.land(&c, op, at, role)
	_, lowest := s.react(c)
	return lowest
}

// electorate returns a copy of the cluster with member i and those that bear on quorum, and where i is in it.
func (s *state) electorate(i int) (c Cluster, at int) {
	if !s.policy.Engine.DataNeverVotes {
		return s.copy(), i
	}
	c, at = s.c, -1
	c.Members = nil
	for j := range s.c.Members {
		if j == i {
			at = len(c.Members)
		}
		if j == i || s.c.Members[j].Role != DataOnly {
			c.Members = append(c.Members, s.c.Members[j])
		}
	}
	return c, at
}

// restartIsOutage reports whether c, a copy that it may change, is too small to restart member i even in perfect health.
func (s *state) restartIsOutage(c Cluster, i int) bool {
	for j := range c.Members {
		if c.Members[j].inCluster() {
			c.Members[j].Health = Up
		}
	}
	if c.Members[i].Leader && s.policy.Engine.HandOver != nil {
		c, _ = s.react(c) // an heir that the engine has dropped would be listed again
		for j := range c.Members {
			if j != i && s.handOver(&c.Members[j]) != "" {
				s.land(&c, OpTransfer, j, "")
				break
			}
		}
	}
	s.land(&c, OpRestart, i, "")
	return s.marginOf(c) < 0
}
