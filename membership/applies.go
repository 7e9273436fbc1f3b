package membership

// applies checks that the step's member is at the point where its op comes next.
func (s *state) applies(step *proposal) *Refusal {
	m := step.member
	switch step.op {
	case OpSleep:
		return s.sleepsBetweenSteps(step)
	case OpReaddress:
		return s.mayReaddress(step)
	case OpRebuild:
		return notApplicable(step, "only a Reconciler takes that step, in a recovery that a person has approved")
	case OpAdd, OpAddVoter, OpStart:
		return s.mayEnter(step)
	case OpPromote:
		return s.learnerHasCaughtUp(step)
	case OpRestart:
		return mayRestart(step)
	case OpExclude, OpRemove, OpStop:
		return s.dataLeavesFirst(step)
	case OpDelete:
		return s.deletesOnlyRemains(step)
	case OpTransfer:
		if s.handOver(m) != OpTransfer {
			return notApplicable(step, "only a voter that is up can take the lead, and only if the engine has a transfer")
		}
	case OpDrain, OpUndrain:
		if !m.hasData() {
			return notApplicable(step, "it holds no data")
		}
		if step.op == OpUndrain {
			return s.awaitOwn(step, Op.removes)
		}
	case OpClear:
	}
	return nil
}

// awaitOwn makes the step wait for its member's own pending steps of some kind. An undrain and a removal must never both be
// on their way, or data may move back onto the member just before it goes.
func (s *state) awaitOwn(step *proposal, kind func(Op) bool) *Refusal {
	for _, p := range s.open {
		if p.at == step.at && kind(p.Step.Op) {
			return p.holdsUp(step)
		}
	}
	return nil
}

func notApplicable(step *proposal, why string) *Refusal {
	return blocked(ReasonNotApplicable, step.doing()+" does not apply: "+why+".")
}

// mayEnter keeps a name from being used while its old disk is there, and a member from running without its own.
func (s *state) mayEnter(step *proposal) *Refusal {
	m, op := step.member, step.op
	if op == OpAddVoter {
		op = OpAdd
	}
	switch {
	case m.isRemains(), !m.isLasting() && s.sameName(step.at, (*Member).isRemains) != nil:
		return wait(ReasonNameInUse, "the disk of the last member named "+m.Name+" must be deleted before the name is used again.")
	case m.inCluster() && op == OpAdd:
		return notApplicable(step, "it is a member already")
	case m.inCluster() && m.Health != Absent:
		return notApplicable(step, "it has a process")
	case m.Name == "":
		return notApplicable(step, "it has no name that the host could know")
	case m.diskLost():
		// A voter that has forgotten its votes and its log can elect two leaders in one term.
		return blocked(ReasonDiskLost, m.label()+" has lost its disk, and must not run under its old ID. Remove it, and add it anew.")
	case m.Role == None && s.join(m, step.role) != op:
		return notApplicable(step, "that is not the engine's next step for a newcomer")
	}
	for _, p := range s.open {
		if endsProcess := p.Step.Op == OpDelete || p.Step.Op == OpStop; endsProcess && p.Step.Member == m.Name {
			return p.holdsUp(step)
		}
	}
	return nil
}

// learnerHasCaughtUp is rule 5: a learner is promoted only when it is up and stable. etcd checks only that it once came
// close, and so promotes a dead one; beside a single voter, that ends the cluster.
func (s *state) learnerHasCaughtUp(step *proposal) *Refusal {
	switch m := step.member; {
	case m.Role != Learner:
		return notApplicable(step, "it is not a learner")
	case m.Wiped:
		return blocked(ReasonDiskLost, m.label()+" has lost its disk. Remove it, and add it anew.")
	case m.Health != Up:
		return s.joining(m)
	case m.For < s.policy.StableFor:
		return s.notStable(step, m)
	}
	return nil
}

func (s *state) joining(m *Member) *Refusal {
	r := wait(ReasonMemberJoining, "waiting for a newcomer to catch up: "+m.condition()+". It has "+
		brief(s.policy.JoinTimeout)+" to make progress.")
	r.RetryAfter = max(s.policy.JoinTimeout-m.failingFor(), 0)
	return r
}

func mayRestart(step *proposal) *Refusal {
	switch m := step.member; {
	case m.isRemains(), m.Health == Absent, m.Name == "":
		return notApplicable(step, "it has no process to replace")
	case m.inCluster() && (m.Wiped || m.Ephemeral):
		return blocked(ReasonDiskLost, m.label()+" would come back without its disk. Replace it instead.")
	case m.Health == Unknown && !m.heardOnly():
		return mayHoldQuorum(step)
	}
	return nil
}

func mayHoldQuorum(step *proposal) *Refusal {
	return wait(ReasonMemberNotUp, step.doing()+" must wait, because "+step.member.condition()+", and it may be holding quorum.")
}

// dataLeavesFirst is rule 7, with deletesOnlyRemains: a member's data is drained, and then come the engine's own steps in
// their order. The engines accept the removal of a node that has the only copy of a shard.
func (s *state) dataLeavesFirst(step *proposal) *Refusal {
	m := step.member
	switch {
	case !m.inCluster():
		return notApplicable(step, "it is not a member")
	case m.needsDrain():
		return undrained(m)
	}
	if next := s.leave(m); next != step.op {
		return notApplicable(step, "the engine's next step for it is "+string(next))
	}
	if step.op.removes() && !step.finishing {
		return s.awaitOwn(step, func(pending Op) bool { return pending == OpUndrain })
	}
	return nil
}

func undrained(m *Member) *Refusal {
	switch m.Drain {
	case DrainStuck:
		return blocked(ReasonDrainStuck, "the data of "+m.label()+" cannot be moved: "+m.Detail+". Make room for it, or keep the member in the goal.")
	case DrainInterrupted:
		return wait(ReasonDraining, "the drain of "+m.label()+" was interrupted. It has to be called off, and begun again.")
	case Draining:
		return wait(ReasonDraining, "the data of "+m.label()+" is still being moved.")
	default:
		return wait(ReasonDraining, m.label()+" holds data. Drain it first.")
	}
}

// deletesOnlyRemains is rule 7, with dataLeavesFirst: only what the cluster no longer lists is deleted. Deleting a voter's
// pod first leaves a dead voter in the count, and of two that is the end of quorum.
func (s *state) deletesOnlyRemains(step *proposal) *Refusal {
	m := step.member
	switch {
	case m.inCluster():
		return notApplicable(step, "it is still a member, and must be removed first")
	case m.Name == "":
		return notApplicable(step, "it has no name that the host could know")
	}
	if o := s.sameName(step.at, func(o *Member) bool { return mayRunOn(o, m.Disk) }); o != nil {
		return blocked(ReasonNameInUse, "the remains named "+m.Name+" cannot be told from member "+o.ID+" of the same name. Report each one's disk, or delete them by hand.")
	}
	return nil
}

// mayRunOn reports whether m is a member whose disk may be that one.
func mayRunOn(m *Member, disk string) bool {
	unstarted := m.Role == Learner && m.Health == Absent
	elsewhere := disk != "" && m.Disk != "" && m.Disk != disk
	return m.inCluster() && !unstarted && !elsewhere
}
