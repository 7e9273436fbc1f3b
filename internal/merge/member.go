package merge

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// member joins what the seat, the engine and the host say of one member. The instance may be nil.
func (f *facts) member(s *seat.Seat, inst *Instance) membership.Member {
	m := f.asEngineSees(s)
	if f.stillJoining(s) {
		m = f.newcomer(s, inst)
	}
	answers := f.nodes[s.ID] != nil && (m.Health == membership.Up || m.Health == membership.Lagging)
	// One that answers where the host cannot see it plainly has a disk, and one without a name has none that we could find.
	hostCanTell := s.Name != "" && (inst != nil || !answers)
	gateFoundLoss := s.Finding == seat.LostDisk
	hostFoundLoss := hostCanTell && f.hostShowsWipe(s)
	m.Wiped = m.Wiped || gateFoundLoss || hostFoundLoss
	if inst != nil {
		m.Unplaced = !m.Wiped && !answers && stored(s).DiskUnplaced(f.about(s.Name))
		addHostsWord(&m, inst)
	} else if hostCanTell && m.Witness != membership.Heard {
		m.Health = membership.Absent
	}
	return m
}

// asEngineSees returns a seat's member with the health that the engine gives it.
func (f *facts) asEngineSees(s *seat.Seat) membership.Member {
	var m membership.Member
	if node := f.nodes[s.ID]; node != nil {
		m = node.Member
	} else if f.view.Authoritative && f.formed() {
		m.Health, m.Vote = membership.Down, membership.VoteSpare
	}
	m.Name, m.ID, m.Role, m.HoldsData = s.Name, s.MemberID(), cmp.Or(s.Role, membership.Voter), s.HoldsData
	m.Leader = m.Leader && m.Role == membership.Voter
	if f.engine.ListsAddresses {
		m.Address = s.Address
	}
	return m
}

// successor returns a member whose name's process and disk are still those of a removed one.
func (f *facts) successor(s *seat.Seat) membership.Member {
	m := f.asEngineSees(s)
	m.Health, m.Witness = membership.Absent, membership.NoWitness
	return m
}

// stillJoining reports whether the seat's newcomer is known not to be in the cluster yet. Without an authoritative list it
// may be, and counts as a member.
func (f *facts) stillJoining(s *seat.Seat) bool {
	if !f.formed() || s.ID != "" || s.Reached() == seat.Adopted {
		return false
	}
	// One that has lost its disk, and that no list has, never joined. Taken for a member, it would make a quorum that can
	// return look lost.
	return f.view.Authoritative || f.hostShowsWipe(s) && f.nodeNamed(s.Name) == nil
}

func (f *facts) newcomer(s *seat.Seat, inst *Instance) membership.Member {
	m := membership.Member{Name: s.Name, Role: membership.None, Health: membership.Lagging}
	switch {
	case !inst.runs() || f.engine.JoinsByItself():
	case f.view.ListsNewcomers && !slices.Contains(f.view.Newcomers, s.Name):
		m.Health, m.Detail = membership.Down, "its process runs, and is not ready to be added"
	default:
		m.Health = membership.Up // it waits to be added, and only then can the engine say more
	}
	return m
}

// hostShowsWipe asks package bootstrap whether the seat's disk was wiped. It allows for a member's first moments: the host
// was asked before the engine, and may have seen the disk just before the member first wrote to it.
func (f *facts) hostShowsWipe(s *seat.Seat) bool {
	e := f.about(s.Name)
	looksBlank := e.Disk.Contents == bootstrap.Empty || e.Disk.NoLog
	if looksBlank && e.Process != "" && !f.hadRunBefore(s.Name) {
		e.Disk.Contents, e.Disk.NoLog = bootstrap.Unknown, false
	}
	return stored(s).DiskLost(e)
}

// hadRunBefore reports whether the name's member was known to have run before this observation.
func (f *facts) hadRunBefore(name string) bool {
	return slices.ContainsFunc(f.earlier, func(stored bootstrap.Seat) bool {
		if stored.Name != name {
			return false
		}
		s := seat.Read(seat.Stored(stored))
		return s.HasRun() && !s.IsOut()
	})
}

// seatless returns what the host has and the record knows nothing of.
func (f *facts) seatless(inst *Instance) membership.Member {
	switch {
	case slices.Contains(f.decision.Start, inst.Name):
		// There is no record, and only by starting can it show what its disk holds.
		m := membership.Member{Name: inst.Name, ID: seat.StandInID(inst.Name), Role: membership.Voter}
		addHostsWord(&m, inst)
		return m
	case inst.Disk.Contents != bootstrap.Data:
		// The gate keeps the engine from running, so in effect no process has been asked for.
		m := outsider(inst, "")
		m.Health, m.Exit = membership.Absent, ""
		return m
	}
	return outsider(inst, seat.StandInID(inst.Name))
}

// outsider returns something on the host that is not in the cluster. With an ID, it is a member's remains.
func outsider(inst *Instance, id string) membership.Member {
	m := membership.Member{Name: inst.Name, ID: id, Role: membership.None, Health: membership.Down}
	addHostsWord(&m, inst)
	return m
}

// addHostsWord adds what the host knows. Where it says that there is no working process, that outweighs any answer, which
// may be a successor's. It does not outweigh the leader: a host may have lost touch with a machine that runs on.
func addHostsWord(m *membership.Member, inst *Instance) {
	m.Pool, m.Zone, m.Revision = inst.Pool, inst.Zone, inst.Revision
	m.Process, m.Disk, m.Ephemeral = inst.Process, inst.Disk.ID, inst.Ephemeral
	switch {
	case inst.Process == "":
		m.Health, m.Witness = membership.Absent, membership.NoWitness
	case inst.State == Ended:
		m.Health, m.Witness, m.Exit = membership.Down, membership.NoWitness, membership.Ended
		addHostsDetail(m, inst)
	case inst.State == Stopping:
		m.Exit = membership.Stopping
		addHostsDetail(m, inst)
	case inst.State == Failed && m.Witness != membership.Heard:
		m.Health = membership.Down
		addHostsDetail(m, inst)
	case inst.State != Running && m.Health == membership.Up:
		m.Health = membership.Unknown
	}
}

// addHostsDetail prefers the host's account of a process to the driver's, unless that is about a drain.
func addHostsDetail(m *membership.Member, inst *Instance) {
	if m.Drain != membership.DrainStuck {
		m.Detail = cmp.Or(inst.Detail, m.Detail)
	}
}
