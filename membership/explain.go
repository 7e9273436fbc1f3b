package membership

import (
	"fmt"
	"slices"
	"strings"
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

func urgencyOf(verdict Verdict, reason Reason) urgency {
	switch {
	case reason == ReasonPaused || reason == ReasonNoQuorum || reason == ReasonQuorumLost || reason == ReasonStaleObservation:
		return overriding
	case reason == ReasonMemberCorrupt || reason == ReasonDataUnplaced:
		return overriding // a step that is tried meanwhile must not hide it
	case verdict == Blocked:
		return needsPerson
	case reason == ReasonMemberNotUp || reason == ReasonMemberUnreachable || reason == ReasonWouldLoseQuorum || reason == ReasonEngineWouldRefuse:
		return lingering
	case reason == ReasonAwaitingReplacement || reason == ReasonNameInUse || reason == ReasonLeaderMustHandOver:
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

// wouldNote reports whether such an obstacle would replace the present one, so that a message need not be built for
// each of ten thousand members.
func (p *planner) wouldNote(i int, verdict Verdict, reason Reason) bool {
	o, u := &p.obstacle, urgencyOf(verdict, reason)
	return o.refusal == nil || u < o.urgency || u == o.urgency && p.turn == o.turn && i >= 0 && o.at >= 0 && p.lowestFirst(i, o.at) < 0
}

func (p *planner) note(i int, r *Refusal) {
	p.lookAgainIn(r.RetryAfter)
	if p.wouldNote(i, r.Verdict, r.Reason) {
		p.obstacle = obstacle{refusal: r, urgency: urgencyOf(r.Verdict, r.Reason), turn: p.turn, at: i, soonest: p.obstacle.soonest}
	}
}

func (p *planner) lookAgainIn(d time.Duration) {
	if d > 0 && (p.obstacle.soonest == 0 || d < p.obstacle.soonest) {
		p.obstacle.soonest = d
	}
}

// explain gives the verdict when there is no step to take.
func (p *planner) explain() {
	p.turn++
	switch {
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
	var stuck *openStep
	for k := range p.open {
		if p.open[k].Step.Op.final() && (stuck == nil || p.open[k].Age > stuck.Age) {
			stuck = &p.open[k]
		}
	}
	if p.obstacle.refusal == nil && stuck != nil {
		p.note(-1, wait(ReasonStepPending, stuck.describe()+". "+stuck.wayOut()))
	}
	r := p.obstacle.refusal
	if r == nil {
		p.decision = Decision{Verdict: Done, Reason: ReasonGoalReached, Message: "the cluster matches the goal, and every member is up.", Margin: p.margin}
		return
	}
	p.decision = Decision{Verdict: Blocked, Reason: r.Reason, Message: r.Message, Margin: p.margin}
	if stuck != nil && !strings.Contains(r.Message, stuck.describe()) {
		p.decision.Message += " Also, " + stuck.describe() + "."
	}
	if r.Verdict != Blocked {
		p.decision.Verdict, p.decision.RetryAfter = Wait, longestWait
		if p.obstacle.soonest > 0 {
			p.decision.RetryAfter = min(p.obstacle.soonest, longestWait)
		}
	}
}

// explainMember notes what keeps one member from being as the goal wants it.
func (p *planner) explainMember(i int) {
	m, in := &p.c.Members[i], p.intents.at(i)
	switch {
	case in.leaving != "" || in.fills && m.Role == None && !p.entering(m) || m.Role == Learner && m.Health == Up && p.role(i) == Voter:
		if p.wouldNote(i, Wait, ReasonAwaitingReplacement) {
			p.note(i, wait(ReasonAwaitingReplacement, m.label()+" waits for its turn."))
		}
	case !in.fills:
	case m.Health == Up && m.inCluster():
		if r := misfit(m, &p.goal.Members[in.slot]); r != nil {
			p.note(i, r)
		}
	case m.Unplaced:
		p.note(i, dataUnplaced(m))
	case m.Role == None && p.timedOut(m):
		p.note(i, blocked(ReasonJoinTimedOut, "a newcomer has not joined: "+m.condition()+". Find out why, or delete it and its disk."))
	case p.overdue(m) && p.blamesRevision(i):
		p.note(i, revisionFails(m))
	case m.runsUnseen():
		p.note(i, notUp(m, ""))
	case m.Role == None || m.Role == Learner:
		if p.lookAgainIn(p.policy.JoinTimeout - m.failingFor()); p.wouldNote(i, Wait, ReasonMemberJoining) {
			p.note(i, p.joining(m))
		}
	case p.failed(i):
		p.note(i, tooManyTries(m, p.triesOf(m.Name)))
	default:
		p.explainNotUp(i)
	}
}

// explainNotUp notes what will become of a voter or a holder of data that is not up.
func (p *planner) explainNotUp(i int) {
	m := &p.c.Members[i]
	onTheClock := m.Role == Voter && m.failing() && p.policy.ReplaceAfter > 0
	if onTheClock {
		p.lookAgainIn(p.policy.ReplaceAfter - m.failingFor())
	}
	switch {
	case !p.wouldNote(i, Wait, ReasonMemberNotUp):
	case p.blamesRevision(i):
		p.note(i, wait(ReasonMemberNotUp, m.condition()+", and no member runs on its revision "+m.Revision+" yet. If it stays so, roll the revision back."))
	case onTheClock:
		p.note(i, wait(ReasonMemberNotUp, m.condition()+". It is replaced after "+brief(p.policy.ReplaceAfter)+", unless it comes back."))
	case m.Role == Voter && m.Health == Down && p.policy.ReplaceAfter == 0:
		p.note(i, wait(ReasonMemberNotUp, m.condition()+". Bring it back, list its ID under Replace, or set ReplaceAfter."))
	default:
		p.note(i, notUp(m, ""))
	}
}

// replacesAllCorrupt reports whether a person has already said what to do about every alarm for corrupt data.
func (p *planner) replacesAllCorrupt() bool {
	for i := range p.observed {
		if p.c.Members[i].inCluster() && p.keptAsCorrupt(i) {
			return false
		}
	}
	return !slices.Contains(p.c.Alarms, Alarm{Kind: AlarmCorrupt})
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
