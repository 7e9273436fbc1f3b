package merge

import (
	"cmp"

	"github.com/quorate-go/quorate/membership"
)

// Bare returns the cluster that a view shows by itself, with no host and no record.
func Bare(v View, engine membership.Engine) membership.Cluster {
	c := membership.Cluster{Stale: !v.Authoritative || v.Err != nil, Alarms: v.Alarms, BadCertificate: v.BadCertificate}
	if !c.Stale {
		c.Busy, c.Unready, c.Leftovers, c.MaxLearners = v.Busy, v.Unready, v.Leftovers, v.MaxLearners
	}
	for _, node := range v.Nodes {
		m := node.Member
		if m.Role = cmp.Or(m.Role, membership.Voter); engine.ListsAddresses {
			m.Address = node.Address
		}
		if membership.CheckName(m.Name) != nil {
			m.Name = ""
		}
		c.Members = append(c.Members, m)
	}
	f := facts{engine: engine, host: &Inventory{}}
	return f.distrustSilence(c)
}
