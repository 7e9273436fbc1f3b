package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const longestAddress = 1024

// addressParts returns the URLs of an address, in a form that compares.
func addressParts(address string) []string {
	parts := strings.Split(address, ",")
	for i := range parts {
		parts[i] = strings.TrimSuffix(strings.TrimSpace(parts[i]), "/")
	}
	slices.Sort(parts)
	return parts
}

func sameAddress(a, b string) bool { return a == b || slices.Equal(addressParts(a), addressParts(b)) }

func addressesDiffer(a, b string) bool { return a != "" && b != "" && !sameAddress(a, b) }

func addressProblem(address string, e *Engine) string {
	switch {
	case address == "":
	case !e.ListsAddresses:
		return "the engine " + e.Name + " takes each member's address from the member itself"
	case len(address) > longestAddress:
		return fmt.Sprintf("has %d bytes, and the limit is %d", len(address), longestAddress)
	case slices.Contains(addressParts(address), ""):
		return fmt.Sprintf("%q has an empty part", address)
	}
	return ""
}

func (g *Goal) validateAddressesDiffer() error {
	var owners map[string]string
	for i, s := range g.Members {
		if s.Address == "" {
			continue
		}
		if owners == nil {
			owners = map[string]string{}
		}
		for _, part := range addressParts(s.Address) {
			if owner, taken := owners[part]; taken {
				return badAt("goal.members", i, ".address", fmt.Sprintf("%q is that of %s already", part, owner))
			}
			owners[part] = s.Name
		}
	}
	return nil
}

// goalAddress returns the address of member i's slot, or "".
func (p *planner) goalAddress(i int) string {
	if k := p.intents[i].slot; k >= 0 {
		return p.goal.Members[k].Address
	}
	return ""
}

// movesAddress reports whether member i is listed under another address than its slot's.
func (p *planner) movesAddress(i int) bool {
	m := &p.c.Members[i]
	return m.inCluster() && addressesDiffer(m.Address, p.goalAddress(i))
}

// address returns the address that a new process of member i is to have.
func (p *planner) address(i int) string {
	m := &p.c.Members[i]
	followsGoal := p.goalAddress(i) != "" && p.revision(i) == p.goalRevision(i)
	switch {
	case followsGoal:
	case m.isMidMove() && p.revision(i) == m.lastRevision():
		return m.MovingTo
	case p.movesAddress(i):
		return m.Address
	}
	return p.goalAddress(i)
}

// restartMovesIt reports whether a restart would give member i a new address.
func (p *planner) restartMovesIt(i int) bool {
	return p.movesAddress(i) && p.outdated(i) && p.revision(i) == p.goalRevision(i)
}

// comesBackWhereListed returns the revision that a member keeps through a start, if it has yet to move, or "". Members that
// were stopped together, and all started at their new addresses, would never find each other.
//
// A member without a slot has no address to go with the goal's revision. Were it given that revision and then a slot, nothing
// would show that it still needs a restart.
func (p *planner) comesBackWhereListed(i int, want string) string {
	m := &p.c.Members[i]
	missesTheMove := p.addressed && m.inCluster() && p.intents[i].slot < 0
	if !missesTheMove && !p.movesAddress(i) {
		return ""
	}
	own := m.lastRevision()
	if own == want {
		return ""
	}
	needsProcess := m.Health == Absent || m.Exit == Ended
	moveIsUnderWay := p.moves().seemsBegun || p.wouldBeSecondMidMove(i)
	cannotMoveNow := missesTheMove || p.c.Stale || moveIsUnderWay
	staysPut := needsProcess || m.Health != Up && cannotMoveNow
	knownToRun := own == m.Failure.LastGood || p.moves().atWork.has(own, m.Role)
	// Without quorum, nothing speaks against the revision of a member that no record has seen up. It gets one start.
	untried := p.c.Stale && m.Failure.LastGood == "" && m.Failure.Restarts == 0
	if getsOneStart := needsProcess && untried; getsOneStart || staysPut && knownToRun {
		return own
	}
	return ""
}

// addressNeedsForbiddenRevision refuses to add newcomer i under its slot's address with an older revision, which may listen
// elsewhere. It would then lose touch with a leader that is in the middle of its move, and be taken for dead.
func (p *planner) addressNeedsForbiddenRevision(i int) *Refusal {
	if p.goalAddress(i) == "" {
		return nil
	}
	revision := p.revision(i)
	showsThatItSuits := func(j int) bool {
		m := &p.c.Members[j]
		isAtSlotsAddress := p.goalAddress(j) != "" && !p.movesAddress(j)
		return m.isUpVoter() && m.Revision == revision && isAtSlotsAddress
	}
	if revision == p.goalRevision(i) || p.best(showsThatItSuits, p.lowestFirst) >= 0 {
		return nil
	}
	return p.forbiddenChange()
}

