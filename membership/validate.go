package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"
)

// MaxMembers is the most entries that any list in a cluster or a goal may have.
const MaxMembers = 20_000

const (
	maxNameLength = 253
	mostAlarms    = 1000
)

// An InputError says what is wrong with malformed input.
type InputError struct {
	Field   string // as in the JSON form: "cluster.members[2].id"
	Problem string
}

func (e *InputError) Error() string { return e.Field + ": " + e.Problem }

func bad(field, problem string) error { return &InputError{Field: field, Problem: problem} }

func badAt(list string, i int, field, problem string) error {
	return bad(list+"["+strconv.Itoa(i)+"]"+field, problem)
}

// CheckName returns an [InputError] unless name is fit for a member: 1 to 253 bytes of printable UTF-8 without a
// space, a comma or an equals sign, any of which would break an engine's list of founders.
func CheckName(name string) error {
	if problem := nameProblem(name); problem != "" {
		return bad("name", problem)
	}
	return nil
}

func nameProblem(name string) string {
	switch {
	case name == "":
		return "is empty"
	case len(name) > maxNameLength:
		return fmt.Sprintf("has %d bytes, and the limit is %d", len(name), maxNameLength)
	}
	for _, r := range name {
		if !fitForName(r) {
			return fmt.Sprintf("%q holds %q, which would break a list of members", name, r)
		}
	}
	return ""
}

func fitForName(r rune) bool {
	switch {
	case r == ',', r == '=', r == utf8.RuneError:
		return false
	case r < unicode.MaxASCII:
		return r > ' '
	}
	return unicode.IsPrint(r)
}

func tooLong(field string, n int) error {
	if n > MaxMembers {
		return bad(field, fmt.Sprintf("has %d entries, and the limit is %d", n, MaxMembers))
	}
	return nil
}

func oneOf[T comparable](value T, allowed ...T) bool { return slices.Contains(allowed, value) }

func negative(d time.Duration) string { return "is negative (" + d.String() + ")" }

func roleProblem(r Role, e *Engine) string {
	switch {
	case !oneOf(r, Voter, Learner, DataOnly):
		return fmt.Sprintf("%q is not a role", r)
	case e != nil && !e.has(r):
		return fmt.Sprintf("the engine %s has no role %q", e.Name, r)
	}
	return ""
}

// Validate returns an [InputError] if the policy is malformed.
func (p Policy) Validate() error { return p.complete() }

// complete fills in the defaults, and validates the policy.
func (p *Policy) complete() error {
	p.fillDefaults()
	switch e := &p.Engine; {
	case e.Name == "", e.Quorum == nil, e.Join == nil, e.Leave == nil:
		return bad("policy.engine", "needs Name, Quorum, Join and Leave")
	case p.StableFor < 0:
		return bad("policy.stableFor", negative(p.StableFor))
	case p.ReplaceAfter < 0:
		return bad("policy.replaceAfter", negative(p.ReplaceAfter))
	case p.JoinTimeout < 0:
		return bad("policy.joinTimeout", negative(p.JoinTimeout))
	case p.MaxRetries < 0:
		return bad("policy.maxRetries", "is negative")
	}
	return nil
}

// Validate returns an [InputError] if the goal is malformed, or asks for a role that the engine does not have. The
// zero Engine means [Etcd].
func (g Goal) Validate(e Engine) error {
	if e.isZero() {
		e = Etcd()
	}
	_, err := g.validate(&e)
	return err
}

// validate also returns the position of each slot, by its name.
func (g *Goal) validate(e *Engine) (map[string]int, error) {
	if err := g.validateSizes(); err != nil {
		return nil, err
	}
	slots := make(map[string]int, len(g.Members))
	return slots, cmp.Or(g.validateSlots(e, slots), g.validateReplaceAndHolds(), g.validateVersion(e), g.Recover.validate())
}

func (g *Goal) validateSizes() error {
	switch {
	case len(g.Members) == 0:
		return bad("goal.members", "is empty")
	case len(g.Members) > MaxMembers:
		return tooLong("goal.members", len(g.Members))
	case len(g.Replace) > MaxMembers:
		return tooLong("goal.replace", len(g.Replace))
	case len(g.From) > MaxMembers:
		return tooLong("goal.from", len(g.From))
	case len(g.Holds) > MaxMembers:
		return tooLong("goal.holds", len(g.Holds))
	case g.Voters < 0 || g.Voters > MaxMembers:
		return bad("goal.voters", fmt.Sprintf("is %d, and must be from 0 to %d", g.Voters, MaxMembers))
	case g.Generation < 0:
		return bad("goal.generation", "is negative")
	}
	return nil
}

func (g *Goal) validateSlots(e *Engine, slots map[string]int) error {
	voters := 0
	for i := range g.Members {
		s := &g.Members[i]
		if problem := nameProblem(s.Name); problem != "" {
			return badAt("goal.members", i, ".name", problem)
		}
		if _, twice := slots[s.Name]; twice {
			return badAt("goal.members", i, ".name", fmt.Sprintf("%q is given twice", s.Name))
		}
		slots[s.Name] = i
		if s.role() == Voter {
			voters++
		} else if problem := roleProblem(s.Role, e); problem != "" {
			return badAt("goal.members", i, ".role", problem)
		}
		if problem := addressProblem(s.Address, e); problem != "" {
			return badAt("goal.members", i, ".address", problem)
		}
		if s.HoldsData && !e.has(DataOnly) {
			return badAt("goal.members", i, ".holdsData", "the engine "+e.Name+" has nothing to drain")
		}
	}
	if voters == 0 {
		return bad("goal.members", "has no voter")
	}
	return g.validateAddressesDiffer()
}

