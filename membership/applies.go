package membership

// applies checks that a member is at the point where op comes next: rules 5, 7 and 8, as far as they concern one member.
func (s *state) applies(op Op, i int, role Role) *Refusal {
	m := s.member(i)
	switch op {
	case OpClear:
		return nil
	case OpAdd, OpStart:
		return s.mayEnter(op, i, role)
	case OpPromote:
		return s.mayPromote(m)
	case OpRestart:
		return mayRestart(m)
	case OpDelete:
		return s.mayDelete(i)
	case OpTransfer:
		if s.handOver(m) != op {
			return notNow(op, m, "only a voter that is up can take the lead, and only if the engine has a transfer")
		}
	case OpDrain, OpUndrain:
		if !m.hasData() {
			return notNow(op, m, "it holds no data")
		}
		if op == OpUndrain {
			return s.awaitOwn(op, i, Op.removes)
		}
	default:
		if r := s.mayLeave(op, m); r != nil || !op.removes() || s.finishes(op, i) {
			return r
		}
		return s.awaitOwn(op, i, func(pending Op) bool { return pending == OpUndrain })
	}
	return nil
}

// awaitOwn makes op wait for member i's own pending steps of some kind. An undrain and a removal must never both be on
// their way, or data may move back onto the member just before it goes.
func (s *state) awaitOwn(op Op, i int, kind func(Op) bool) *Refusal {
	for _, p := range s.open {
		if p.at == i && kind(p.Step.Op) {
			return p.holdsUp(op, s.member(i))
		}
	}
	return nil
}

func notNow(op Op, m *Member, why string) *Refusal {
	return blocked(ReasonNotApplicable, doing(op, m)+" does not apply: "+why+".")
}

// mayEnter keeps a name from being used while its old disk is there, and a member from running without its own.
func (s *state) mayEnter(op Op, i int, role Role) *Refusal {
	m := &s.c.Members[i]
	switch {
	case m.remains() || s.namesake(i, (*Member).remains) != nil && (m.Role == None || m.Role == Learner):
		return wait(ReasonNameInUse, "the disk of the last member named "+m.Name+" must be deleted before the name is used again.")
	case m.inCluster() && op == OpAdd:
		return notNow(op, m, "it is a member already")
	case m.inCluster() && m.Health != Absent:
		return notNow(op, m, "it has a process")
	case m.Name == "":
		return notNow(op, m, "it has no name that the host could know")
	case m.diskLost():
		// A voter that has forgotten its votes and its log can elect two leaders in one term.
		return blocked(ReasonDiskLost, m.label()+" has lost its disk, and must not run under its old ID. Remove it, and add it anew.")
	case m.Role == None && s.join(m, role) != op:
		return notNow(op, m, "that is not the engine's next step for a newcomer")
	}
	for _, p := range s.open {
		if p.Step.Member == m.Name && (p.Step.Op == OpDelete || p.Step.Op == OpStop) {
			return p.holdsUp(op, m)
		}
	}
	return nil
}

// mayPromote is rule 5. etcd checks only that a learner once came close, and so promotes a dead one.
func (s *state) mayPromote(m *Member) *Refusal {
	switch {
	case m.Role != Learner:
		return notNow(OpPromote, m, "it is not a learner")
	case m.Wiped:
		return blocked(ReasonDiskLost, m.label()+" has lost its disk. Remove it, and add it anew.")
	case m.Health != Up:
		return s.joining(m)
	case m.For < s.policy.StableFor:
		return s.notStable(OpPromote, m, m)
	}
	return nil
}

func (s *state) joining(m *Member) *Refusal {
	r := wait(ReasonMemberJoining, "waiting for a newcomer to catch up: "+m.condition()+". It has "+
		brief(s.policy.JoinTimeout)+" to make progress.")
	r.RetryAfter = max(s.policy.JoinTimeout-m.failingFor(), 0)
	return r
}

func mayRestart(m *Member) *Refusal {
	switch {
	case m.remains() || m.Health == Absent || m.Name == "":
		return notNow(OpRestart, m, "it has no process to replace")
	case m.inCluster() && (m.Wiped || m.Ephemeral):
		return blocked(ReasonDiskLost, m.label()+" would come back without its disk. Replace it instead.")
	case m.Health == Unknown && m.Witness != Heard:
		return wait(ReasonMemberNotUp, doing(OpRestart, m)+" must wait, because "+m.condition()+", and it may be holding quorum.")
	}
	return nil
}

// mayLeave is rule 7: the data goes first, and then the engine's own steps in their order.
func (s *state) mayLeave(op Op, m *Member) *Refusal {
	switch {
	case !m.inCluster():
		return notNow(op, m, "it is not a member")
	case m.needsDrain():
		return undrained(m)
	}
	if next := s.leave(m); next != op {
		return notNow(op, m, "the engine's next step for it is "+string(next))
	}
	return nil
}

func undrained(m *Member) *Refusal {
	switch m.Drain {
	case DrainStuck:
		return blocked(ReasonDrainStuck, "the data of "+m.label()+" cannot be moved: "+m.Detail+". Make room for it, or keep the member in the goal.")
	case Draining:
		return wait(ReasonDraining, "the data of "+m.label()+" is still being moved.")
	default:
		return wait(ReasonDraining, m.label()+" holds data. Drain it first.")
	}
}

// mayDelete is rule 7: only what the cluster no longer lists is deleted, and never a disk that another member runs on.
func (s *state) mayDelete(i int) *Refusal {
	m := &s.c.Members[i]
	if m.inCluster() {
		return notNow(OpDelete, m, "it is still a member, and must be removed first")
	}
	if m.Name == "" {
		return notNow(OpDelete, m, "it has no name that the host could know")
	}
	if o := s.namesake(i, func(o *Member) bool {
		unstarted := o.Role == Learner && o.Health == Absent
		elsewhere := m.Disk != "" && o.Disk != "" && m.Disk != o.Disk
		return o.inCluster() && !unstarted && !elsewhere
	}); o != nil {
		return blocked(ReasonNameInUse, "the remains named "+m.Name+" cannot be told from member "+o.ID+" of the same name. Report each one's disk, or delete them by hand.")
	}
	return nil
}

// namesake returns another member with the name of member i that passes the filter, or nil.
func (s *state) namesake(i int, filter func(*Member) bool) *Member {
	var found *Member
	for j := range s.c.Members {
		if o := &s.c.Members[j]; j != i && sameKey(o.Name, s.c.Members[i].Name) && filter(o) {
			found = lower(found, o)
		}
	}
	return found
}
