package quorate

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// members joins what the record, the engine and the host say into the cluster that the planner sees.
func (rd *round) members() membership.Cluster {
	rec, view := &rd.next.Bootstrap, &rd.view
	c := membership.Cluster{Stale: !view.Authoritative || rec.Phase != bootstrap.Formed || rd.verdict.Action == bootstrap.Refuse}
	if !c.Stale {
		c.Busy, c.Leftovers, c.MaxLearners = view.Busy, view.Leftovers, view.MaxLearners
	}
	c.Alarms = view.Alarms
	c.Members = make([]membership.Member, 0, len(rec.Seats)+1)
	for i := range rec.Seats {
		s := &rec.Seats[i]
		switch {
		case s.Removed || rec.Phase == bootstrap.Abandoned:
			if inst := rd.instances[s.Name]; inst != nil {
				c.Members = append(c.Members, outsider(inst, memberID(s)))
			}
		case rec.Phase != bootstrap.Claimed || !slices.Contains(rec.Founders, s.Name) || slices.Contains(rd.verdict.Start, s.Name) || rd.verdict.Start == nil:
			c.Members = append(c.Members, rd.seated(s))
		}
	}
	for _, name := range rd.names {
		inst := rd.instances[name]
		if inst == nil || slices.ContainsFunc(rec.Seats, func(s bootstrap.Seat) bool { return s.Name == name }) {
			continue
		}
		c.Members = append(c.Members, rd.seatless(inst))
	}
	rd.doubtSilence(&c)
	return c
}

// doubtSilence mends a view that contradicts itself. If the cluster has quorum and too few answered to make one, then
// some that were silent are voting, and a restart of one of those would be the end of it.
func (rd *round) doubtSilence(c *membership.Cluster) {
	silent := func(m membership.Member) bool {
		inst := rd.instances[m.Name]
		return m.Role == membership.Voter && m.Health == membership.Down && !m.Wiped && (inst == nil || inst.mayRun()) && m.Witness == membership.NoWitness
	}
	if c.Stale || !slices.ContainsFunc(c.Members, silent) {
		return
	}
	if !rd.accountsForQuorum(*c) {
		for i := range c.Members {
			if silent(c.Members[i]) {
				c.Members[i].Health = membership.Unknown
			}
		}
	}
}

// accountsForQuorum reports whether the members that answer, and those that the leader hears, make a quorum.
func (rd *round) accountsForQuorum(c membership.Cluster) bool {
	c.Members = slices.Clone(c.Members)
	for i := range c.Members {
		if m := &c.Members[i]; m.Witness == membership.Heard {
			m.Health = membership.Up
		}
	}
	margin, err := membership.Margin(c, membership.Policy{Engine: *rd.engine})
	return err == nil && margin >= 0
}

// seated returns the member that has a seat.
func (rd *round) seated(s *bootstrap.Seat) membership.Member {
	rec := &rd.next.Bootstrap
	var m membership.Member
	node := rd.node(s.ID)
	switch {
	case node != nil:
		m = node.Member
	case rd.view.Authoritative && rec.Phase == bootstrap.Formed:
		m.Health, m.Vote = membership.Down, membership.VoteSpare
	}
	m.Name, m.ID, m.Role, m.HoldsData = s.Name, memberID(s), cmp.Or(s.Role, membership.Voter), s.HoldsData
	m.Leader = m.Leader && m.Role == membership.Voter
	inst := rd.instances[s.Name]
	if at := slices.IndexFunc(rec.Seats, func(o bootstrap.Seat) bool { return o.Removed && o.Name == s.Name }); at >= 0 && inst != nil {
		m.Health, m.Witness = membership.Absent, membership.NoWitness // the process and the disk of that name are still its predecessor's
		return m
	}
	if rec.Phase == bootstrap.Formed && s.ID == "" && !s.Adopted && (rd.view.Authoritative || rd.neverJoined(s)) {
		m = membership.Member{Name: s.Name, Role: membership.None, Health: membership.Lagging}
		if inst != nil && inst.running() && !rd.engine.JoinsByItself() {
			m.Health = membership.Up // it waits to be added, and only then can the engine say more
		}
	}
	answers := node != nil && (m.Health == membership.Up || m.Health == membership.Lagging)
	m.Wiped = m.Wiped || s.Lost || s.Name != "" && (inst != nil || !answers) && rd.diskLost(s)
	m.Unplaced = !m.Wiped && !answers && inst != nil && s.DiskUnplaced(rd.about(s.Name))
	if inst != nil {
		describe(&m, inst)
	} else if !answers && m.Witness != membership.Heard && s.Name != "" {
		m.Health = membership.Absent
	}
	return m
}

