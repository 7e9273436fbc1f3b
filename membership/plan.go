package membership

import (
	"cmp"
	"slices"
	"strconv"
)

// A Forecast is what would happen if the members that are started or restarted came up and became stable, the drains
// that it begins finished, and nothing else changed.
type Forecast struct {
	// Verdict, Reason, Message and Margin are for now.
	Verdict Verdict `json:"verdict"`
	Reason  Reason  `json:"reason"`
	Message string  `json:"message"`
	Margin  int     `json:"margin"`
	// End, EndReason and EndMessage are for where the forecast stops. End is Act only if it was cut short, which
	// happens when the steps times the members reach ten million.
	End        Verdict `json:"end"`
	EndReason  Reason  `json:"endReason"`
	EndMessage string  `json:"endMessage"`

	Steps []PlannedStep `json:"steps"`
}

// A PlannedStep is one step of a forecast. Members that do not exist yet have made-up IDs.
type PlannedStep struct {
	Step
	Reason Reason `json:"reason"`
	// Margin is the margin after the step, with a member that it starts or restarts counted as not up.
	Margin int `json:"margin"`
}

const forecastBudget = 10_000_000

// Plan repeats [Next] on its own forecast until there is no step left. It is for showing people what will happen; to
// act, call Next on a fresh observation each time. The error, if any, is an [*InputError].
func Plan(c Cluster, g Goal, p Policy) (Forecast, error) {
	f := Forecast{Steps: []PlannedStep{}}
	together := false
	for spent := 0; ; spent += max(len(c.Members), len(g.Members), 100) {
		pl := planner{state: state{policy: p}, goal: g, startingTogether: together}
		if err := pl.decide(c); err != nil {
			return Forecast{}, err
		}
		d := &pl.decision
		if spent == 0 {
			f.Verdict, f.Reason, f.Message, f.Margin = d.Verdict, d.Reason, d.Message, pl.margin
		}
		if d.Verdict != Act && slices.ContainsFunc(c.Pending, func(p Pending) bool { return p.rest() > 0 || p.Refused }) {
			c.Pending = rested(pl.open)
			continue
		}
		if d.Verdict != Act || spent >= forecastBudget {
			f.End, f.EndReason, f.EndMessage = d.Verdict, d.Reason, d.Message
			return f, nil
		}
		f.Steps = append(f.Steps, PlannedStep{Step: d.Step, Reason: d.Reason, Margin: d.Margin})
		together = d.Step.Op.isAny(OpStart, OpRestart) && (together || pl.margin < 0)
		if c = pl.foresee(len(f.Steps)); pl.fault != nil {
			return Forecast{}, pl.fault
		}
	}
}

// rested returns the pending steps that will be finished, ready to be sent again.
func rested(open []openStep) []Pending {
	var pending []Pending
	for _, o := range open {
		if o.Step.Op.final() {
			pending = append(pending, Pending{Step: o.Step, Age: max(o.Age, longestRest), Idle: longestRest})
		}
	}
	return pending
}

// foresee returns the cluster once the decision's step, the nth, has run its course.
func (p *planner) foresee(n int) Cluster {
	step, i := &p.decision.Step, p.at
	before := *p.member(i)
	c := p.c
	c.Pending = slices.DeleteFunc(rested(p.open), func(o Pending) bool { return o.Step.same(step) })
	p.land(&c, step.Op, i, step.Role)
	c, _ = p.react(c)
	if i >= 0 {
		p.settle(&c.Members[i], n)
	}
	c, _ = p.react(c)
	if c.Stale && p.margin < 0 && p.marginOf(c) >= 0 {
		c.Stale = false
	}
	removedAsFailed := step.Op.removes() && before.Health != Up
	deletedAsFailed := step.Op == OpDelete && p.decision.Reason == ReasonJoinTimedOut
	if removedAsFailed || deletedAsFailed {
		failures := p.tries[before.Name].Count + 1
		c.Tries = append(slices.Clone(c.Tries), Tries{Name: before.Name, Count: failures, Idle: backoff(failures)})
	}
	// The stand-ins go, except one that this step has made real.
	members := c.Members[:p.observed]
	switch {
	case i >= p.observed:
		members = append(members, c.Members[i])
	case step.Op == OpDelete, step.Op.removes() && p.leavesNoRemains(i):
		members = slices.Delete(members, i, i+1)
	}
	c.Members = members
	return c
}

// leavesNoRemains reports whether the host has nothing of member i's own.
func (p *planner) leavesNoRemains(i int) bool {
	return p.c.Members[i].Name == "" || p.sameName(i, (*Member).inCluster) != nil
}

// settle does to the step's member what takes time.
func (p *planner) settle(m *Member, n int) {
	step, engine := &p.decision.Step, &p.policy.Engine
	switch step.Op {
	case OpAdd:
		if p.join(&Member{Role: None, Health: Absent}, step.Role) == OpAdd {
			m.Health, m.For = Absent, 0
		}
	case OpStart, OpRestart:
		m.Health, m.For, m.Revision, m.Detail = Up, p.policy.StableFor, step.Revision, ""
		m.Exit, m.Witness, m.Failure, m.Waking, m.NeedsRestart = "", NoWitness, Failure{}, false, false
		m.MovingTo = m.unlessListed(step.Address)
		if p.goal.Version != "" && step.Revision == p.goalRevision(p.at) {
			m.Version = p.goal.Version
		}
		if m.Role == None && engine.JoinsByItself() {
			m.Role, m.HoldsData = cmp.Or(step.Role, Voter), step.HoldsData
		}
		m.Zone, m.Pool = step.Zone, step.Pool
	case OpSleep:
		m.Process, m.Revision, m.Exit, m.Leader = "", "", "", false
	case OpReaddress:
		m.Health, m.For, m.Address, m.HostAddress, m.MovingTo = Up, max(m.For, p.policy.StableFor), step.Address, "", ""
	case OpDrain:
		m.Drain = Drained
	default:
	}
	if m.ID == "" && m.inCluster() {
		m.ID = p.madeUpID(n)
	}
}

// madeUpID returns an ID for the newcomer of the nth step, which neither the cluster nor the goal has.
func (p *planner) madeUpID(n int) string {
	for id := "new-" + strconv.Itoa(n); ; id += "'" {
		if _, taken := p.ids[id]; !taken && !slices.Contains(p.goal.Replace, id) {
			return id
		}
	}
}
