package fake

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// dropTime is how long a node may be silent before the leader drops it from the list.
const dropTime = 30 * time.Second

// A roll is the state of a cluster whose nodes join by starting, and are dropped when they fall silent. Unlike etcd's,
// it is kept once and not on each node, so a node's own view is never older than the cluster's.
type roll struct {
	c      *Cluster
	uuid   string // empty until the cluster has formed
	leader string
	listed []*listing
	shards shards
}

// A listing is one node in the cluster's list.
type listing struct {
	id, name         string
	voter, holdsData bool
	silent           bool
	since            time.Duration // when it fell silent

	maintenance, leaving bool // AIStore's flags
	interrupted          bool // its drain will never finish
}

func (l *listing) role() membership.Role {
	if l.voter {
		return membership.Voter
	}
	return membership.DataOnly
}

func (n *node) eligible() bool { return cmp.Or(n.slot.Role, membership.Voter) == membership.Voter }

func (r *roll) boot(n *node, s *bootstrap.Settings) string {
	if n.disk.memberID == "" {
		n.disk.memberID = hex(r.c.random.Uint64()>>32 | 1<<31)
	}
	n.proc.joining = *s
	return ""
}

func (r *roll) find(id string) *listing {
	for _, l := range r.listed {
		if l.id == id {
			return l
		}
	}
	return nil
}

// live returns the node that runs as that member of this cluster and answers, or nil.
func (r *roll) live(id string) *node {
	if n := r.c.holder(id); n != nil && n.active() && n.disk.clusterID == r.uuid {
		return n
	}
	return nil
}

// follows reports whether a member is listed, and in touch with the leader.
func (r *roll) follows(id string) bool {
	leader := r.live(r.leader)
	return leader != nil && leader.reaches(r.live(id)) && r.find(id) != nil
}

// form founds a cluster, and reports whether it is the first.
func (r *roll) form(founders ...*node) bool {
	uuid := "cluster-" + hex(r.c.random.Uint64()>>40)
	for _, n := range founders {
		n.disk.clusterID = uuid
	}
	r.c.note(founders[0].name, " founds ", uuid)
	if r.uuid != "" {
		r.c.violate(OneCluster, founders[0].name+" has founded a second cluster")
		return false
	}
	r.uuid = uuid
	return true
}

// admit lists the nodes that the leader reaches and that pass the filter.
func (r *roll) admit(leader *node, finds func(*node) bool) {
	for _, n := range r.c.nodes {
		if !leader.reaches(n) || n.disk.clusterID != r.uuid && (n.disk.clusterID != "" || !finds(n)) {
			continue
		}
		if !n.proc.joined {
			n.proc.joined, n.disk.clusterID = true, r.uuid
			r.c.upsets++
		}
		if r.find(n.disk.memberID) == nil {
			r.listed = append(r.listed, &listing{id: n.disk.memberID, name: n.name, voter: n.eligible(), holdsData: !n.eligible() || n.slot.HoldsData})
			r.c.note(n.name, " is listed")
			r.c.insight = unseen
			r.c.upsets++
		}
	}
}

// prune drops the nodes that have been silent for longer than their grace.
func (r *roll) prune(grace func(*listing) time.Duration) {
	var kept []*listing
	for _, l := range r.listed {
		if silent := !r.follows(l.id); silent != l.silent {
			l.silent, l.since = silent, r.c.now
		}
		if wait := grace(l); l.silent && wait != never && r.c.due(l.since+wait) {
			r.c.note(l.name, " is dropped")
			r.c.insight = unseen
		} else {
			kept = append(kept, l)
		}
	}
	r.listed = kept
}

// homes returns the members that can be given shards.
func (r *roll) homes(draining func(*listing) bool) []string {
	var ids []string
	for _, l := range r.listed {
		if l.holdsData && !draining(l) && r.follows(l.id) {
			ids = append(ids, l.id)
		}
	}
	return ids
}

func (r *roll) formed() bool { return r.uuid != "" }

func (r *roll) lost() int { return r.shards.destroyed }

func (r *roll) belongs(n *node) bool {
	return n.disk != nil && r.uuid != "" && n.disk.clusterID == r.uuid
}
func (r *roll) votes(n *node) bool  { return n.eligible() }
func (r *roll) serves(n *node) bool { return r.follows(n.disk.memberID) }
func (r *roll) leads(n *node) bool  { return n.disk.memberID == r.leader }

// refound gives the nodes' disks a new identity, which leaves every other disk outside the cluster.
func (r *roll) refound(kept []*node) {
	r.uuid, r.listed, r.leader = "cluster-"+hex(r.c.random.Uint64()>>40), nil, ""
	for _, n := range kept {
		n.disk.clusterID = r.uuid
	}
}

// member returns the truth about one ID.
func (r *roll) member(id, name string, role membership.Role) membership.Member {
	n := r.c.holder(id)
	m := membership.Member{Name: name, ID: id, Role: role, Wiped: n == nil}
	if n.describe(&m); r.follows(id) {
		m.Health, m.Leader = membership.Up, id == r.leader
	}
	return m
}

// survey asks the names in a query. It returns a view that has their identities, and whether any is of this cluster.
func (r *roll) survey(q *quorate.Query, tells func(*node) bool) (view quorate.View, found bool, _ error) {
	view.Identities = make(map[string]string, len(q.Ask))
	answered := false
	for _, name := range q.Ask {
		n := r.c.find(name)
		if !r.c.answers(n) {
			continue
		}
		if answered = true; n.disk.clusterID != "" && tells(n) {
			view.Identities[name] = n.disk.clusterID
			found = found || n.disk.clusterID == r.uuid && cmp.Or(q.ClusterID, r.uuid) == r.uuid
		}
	}
	if !answered {
		return view, false, r.c.silence(q)
	}
	if found {
		view.ClusterID = r.uuid
	}
	return view, found, nil
}

// node returns what a driver sees of a listed node.
func (r *roll) node(l *listing, authoritative bool) quorate.Node {
	m := membership.Member{ID: l.id, Name: l.name, Role: l.role(), HoldsData: l.voter && l.holdsData, Leader: l.id == r.leader}
	switch silent := !r.c.answers(r.live(l.id)); {
	case silent && authoritative:
		m.Health = membership.Down
		if r.c.config.Strict && !l.maintenance {
			m.Witness = membership.Heard // or the leader would have dropped it, or soon will
		}
	case silent:
	case authoritative && r.follows(l.id):
		m.Health = membership.Up
	default:
		m.Health = membership.Lagging
	}
	return quorate.Node{Member: m, Address: l.name, Endpoint: l.name, Started: true}
}

// addDropped adds the peers that the view does not list.
func (r *roll) addDropped(view *quorate.View, peers []bootstrap.Peer) {
	for _, p := range peers {
		if p.ID == "" || lists(view, p.ID) {
			continue
		}
		m := membership.Member{ID: p.ID, Name: p.Name, Vote: membership.VoteSpare, Detail: "the cluster does not list it"}
		if view.Authoritative {
			m.Health = membership.Down
		}
		if view.Authoritative && r.c.config.Strict {
			m.Witness = membership.Unheard
		}
		view.Nodes = append(view.Nodes, quorate.Node{Member: m, Dropped: true})
	}
}

func lists(v *quorate.View, id string) bool {
	return slices.ContainsFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.ID == id })
}
