package membership

import (
	"cmp"
	"time"
)

// finishPending sends again the steps that cannot be called off, whatever the goal says now. Until they are seen to
// land, every other step has to allow for them.
func (p *planner) finishPending() bool {
	attempts := 0
	for _, o := range p.open {
		op := o.Step.Op
		if !op.final() {
			continue
		}
		if p.intents[o.at].removalPending && !op.isAny(OpRestart, OpPromote, OpSleep) {
			op = p.departure(o.at)
		}
		if op == "" || p.held(op, o.at) || p.resting(op, o.at) {
			continue
		}
		if p.attempt(op, o.at, ReasonFinishPendingStep) {
			return true
		}
		if attempts++; attempts == mostAttempts {
			break
		}
	}
	return false
}

// departure returns the next op that takes member i out, or "" while its data is being moved.
func (p *planner) departure(i int) Op {
	m := &p.c.Members[i]
	switch {
	case !m.needsDrain():
		return p.leave(m)
	case m.Drain == NotDraining:
		return OpDrain
	}
	p.note(i, undrained(m))
	return ""
}

// removeFailed is rule 4, with keepsTheCount: a leaving member that is not up goes first. It counts against quorum and
// does nothing for it, and etcd adds no replacement while it is there. Learners go here too, since they cost nothing.
func (p *planner) removeFailed() bool {
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		serves := m.Health == Up && m.Role != Learner
		mustRunToDrain := m.Health == Absent && m.needsDrain()
		if p.stays(i) || serves || mustRunToDrain {
			return choice{}
		}
		return choice{op: p.departure(i), reason: p.intents[i].leaving}
	}, func(i, j int) int {
		a, b := &p.c.Members[i], &p.c.Members[j]
		return cmp.Or(first(a.Role == Voter, b.Role == Voter), first(a.Excluded, b.Excluded), first(a.diskLost(), b.diskLost()),
			first(a.isGone(), b.isGone()), p.highestFirst(i, j))
	})
}

// revive is founding rule 8: members that are not running are started, all together and before anything is resized. A Raft
// member is not ready until it has quorum, so an operator that starts one at a time waits for ever.
func (p *planner) revive() bool {
	// Until the cluster is whole, even a member that is leaving may be needed: for its vote, or for its good copy.
	needsEveryone := p.margin < 0 || p.c.Stale || p.startingTogether
	needsEveryone = needsEveryone || p.c.corruption() != nil || p.isWaking()
	hopeless := p.quorumLost()
	return p.try(func(i int) choice {
		m := &p.c.Members[i]
		switch {
		case p.shutOutByRevision(i):
			return choice{op: OpRestart, reason: ReasonUpdateMember}
		case m.Health == Up, m.Health == Unknown, m.Name == "", m.diskLost():
		case hopeless && !m.isLasting() && !p.finishes(OpPromote, i):
			// A newcomer would only exit, and hide the verdict. A data node is started: it may have a say in an election,
			// which a stale list can make look more hopeless than it is.
		case p.restartsJoin(i):
			return choice{op: OpRestart, reason: ReasonJoinTimedOut}
		case m.Role == None && !p.failsToJoin(i):
		case p.stays(i), needsEveryone, m.needsDrain():
			return p.remedy(i)
		}
		return choice{}
	}, func(i, j int) int {
		a, b := &p.c.Members[i], &p.c.Members[j]
		return cmp.Or(first(a.Role == Voter, b.Role == Voter), first(p.stays(i), p.stays(j)),
			first(a.Health == Absent, b.Health == Absent), first(a.Health == Down, b.Health == Down), p.lowestFirst(i, j))
	})
}

// remedy returns the start or restart, if any, that may bring member i up.
func (p *planner) remedy(i int) choice {
	m := &p.c.Members[i]
	restartLosesDisk := m.Ephemeral && m.inCluster()
	switch {
	case m.Health == Absent:
		return choice{op: OpStart, reason: ReasonStartMember}
	case p.outdated(i) && p.revision(i) != p.goalRevision(i):
		return choice{op: OpRestart, reason: ReasonRetryLastRevision}
	case p.outdated(i) && !restartLosesDisk:
		return choice{op: OpRestart, reason: ReasonUpdateMember}
	case p.restartsEnded(i):
		return choice{op: OpRestart, reason: ReasonRestartEndedMember}
	case m.NeedsRestart && !restartLosesDisk && p.restartIsDue(m):
		return choice{op: OpRestart, reason: ReasonRestartStuckMember}
	}
	return choice{}
}

// failsToJoin reports whether member i is a newcomer that the goal wants, that the engine has yet to list, and that is down.
func (p *planner) failsToJoin(i int) bool {
	m := &p.c.Members[i]
	return p.intents[i].fills && p.onTrial(m) && m.Health == Down
}

// shutOutByRevision reports whether a member that only the leader hears is to be put on a revision which is known to work.
// Its present one may be what has shut us out, by a change of certificates.
func (p *planner) shutOutByRevision(i int) bool {
	m := &p.c.Members[i]
	if !m.heardOnly() || m.Ephemeral || p.leaves(i) {
		return false
	}
	return p.outdated(i) && p.proven(p.revision(i), m.Role)
}

// restartsEnded is rule 13, with healthToPlanBy: a process that has ended gets a new one on its own disk. After a node
// shutdown nothing else restarts a pod in the phase Failed, and waiting ends in a deleted disk or in no cluster.
func (p *planner) restartsEnded(i int) bool {
	m := &p.c.Members[i]
	switch {
	case m.Exit != Ended, m.Ephemeral:
		return false
	case !m.inCluster():
		return p.tries[m.Name].Count == 0 // a restart uses one of a newcomer's tries
	}
	return p.restartIsDue(m)
}

// restartIsDue paces the restarts of a member that none of them cures, as a supervisor would.
func (p *planner) restartIsDue(m *Member) bool {
	f := &m.Failure
	if f.Restarts == 0 {
		return true
	}
	const shortest = 5 * time.Second
	pause := min(shortest<<min(f.Restarts, mostRestarts), 5*time.Minute)
	if patience := p.policy.patience(m); patience > 0 {
		// Its clock runs during the pause, so the last try must come shortly before it is given up.
		pause = min(pause, max(patience/10, shortest))
	}
	left := pause - f.Idle
	p.lookAgainIn(left)
	return left <= 0
}
