package membership

import (
	"fmt"
	"slices"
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
	if err := st.start(&c, count(s.Op == OpAdd || s.Op == OpStart)); err != nil {
		return err
	}
	if err := s.validate(&st.policy.Engine); err != nil {
		return err
	}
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

// target finds the member that a caller's step means.
func (s *state) target(step *Step) (int, *Refusal) {
	if step.Op == OpClear {
		return -1, nil
	}
	i := s.c.find(step)
	if i < 0 {
		if step.ID == "" && (step.Op == OpAdd || step.Op == OpStart) {
			return s.standIn(step.Member), nil
		}
		return 0, blocked(ReasonNotApplicable, "there is no "+label(step.Member, step.ID)+" under that identity.")
	}
	m := &s.c.Members[i]
	switch {
	case step.Member != "" && step.Member != m.Name, step.Process != "" && step.Process != m.Process, step.Disk != "" && step.Disk != m.Disk:
		return 0, blocked(ReasonNotApplicable, "the step was decided on another incarnation of "+m.label()+". Decide again.")
	case step.ID == "" && m.inCluster() && s.namesake(i, (*Member).inCluster) != nil:
		return 0, blocked(ReasonNameInUse, "several members are named "+m.Name+". Give the step an ID.")
	}
	return i, nil
}

// check applies every rule that needs no goal, and returns the margin after the step.
func (s *state) check(op Op, i int, role Role) (int, *Refusal) {
	m := s.member(i)
	if r := s.applies(op, i, role); r != nil {
		return 0, r
	}
	if r := s.needsQuorumBefore(op, m); r != nil {
		return 0, r
	}
	margin := s.marginAfter(op, i, role)
	outage := false
	if margin < min(s.margin, 0) {
		var r *Refusal
		if outage, r = s.keepsQuorum(op, i); r != nil {
			return 0, r
		}
	}
	finishing := s.finishes(op, i)
	var r *Refusal
	if !finishing || op == OpDelete {
		r = s.keepsGoodCopies(op, i)
	}
	if r == nil {
		r = s.othersAreSteady(op, i, finishing)
	}
	if r == nil {
		r = s.engineAgrees(op, i)
	}
	if r == nil {
		r = s.leaderHandsOver(op, i)
	}
	if r == nil && !finishing {
		r = s.survivesPending(op, i, role, outage)
	}
	return margin, r
}

// needsQuorumBefore is half of rule 1, and rule 8: what costs no quorum never waits for quorum.
func (s *state) needsQuorumBefore(op Op, m *Member) *Refusal {
	switch {
	case op == OpStart && m.inCluster(), op == OpRestart && m.Health == Down:
		return nil
	case s.margin < 0 && (op != OpRestart || m.Role != Learner || m.Health != Up || s.c.Stale):
		return s.noQuorum()
	case s.c.Stale:
		return staleObservation()
	}
	return nil
}

func staleObservation() *Refusal {
	return wait(ReasonStaleObservation, "the list of members is not authoritative, so nothing that could cost quorum is done.")
}

// quorumLost reports whether there would be no quorum even if every member that still has its disk were up.
func (s *state) quorumLost() bool {
	if s.margin >= 0 || !slices.ContainsFunc(s.c.Members, func(m Member) bool { return m.diskLost() }) {
		return false
	}
	hoped := s.copy()
	for i := range hoped.Members {
		if hoped.Members[i].Health = Up; s.c.Members[i].diskLost() {
			hoped.Members[i].Health = Down
		}
	}
	return s.marginOf(hoped) < 0
}

// noQuorum tells a quorum that can return from one that cannot.
func (s *state) noQuorum() *Refusal {
	if s.quorumless == nil {
		s.quorumless = s.explainNoQuorum()
	}
	return s.quorumless
}

func (s *state) explainNoQuorum() *Refusal {
	if !slices.ContainsFunc(s.c.Members, func(m Member) bool { return m.Role == Voter }) {
		return wait(ReasonNoQuorum, "the cluster has no voters. If it has yet to be founded, that is for package bootstrap to decide.")
	}
	if unseen := s.quorumHeldUnseen(); unseen != nil {
		return notUp(unseen, "no step is safe, because quorum rests on "+unseen.label()+": ")
	}
	facts := tally(s.c.Members) + ": " + casualties(s.c.Members)
	if s.quorumLost() {
		return blocked(ReasonQuorumLost, "quorum is lost, and too few disks are left for it to return, with "+facts+
			". Bring the disks back, or follow the recovery plan.")
	}
	return wait(ReasonNoQuorum, "there is no quorum, with "+facts+
		". Membership cannot change until enough are back; if they never will be, follow the recovery plan.")
}

// quorumHeldUnseen returns a member that no step may rely on, if the cluster has quorum thanks to such members.
func (s *state) quorumHeldUnseen() *Member {
	unseen := s.firstUnseen()
	if unseen == nil || s.c.Stale {
		return nil
	}
	truly := s.copy()
	for i := range truly.Members {
		if m := &truly.Members[i]; m.runsUnseen() {
			m.Health = Up
		}
	}
	if s.marginOf(truly) < 0 {
		return nil
	}
	return unseen
}

func (s *state) firstUnseen() *Member {
	var unseen *Member
	for i := range s.c.Members {
		if m := &s.c.Members[i]; m.inCluster() && m.runsUnseen() {
			unseen = lower(unseen, m)
		}
	}
	return unseen
}

// notUp is the wait for a member that is not up. Its message starts with lead.
func notUp(m *Member, lead string) *Refusal {
	switch {
	case m.Witness == Heard && m.Exit != Stopping:
		return wait(ReasonMemberUnreachable, lead+m.condition()+". It is kept. "+mendTheRoute)
	case m.Exit == Stopping:
		return wait(ReasonMemberNotUp, lead+m.condition()+". If that lasts, find out what keeps its process from ending.")
	}
	return wait(ReasonMemberNotUp, lead+m.condition()+". Bring it back, or list its ID under Replace.")
}

// keepsQuorum is the other half of rule 1. It is asked about a step that would lose quorum, and lets only one kind
// through: a restart in a cluster too small for any other, if the policy allows downtime.
func (s *state) keepsQuorum(op Op, i int) (outage bool, _ *Refusal) {
	m := s.member(i)
	if op == OpRestart && s.restartIsOutage(s.copy(), i) {
		if s.policy.AllowDowntime {
			return true, nil
		}
		return false, blocked(ReasonDowntimeRequired, "a cluster this small has no quorum while "+m.label()+
			" restarts. Grow it to three voters first, or set AllowDowntime.")
	}
	if m.Role == Voter && !slices.ContainsFunc(s.c.Members, func(o Member) bool { return o.Role == Voter && o.ID != m.ID }) {
		return false, blocked(ReasonLastMember, m.label()+" is the last voter. Add another first.")
	}
	if unseen := s.firstUnseen(); unseen != nil {
		return false, notUp(unseen, doing(op, m)+" could lose quorum, because ")
	}
	after := s.copy()
	s.land(&after, op, i, Voter)
	return false, wait(ReasonWouldLoseQuorum, doing(op, m)+" would leave "+tally(after.Members)+", because "+
		casualties(s.c.Members)+". "+s.policy.wayToReplace())
}

func (p *Policy) wayToReplace() string {
	if p.ReplaceAfter > 0 {
		return "Bring it back, or list its ID under Replace."
	}
	return "Bring it back, or set ReplaceAfter."
}

// othersAreSteady is rule 3: a member that is up is taken down only while its peers are up and have been for a while.
// This is also what stops a bad revision at its first victim.
func (s *state) othersAreSteady(op Op, i int, finishing bool) *Refusal {
	m := s.member(i)
	// An engine that picks its own voters may give the vote to a member that is stopping, or that we cannot see.
	voteMayStray := op == OpExclude && s.firstUnseen() != nil
	if m.Health != Up || s.policy.AllowDegraded && !voteMayStray || !unseats(op) {
		return nil
	}
	isPeer := func(o *Member) bool {
		return m.Role == Voter && o.Role == Voter ||
			op == OpRestart && (m.Role == Voter || m.Role == DataOnly) && o.hasData() && o.Drain != Drained
	}
	var failing, fresh *Member
	for j := range s.c.Members {
		switch o := &s.c.Members[j]; {
		case j == i || !isPeer(o):
		case o.Health != Up:
			failing = lower(failing, o)
		case o.For < s.policy.StableFor && (fresh == nil || o.For < fresh.For || o.For == fresh.For && lower(fresh, o) == o):
			fresh = o
		}
	}
	switch {
	case failing != nil && failing.runsUnseen():
		return notUp(failing, doing(op, m)+" must wait, because ")
	case failing != nil:
		return wait(ReasonMemberNotUp, doing(op, m)+" must wait, because "+failing.condition()+
			". Bring it back, replace it, or set AllowDegraded.")
	case fresh != nil:
		return s.notStable(op, m, fresh)
	case finishing:
		return nil // two pending steps must not wait for each other
	}
	for _, p := range s.open {
		o := s.member(p.at)
		if p.at == i || o.Health != Up || !isPeer(o) {
			continue
		}
		// A restart that the cluster has since become too small for will never be finished, so nothing waits for it.
		if p.Step.Op.removes() || p.Step.Op == OpRestart && (s.policy.AllowDowntime || !s.restartIsOutage(s.copy(), p.at)) {
			return p.holdsUp(op, m)
		}
	}
	return nil
}

func (s *state) notStable(op Op, m, fresh *Member) *Refusal {
	r := wait(ReasonMemberNotStable, doing(op, m)+" must wait until "+fresh.label()+" has been up for "+brief(s.policy.StableFor)+".")
	r.RetryAfter = s.policy.StableFor - fresh.For
	return r
}

func (s *state) engineAgrees(op Op, i int) *Refusal {
	if m := s.member(i); op == OpRestart && m.Health == Up && s.c.Busy != "" {
		return wait(ReasonEngineBusy, doing(op, m)+" must wait: "+s.c.Busy+".")
	}
	return s.refuse(&s.c, op, i)
}

// leaderHandsOver is half of rule 6. Taking the leader away stalls writes for an election; a handover does not.
func (s *state) leaderHandsOver(op Op, i int) *Refusal {
	m := s.member(i)
	if !m.leads() || !unseats(op) {
		return nil
	}
	for j := range s.c.Members {
		if heir := &s.c.Members[j]; j != i && s.handOver(heir) != "" && !s.c.corrupt(heir) {
			return wait(ReasonLeaderMustHandOver, m.label()+" is the leader. Transfer the lead to another voter first.")
		}
	}
	return nil
}

func unseats(op Op) bool { return op == OpRestart || op == OpExclude || op.removes() }
