package membership

import (
	"slices"

	"github.com/quorate-go/quorate/quorum"
)

// A state is a validated cluster with its policy: what a guard needs.
type state struct {
	c        Cluster
	owned    bool // c.Members is a private copy, and no longer the caller's
	room     int  // for how many members, stand-ins included, to make that copy
	observed int  // members from this position on stand in for names that the host does not have
	policy   Policy
	ids      index
	margin   int
	open     []openStep
	// corruptionJudged says that the goal lists every corrupt member under Replace.
	corruptionJudged bool

	quorumless *Refusal // once it has been worked out
	fault      error    // the engine's first bad answer
}

// An openStep is a pending step that may still land, with the position of its target.
type openStep struct {
	*Pending
	at int
}

// load validates the input. Extra is how many stand-ins to expect.
func (s *state) load(c *Cluster, extra int) error {
	if err := c.validate(&s.policy.Engine, &s.ids); err != nil {
		return err
	}
	s.c, s.observed, s.room = *c, len(c.Members), len(c.Members)+extra
	s.discountDoubtful()
	s.margin = s.marginOf(s.c)
	for i := range c.Pending {
		if at, open := c.outstanding(&c.Pending[i].Step); open && !c.Pending[i].Refused {
			s.open = append(s.open, openStep{&c.Pending[i], at})
		}
	}
	if len(s.open) > 1 {
		slices.SortFunc(s.open, func(a, b openStep) int { return compareSteps(&a.Step, &b.Step) })
	}
	return s.fault
}

// discountDoubtful gives the health Unknown to the members that are neither to be relied on nor to be given up. One that
// has been asked to stop may end at any moment, and may be holding quorum until then.
func (s *state) discountDoubtful() {
	for i := range s.c.Members {
		if m := &s.c.Members[i]; m.Exit == Stopping && m.Health == Up || m.outOfReach() {
			s.own()
			s.c.Members[i].Health = Unknown
		}
	}
}

// own must come before any change to the members, even one that is taken back.
func (s *state) own() {
	if !s.owned {
		callers := s.c.Members
		members := make([]Member, s.room)
		copy(members, callers) // right after the make, so that the compiler does not clear what is about to be overwritten
		s.c.Members, s.owned = members[:len(callers)], true
	}
}

// standIn adds a member for a name that the host does not have, and returns its position.
func (s *state) standIn(name string) int {
	s.own()
	s.c.Members = append(s.c.Members, Member{Name: name, Role: None, Health: Absent})
	return len(s.c.Members) - 1
}

// member returns the target of a step; OpClear has none, and gets an empty one.
func (s *state) member(i int) *Member {
	if i < 0 {
		return &Member{Role: None}
	}
	return &s.c.Members[i]
}

// marginUnder returns the margin of the members under a rule. Only Up counts.
func marginUnder(rule quorum.Rule, members []Member) int {
	return rule.MarginFunc(func(i int) bool { return i < len(members) && members[i].Health == Up })
}

func (s *state) marginOf(c Cluster) int { return marginUnder(s.quorumOf(&c), c.Members) }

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
	case OpStart, OpRestart, OpDelete:
		m.Health = Lagging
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
		c.Leftovers = c.Leftovers || m.Excluded || op == OpStop && m.Drain != NotDraining
		m.Role, m.Health, m.Leader, m.Vote, m.Excluded, m.Drain = None, Down, false, "", false, NotDraining
	}
}

// marginAfter returns the lowest margin that a step passes through.
func (s *state) marginAfter(op Op, i int, role Role) int {
	if s.policy.Engine.DataNeverVotes || op == OpTransfer || op == OpClear {
		c, at := s.electorate(i)
		s.land(&c, op, at, role)
		_, lowest := s.react(c)
		return lowest
	}
	s.own()
	c, before := s.c, s.c.Members[i]
	s.land(&c, op, i, role)
	_, lowest := s.react(c)
	c.Members[i] = before
	return lowest
}

// electorate returns a copy of the cluster with member i and those that bear on quorum, and where i is in it.
func (s *state) electorate(i int) (c Cluster, at int) {
	if !s.policy.Engine.DataNeverVotes {
		return s.copy(), i
	}
	c, at = s.c, -1
	c.Members = make([]Member, 0, min(len(s.c.Members), 8))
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

func (s *state) copy() Cluster {
	c := s.c
	c.Members = slices.Clone(c.Members)
	return c
}

// restartIsOutage reports whether c, a copy that it may change, is too small to restart member i even in perfect health.
func (s *state) restartIsOutage(c Cluster, i int) bool {
	for j := range c.Members {
		if c.Members[j].inCluster() {
			c.Members[j].Health = Up
		}
	}
	if c.Members[i].Leader {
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

// Margin returns how many further failures the cluster survives. Below 0 it has no quorum.
func Margin(c Cluster, p Policy) (int, error) {
	s := state{policy: p}
	if err := s.start(&c, 0); err != nil || !s.owned {
		return s.margin, err
	}
	return s.marginOf(c), s.fault // with the members that are stopping, and still answer
}

// start validates the policy, and loads the cluster.
func (s *state) start(c *Cluster, extra int) error {
	s.policy.fillDefaults()
	if err := s.policy.validate(); err != nil {
		return err
	}
	return s.load(c, extra)
}
