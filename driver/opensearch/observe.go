package opensearch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// A survey is one observation.
type survey struct {
	query  *quorate.Query
	byName map[string]*probe
	byID   map[string]*probe // those that answered

	source        *probe // whose state this is
	state         *state
	authoritative bool
	// These are read only if the source is the manager.
	filter  filter
	routing *routing
}

// Observe implements [quorate.Driver].
func (d *Driver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	s := &survey{query: &q, byName: map[string]*probe{}, byID: map[string]*probe{}}
	d.askAll(ctx, s, q.Ask)
	err := d.readCluster(ctx, s)
	view := quorate.View{Authoritative: s.authoritative, Identities: map[string]string{}, Nodes: s.nodes()}
	for _, name := range q.Ask {
		if p := s.byName[name]; p.err == nil && p.state.clusterID() != "" {
			view.Identities[name] = p.state.clusterID()
		}
	}
	if s.state != nil {
		view.ClusterID = s.state.clusterID()
	}
	if s.authoritative {
		view.Busy, view.Leftovers = s.judgeShards(ctx, view.Nodes), s.leftovers(view.Nodes)
		s.judgeDrains(ctx, view.Nodes)
	}
	return view, err
}

func (d *Driver) askAll(ctx context.Context, s *survey, names []string) {
	var probes []*probe
	for _, name := range names {
		if s.byName[name] == nil {
			s.byName[name] = &probe{name: name}
			probes = append(probes, s.byName[name])
		}
	}
	httpcall.Each(probes, func(p *probe) { d.probe(ctx, p, briefState) })
	for _, p := range probes {
		if p.err == nil {
			s.byID[p.self.id] = p
		}
	}
}

// readCluster reads the newest state that is to be had, and finds out whether a quorum stands behind it.
func (d *Driver) readCluster(ctx context.Context, s *survey) error {
	if s.source = s.newest(); s.source == nil {
		if len(s.byID) > 0 {
			return nil
		}
		return s.failure(s.query.Ask)
	}
	if s.source.self.id != s.source.state.Manager {
		// The manager, if there is one, may be under a name that we were not given.
		if err := d.readList(ctx, s); err != nil {
			return err
		}
		manager := s.byID[s.state.Manager]
		if manager == nil {
			return s.failure([]string{s.state.Nodes[s.state.Manager].Name})
		}
		if !manager.follows(s.state) {
			return nil
		}
		s.source = manager
	}
	// The setting comes first: a node that was found empty before it was excluded could have been given a shard since.
	var err error
	if s.filter, err = readFilter(ctx, patient(s.source.endpoint)); err != nil {
		return err
	}
	if err = d.readList(ctx, s); err != nil || !s.state.settled() || s.state.Manager != s.source.self.id {
		return err
	}
	if s.routing, err = readRouting(ctx, patient(s.source.endpoint), s.state); s.routing == nil {
		return err
	}
	voters, following := s.state.Metadata.Coordination.Committed, 0
	for _, id := range slices.Compact(slices.Sorted(slices.Values(voters))) {
		if s.byID[id].follows(s.state) {
			following++
		}
	}
	s.authoritative = 2*following > len(voters)
	return nil
}

// newest returns the probe with the latest state of the wanted cluster: the manager's, if it is in the latest term.
func (s *survey) newest() *probe {
	var best *probe
	leads := func(p *probe) int { return count(p.state.Manager == p.self.id) }
	for _, name := range s.query.Ask {
		p := s.byName[name]
		if p.err != nil || p.state.clusterID() == "" || s.query.ClusterID != "" && p.state.UUID != s.query.ClusterID {
			continue
		}
		if best == nil || cmp.Or(cmp.Compare(p.state.term(), best.state.term()), leads(p)-leads(best), cmp.Compare(p.state.Version, best.state.Version)) > 0 {
			best = p
		}
	}
	return best
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// readList reads the source's state, and probes the nodes in it whose names the query does not have.
func (d *Driver) readList(ctx context.Context, s *survey) error {
	st, err := readState(ctx, patient(s.source.endpoint), withNodes)
	if err != nil {
		return err
	}
	if _, listed := st.Nodes[s.source.self.id]; !listed || st.UUID != s.source.state.UUID {
		return fmt.Errorf("the state of %s does not list it, or has changed its cluster", s.source.name)
	}
	s.state = st
	known := make(map[string]bool, len(s.query.Known))
	for _, k := range s.query.Known {
		known[k.Name] = true
	}
	var strangers []string
	for _, node := range st.Nodes {
		if !known[node.Name] && hostLike(node.Name) {
			strangers = append(strangers, node.Name)
		}
	}
	d.askAll(ctx, s, strangers)
	return nil
}

// failure returns why the first of the names did not answer, by preference one that gave a reason.
func (s *survey) failure(names []string) error {
	var found *probe
	for _, name := range names {
		if p := s.byName[name]; p != nil && p.err != nil && (found == nil || httpcall.Silent(found.err) && !httpcall.Silent(p.err)) {
			found = p
		}
	}
	if found == nil {
		return nil
	}
	return fmt.Errorf("asking %s: %w", found.name, found.err)
}

// nodes returns the listed nodes, and then those that have a vote or are known, and are not listed.
func (s *survey) nodes() []quorate.Node {
	var nodes []quorate.Node
	if s.state == nil {
		// Nobody has a list, as after a full restart. A node still knows its own ID.
		for _, k := range s.query.Known {
			if s.byID[k.ID] != nil {
				nodes = append(nodes, quorate.Node{Started: true, Member: s.withRole(membership.Member{Name: k.Name, ID: k.ID,
					Health: membership.Lagging, Detail: "it has found no manager"})})
			}
		}
		return nodes
	}
	seen, names := map[string]bool{}, map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(s.state.Nodes)) {
		node := s.listed(id)
		m := &node.Member
		// The configuration trails the list. For a moment a founder and its placeholder are both there, and are one member.
		if held := placeholder + m.Name; s.state.votes(held) && !seen[held] && m.Vote == membership.VoteSpare && m.Role != membership.DataOnly && !m.Excluded {
			if m.Vote, seen[held] = membership.VoteCounted, true; m.Health == membership.Up {
				m.Health, m.Detail = membership.Lagging, "it has yet to be given its vote"
			}
		}
		nodes, seen[id], names[m.Name] = append(nodes, node), true, true
	}
	missing := slices.Clone(s.query.Known)
	for _, id := range s.state.Metadata.Coordination.Committed {
		peer := bootstrap.Peer{ID: id}
		if founder, ok := strings.CutPrefix(id, placeholder); ok {
			peer.Name = founder
		}
		missing = append(missing, peer)
	}
	for _, k := range missing {
		// A placeholder that its founder cannot take over stays a member of its own, for as long as it has a vote.
		if strings.HasPrefix(k.ID, placeholder) && names[k.Name] {
			seen[k.ID] = seen[k.ID] || !s.state.votes(k.ID)
		}
		if k.ID != "" && !seen[k.ID] {
			nodes, seen[k.ID] = append(nodes, s.dropped(k)), true
		}
	}
	return nodes
}

