package membership

import (
	"cmp"
	"slices"
)

// A Replacement is what [Memory] keeps of a member that the goal lists under Replace.
type Replacement struct {
	ID   string `json:"id"`
	Disk string `json:"disk,omitempty"`
	// Left says that the member has been seen out of the cluster, so that one with its ID is a successor.
	Left bool `json:"left,omitempty"`
}

// Spend returns the goal without those IDs under Replace whose members have been replaced, and the memory of them. Call it
// between [Track] and [Next] if the engine's IDs follow from names. A successor then has the ID that is listed, and would be
// replaced again and again.
//
// An ID stays spent until a call whose goal does not list it.
func (m Memory) Spend(c Cluster, g Goal) (Memory, Goal) {
	if m = m.current(); len(g.Replace) == 0 {
		m.Replacing = nil
		return m, g
	}
	known := make(map[string]Replacement, len(m.Replacing))
	for _, r := range m.Replacing {
		known[r.ID] = r
	}
	members := make(map[string]*Member, len(c.Members))
	for i := range c.Members {
		if c.Members[i].inCluster() {
			members[c.Members[i].ID] = &c.Members[i]
		}
	}
	m.Replacing = nil
	for _, id := range slices.Compact(slices.Sorted(slices.Values(g.Replace))) {
		// Nobody knows which disk is that of a member with no name, so it could come back on that and pass for a successor.
		isNamed := members[id] != nil && members[id].Name != ""
		if r, wasSeen := known[id]; wasSeen || isNamed {
			r.ID = id
			known[id] = r.following(members[id], c.Stale)
			m.Replacing = append(m.Replacing, known[id])
		}
	}
	g.Replace = slices.DeleteFunc(slices.Clone(g.Replace), func(id string) bool { return known[id].Left && members[id] != nil })
	return m, g
}

// following takes in the member that has the ID now, which may be nil.
func (r Replacement) following(m *Member, stale bool) Replacement {
	switch {
	case m == nil:
		r.Left = r.Left || !stale
	case !r.Left:
		r.Disk = cmp.Or(m.Disk, r.Disk)
	case r.Disk != "" && m.Disk == r.Disk:
		r.Left = false // it has come back on its old disk, as a node that was merely dropped does
	}
	return r
}
