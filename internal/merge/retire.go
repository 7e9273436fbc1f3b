package merge

import (
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// retire marks the seats of members that an authoritative list shows removed, and drops those that have served their turn.
func (f *facts) retire(seats []seat.Seat, memory membership.Memory) []seat.Seat {
	seats = slices.DeleteFunc(seats, func(s seat.Seat) bool { return f.wasDeletedAsNewcomer(&s, memory.Pending) })
	for i := range seats {
		if s := &seats[i]; !s.IsOut() && f.hasLeft(s, seats, memory.Pending) {
			s.Remove(f.remainsOf(s))
		}
	}
	return slices.DeleteFunc(seats, func(s seat.Seat) bool { return f.leftNoRemains(&s) || f.lapsed(&s, memory) })
}

// wasDeletedAsNewcomer reports whether we have deleted the disk of a newcomer that never joined. Its seat has to go too: it
// is bound to that disk's stamp, so the gate would refuse the next disk as wiped.
func (f *facts) wasDeletedAsNewcomer(s *seat.Seat, pending []membership.Pending) bool {
	return s.ID == "" && !s.IsOut() && slices.ContainsFunc(pending, func(p membership.Pending) bool {
		deletesIt := p.Step.Op == membership.OpDelete && p.Step.Member == s.Name && p.Step.ID == ""
		return deletesIt && p.Step.Disk != f.about(s.Name).Disk.ID
	})
}

// hasLeft reports whether a seat's member is out of the cluster.
func (f *facts) hasLeft(s *seat.Seat, seats []seat.Seat, pending []membership.Pending) bool {
	switch node := f.nodes[s.ID]; {
	case node != nil && !node.droppedForGood():
		return false
	case s.ID == "" && s.Reached() != seat.Adopted:
		return stored(s).DiskLost(f.about(s.Name)) // otherwise it is still on its way in
	case s.ID == "" && slices.ContainsFunc(seats, func(o seat.Seat) bool { return f.runsElsewhere(&o) }):
		return false // that member may be the one on this adopted disk, under another name
	case !f.engine.DropsDead:
		return true
	}
	// This engine drops a node that is merely dead, so only a step of ours, seen to have landed, is a removal.
	return slices.ContainsFunc(pending, func(p membership.Pending) bool {
		return p.Step.ID == s.MemberID() && !p.Refused && f.hasRemoved(&p.Step, s.Name)
	})
}

// hasRemoved reports whether a step has taken out a member that the engine no longer lists.
func (f *facts) hasRemoved(step *membership.Step, name string) bool {
	inst := f.host.instance(name)
	processEnded := !inst.mayRun() || inst.Process != step.Process
	return step.Op == membership.OpRemove || step.Op == membership.OpStop && processEnded
}

// runsElsewhere reports whether a seat's member has run, under a name that neither the host nor the goal has.
func (f *facts) runsElsewhere(s *seat.Seat) bool {
	node := f.nodes[s.ID]
	unknownName := f.host.instance(s.Name) == nil && f.host.slot(s.Name) == nil
	hasRun := node != nil && node.Started
	return hasRun && !s.IsOut() && unknownName
}

// leftNoRemains reports whether a member is out, and there is nothing of it left to delete.
func (f *facts) leftNoRemains(s *seat.Seat) bool {
	if !s.IsOut() {
		return false
	}
	inst := f.host.instance(s.Name)
	return inst == nil || f.adoptedUnread(s, inst) || !stored(s).Lingers(f.about(s.Name))
}

// adoptedUnread reports whether the seat is for an adopted disk that is no member's, and that nobody has read. Such a disk
// may hold anything, so it is not taken for remains: the gate will say what it is.
func (f *facts) adoptedUnread(s *seat.Seat, inst *Instance) bool {
	noMember := s.Reached() == seat.Adopted && s.ID == ""
	seenByGate := s.Stamp() != "" || s.Finding == seat.LostDisk || f.record.Seen[s.Name].ID != ""
	return noMember && !seenByGate && inst.Disk.Contents == bootstrap.Unknown
}

// lapsed reports whether the seat is a newcomer's that has no process, and whose start can no longer land.
func (f *facts) lapsed(s *seat.Seat, memory membership.Memory) bool {
	newcomer := s.ID == "" && !s.HasRun() && !s.IsOut()
	return newcomer && f.host.instance(s.Name) == nil && !memory.MayLand(membership.Step{Op: membership.OpStart, Member: s.Name})
}
