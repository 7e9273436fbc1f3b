package membership

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/quorum"
)

// spreadOut is rule 26: where the loss of one zone would lose quorum, a voter there changes places with a spare candidate in an
// emptier zone. Replacements go wherever there is room at the time, so a cluster that began in three zones can end up in one.
//
// The voter then leaves as any other that is up does, after its successor has joined. A move begins only while all are serving
// and no other voter has yet to go, or it would have to begin with the removal. A name that has failed is not tried for one. Both
// lists are in the order of preference.
func (p *planner) spreadOut(chosen, spares []candidate) {
	crowd, fullest := map[string]int{}, ""
	for _, c := range chosen {
		if crowd[c.zone]++; c.zone == "" {
			return
		}
		if crowd[c.zone] > crowd[fullest] {
			fullest = c.zone
		}
	}
	if survives := 2*crowd[fullest] < len(chosen); survives || len(chosen) < 3 {
		return
	}
	allServe := !slices.ContainsFunc(chosen, func(c candidate) bool { return c.standing != serving })
	noneInExcess := len(chosen) == p.countVoters()
	var successor *candidate
	for k := range spares {
		c := &spares[k]
		mayBegin := allServe && noneInExcess && c.standing == vacant
		helps := c.zone != "" && crowd[c.zone]+1 < crowd[fullest]
		if takesOver := mayBegin && c.tries == 0 || c.standing == onItsWay; !helps || !takesOver {
			continue
		}
		if successor == nil || cmp.Or(cmp.Compare(c.standing, successor.standing), crowd[c.zone]-crowd[successor.zone]) < 0 {
			successor = c
		}
	}
	for k := len(chosen) - 1; k >= 0 && successor != nil; k-- {
		if c := &chosen[k]; c.zone == fullest && c.standing == serving {
			*c, *successor = *successor, *c
			return
		}
	}
}

func (p *planner) countVoters() (n int) {
	for i := range p.observed {
		n += count(p.c.Members[i].hasVoted())
	}
	return n
}

// criticalZone returns a zone whose loss would lose quorum even with every other member up, or "". A cluster that survives no
// failure at all has none, nor has one that does not tell where each voter is.
func (c *Cluster) criticalZone(e *Engine) string {
	if c.Stale || e.Quorum == nil || anyMember(c.Members, func(m *Member) bool { return m.Role == Voter && m.Zone == "" }) {
		return ""
	}
	rule, members := e.Quorum(*c), make([]quorum.Member, len(c.Members))
	for i := range members {
		members[i] = quorum.Member{State: quorum.Up, Zone: c.Members[i].Zone}
	}
	if rule.Validate(len(members)) != nil || rule.Margin(members) < 1 {
		return ""
	}
	if weakest := rule.WeakestZone(members); !weakest.Survives() {
		return weakest.Zone
	}
	return ""
}
