package aistore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// A probe is what one node said for itself. One that is in no cluster yet has no ID here.
type probe struct {
	name, url string // the name is empty for a node that only the map knows
	endpoint  httpcall.Endpoint
	err       error
	health    health
	self      node
}

func (c caller) probe(ctx context.Context, p *probe) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if p.endpoint, p.err = c.endpoint(p.url); p.err != nil {
		return
	}
	if p.health, p.err = readHealth(ctx, p.endpoint); p.err == nil && p.health.Map.UUID != "" {
		p.self, p.err = identify(ctx, p.endpoint)
	}
}

// confirms reports whether the node answered, and names the primary of m.
func (p *probe) confirms(m *clusterMap) bool {
	return p != nil && p.health.Map.UUID == m.UUID && p.health.Map.Primary.ID == m.Primary.ID
}

// isBucketless reports whether a target answered that has started, and has no bucket map.
func (p *probe) isBucketless() bool {
	return p != nil && !p.self.isProxy() && p.health.started() && p.health.lacksBuckets()
}

// A survey is one observation.
type survey struct {
	known  []bootstrap.Peer
	byURL  map[string]string // the known names
	probes []*probe
	byID   map[string]*probe // those that answered

	cluster       clusterMap
	authoritative bool
}

// Observe implements [quorate.Driver].
func (d *Driver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	s := &survey{known: q.Known, byURL: map[string]string{}, byID: map[string]*probe{}}
	for _, k := range q.Known {
		if k.Name != "" {
			base, _ := httpcall.Base(d.config.URL(k.Name)) // a probe reports a bad one
			s.byURL[base] = k.Name
		}
	}
	probes := make([]*probe, len(q.Ask))
	for i, name := range q.Ask {
		probes[i] = &probe{name: name, url: d.config.URL(name)}
	}
	d.askAll(ctx, s, probes)
	view := quorate.View{Identities: map[string]string{}}
	for _, p := range probes {
		if uuid := p.health.Map.UUID; uuid != "" {
			view.Identities[p.name] = uuid
		}
	}
	err := d.readCluster(ctx, s, q.ClusterID)
	if s.cluster.UUID == "" {
		return view, err
	}
	view.Authoritative, view.ClusterID, view.Nodes = s.authoritative, s.cluster.UUID, s.nodes()
	if s.authoritative {
		s.followRebalance(ctx, &view)
		s.findBucketless(&view)
	}
	return view, err
}

func (d *Driver) askAll(ctx context.Context, s *survey, probes []*probe) {
	httpcall.Each(probes, func(p *probe) { d.caller.probe(ctx, p) })
	s.probes = append(s.probes, probes...)
	for _, p := range probes {
		if p.err != nil || p.self.ID == "" {
			continue
		}
		// If two names lead to one node, its own URL says which is right.
		if s.byID[p.self.ID] == nil || p.endpoint.URL == p.self.Public.URL {
			s.byID[p.self.ID] = p
		}
	}
}

// readCluster reads the newest map that is to be had, and finds out whether its primary can be believed.
func (d *Driver) readCluster(ctx context.Context, s *survey, clusterID string) error {
	for round := 1; ; round++ {
		source := s.newest(clusterID)
		if source == nil {
			return s.failure()
		}
		m, err := readMap(ctx, patient(source.endpoint))
		if err != nil {
			return err
		}
		if clusterID = source.health.Map.UUID; m.UUID != clusterID {
			return fmt.Errorf("the node %s has changed its cluster", source.self.ID)
		}
		s.cluster = m
		// Nodes under none of our names vote too, and one of them may be the primary, or know of a later one.
		var strangers []*probe
		for _, n := range m.nodes() {
			if s.byID[n.ID] == nil && s.nameOf(n) == "" && s.probeAt(n) == nil {
				strangers = append(strangers, &probe{url: n.Public.URL})
			}
		}
		d.askAll(ctx, s, strangers)
		if s.newest(clusterID) == source {
			s.authoritative = source.self.ID == m.Primary.ID && source.confirms(&m) && source.health.started() &&
				!m.mayBeDeposed(func(id string) bool { return s.byID[id].confirms(&m) })
			if p := s.probeAt(m.Primary); !s.authoritative && p != nil && p.err != nil {
				return fmt.Errorf("asking the primary %s: %w", cmp.Or(p.name, p.url), p.err)
			}
			return nil
		}
		if round == mostRounds {
			return nil
		}
	}
}

// newest returns the node to take the map from: the primary that the latest map names, or if that does not agree, the
// node that has that map.
func (s *survey) newest(clusterID string) *probe {
	var best *probe
	for _, p := range s.probes {
		if s.byID[p.self.ID] != p {
			continue
		}
		if clusterID = cmp.Or(clusterID, p.health.Map.UUID); p.health.Map.UUID == clusterID && (best == nil || *p.health.Map.Version > *best.health.Map.Version) {
			best = p
		}
	}
	if best == nil {
		return nil
	}
	if p := s.byID[best.health.Map.Primary.ID]; p != nil && p.health.Map.UUID == clusterID && p.health.Map.Primary.ID == p.self.ID {
		return p
	}
	return best
}