// addressMayCure reports whether member i has a move ahead of it. It may be down only because the others look for it where it was.
func (p *planner) addressMayCure(i int) bool {
	if !p.movesAddress(i) || p.revision(i) != p.goalRevision(i) {
		return false
	}
	name := p.c.Members[i].Name
	return p.hold(OpReaddress, name) == nil && (!p.outdated(i) || p.hold(OpRestart, name) == nil)
}

// isDueAtNewAddress reports whether member i has been restarted for its move, or needs no restart, and the list is next.
func (p *planner) isDueAtNewAddress(i int) bool {
	if !p.movesAddress(i) || p.leaves(i) {
		return false
	}
	m, want := &p.c.Members[i], p.goalRevision(i)
	hasItsRevision := want == "" || m.Revision == "" || m.Revision == want
	return hasItsRevision && m.Health != Absent
}

// dueAddress returns the address that member i is to be listed under next, or "".
//
// A move that has begun holds up the others'. So it is finished even if the goal has changed since, unless a restart is due that will
// begin it anew.
func (p *planner) dueAddress(i int) string {
	m := &p.c.Members[i]
	switch {
	case p.isDueAtNewAddress(i):
		return p.goalAddress(i)
	case !m.isMidMove(), m.Health == Absent, p.stays(i) && p.outdated(i):
		return ""
	case p.moves().ahead > count(p.movesAddress(i)):
		return m.MovingTo
	}
	return ""
}

// timeToListen is how long a member gets to come up at its new address, where a driver can then look for it. One that has not is
// moved unseen.
const timeToListen = 30 * time.Second

// readdress is rule 24, with wouldBeSecondMidMove: the list is brought up to date one member at a time, and each change is weighed
// as a restart is. An operator that updates every peer URL in a loop has cut all members off from each other if the new ones do
// not work yet.
func (p *planner) readdress() bool {
	return p.try(func(i int) choice {
		if p.dueAddress(i) == "" {
			return choice{}
		}
		if m := &p.c.Members[i]; !m.answers() && max(m.For, m.Failure.For) < timeToListen {
			p.lookAgainIn(timeToListen - m.For)
			return choice{}
		}
		return choice{op: OpReaddress, reason: ReasonMoveAddress, group: count(p.c.Members[i].leads())}
	}, func(i, j int) int {
		// The old address may be what keeps a member down.
		return cmp.Or(first(p.c.Members[i].Health != Up, p.c.Members[j].Health != Up), p.highestFirst(i, j))
	})
}

func (s *state) mayReaddress(step *proposal) *Refusal {
	switch m := step.member; {
	case !s.policy.Engine.ListsAddresses:
		return notApplicable(step, "the engine keeps no list of addresses")
	case !m.inCluster():
		return notApplicable(step, "it is not a member")
	case m.Health == Unknown && !m.heardOnly():
		return mayHoldQuorum(step)
	}
	return nil
}

// allAddressesChanged reports whether there are several voters, and each has a process at another address than it is listed under.
func (p *planner) allAddressesChanged() bool {
	voters := 0
	for i := range p.observed {
		m := &p.c.Members[i]
		if m.Role != Voter {
			continue
		}
		moved := addressesDiffer(m.Address, m.HostAddress)
		if p.goalAddress(i) != "" {
			moved = p.isDueAtNewAddress(i)
		}
		if voters++; !moved || m.Health == Absent {
			return false
		}
	}
	return voters > 1
}

// addressesChanged calls a person once the members have had time to find each other, as they may at their old addresses.
func (p *planner) addressesChanged() *Refusal {
	m := lowestThat(p.c.Members, func(m *Member) bool { return m.Role == Voter })
	r := wait(ReasonAddressesChanged, "there is no quorum, and all addresses have changed at once: "+m.label()+", for one, is listed under "+
		m.Address+". The list cannot change without quorum. Make the old addresses work again for a while, or put the cluster "+
		"to sleep and recover it from one member.")
	if !anyMember(p.c.Members, func(m *Member) bool { return m.Role == Voter && m.For < time.Minute }) {
		r.Verdict = Blocked
	}
	return r
}
