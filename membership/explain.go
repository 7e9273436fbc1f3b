package membership

import (
	"cmp"
	"fmt"
	"time"
)

// longestWait is the most that a verdict's RetryAfter can be.
const longestWait = 5 * time.Second

// urgency orders the obstacles to a goal, so that the verdict gives the one that explains the most.
type urgency int

const (
	overriding urgency = iota // nothing else matters until it is cured
	passing                   // something is under way, and its end may cure the rest
	needsPerson
	lingering // time may cure it, though nothing is under way
	derived   // it follows from one of the above
)

func urgencyOf(r *Refusal) urgency {
	switch r.Reason {
	case ReasonPaused, ReasonNoQuorum, ReasonQuorumLost, ReasonStaleObservation:
		return overriding
	case ReasonAddressesChanged, ReasonBadCertificate:
		return overriding
	case ReasonMemberCorrupt, ReasonDataUnplaced:
		return overriding // a step that is tried meanwhile must not hide it
	}
	if r.Verdict == Blocked {
		return needsPerson
	}
	switch r.Reason {
	case ReasonMemberNotUp, ReasonMemberUnreachable, ReasonReserved, ReasonWouldLoseQuorum, ReasonEngineWouldRefuse:
		return lingering
	case ReasonAwaitingReplacement, ReasonNameInUse, ReasonLeaderMustHandOver:
		return derived
	}
	return passing
}

// An obstacle is the best explanation so far of why there is no step.
type obstacle struct {
	refusal *Refusal
	urgency urgency
	turn    int
	at      int
	soonest time.Duration // of all obstacles that time alone will cure
}

// note keeps a refusal for member i, or for none if that is -1, if it explains more than the best so far.
func (p *planner) note(i int, r *Refusal) {
	p.lookAgainIn(r.RetryAfter)
	next := obstacle{refusal: r, urgency: urgencyOf(r), turn: p.turn, at: i, soonest: p.obstacle.soonest}
	if p.obstacle.refusal == nil || p.explainsMore(&next, &p.obstacle) {
		p.obstacle = next
	}
}

// explainsMore goes by urgency, then by the earlier turn, and then by the members' names, never by their order in the input.
func (p *planner) explainsMore(later, earlier *obstacle) bool {
	if later.urgency != earlier.urgency {
		return later.urgency < earlier.urgency
	}
	bothAboutMembers := later.at >= 0 && earlier.at >= 0
	return later.turn == earlier.turn && bothAboutMembers && p.lowestFirst(later.at, earlier.at) < 0
}

func (p *planner) lookAgainIn(d time.Duration) {
	if d > 0 && (p.obstacle.soonest == 0 || d < p.obstacle.soonest) {
		p.obstacle.soonest = d
	}
}

// explain gives the verdict when there is no step to take.
func (p *planner) explain() {
	if p.turn++; p.goal.Asleep {
		p.explainSleep()
	} else {
		p.explainAwake()
	}
	p.conclude()
}

// explainAwake notes all that keeps a cluster that is meant to run from its goal.
func (p *planner) explainAwake() {
	if r := p.forbiddenChange(); r != nil {
		p.note(-1, r)
	}
	switch {
	case p.margin < 0 && p.allAddressesChanged():
		p.obstacle.refusal = nil // the want of quorum, which a stage may have noted, follows from this
		p.note(-1, p.addressesChanged())
	case p.margin < 0:
		p.note(-1, p.noQuorum())
	case p.c.Stale:
		p.note(-1, staleObservation())
	case p.census.short > 0:
		p.note(-1, wait(ReasonTooFewCandidates, fmt.Sprintf("the goal has %d candidates for %d voters. Add a machine.",
			p.census.want-p.census.short, p.census.want)))
	}
	if r := p.c.corruption(); r != nil && !p.corruptionJudged {
		p.note(-1, r)
	}
	p.turn++
	for i := range p.c.Members {
		p.explainMember(i)
	}
	if p.c.Unready != "" {
		p.note(-1, wait(ReasonEngineBusy, "the cluster is not ready for clients: "+p.c.Unready+"."))
	}
	if p.c.BadCertificate != "" {
		p.note(-1, badCertificate(&p.c))
	}
}

// conclude turns the obstacle that explains the most, or the lack of any, into the decision.
func (p *planner) conclude() {
	oldest := p.oldestFinalStep()
	if p.obstacle.refusal == nil && oldest != nil {
		p.note(-1, wait(ReasonStepPending, oldest.describe()+". "+oldest.wayOut()))
	}
	r := p.obstacle.refusal
	if r == nil && p.goal.Asleep {
		p.decision = Decision{Verdict: Done, Reason: ReasonAsleep, Message: "the cluster is asleep, and its disks are kept.", Margin: p.margin}
		return
	}
	if r == nil {
		p.decision = Decision{Verdict: Done, Reason: ReasonGoalReached, Message: "the cluster matches the goal, and every member is up.", Margin: p.margin}
		return
	}
	p.decision = Decision{Verdict: Blocked, Reason: r.Reason, Message: r.Message, Margin: p.margin}
	aboutAStep := r.Reason == ReasonStepPending || r.Reason == ReasonStepRefused
	if also := cmp.Or(p.firstFailedStep(), oldest); also != nil && !aboutAStep {
		p.decision.Message += " Also, " + also.describe() + "."
	}
	if r.Reason == ReasonNoQuorum && p.best(p.failsOnKeptRevision, p.lowestFirst) >= 0 {
		p.decision.Message += " The voters keep their revision until the data nodes have the new one. If only that cures them," +
			" give the data nodes' slots their present Revision for now."
	}
	if r.Verdict != Blocked {
		p.decision.Verdict, p.decision.RetryAfter = Wait, min(cmp.Or(p.obstacle.soonest, longestWait), longestWait)
	}
}

