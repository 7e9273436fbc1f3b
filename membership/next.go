package membership

import (
	"cmp"
	"time"
)

// Next returns the one step to take now, or why there is none. It is level-triggered: call it again with a fresh
// observation after each step, and after Decision.RetryAfter when it says to wait.
//
// It proposes only steps that [Check] accepts. The error, if any, is an [*InputError].
func Next(c Cluster, g Goal, p Policy) (Decision, error) {
	pl := planner{state: state{policy: p}, goal: g}
	if err := pl.prepare(&c); err != nil {
		return Decision{}, err
	}
	if pl.decide(); pl.fault != nil {
		return Decision{}, pl.fault
	}
	return pl.decision, nil
}

// A planner makes one decision.
type planner struct {
	state
	goal      Goal
	intents   table[intent] // by member
	places    table[place]  // by slot
	census    census
	revisions revisions
	holds     map[string][]*Hold
	tries     map[string]Tries
	// together carries a full start through a forecast, in which the first to start would already restore quorum.
	together bool

	stage    uint8
	turn     int // rises with each stage and attempt; of equal obstacles, that of the earliest turn is given
	obstacle obstacle
	decision Decision
	at       int // the member that the decision's step is for
}

func (p *planner) prepare(c *Cluster) error {
	p.policy.fillDefaults()
	if err := p.policy.validate(); err != nil {
		return err
	}
	var names index
	if err := p.goal.validate(&p.policy.Engine, &names); err != nil {
		return err
	}
	if err := p.load(c, max(len(p.goal.Members)-len(c.Members), 0)); err != nil {
		return err
	}
	p.indexHistory()
	p.readGoal(&names)
	p.corruptionJudged = len(c.Alarms) > 0 && p.replacesAllCorrupt()
	return nil
}

func (p *planner) indexHistory() {
	if len(p.goal.Holds) > 0 {
		p.holds = map[string][]*Hold{}
		for i := range p.goal.Holds {
			h := &p.goal.Holds[i]
			p.holds[h.Member] = append(p.holds[h.Member], h)
		}
	}
	if len(p.c.Tries) > 0 {
		p.tries = map[string]Tries{}
		for _, t := range p.c.Tries {
			if old, ok := p.tries[t.Name]; !ok || cmp.Or(t.Count-old.Count, cmp.Compare(old.Idle, t.Idle)) > 0 {
				p.tries[t.Name] = t
			}
		}
	}
}

func (p *planner) triesOf(name string) Tries { return p.tries[name] }

// decide is rule 2: repair, growth, shrinking, restarts. A stage that has to wait notes why, and lets the next try.
func (p *planner) decide() {
	acted := p.together && p.revive() || p.finishPending() ||
		p.removeFailed() || p.revive() || p.undoDepartures() || p.unseatCorrupt() ||
		p.promote() || p.deleteRemains() || p.admit() ||
		p.shrink() ||
		p.restart()
	if !acted {
		p.explain()
	}
}

// mostAttempts bounds how many members a stage checks in full, which keeps a decision linear in the size of the cluster.
const mostAttempts = 16

// A choice is what a stage would do to one member.
type choice struct {
	op     Op
	reason Reason
	group  int // only the lowest group that is not held is tried
}

// try takes the best step that passes among those that a stage proposes. It reports whether there was one.
func (p *planner) try(propose func(i int) choice, before func(i, j int) int) bool {
	p.stage++
	group := 0
	for attempt := range mostAttempts {
		p.turn++
		best, found := -1, false
		var chosen choice
		for i := range p.intents.n {
			if p.intents.at(i).tried == p.stage {
				continue
			}
			c := propose(i)
			if c.op == "" || p.held(c.op, i) {
				p.intents.at(i).tried = p.stage
				continue
			}
			if attempt == 0 && (!found || c.group < group) {
				group, found, best = c.group, true, -1
			}
			if !p.resting(c.op, i) && c.group == group && (best < 0 || before(i, best) < 0) {
				best, chosen = i, c
			}
		}
		if best < 0 {
			return false
		}
		if p.attempt(chosen.op, best, chosen.reason) {
			return true
		}
		p.intents.at(best).tried = p.stage
	}
	return false
}

// lowestFirst and highestFirst are the last word among equal choices: add the lowest ordinal, remove the highest.
func (p *planner) lowestFirst(i, j int) int  { return compareMembers(&p.c.Members[i], &p.c.Members[j]) }
func (p *planner) highestFirst(i, j int) int { return p.lowestFirst(j, i) }

// attempt decides on a step if it passes the guard, or on the handover that must come before it.
func (p *planner) attempt(op Op, i int, reason Reason) bool {
	p.turn++
	margin, refusal := p.check(op, i, p.role(i))
	if op == OpRestart && p.member(i).works() && (refusal == nil || refusal.Reason == ReasonLeaderMustHandOver) {
		if unproven := p.awaitsProof(i); unproven != nil {
			p.note(i, unproven)
			return false
		}
	}
	if refusal != nil && p.member(i).leads() && unseats(op) && p.policy.Engine.HandOver != nil {
		if heir := p.heir(i); heir >= 0 {
			return p.handOverFirst(op, i, heir)
		}
	}
	if refusal != nil {
		p.note(i, refusal)
		return false
	}
	p.at = i
	p.decision = Decision{Verdict: Act, Reason: reason, Message: actMessage(op, reason, p.member(i)), Step: p.step(op, i), Margin: margin}
	return true
}