// failure returns why nothing could be read, by preference from a node that gave a reason. If every node that answered
// is starting, or is in another cluster, there is no failure.
func (s *survey) failure() error {
	var found *probe
	answered := false
	for _, p := range s.probes {
		if answered = answered || p.err == nil; p.err != nil && (found == nil || httpcall.Silent(found.err) && !httpcall.Silent(p.err)) {
			found = p
		}
	}
	if found == nil || answered && httpcall.Silent(found.err) {
		return nil
	}
	return fmt.Errorf("asking %s: %w", cmp.Or(found.name, found.url), found.err)
}

// nameOf returns a node's name. Its ID says nothing of that: under Kubernetes it may derive from the machine's.
func (s *survey) nameOf(n node) string {
	if p := s.byID[n.ID]; p != nil && p.name != "" {
		return p.name
	}
	if at := slices.IndexFunc(s.known, func(k bootstrap.Peer) bool { return k.ID == n.ID }); at >= 0 {
		return s.known[at].Name
	}
	return s.byURL[n.Public.URL]
}

// probeAt returns the probe that went where the node should be, or nil.
func (s *survey) probeAt(n node) *probe {
	name := s.nameOf(n)
	if at := slices.IndexFunc(s.probes, func(p *probe) bool { return name != "" && p.name == name || p.url == n.Public.URL }); at >= 0 {
		return s.probes[at]
	}
	return nil
}

// nodes returns those in the map, and then the known ones that are not. Absence says nothing of a target's objects.
func (s *survey) nodes() []quorate.Node {
	var nodes []quorate.Node
	for _, n := range s.cluster.nodes() {
		nodes = append(nodes, s.listed(n))
	}
	for _, k := range s.known {
		if _, listed := s.cluster.node(k.ID); listed || k.ID == "" {
			continue
		}
		m := membership.Member{Name: k.Name, ID: k.ID, Vote: membership.VoteSpare, Detail: "it is not in the cluster map"}
		if s.authoritative {
			m.Health, m.Witness = membership.Down, membership.Unheard
		}
		nodes = append(nodes, quorate.Node{Member: m, Dropped: true})
	}
	return nodes
}

func (s *survey) listed(n node) quorate.Node {
	m := membership.Member{Name: s.nameOf(n), ID: n.ID, Role: membership.DataOnly, Vote: membership.VoteCounted, Leader: n.ID == s.cluster.Primary.ID}
	if n.isProxy() {
		if m.Role, m.Rank = membership.Voter, n.Digest; n.Flags&nonElectable != 0 {
			m.Rank = membership.Unelectable
		}
	}
	if !n.active() {
		if m.Vote, m.Drain = membership.VoteSpare, membership.Draining; n.isProxy() || n.drained() {
			m.Drain = membership.Drained
		}
	}
	out := quorate.Node{Address: n.Public.URL, Started: true}
	switch p := s.byID[n.ID]; {
	case p == nil:
		m.Health, m.Detail = s.withoutAnswer(n)
		// The primary drops an active node whose keepalives have stopped, after about half a minute.
		if at := s.probeAt(n); m.Health == membership.Down && n.active() && at.err != nil {
			m.Witness = membership.Heard
		}
	case p.health.Map.UUID != s.cluster.UUID:
		m.Health, m.Detail = membership.Lagging, "it says that it is in cluster "+httpcall.Brief(p.health.Map.UUID)
	case !p.health.started() || !p.confirms(&s.cluster):
		m.Health, m.Detail = membership.Lagging, "it is starting, or names another primary"
	case p.isBucketless():
		m.Health, m.Detail = membership.Lagging, "it has been sent no bucket map"
	default:
		m.Health, out.Endpoint = membership.Up, p.endpoint.URL
	}
	out.Member = m
	return out
}

// findBucketless reports the targets that joined before the primary was ready. Clients' requests for their share of the
// objects fail, and nothing mends that until the target joins again.
func (s *survey) findBucketless(view *quorate.View) {
	for i := range view.Nodes {
		m := &view.Nodes[i].Member
		if p := s.byID[m.ID]; m.Vote == membership.VoteCounted && p.isBucketless() {
			view.Unready = cmp.Or(view.Unready, "the target "+cmp.Or(m.Name, m.ID)+" has no bucket map")
			m.NeedsRestart = view.Busy == ""
		}
	}
}

// withoutAnswer returns the health of a listed node that nobody answered as. A bad reply is no proof of a failure.
func (s *survey) withoutAnswer(n node) (membership.Health, string) {
	p, gone := s.probeAt(n), membership.Unknown
	if s.authoritative {
		gone = membership.Down
	}
	switch {
	case p == nil:
		return membership.Unknown, "" // it was not asked, because the host says that it does not run
	case p.err == nil && p.self.ID == "":
		return membership.Lagging, "it is starting"
	case p.err == nil:
		return gone, "the node " + httpcall.Brief(p.self.ID) + " answers in its place"
	case httpcall.Silent(p.err):
		return gone, p.err.Error()
	}
	return membership.Unknown, p.err.Error()
}
