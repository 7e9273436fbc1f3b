package membership

import (
	"cmp"
	"fmt"
	"time"
)

// A Refusal says why a step must not be taken now.
type Refusal struct {
	Verdict Verdict // Wait or Blocked
	Reason  Reason
	Message string
	// RetryAfter, if set, is when time alone will have cured it.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return string(r.Reason) + ": " + r.Message }

func wait(reason Reason, message string) *Refusal {
	return &Refusal{Verdict: Wait, Reason: reason, Message: message}
}

func blocked(reason Reason, message string) *Refusal {
	return &Refusal{Verdict: Blocked, Reason: reason, Message: message}
}

// Check is the guard alone, for callers who choose their own steps. It returns nil if the step is safe to take now,
// a [*Refusal] if it is not, and an [*InputError] for malformed input.
//
// The step needs an Op, and a Member or an ID; a newcomer has only its name, and OpClear needs neither. Identities that
// it carries must match the member's. Policy.StableFor goes by Member.For, so fill that in, or use [Track].
//
// Check knows no goal, so it does not ask whether the step is wanted, held, or leaves as many voters as you meant to have.
func Check(c Cluster, s Step, p Policy) error {
	st := state{policy: p}
	if err := st.policy.complete(); err != nil {
		return err
	}
	if err := st.load(c); err != nil {
		return err
	}
	if err := s.validate(&st.policy.Engine); err != nil {
		return err
	}
	st.standInForPendingVoters()
	i, refusal := st.target(&s)
	if refusal == nil {
		if s.Role == "" {
			s.Role = Voter
		}
		_, refusal = st.check(s.Op, i, s.Role)
	}
	if refusal != nil && st.fault == nil {
		return refusal
	}
	return st.fault
}

func (s *Step) validate(e *Engine) error {
	if !s.Op.valid() {
		return bad("step.op", fmt.Sprintf("%q is not an op", s.Op))
	}
	if s.Op != OpClear && s.ID == "" {
		if problem := nameProblem(s.Member); problem != "" {
			return bad("step.member", problem)
		}
	}
	if s.Role != "" {
		if problem := roleProblem(s.Role, e); problem != "" {
			return bad("step.role", problem)
		}
	}
	return nil
}

// standInForPendingVoters gives a place to each voter whose direct add is pending, so that it can be made to land.
func (s *state) standInForPendingVoters() {
	for k := range s.open {
		if p := &s.open[k]; p.Step.Op == OpAddVoter && p.at < 0 {
			p.at = s.standIn(p.Step.Member)
		}
	}
}

// target finds the member that a caller's step means.
func (s *state) target(step *Step) (int, *Refusal) {
	if bothTell := step.ConfigVersion != "" && s.c.ConfigVersion != ""; bothTell && step.ConfigVersion != s.c.ConfigVersion {
		return 0, blocked(ReasonNotApplicable, "the step was decided on another version of the list of members. Decide again.")
	}
	if step.Op == OpClear {
		return -1, nil
	}
	i := s.c.find(step)
	switch {
	case i < 0 && step.createsMember():
		return s.standIn(step.Member), nil
	case i < 0:
		return 0, blocked(ReasonNotApplicable, "there is no "+label(step.Member, step.ID)+" under that identity.")
	}
	m := &s.c.Members[i]
	contradicts := func(named, actual string) bool { return named != "" && named != actual }
	switch {
	case contradicts(step.Member, m.Name), contradicts(step.Process, m.Process), contradicts(step.Disk, m.Disk):
		return 0, blocked(ReasonNotApplicable, "the step was decided on another incarnation of "+m.label()+". Decide again.")
	case step.ID == "" && m.inCluster() && s.sameName(i, (*Member).inCluster) != nil:
		return 0, blocked(ReasonNameInUse, "several members are named "+m.Name+". Give the step an ID.")
	}
	return i, nil
}

// A proposal is a step that the guards are asked about.
type proposal struct {
	op     Op
	at     int     // the position of its member, or -1 for OpClear
	member *Member // never nil
	role   Role    // what a newcomer is to be
	// finishing says that the step is pending and cannot be called off. It may land anyway, so sending it again adds no risk
	// that the other pending steps did not carry already.
	finishing bool
	// margin is the lowest that the step passes through. It is known once the step has been found to apply.
	margin int
}

func (p *proposal) doing() string { return doing(p.op, p.member) }

// check asks every rule that needs no goal, and returns the lowest margin that the step passes through.
//
// To add such a rule, write a function like these and list it here. The first refusal is the one that the user is told.
func (s *state) check(op Op, i int, role Role) (int, *Refusal) {
	step := &proposal{op: op, at: i, member: s.member(i), role: role, finishing: s.finishes(op, i)}
	if refusal := cmp.Or(sparesReserved(step), s.applies(step)); refusal != nil {
		return 0, refusal
	}
	if step.margin = s.marginAfter(op, i, role); op == OpSleep {
		return step.margin, nil // it is meant to end quorum
	}
	for _, rule := range []func(*proposal) *Refusal{
		s.needsQuorum,
		s.keepsQuorum,
		s.keepsGoodCopies,
		s.othersAreSteady,
		s.awaitsPendingOfPeers,
		s.engineAgrees,
		s.oneRebalanceAtATime,
		s.waitsForAnotherCopy,
		s.leaderHandsOver,
		s.survivesPending,
	} {
		if refusal := rule(step); refusal != nil {
			return 0, refusal
		}
	}
	return step.margin, nil
}

// engineAgrees asks the engine's own rule set. It also keeps a restart from interrupting the engine's own recovery.
func (s *state) engineAgrees(step *proposal) *Refusal {
	if step.op == OpRestart && step.member.Health == Up && s.c.Busy != "" {
		return wait(ReasonEngineBusy, step.doing()+" must wait: "+s.c.Busy+".")
	}
	if step.op == OpAddVoter {
		c := s.c
		c.MaxLearners = MaxMembers // to the engine it is an add that takes no learner's place
		return s.refuse(&c, OpAdd, step.at)
	}
	return s.refuse(&s.c, step.op, step.at)
}

// sparesReserved is rule 21, with healthToPlanBy: a member that is reserved counts as down, and is left to its holder. An answer
// from Check alone does not hold: a defragmentation begins, and a moment later a roll restarts another member.
func sparesReserved(step *proposal) *Refusal {
	if step.member.Reserved == "" {
		return nil
	}
	return notUp(step.member, step.doing()+" must wait, because ")
}
