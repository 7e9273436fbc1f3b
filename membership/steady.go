package membership

// othersAreSteady is rule 3: a member that is up is taken down only while its peers are up, and have been for StableFor. A
// roll that goes on as soon as a new process answers takes every member onto a revision that crashes ten seconds later.
func (s *state) othersAreSteady(step *proposal) *Refusal {
	if !s.needsSteadyPeers(step) {
		return nil
	}
	if ill := lowestThat(s.c.Members, func(o *Member) bool { return isPeer(step, o) && o.Health != Up }); ill != nil {
		if ill.runsUnchecked() || ill.Reserved != "" {
			return notUp(ill, step.doing()+" must wait, because ")
		}
		return wait(ReasonMemberNotUp, step.doing()+" must wait, because "+ill.condition()+". Bring it back, replace it, or set AllowDegraded.")
	}
	var newest *Member
	for j := range s.c.Members {
		if o := &s.c.Members[j]; isPeer(step, o) && (newest == nil || upMoreRecently(o, newest)) {
			newest = o
		}
	}
	if newest != nil && newest.For < s.policy.StableFor {
		return s.notStable(step, newest)
	}
	return nil
}

func upMoreRecently(a, b *Member) bool {
	return a.For < b.For || a.For == b.For && compareMembers(a, b) < 0
}

// needsSteadyPeers reports whether rule 3 applies to the step.
func (s *state) needsSteadyPeers(step *proposal) bool {
	if step.member.Health != Up || !step.op.takesDown() {
		return false
	}
	// An engine that picks its own voters may give the vote to a member that is stopping, or that we cannot see.
	voteMayGoAmiss := step.op == OpExclude && s.firstUnchecked() != nil
	return !s.policy.AllowDegraded || voteMayGoAmiss
}

// isPeer reports whether o covers for the step's member while that is down: with its vote, or with a replica of its data.
func isPeer(step *proposal, o *Member) bool {
	m := step.member
	bothVote := m.Role == Voter && o.Role == Voter
	mayHoldReplica := o.hasData() && o.Drain != Drained
	coversRestart := step.op == OpRestart && m.isLasting() && mayHoldReplica
	return o != m && (bothVote || coversRestart)
}

func (s *state) notStable(step *proposal, newest *Member) *Refusal {
	r := wait(ReasonMemberNotStable, step.doing()+" must wait until "+newest.label()+" has been up for "+brief(s.policy.StableFor)+".")
	r.RetryAfter = s.policy.StableFor - newest.For
	return r
}

// awaitsPendingOfPeers extends rule 3 to a peer that is still up, and that a pending step is about to take down.
func (s *state) awaitsPendingOfPeers(step *proposal) *Refusal {
	if step.finishing || !s.needsSteadyPeers(step) { // two pending steps must not wait for each other
		return nil
	}
	for _, p := range s.open {
		if o := s.member(p.at); o.Health == Up && isPeer(step, o) && s.willTakeDown(p) {
			return p.holdsUp(step)
		}
	}
	return nil
}

func (s *state) willTakeDown(p openStep) bool {
	if p.Step.Op != OpRestart {
		return p.Step.Op.removes() || p.Step.Op == OpReaddress
	}
	// A restart that the cluster has since become too small for will never be finished, so nothing waits for it.
	return s.policy.AllowDowntime || !s.restartIsOutage(s.copy(), p.at)
}