// oldestFinalStep returns the pending step that cannot be called off and has been waited for longest, or nil.
func (p *planner) oldestFinalStep() *Pending {
	var oldest *Pending
	for _, o := range p.open {
		if o.Step.Op.final() && (oldest == nil || o.Age > oldest.Age) {
			oldest = o.Pending
		}
	}
	return oldest
}

// firstFailedStep returns a pending step whose last try has ended in an error, or nil.
func (p *planner) firstFailedStep() *Pending {
	var failed *Pending
	for k := range p.c.Pending {
		if o := &p.c.Pending[k]; o.Cause != "" && (failed == nil || compareSteps(&o.Step, &failed.Step) < 0) {
			failed = o
		}
	}
	return failed
}

// awaitsTurn reports whether there is a step to take for member i, which some other obstacle has kept back.
func (p *planner) awaitsTurn(i int) bool {
	m := &p.c.Members[i]
	toBeAdded := p.intents[i].fills && m.Role == None && !p.onTrial(m)
	toBePromoted := m.Role == Learner && m.Health == Up && p.role(i) == Voter
	return p.leaves(i) || toBeAdded || toBePromoted
}

// explainMember notes what keeps one member from being as the goal wants it.
func (p *planner) explainMember(i int) {
	m, in := &p.c.Members[i], &p.intents[i]
	switch {
	case m.Reserved != "":
		p.note(i, notUp(m, ""))
	case p.awaitsTurn(i), m.Fenced:
		p.note(i, wait(ReasonAwaitingReplacement, m.label()+" waits for its turn."))
	case !in.fills:
	case m.Health == Up && m.inCluster():
		if r := misfit(m, &p.goal.Members[in.slot]); r != nil {
			p.note(i, r)
		} else if p.movesAddress(i) {
			p.note(i, wait(ReasonAwaitingReplacement, m.label()+" waits for its turn to move to "+p.goalAddress(i)+"."))
		}
	case m.Unplaced:
		p.note(i, dataUnplaced(m))
	case m.Role == None && p.timedOut(m):
		p.note(i, blocked(ReasonJoinTimedOut, "a newcomer has not joined: "+m.condition()+". Find out why, or delete it and its disk."))
	case p.overdue(m) && p.blamesRevision(i):
		p.note(i, revisionFails(m))
	case m.runsUnchecked():
		p.note(i, notUp(m, ""))
	case !m.hasVoted() && m.Role != DataOnly:
		p.note(i, p.joining(m))
	case p.failed(i):
		p.note(i, tooManyTries(m, p.tries[m.Name]))
	default:
		p.explainNotUp(i)
	}
}

// explainNotUp notes what will become of a voter or a holder of data that is not up.
func (p *planner) explainNotUp(i int) {
	m := &p.c.Members[i]
	onTheClock := m.hasVoted() && m.failing() && p.policy.ReplaceAfter > 0
	if onTheClock {
		p.lookAgainIn(p.policy.ReplaceAfter - m.failingFor())
	}
	switch {
	case p.blamesRevision(i):
		p.note(i, wait(ReasonMemberNotUp, m.condition()+", and no member runs on its revision "+m.Revision+" yet. If it stays so, roll the revision back."))
	case onTheClock:
		p.note(i, wait(ReasonMemberNotUp, m.condition()+". It is replaced after "+brief(p.policy.ReplaceAfter)+", unless it comes back."))
	case m.hasVoted() && m.Health == Down && p.policy.ReplaceAfter == 0:
		p.note(i, wait(ReasonMemberNotUp, m.condition()+". Bring it back, list its ID under Replace, or set ReplaceAfter."))
	default:
		p.note(i, notUp(m, ""))
	}
}

// misfit names a field of the slot that the member does not meet, and that no restart changes. What the slot leaves
// empty, or the host does not report, is met.
func misfit(m *Member, slot *Slot) *Refusal {
	differ := func(have, want string) bool { return have != "" && want != "" && have != want }
	var what string
	switch {
	case differ(m.Zone, slot.Zone):
		what = "is in the zone " + m.Zone + ", and its slot has the Zone " + slot.Zone
	case differ(m.Pool, slot.Pool):
		what = "is in the pool " + m.Pool + ", and its slot has the Pool " + slot.Pool
	case slot.HoldsData && !m.hasData():
		what = "holds no data, and its slot has HoldsData"
	default:
		return nil
	}
	return blocked(ReasonCannotChangeInPlace, m.label()+" "+what+". That cannot be changed in place: list its ID "+m.ID+" under Replace, or change the slot back.")
}
