package membership

// needsQuorum is rule 1, with keepsQuorum: a step needs quorum before it, and a list that can be trusted. A removal that
// is sent without quorum stays in the leader's log, and lands whenever quorum returns, whatever the cluster is like by
// then.
func (s *state) needsQuorum(step *proposal) *Refusal {
	m := step.member
	restartsLiveLearner := step.op == OpRestart && m.Role == Learner && m.Health == Up
	switch {
	case costsNoQuorum(step):
		return nil
	case s.margin < 0 && (s.c.Stale || !restartsLiveLearner):
		return s.noQuorum()
	case s.c.Stale:
		return staleObservation()
	}
	return nil
}

// costsNoQuorum is rule 8: what costs no quorum never waits for quorum. An operator that starts one member, and waits for it
// to be ready before the next, never gets a stopped cluster going again.
func costsNoQuorum(step *proposal) bool {
	startsMember := step.op == OpStart && step.member.inCluster()
	return startsMember || step.op == OpRestart && step.member.Health == Down
}

// keepsQuorum is rule 1, with needsQuorum: a step keeps quorum throughout. etcd removes a live voter while another is
// frozen, and the cluster stops.
//
// The one exception is a restart in a cluster too small for any other, if the policy allows downtime.
func (s *state) keepsQuorum(step *proposal) *Refusal {
	m := step.member
	switch {
	case !s.losesQuorum(step):
		return nil
	case step.op == OpAddVoter, step.op == OpAdd && m.Health == Absent:
		return s.voterWouldBeNeededAtOnce(step)
	case step.op.interrupts() && s.restartIsOutage(s.copy(), step.at):
		if s.policy.AllowDowntime {
			return nil
		}
		return blocked(ReasonDowntimeRequired, "a cluster this small has no quorum while "+m.label()+
			" restarts. Grow it to three voters first, or set AllowDowntime.")
	case m.Role == Voter && !anyMember(s.c.Members, func(o *Member) bool { return o.Role == Voter && o.ID != m.ID }):
		return blocked(ReasonLastMember, m.label()+" is the last voter. Add another first.")
	}
	if unchecked := s.firstUnchecked(); unchecked != nil {
		return notUp(unchecked, step.doing()+" could lose quorum, because ")
	}
	after := s.copy()
	s.land(&after, step.op, step.at, Voter)
	return wait(ReasonWouldLoseQuorum, step.doing()+" would leave "+tally(after.Members)+", because "+
		casualties(s.c.Members)+". "+s.policy.wayToReplace())
}

// voterWouldBeNeededAtOnce refuses the direct add of a voter. If its process then fails to start, there is no quorum left to
// take it out again.
func (s *state) voterWouldBeNeededAtOnce(step *proposal) *Refusal {
	after := s.copy()
	s.land(&after, step.op, step.at, Voter)
	wayOut := "Add it as a learner, and promote it then."
	if !s.policy.Engine.has(Learner) {
		wayOut = "The engine has no learners, so every voter must be up, and there must be two or more."
	}
	r := wait(ReasonWouldLoseQuorum, step.doing()+" would leave "+tally(after.Members)+" until it runs. "+wayOut)
	if !anyMember(s.c.Members, func(m *Member) bool { return m.Role == Voter && m.Health != Up }) {
		r.Verdict = Blocked
	}
	return r
}

// losesQuorum reports whether the step ends quorum or, where there is none, takes it further out of reach.
func (s *state) losesQuorum(step *proposal) bool { return step.margin < min(s.margin, 0) }

func (p *Policy) wayToReplace() string {
	if p.ReplaceAfter > 0 {
		return "Bring it back, or list its ID under Replace."
	}
	return "Bring it back, or set ReplaceAfter."
}

func staleObservation() *Refusal {
	return wait(ReasonStaleObservation, "the list of members is not authoritative, so nothing that could cost quorum is done.")
}

// quorumLost is founding rule 7, with bootstrap's allDisksEmpty: it reports whether there would be no quorum even if every
// member that still has its disk were up. Waiting cannot cure that, and forcing it unasked can lose acknowledged writes.
func (s *state) quorumLost() bool {
	if s.margin >= 0 || !anyMember(s.c.Members, (*Member).diskLost) {
		return false
	}
	best := s.copy()
	for i := range best.Members {
		if best.Members[i].Health = Up; s.c.Members[i].diskLost() {
			best.Members[i].Health = Down
		}
	}
	return s.marginOf(best) < 0
}

// noQuorum tells a quorum that can return from one that cannot. It is worked out once, since every step meets it.
func (s *state) noQuorum() *Refusal {
	if s.quorumless == nil {
		s.quorumless = s.explainNoQuorum()
	}
	return s.quorumless
}

func (s *state) explainNoQuorum() *Refusal {
	if !anyMember(s.c.Members, func(m *Member) bool { return m.Role == Voter }) {
		return wait(ReasonNoQuorum, "the cluster has no voters. If it has yet to be founded, that is for package bootstrap to decide.")
	}
	if unchecked := s.quorumRestsOnUnchecked(); unchecked != nil {
		return notUp(unchecked, "no step is safe, because quorum rests on "+unchecked.label()+": ")
	}
	facts := tally(s.c.Members) + ": " + casualties(s.c.Members)
	if s.quorumLost() {
		return blocked(ReasonQuorumLost, "quorum is lost, and too few disks are left for it to return, with "+facts+
			". Bring the disks back, or follow the recovery plan.")
	}
	if s.c.BadCertificate != "" {
		return badCertificate(&s.c)
	}
	return wait(ReasonNoQuorum, "there is no quorum, with "+facts+
		". Membership cannot change until enough are back; if they never will be, follow the recovery plan.")
}

// quorumRestsOnUnchecked returns a member that no step may rely on, if the cluster has quorum thanks to such members.
func (s *state) quorumRestsOnUnchecked() *Member {
	unchecked := s.firstUnchecked()
	if unchecked == nil || s.c.Stale {
		return nil
	}
	truly := s.copy()
	for i := range truly.Members {
		if m := &truly.Members[i]; m.runsUnchecked() {
			m.Health = Up
		}
	}
	if s.marginOf(truly) < 0 {
		return nil
	}
	return unchecked
}

func (s *state) firstUnchecked() *Member {
	return lowestThat(s.c.Members, func(m *Member) bool { return m.inCluster() && m.runsUnchecked() })
}

// notUp is the wait for a member that is not up. Its message starts with lead.
func notUp(m *Member, lead string) *Refusal {
	switch {
	case m.Reserved != "":
		return wait(ReasonReserved, lead+m.condition()+". That ends when it is released, or at its deadline.")
	case m.Witness == Heard && m.Exit != Stopping:
		return wait(ReasonMemberUnreachable, lead+m.condition()+". It is kept. "+mendTheRoute)
	case m.Exit == Stopping:
		return wait(ReasonMemberNotUp, lead+m.condition()+". If that lasts, find out what keeps its process from ending.")
	}
	return wait(ReasonMemberNotUp, lead+m.condition()+". Bring it back, or list its ID under Replace.")
}