// handOverFirst is rule 6. It moves the lead only if the leader's own step could follow at once.
func (p *planner) handOverFirst(op Op, leader, heir int) bool {
	p.own()
	members := p.c.Members
	members[leader].Leader, members[heir].Leader = false, true
	_, refusal := p.check(op, leader, p.role(leader))
	members[leader].Leader, members[heir].Leader = true, false
	if refusal != nil {
		p.note(leader, refusal)
		return false
	}
	move := p.handOver(&members[heir])
	return !p.held(move, heir) && !p.resting(move, heir) && p.attempt(move, heir, ReasonHandOver)
}

// heir returns the voter that should take the lead: by preference one that stays and is updated, so that the lead
// moves once. It returns -1 if none can.
func (p *planner) heir(leader int) int {
	best := -1
	refused := func(i int) bool {
		pending := p.pendingStep(OpTransfer, i)
		return pending != nil && pending.Refused
	}
	for i := range p.observed {
		m := &p.c.Members[i]
		if i == leader || p.handOver(m) == "" || p.c.corrupt(m) {
			continue
		}
		if best < 0 || cmp.Or(
			first(p.hold(OpTransfer, m.Name) == nil, p.hold(OpTransfer, p.c.Members[best].Name) == nil),
			first(p.intents.at(i).leaving == "", p.intents.at(best).leaving == ""),
			first(!p.outdated(i), !p.outdated(best)),
			first(!refused(i), !refused(best)),
			p.lowestFirst(i, best)) < 0 {
			best = i
		}
	}
	return best
}

func (p *planner) step(op Op, i int) Step {
	m := p.member(i)
	step := Step{Op: op, Member: m.Name, ID: m.ID, Process: m.Process, Disk: m.Disk}
	if op != OpAdd && op != OpStart && op != OpRestart {
		return step
	}
	step.Role, step.HoldsData, step.Pool, step.Zone = p.role(i), m.HoldsData, m.Pool, p.zone(i)
	if step.Role == None {
		step.Role = "" // a blank process that the goal no longer names
	}
	if step.Revision = p.revision(i); step.Revision == "" {
		step.Revision = m.Revision
	}
	if p.intents.at(i).fills {
		slot := &p.goal.Members[p.intents.at(i).slot]
		step.HoldsData, step.Pool = step.HoldsData || slot.HoldsData, cmp.Or(slot.Pool, m.Pool)
	}
	return step
}

// hold returns the hold that covers an op on a name, or nil. A pause comes before a member's own.
func (p *planner) hold(op Op, name string) *Hold {
	if p.holds == nil {
		return nil
	}
	var found *Hold
	for _, key := range [...]string{"", name} {
		for _, h := range p.holds[key] {
			if h.covers(op) && (found == nil || cmp.Or(first(len(h.Ops) == 0, len(found.Ops) == 0), cmp.Compare(h.Reason, found.Reason)) < 0) {
				found = h
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// held reports whether a hold stops the step, and notes it.
func (p *planner) held(op Op, i int) bool {
	if p.holds == nil {
		return false
	}
	h := p.hold(op, p.member(i).Name)
	if h == nil {
		return false
	}
	reason := ReasonHeld
	if h.Member == "" && len(h.Ops) == 0 {
		reason = ReasonPaused
	}
	if p.wouldNote(i, Wait, reason) {
		p.note(i, wait(reason, doing(op, p.member(i))+" is on hold: "+cmp.Or(h.Reason, "no reason given")+". Lift the hold to go on."))
	}
	return true
}

// pendingStep returns the record of an earlier attempt at the step, refused or not, or nil.
func (p *planner) pendingStep(op Op, i int) *Pending {
	for k := range p.c.Pending {
		pending, m := &p.c.Pending[k], p.member(i)
		if pending.Step.same(&Step{Op: op, Member: m.Name, ID: m.ID}) {
			return pending
		}
	}
	return nil
}

// resting reports whether the step was sent too recently to be sent again, and notes it.
func (p *planner) resting(op Op, i int) bool {
	pending := p.pendingStep(op, i)
	if pending == nil || pending.rest() <= 0 {
		return false
	}
	reason := ReasonStepPending
	if pending.Refused {
		reason = ReasonStepRefused
	}
	p.note(i, &Refusal{Verdict: Wait, Reason: reason, Message: pending.describe() + ". It will be sent again. " + pending.wayOut(), RetryAfter: pending.rest()})
	return true
}

// backoff returns how long a name must rest after its members have failed so many times. One failure is bad luck.
func backoff(failures int) time.Duration {
	if failures < 2 {
		return 0
	}
	return min(30*time.Second<<min(failures-2, 5), longestBackoff)
}

const longestBackoff = 10 * time.Minute