func (a *Approval) validate() error {
	const longestSnapshot = 2048
	switch {
	case *a == Approval{}:
	case a.Outage == "":
		return bad("goal.recover.outage", "is empty; take it from the recovery plan")
	case nameProblem(a.Member) != "":
		return bad("goal.recover.member", nameProblem(a.Member))
	case len(a.Snapshot) > longestSnapshot:
		return bad("goal.recover.snapshot", fmt.Sprintf("has %d bytes, and the limit is %d", len(a.Snapshot), longestSnapshot))
	}
	return nil
}

func (g *Goal) validateReplaceAndHolds() error {
	for i, id := range g.Replace {
		if id == "" {
			return badAt("goal.replace", i, "", "is empty")
		}
	}
	for i := range g.Holds {
		for _, op := range g.Holds[i].Ops {
			if !op.valid() {
				return badAt("goal.holds", i, ".ops", fmt.Sprintf("%q is not an op", op))
			}
		}
	}
	return nil
}

// validate also returns the position of each member that has an ID.
func (c *Cluster) validate(e *Engine) (map[string]int, error) {
	switch {
	case len(c.Members) > MaxMembers:
		return nil, tooLong("cluster.members", len(c.Members))
	case c.MaxLearners < 0:
		return nil, bad("cluster.maxLearners", "is negative")
	}
	ids := make(map[string]int, len(c.Members))
	return ids, cmp.Or(c.validateMembers(e, ids), c.validateHistory())
}

func (c *Cluster) validateMembers(e *Engine, ids map[string]int) error {
	withoutID := map[string]bool{}
	var leader *Member
	for i := range c.Members {
		m := &c.Members[i]
		if field, problem := m.problem(e); problem != "" {
			return badAt("cluster.members", i, field, problem)
		}
		if m.Leader && leader != nil {
			return badAt("cluster.members", i, ".leader", leader.label()+" is the leader too")
		} else if m.Leader {
			leader = m
		}
		switch _, twice := ids[m.ID]; {
		case twice:
			return badAt("cluster.members", i, ".id", fmt.Sprintf("%q is given twice", m.ID))
		case m.ID != "":
			ids[m.ID] = i
		case withoutID[m.Name]:
			return badAt("cluster.members", i, ".name", fmt.Sprintf("%q is given twice without an ID", m.Name))
		default:
			withoutID[m.Name] = true
		}
	}
	return nil
}

func (m *Member) problem(e *Engine) (field, problem string) {
	if m.Name != "" || m.ID == "" {
		if problem := nameProblem(m.Name); problem != "" {
			return ".name", problem
		}
	}
	if m.Role != None && m.Role != Voter {
		if problem := roleProblem(m.Role, e); problem != "" {
			return ".role", problem
		}
	}
	switch {
	case m.ID == "" && m.Role != None:
		return ".id", "is empty, which only the role none allows"
	case !oneOf(m.Health, Up, Lagging, Down, Absent, Unknown):
		return ".health", fmt.Sprintf("%q is not up, lagging, down, absent or unknown", string(m.Health))
	case m.For < 0:
		return ".for", negative(m.For)
	case !oneOf(m.Witness, NoWitness, Heard, Unheard):
		return ".witness", fmt.Sprintf("%q is not heard or unheard", m.Witness)
	case !oneOf(m.Exit, "", Stopping, Ended):
		return ".exit", fmt.Sprintf("%q is not stopping or ended", m.Exit)
	case m.Exit == Ended && m.Health != Down:
		return ".health", "must be down for a process that has ended"
	case !oneOf(m.Failure.Clock, "", ClockRunning, ClockPaused):
		return ".failure.clock", fmt.Sprintf("%q is not running or paused", m.Failure.Clock)
	case m.Failure.For < 0 || m.Failure.Restarts < 0:
		return ".failure", "has a negative number"
	case m.Leader && m.Role != Voter:
		return ".leader", "only a voter can lead"
	case !oneOf(m.Drain, NotDraining, Draining, Drained, DrainStuck, DrainInterrupted):
		return ".drain", fmt.Sprintf("%q is not draining, drained, stuck or interrupted", m.Drain)
	case !oneOf(m.Vote, "", VoteCounted, VoteSpare):
		return ".vote", fmt.Sprintf("%q is not counted or spare", m.Vote)
	}
	return "", ""
}

func (c *Cluster) validateHistory() error {
	switch {
	case len(c.Pending) > MaxMembers:
		return tooLong("cluster.pending", len(c.Pending))
	case len(c.Tries) > MaxMembers:
		return tooLong("cluster.tries", len(c.Tries))
	case len(c.Alarms) > mostAlarms:
		return bad("cluster.alarms", fmt.Sprintf("has %d entries, and the limit is %d", len(c.Alarms), mostAlarms))
	}
	for i, a := range c.Alarms {
		if a.Kind != AlarmNoSpace && a.Kind != AlarmCorrupt {
			return badAt("cluster.alarms", i, ".kind", fmt.Sprintf("%q is not no-space or corrupt", a.Kind))
		}
	}
	for i := range c.Pending {
		switch p := &c.Pending[i]; {
		case !p.Step.Op.valid():
			return badAt("cluster.pending", i, ".step.op", fmt.Sprintf("%q is not an op", p.Step.Op))
		case p.Age < 0 || p.Idle < 0:
			return badAt("cluster.pending", i, "", "has a negative duration")
		}
	}
	for i, t := range c.Tries {
		if t.Count < 0 || t.Idle < 0 {
			return badAt("cluster.tries", i, "", "has a negative number")
		}
	}
	return nil
}