// neverJoined reports whether a newcomer has lost its disk, and no list has it. Taken for a member, it would make a
// quorum that can return look lost.
func (rd *round) neverJoined(s *bootstrap.Seat) bool {
	return rd.diskLost(s) && !slices.ContainsFunc(rd.view.Nodes, func(n Node) bool { return n.Member.Name == s.Name })
}

// diskLost allows for a member's first moments: the host was asked first, and may have seen its disk just before it wrote.
func (rd *round) diskLost(s *bootstrap.Seat) bool {
	e := rd.about(s.Name)
	if e.Process != "" && (e.Disk.Contents == bootstrap.Empty || e.Disk.NoLog) &&
		!slices.ContainsFunc(rd.earlier, func(o bootstrap.Seat) bool { return o.Name == s.Name && o.Used && !o.Removed }) {
		e.Disk.Contents, e.Disk.NoLog = bootstrap.Unknown, false
	}
	return s.DiskLost(e)
}

// seatless returns what the host has and the record knows nothing of.
func (rd *round) seatless(inst *Instance) membership.Member {
	switch {
	case slices.Contains(rd.verdict.Start, inst.Name):
		// There is no record, and only by starting can it show what its disk holds.
		m := membership.Member{Name: inst.Name, ID: unknownID(inst.Name), Role: membership.Voter}
		describe(&m, inst)
		return m
	case inst.Disk.Contents != bootstrap.Data:
		// The gate keeps the engine from running, so in effect no process has been asked for.
		m := outsider(inst, "")
		m.Health, m.Exit = membership.Absent, ""
		return m
	}
	return outsider(inst, unknownID(inst.Name))
}

func outsider(inst *Instance, id string) membership.Member {
	m := membership.Member{Name: inst.Name, ID: id, Role: membership.None, Health: membership.Down}
	describe(&m, inst)
	return m
}

// describe adds what the host knows. Where it says that there is no working process, that outweighs any answer, which
// may be a successor's. It does not outweigh the leader: a host may have lost touch with a machine that runs on.
func describe(m *membership.Member, inst *Instance) {
	m.Pool, m.Zone, m.Revision = inst.Pool, inst.Zone, inst.Revision
	m.Process, m.Disk, m.Ephemeral = inst.Process, inst.Disk.ID, inst.Ephemeral
	switch {
	case inst.Process == "":
		m.Health, m.Witness = membership.Absent, membership.NoWitness
	case inst.State == Ended:
		m.Health, m.Witness, m.Exit = membership.Down, membership.NoWitness, membership.Ended
		explain(m, inst)
	case inst.State == Stopping:
		m.Exit = membership.Stopping
		explain(m, inst)
	case inst.State == Failed && m.Witness != membership.Heard:
		m.Health = membership.Down
		explain(m, inst)
	case inst.State != Running && m.Health == membership.Up:
		m.Health = membership.Unknown
	}
}

// explain prefers the host's account of a process to the driver's, unless that is about a drain.
func explain(m *membership.Member, inst *Instance) {
	if m.Drain != membership.DrainStuck {
		m.Detail = cmp.Or(inst.Detail, m.Detail)
	}
}
