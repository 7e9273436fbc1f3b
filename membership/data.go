package membership

import "slices"

// The rules in this file keep data within reach while members come and go.

// oneRebalanceAtATime is rule 18: where one move of data aborts another, a join and a drain take turns. In AIStore a drain
// that begins during a join never ends, and a target that joins before the primary is ready is sent none of its objects.
//
// The leader's restart waits for a newcomer too, which would otherwise meet the new process before that is ready.
func (s *state) oneRebalanceAtATime(step *proposal) *Refusal {
	if !s.policy.Engine.OneRebalance {
		return nil
	}
	m := step.member
	startsNewHolder := step.op == OpStart && !m.inCluster() && step.role == DataOnly
	if startsNewHolder && s.c.Busy != "" {
		return wait(ReasonEngineBusy, step.doing()+" must wait: "+s.c.Busy+".")
	}
	if restartsLeader := step.op == OpRestart && m.leads(); step.op == OpDrain || restartsLeader && !step.finishing {
		return s.awaitsNewcomer(step)
	}
	return nil
}

// waitsForAnotherCopy is rule 19: the member with the last copy of some data is not restarted while one that may take
// another copy is on its way. Where none is, no wait can help, and a roll that waited would never end.
func (s *state) waitsForAnotherCopy(step *proposal) *Refusal {
	m := step.member
	if step.op != OpRestart || !m.LastCopy || m.Health != Up {
		return nil
	}
	mayTakeACopy := func(o *Member) bool { return o.hasData() && o.Drain == NotDraining && !o.diskLost() }
	if away := lowestThat(s.c.Members, func(o *Member) bool { return mayTakeACopy(o) && o.Health != Up }); away != nil {
		return notUp(away, m.label()+" has the last copy of some data, so its restart must wait: ")
	}
	return s.awaitsNewcomer(step)
}

// awaitsNewcomer makes the step wait for one that is about to join by itself. One that is down or has had its time holds
// nothing up.
func (s *state) awaitsNewcomer(step *proposal) *Refusal {
	newcomer := lowestThat(s.c.Members, func(m *Member) bool {
		return m.isBlankProcess() && m.Health != Down && m.For < s.policy.JoinTimeout
	})
	if newcomer != nil {
		return wait(ReasonMemberJoining, step.doing()+" must wait until "+newcomer.label()+" has joined. If that lasts, read its log.")
	}
	if at := slices.IndexFunc(s.open, func(p openStep) bool { return p.Step.createsMember() && p.Age < undoableFor }); at >= 0 {
		return s.open[at].holdsUp(step)
	}
	return nil
}
