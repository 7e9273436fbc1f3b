package membership

import (
	"cmp"
	"slices"
)

// An Alarm is trouble that the engine itself has raised, and that stays until a person clears it.
type Alarm struct {
	Kind AlarmKind `json:"kind"`
	// ID is the member that it is about, which may have left. It is empty if the engine cannot tell which.
	ID string `json:"id,omitempty"`
}

// AlarmKind is what an alarm is for.
type AlarmKind string

// The kinds of alarm.
const (
	// AlarmNoSpace says that the cluster takes no writes until space is freed. Nobody is replaced for it.
	AlarmNoSpace AlarmKind = "no-space"
	// AlarmCorrupt says that a member's data differs from the others'. No other copy is given up while it is a member, and
	// it leaves only if the goal lists it under Replace.
	AlarmCorrupt AlarmKind = "corrupt"
)

// corrupt reports whether the engine says that this member's data is bad.
func (c *Cluster) corrupt(m *Member) bool {
	return m.ID != "" && !m.Wiped && slices.Contains(c.Alarms, Alarm{Kind: AlarmCorrupt, ID: m.ID})
}

// corruption returns the refusal that holds while a member's data is bad, or nil.
func (c *Cluster) corruption() *Refusal {
	if len(c.Alarms) == 0 {
		return nil
	}
	switch bad := lowestThat(c.Members, func(m *Member) bool { return m.inCluster() && c.corrupt(m) }); {
	case bad != nil:
		return blocked(ReasonMemberCorrupt, "the engine says that the data of "+bad.label()+
			" is corrupt, so no copy is given up. List its ID "+bad.ID+" under Replace, and then clear the alarm.")
	case slices.Contains(c.Alarms, Alarm{Kind: AlarmCorrupt}):
		return blocked(ReasonMemberCorrupt, "the engine says that the members' data differs, and cannot tell whose is right, "+
			"so no copy is given up. Compare them, clear the alarm, and list the bad member's ID under Replace.")
	}
	return nil
}

// keepsGoodCopies is rule 16: while a corrupt member stays, no other copy is given up, and the bad one is not spread. A
// corrupt member passes every probe, so a shrink from three to one could keep it and delete the two good disks.
func (s *state) keepsGoodCopies(step *proposal) *Refusal {
	// A removal that is pending may land anyway. Even so, the disk stays.
	if len(s.c.Alarms) == 0 || step.finishing && step.op != OpDelete {
		return nil
	}
	var harmful bool
	switch m := step.member; step.op {
	case OpRemove, OpStop, OpExclude, OpDelete:
		harmful = s.mayBeGoodCopy(m) && !s.standsInTheWay(m)
	case OpTransfer, OpPromote:
		harmful = s.c.corrupt(m)
	case OpAdd, OpAddVoter: // a newcomer is given the leader's data
		harmful = anyMember(s.c.Members, func(o *Member) bool { return o.Leader && s.c.corrupt(o) })
	default:
	}
	if !harmful {
		return nil
	}
	return s.c.corruption()
}

func (s *state) mayBeGoodCopy(m *Member) bool {
	incomplete := m.ID == "" || m.Role == Learner && m.Health != Up
	return !incomplete && !m.diskLost() && !s.c.corrupt(m)
}

// standsInTheWay reports whether a member that is not a working voter may go, though its copy may be good. A corrupt voter
// cannot be replaced beside a dead one, or while a learner has the only place for a newcomer. So those may go once a person
// has named the corrupt one, and a good voter is up.
func (s *state) standsInTheWay(m *Member) bool {
	return s.corruptionJudged && !m.isUpVoter() && anyMember(s.c.Members, func(o *Member) bool { return o.isUpVoter() && !s.c.corrupt(o) })
}

// unseatCorrupt takes the lead from a corrupt member that is to be replaced, so that newcomers get good data.
func (p *planner) unseatCorrupt() bool {
	if !p.corruptionJudged {
		return false
	}
	leader := slices.IndexFunc(p.c.Members, func(m Member) bool { return m.leads() && p.c.corrupt(&m) })
	if leader < 0 {
		return false
	}
	heir := p.heir(leader)
	return heir >= 0 && p.tryOne(OpTransfer, heir, ReasonHandOver)
}

func compareAlarms(a, b Alarm) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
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