func (s *survey) member(id, name string) membership.Member {
	m := membership.Member{ID: id, Name: name, Vote: membership.VoteSpare, Excluded: s.state.excludes(id)}
	if s.state.votes(id) {
		m.Vote = membership.VoteCounted
	}
	return s.withRole(m)
}

// withRole adds the role that a node gave. Of one that is silent the record knows best, if it has it; otherwise we take
// it to hold data.
func (s *survey) withRole(m membership.Member) membership.Member {
	p := s.byID[m.ID]
	if p == nil && slices.ContainsFunc(s.query.Known, func(k bootstrap.Peer) bool { return k.ID == m.ID || k.ID == "" && k.Name == m.Name }) {
		return m
	}
	m.Role = membership.DataOnly
	if m.Vote == membership.VoteCounted || p != nil && p.self.eligible() {
		m.Role, m.HoldsData = membership.Voter, p == nil || p.self.holdsData()
	}
	return m
}

func (s *survey) listed(id string) quorate.Node {
	entry := s.state.Nodes[id]
	node := quorate.Node{Member: s.member(id, entry.Name), Address: entry.Transport, Started: true}
	m, p := &node.Member, s.byID[id]
	m.Leader = id == s.state.Manager
	switch {
	case p == nil:
		m.Health, m.Detail = s.withoutAnswer(s.byName[entry.Name])
		if m.Health == membership.Down {
			m.Witness = membership.Heard // the manager checks on its followers, and drops one that fails
		}
		return node
	case !s.authoritative:
		m.Health, m.Detail = membership.Lagging, "no manager has a majority behind it"
	case p.follows(s.state):
		m.Health = membership.Up
	default:
		m.Health, m.Detail = membership.Lagging, "it does not follow the manager"
	}
	node.Endpoint, m.Version = p.endpoint.URL, p.self.Version
	return node
}

// withoutAnswer returns the health of a listed node that nobody answered as. A bad reply is no proof of a failure.
func (s *survey) withoutAnswer(named *probe) (membership.Health, string) {
	switch {
	case named == nil:
		return membership.Unknown, "" // it was not asked, because the host says that it does not run
	case named.err == nil:
		return membership.Unknown, "another node answers under its name"
	case s.authoritative && httpcall.Silent(named.err):
		return membership.Down, named.err.Error()
	}
	return membership.Unknown, named.err.Error()
}

func (s *survey) dropped(k bootstrap.Peer) quorate.Node {
	m := s.member(k.ID, k.Name)
	if m.Detail = "the cluster does not list it"; s.authoritative {
		m.Health, m.Witness = membership.Down, membership.Unheard
	}
	if strings.HasPrefix(k.ID, placeholder) {
		m.Role, m.HoldsData, m.Detail = membership.Voter, false, "it is a founder that has yet to join"
	}
	return quorate.Node{Member: m, Dropped: true}
}

// leftovers reports whether an exclusion or a drain of ours is about none of the nodes, or an edit of the allocation
// settings has stopped halfway.
func (s *survey) leftovers(nodes []quorate.Node) bool {
	for _, x := range s.state.Metadata.Coordination.Exclusions {
		if !slices.ContainsFunc(nodes, func(n quorate.Node) bool {
			return n.Member.ID == x.ID || x.ID == absent && !n.Dropped && n.Member.Name == x.Name
		}) {
			return true
		}
	}
	return s.filter.unfinished || slices.ContainsFunc(s.filter.marks(), func(m mark) bool { return find(nodes, m.id) == nil })
}

func find(nodes []quorate.Node, id string) *quorate.Node {
	if at := slices.IndexFunc(nodes, func(n quorate.Node) bool { return n.Member.ID == id }); at >= 0 {
		return &nodes[at]
	}
	return nil
}
