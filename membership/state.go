package membership

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/quorum"
)

// A state is a validated cluster with its policy: what the guards need.
type state struct {
	c        Cluster // with a copy of the caller's members
	observed int     // members from this position on stand in for names that the host does not have
	policy   Policy
	ids      map[string]int // the position of each member that has an ID
	margin   int
	open     []openStep
	// corruptionJudged says that the goal lists every corrupt member under Replace.
	corruptionJudged bool

	quorumless *Refusal // see noQuorum
	fault      error    // the engine's first bad answer
}

// An openStep is a pending step that may still land, with the position of its target.
type openStep struct {
	*Pending
	at int
}

// load validates the cluster, and takes it in.
func (s *state) load(c Cluster) (err error) {
	if s.ids, err = c.validate(&s.policy.Engine); err != nil {
		return err
	}
	for i := range c.Pending {
		if at, open := c.outstanding(&c.Pending[i].Step); open && !c.Pending[i].Refused {
			s.open = append(s.open, openStep{&c.Pending[i], at})
		}
	}
	slices.SortFunc(s.open, func(a, b openStep) int { return compareSteps(&a.Step, &b.Step) })
	c.Members = slices.Clone(c.Members)
	for _, p := range s.open {
		if p.Step.Op == OpSleep {
			c.Members[p.at].Exit = cmp.Or(c.Members[p.at].Exit, Stopping)
		}
	}
	for i := range c.Members {
		c.Members[i].Health = healthToPlanBy(&c.Members[i])
	}
	s.c, s.observed, s.margin = c, len(c.Members), s.marginOf(c)
	return s.fault
}

// healthToPlanBy is rule 11 and, with restartsEnded, rule 13: a member that only the leader hears, or that has been asked
// to stop, is neither relied on nor given up. Taken for down, a voter behind a firewall would lose its disk. Taken for up,
// one that is about to end would let another be restarted beside it. So would one that is reserved.
func healthToPlanBy(m *Member) Health {
	if m.outOfReach() || m.mayGoAtAnyMoment() && m.Health == Up {
		return Unknown
	}
	return m.Health
}

// standIn adds a member for a name that the host does not have, and returns its position.
func (s *state) standIn(name string) int {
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

// sameName returns another member with the name of member i that passes the filter, or nil.
func (s *state) sameName(i int, filter func(*Member) bool) *Member {
	m := &s.c.Members[i]
	return lowestThat(s.c.Members, func(o *Member) bool { return o != m && o.Name == m.Name && filter(o) })
}

// Margin returns how many further failures the cluster survives. Below 0 it has no quorum.
func Margin(c Cluster, p Policy) (int, error) {
	s := state{policy: p}
	if err := s.policy.complete(); err != nil {
		return 0, err
	}
	if _, err := c.validate(&s.policy.Engine); err != nil {
		return 0, err
	}
	margin := s.marginOf(c)
	return margin, s.fault
}
