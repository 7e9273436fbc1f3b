package membership

import "cmp"

// A member moves in two steps: a restart, if its new address comes with a new revision, and then the change of the list. Between
// the two it is mid-move: it can still call the others, though they cannot call it. Two members in that state cannot talk at all.

// moves is how far a change of addresses has got.
type moves struct {
	// ahead counts the members that are listed under another address than their slot's.
	ahead int
	// begun says that a member is known to be mid-move, by its MovingTo.
	begun bool
	// seemsBegun says that a member is ahead, and has the goal's revision. Track does not see every start.
	seemsBegun bool
	// atWork has the revisions on which a member answers, or is heard. Without quorum nobody is up, and none is proven.
	atWork revisionSet
}

func (p *planner) moves() *moves {
	if p.revisions.moves != nil {
		return p.revisions.moves
	}
	found := &moves{atWork: revisionSet{}}
	for i := range p.c.Members {
		m := &p.c.Members[i]
		if m.inCluster() && (m.answers() || m.runsUnchecked()) {
			found.atWork.add(m.Revision, m.Role)
		}
		found.begun = found.begun || m.isMidMove()
		if p.movesAddress(i) {
			hasGoalsRevision := m.Revision != "" && m.Revision == p.goalRevision(i)
			found.ahead++
			found.seemsBegun = found.seemsBegun || hasGoalsRevision
		}
	}
	p.revisions.moves = found
	return found
}

func (m *Member) isMidMove() bool { return m.inCluster() && m.unlessListed(m.MovingTo) != "" }

// unlessListed returns the address if the member is listed under another, and otherwise "".
func (m *Member) unlessListed(address string) string {
	if addressesDiffer(m.Address, address) {
		return address
	}
	return ""
}

// movingTo returns a member's MovingTo. It is learnt from the step that started its process, and lasts as long as that revision.
// Old is nil at first sight.
func (iv *interval) movingTo(old *Sighting, m *Member) string {
	if m.Address == "" {
		return ""
	}
	address := m.MovingTo
	if old != nil && (m.Revision == "" || m.Revision == cmp.Or(old.Revision, old.Failure.Revision)) {
		address = cmp.Or(address, old.MovingTo)
	}
	for i := range iv.pending {
		if p := &iv.pending[i]; p.hasStarted(m) {
			address = cmp.Or(p.Step.Address, address)
		}
	}
	return m.unlessListed(address)
}

// hasStarted reports whether the member's process is the one that the step asked for.
func (p *Pending) hasStarted(m *Member) bool {
	mayStart := p.Step.Op.isAny(OpStart, OpRestart) && p.Step.ID == m.ID && !p.Refused
	return mayStart && m.Process != p.Step.Process && m.Revision == p.Step.Revision
}

// wouldBeSecondMidMove is rule 24, with readdress: it reports whether member i has a move ahead of it, and another member has yet
// to finish its own. A restart would cut the two off from each other, and one of them may lead.
func (p *planner) wouldBeSecondMidMove(i int) bool {
	return p.movesAddress(i) && !p.c.Members[i].isMidMove() && p.moves().begun
}
