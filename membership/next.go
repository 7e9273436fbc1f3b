package membership

import (
	"cmp"
	"slices"
)

// Next returns the one step to take now, or why there is none. It is level-triggered: call it again with a fresh
// observation after each step, and after Decision.RetryAfter when it says to wait.
//
// It proposes only steps that [Check] accepts. The error, if any, is an [*InputError].
func Next(c Cluster, g Goal, p Policy) (Decision, error) {
	pl := planner{state: state{policy: p}, goal: g}
	if err := pl.decide(c); err != nil {
		return Decision{}, err
	}
	return pl.decision, nil
}

// A planner makes one decision.
type planner struct {
	state
	goal      Goal
	intents   []intent // by member
	places    []place  // by slot
	census    census
	revisions revisions
	holds     map[string][]*Hold // by member; "" for all
	tries     map[string]Tries
	addressed bool // some slot has an address
	// startingTogether carries a full start through a forecast, in which the first to start would already restore quorum.
	startingTogether bool

	turn     int // rises with each stage and attempt; of equal obstacles, that of the earliest turn is given
	obstacle obstacle
	decision Decision
	at       int // the member that the decision's step is for
}

// decide sets p.decision.
func (p *planner) decide(c Cluster) error {
	if err := p.policy.complete(); err != nil {
		return err
	}
	slots, err := p.goal.validate(&p.policy.Engine)
	if err != nil {
		return err
	}
	if err = p.load(c); err != nil {
		return err
	}
	p.indexHolds()
	p.indexTries()
	p.readGoal(slots)
	if !p.chooseRepairFirst() {
		p.explain()
	}
	return p.fault
}

// chooseRepairFirst is rule 2: repair, then growth, shrinking and restarts, and a step that has to wait holds up no other.
// An operator that finishes one operation before it looks at the next is stuck in "Scaling" as soon as a member dies.
//
// It goes through the stages until one has made a safe step the decision, and reports whether any has. Within a stage, a
// member does wait for those of an earlier group: see choice.
func (p *planner) chooseRepairFirst() bool {
	stages := []func() bool{
		p.finishPending,
		p.removeFailed,
		p.revive,
		p.readdress,
		p.undoDepartures,
		p.unseatCorrupt,
		p.promote,
		p.deleteRemains,
		p.admit,
		p.shrink,
		p.restart,
		p.deleteFenced,
	}
	switch {
	case p.goal.Asleep:
		stages = []func() bool{p.finishPending, p.fallAsleep}
	case p.isWaking():
		stages = []func() bool{p.finishPending, p.revive}
	case p.startingTogether:
		stages = slices.Insert(stages, 0, p.revive)
	}
	return slices.ContainsFunc(stages, func(stage func() bool) bool { return stage() })
}

// mostAttempts bounds how many members one stage puts to the guards. It keeps a decision linear in the cluster's size.
const mostAttempts = 16

// A choice is the step that a stage would take for one member. The zero value means none.
type choice struct {
	op     Op
	reason Reason
	// Only the lowest group is tried, so the leader waits even for a follower whose step is refused. A held member is in none.
	group int
}

// try asks a stage for its choice for each member, and attempts those in their order until one is safe.
func (p *planner) try(propose func(i int) choice, order func(i, j int) int) bool {
	p.turn++
	var ready []int
	group := -1
	for i := range p.intents {
		c := propose(i)
		if c.op == "" || p.held(c.op, i) {
			continue
		}
		if group < 0 || c.group < group {
			group, ready = c.group, nil
		}
		if !p.resting(c.op, i) && c.group == group {
			ready = append(ready, i)
		}
	}
	for range min(len(ready), mostAttempts) {
		best := slices.MinFunc(ready, order)
		if c := propose(best); p.attempt(c.op, best, c.reason) {
			return true
		}
		ready = slices.DeleteFunc(ready, func(i int) bool { return i == best })
	}
	return false
}

// tryOne attempts one step, unless it is held or has just been sent.
func (p *planner) tryOne(op Op, i int, reason Reason) bool {
	return !p.held(op, i) && !p.resting(op, i) && p.attempt(op, i, reason)
}

func (p *planner) lowestFirst(i, j int) int  { return compareMembers(&p.c.Members[i], &p.c.Members[j]) }
func (p *planner) highestFirst(i, j int) int { return p.lowestFirst(j, i) }

// attempt makes the step the decision if the guards allow it, or a handover if that is all that it lacks. Otherwise it
// notes the obstacle.
func (p *planner) attempt(op Op, i int, reason Reason) bool {
	p.turn++
	m := p.member(i)
	margin, refusal := p.check(op, i, p.role(i))
	otherwiseSafe := refusal == nil || refusal.Reason == ReasonLeaderMustHandOver
	if op == OpRestart && m.works() && otherwiseSafe {
		if unproven := p.awaitsProof(i); unproven != nil {
			p.note(i, unproven)
			return false
		}
	}
	if op == OpAdd && refusal == nil {
		refusal = p.addressNeedsForbiddenRevision(i)
	}
	if refusal == nil {
		p.at = i
		p.decision = Decision{Verdict: Act, Reason: reason, Message: actMessage(op, reason, m), Step: p.step(op, i), Margin: margin}
		return true
	}
	if m.leads() && op.takesDown() {
		if heir := p.heir(i); heir >= 0 {
			return p.handOverFirst(op, i, heir)
		}
	}
	if refusal.Reason == ReasonTooManyLearners && p.learnerIsPassingThrough() {
		refusal = wait(ReasonAwaitingReplacement, m.Name+" joins when the learner before it has been promoted or removed.")
	}
	p.note(i, refusal)
	return false
}

// step spells out a step, with the identities that it was decided on.
func (p *planner) step(op Op, i int) Step {
	m := p.member(i)
	step := Step{Op: op, Member: m.Name, ID: m.ID, Process: m.Process, Disk: m.Disk}
	if !op.OnHost() {
		step.ConfigVersion = p.c.ConfigVersion
	}
	if op == OpReaddress {
		step.Address = p.dueAddress(i)
	}
	if !op.isAny(OpAdd, OpStart, OpRestart) {
		return step
	}
	step.Address = p.address(i)
	step.Role, step.HoldsData, step.Pool, step.Zone = p.role(i), m.HoldsData, m.Pool, p.zone(i)
	if step.Role == None {
		step.Role = "" // a blank process that the goal no longer names
	}
	if step.Revision = p.revision(i); step.Revision == "" {
		step.Revision = m.Revision
	}
	if p.intents[i].fills {
		slot := &p.goal.Members[p.intents[i].slot]
		step.HoldsData, step.Pool = step.HoldsData || slot.HoldsData, cmp.Or(slot.Pool, m.Pool)
	}
	return step
}
