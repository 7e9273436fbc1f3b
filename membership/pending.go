package membership

import (
	"cmp"
	"time"
)

// A Pending step has been sent, or is about to be, and has not been seen to land. A paused controller or a call that
// timed out may land it at any moment.
type Pending struct {
	Step Step `json:"step"`
	// Age is the time since it was first sent, and Idle since it was last.
	Age  time.Duration `json:"age,omitempty"`
	Idle time.Duration `json:"idle,omitempty"`
	// Refused says that every attempt was definitely refused. It cannot land, and is kept only to pace the next.
	Refused bool `json:"refused,omitempty"`
	// Cause is the last attempt's error, if any.
	Cause string `json:"cause,omitempty"`
}

func (p *Pending) describe() string {
	text := "the step " + p.Step.String() + " has been pending for " + brief(p.Age)
	if p.Refused {
		text = "the step " + p.Step.String() + " was refused"
	}
	if p.Cause != "" {
		text += " (" + p.Cause + ")"
	}
	return text
}

func (p *Pending) wayOut() string {
	if p.Step.Op.OnHost() {
		return "If that lasts, find out what keeps the host from carrying it out."
	}
	return "If that lasts, find out what keeps the engine from carrying it out."
}

// longestRest is well under undoableFor, so a step that is still wanted is sent again before it lapses.
const longestRest = 30 * time.Second

// rest returns how long to leave the step alone before sending it again. The pause lets other steps have their turn,
// and grows with the step's age.
func (p *Pending) rest() time.Duration {
	sent := p.Age - p.Idle
	shortest := time.Second
	if p.Refused {
		shortest = 250 * time.Millisecond // it is certain not to land, and many refusals last only a moment
	}
	return min(max(sent/2, shortest), longestRest) - p.Idle
}

func compareSteps(a, b *Step) int {
	return cmp.Or(CompareNames(a.Member, b.Member), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Op, b.Op),
		cmp.Compare(a.Process, b.Process), cmp.Compare(a.Disk, b.Disk))
}

// find returns the position of the member that a step means, or -1. Of several with its name, a delete means the one
// outside the cluster, and any other step the one inside.
func (c *Cluster) find(step *Step) int {
	onRightSide := func(m *Member) bool { return m.inCluster() != (step.Op == OpDelete) }
	better := func(a, b *Member) bool {
		return cmp.Or(first(onRightSide(a), onRightSide(b)), compareMembers(a, b)) < 0
	}
	found := -1
	for i := range c.Members {
		switch m := &c.Members[i]; {
		case step.ID != "" && m.ID == step.ID:
			return i
		case step.ID != "" || m.Name != step.Member:
		case found < 0 || better(m, &c.Members[found]):
			found = i
		}
	}
	return found
}

// outstanding reports whether a step has yet to land and still could, going by this observation, and where its
// target is (-1 for none).
func (c *Cluster) outstanding(step *Step) (at int, open bool) {
	if step.Op == OpClear {
		return -1, c.Leftovers || anyMember(c.Members, func(m *Member) bool { return m.Excluded })
	}
	if at = c.find(step); at < 0 {
		return -1, step.createsMember()
	}
	switch m := &c.Members[at]; step.Op {
	case OpAdd, OpAddVoter:
		open = !m.inCluster()
	case OpSleep:
		open = m.Process == step.Process && m.hasProcess()
	case OpReaddress:
		open = m.inCluster() && !sameAddress(m.Address, step.Address)
	case OpRebuild:
		open = !m.hasProcess()
	case OpStart:
		open = m.Health == Absent && !m.isRemains()
	case OpPromote:
		open = m.Role == Learner
	case OpTransfer:
		open = m.inCluster() && !m.Leader
	case OpDrain:
		open = m.inCluster() && m.Drain == NotDraining
	case OpUndrain:
		open = m.inCluster() && m.Drain != NotDraining
	case OpExclude:
		open = m.inCluster() && !m.Excluded
	case OpRestart:
		// A host that reports no incarnations shows a restart only by its revision.
		sameProcess := m.Process == step.Process && (step.Process != "" || m.Revision != step.Revision)
		open = sameProcess && !m.isRemains() && m.Health != Absent
	case OpDelete:
		open = m.Disk == step.Disk && (step.Disk != "" || m.Process == step.Process)
	case OpStop:
		// A member known only by its ID had no process to stop. If it turns up under a name, the goal decides afresh.
		open = m.inCluster() && (step.Member != "" || m.Name == "")
	default:
		open = m.inCluster()
	}
	return at, open
}

// finishes reports whether the step is one that is pending and cannot be called off.
func (s *state) finishes(op Op, i int) bool {
	for _, p := range s.open {
		if p.at == i && p.Step.Op == op {
			return op.final()
		}
	}
	return false
}

// holdsUp is the refusal of a step for this one's sake.
func (p openStep) holdsUp(step *proposal) *Refusal {
	return wait(ReasonStepPending, step.doing()+" must wait, because "+p.describe()+".")
}

// maxRisky bounds the search over subsets of pending steps.
const maxRisky = 8

// survivesPending stands in for the compare-and-set that most engines lack: whichever of the pending steps land, before the new
// step or after it, the new step must not be what loses quorum. Two controllers that each remove one of three voters both
// see a margin of one.
func (s *state) survivesPending(step *proposal) *Refusal {
	if step.finishing || len(s.open) == 0 || !s.risky(step.op, step.at) {
		return nil
	}
	var risky []openStep
	for _, p := range s.open {
		if itself := p.at == step.at && p.Step.Op == step.op; !itself && s.risky(p.Step.Op, p.at) {
			risky = append(risky, p)
		}
	}
	// A step that loses quorum, and has got this far, is a restart under AllowDowntime.
	if len(risky) > maxRisky || len(risky) > 0 && s.losesQuorum(step) {
		return risky[0].holdsUp(step)
	}
	ours := []openStep{{&Pending{Step: Step{Op: step.op, Role: step.role}}, step.at}}
	for subset := 1; subset < 1<<len(risky); subset++ {
		var landed []openStep
		for k, p := range risky {
			if subset&(1<<k) != 0 {
				landed = append(landed, p)
			}
		}
		withOurs := min(s.lowestAfter(landed, ours), s.lowestAfter(ours, landed))
		if withOurs < min(0, s.lowestAfter(landed, nil)) {
			return wait(ReasonStepPending, step.doing()+" could lose quorum, because "+landed[0].describe()+" and may land at any moment.")
		}
	}
	return nil
}

// risky reports whether a step can change the margin.
func (s *state) risky(op Op, i int) bool {
	switch m := s.member(i); op {
	case OpStart, OpRebuild:
		return false
	case OpAddVoter:
		return i >= 0
	case OpAdd:
		return i >= 0 && !s.policy.Engine.has(Learner)
	case OpRestart, OpDelete, OpSleep, OpReaddress:
		return m.inCluster() && m.Health == Up
	default:
		return true
	}
}

// lowestAfter returns the lowest margin that the cluster passes through as the steps land one after another.
func (s *state) lowestAfter(steps, more []openStep) int {
	c, lowest := s.copy(), s.margin
	for _, list := range [][]openStep{steps, more} {
		for _, p := range list {
			var margin int
			s.land(&c, p.Step.Op, p.at, cmp.Or(p.Step.Role, Voter))
			c, margin = s.react(c)
			lowest = min(lowest, margin)
		}
	}
	return lowest
}
