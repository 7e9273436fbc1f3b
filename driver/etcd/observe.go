package etcd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// Observe implements [quorate.Driver].
func (d *Driver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	view := quorate.View{MaxLearners: d.config.MaxLearners, Identities: map[string]string{}, Synchronous: true}
	probes := make([]*probe, len(q.Ask))
	for i, name := range q.Ask {
		probes[i] = &probe{name: name, endpoint: d.config.ClientURL(name)}
	}
	d.askAll(ctx, &q, probes)
	source := pick(probes, q.ClusterID, func(p *probe) bool { return p.serves })
	if source != nil {
		view.Authoritative = true
		probes = d.askRest(ctx, &q, probes, source)
	} else {
		each(probes, func(p *probe) {
			for _, url := range d.peerURLs(p.name) {
				if id, list, err := d.askPeer(ctx, url); err == nil {
					p.clusterID, p.list = id, list
					return
				}
			}
		})
		source = pick(probes, q.ClusterID, func(p *probe) bool { return p.list != nil })
	}
	d.remember(probes)
	for _, p := range probes {
		if p.name != "" && p.clusterID != "" {
			view.Identities[p.name] = p.clusterID
		}
	}
	if source != nil {
		view.ClusterID = source.clusterID
		view.Nodes = d.nodes(&q, probes, source, view.Authoritative)
		view.Alarms = alarms(probes, source)
	}
	view.BadCertificate = d.blameCertificates(ctx, probes, view.Nodes)
	if view.Authoritative {
		d.askWitness(ctx, view.Nodes, probes, source)
	}
	return view, silence(probes, view.Authoritative)
}

// askAll probes the members at once. One that has been removed hangs until it exits, so its probe is called off as soon
// as a list shows that.
func (d *Driver) askAll(ctx context.Context, q *quorate.Query, probes []*probe) {
	cancels := make(map[string]context.CancelFunc, len(probes))
	contexts := make(map[string]context.Context, len(probes))
	for _, p := range probes {
		contexts[p.name], cancels[p.name] = context.WithCancel(ctx)
		defer cancels[p.name]()
	}
	each(probes, func(p *probe) {
		if d.ask(contexts[p.name], p); !p.serves || p.clusterID != q.ClusterID {
			return
		}
		for _, k := range q.Known {
			if cancel := cancels[k.Name]; cancel != nil && k.ID != "" && !slices.ContainsFunc(p.list, func(m listed) bool {
				return hex(m.ID) == k.ID || d.isAt(&m, k)
			}) {
				cancel()
			}
		}
	})
}

func each(probes []*probe, do func(*probe)) {
	var wg sync.WaitGroup
	for _, p := range probes {
		wg.Go(func() { do(p) })
	}
	wg.Wait()
}

// pick returns the probe whose list to go by: of the wanted cluster, and the leader's if it has one.
func pick(probes []*probe, clusterID string, usable func(*probe) bool) *probe {
	var best *probe
	for _, p := range probes {
		if usable(p) && (clusterID == "" || p.clusterID == clusterID) && (best == nil || p.leads() && p.clusterID == best.clusterID) {
			best = p
		}
	}
	return best
}

func (p *probe) leads() bool {
	return p.serves && p.status.Leader == p.status.Header.MemberId
}

// askRest probes the members that are under none of the known names, and then the learners.
func (d *Driver) askRest(ctx context.Context, q *quorate.Query, probes []*probe, source *probe) []*probe {
	var strangers, learners []*probe
	for i := range source.list {
		m := &source.list[i]
		p := d.probeOf(q, probes, m, source.clusterID)
		if _, known := d.nameOf(q, m); p == nil && !known && len(m.ClientURLs) > 0 {
			p = &probe{endpoint: m.ClientURLs[0]}
			strangers = append(strangers, p)
		}
		// After an upgrade to 3.6 a voter may take itself for a learner, and refuse reads, while the leader still counts it.
		if p != nil && (m.IsLearner || p.status != nil && p.status.IsLearner) {
			learners = append(learners, p)
		}
	}
	each(strangers, func(p *probe) { d.ask(ctx, p) })
	for _, p := range learners {
		p.serves = p.serves || p.hasOvertaken(source)
	}
	learners = slices.DeleteFunc(learners, func(p *probe) bool { return p.serves || p.status == nil && source.client.Username == "" })
	if len(learners) > 0 {
		ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
		defer cancel()
		if index, err := d.freshIndex(ctx, source); err == nil {
			each(learners, func(p *probe) { d.awaitLearner(ctx, p, source, index) })
		}
	}
	return append(probes, strangers...)
}

// nameOf returns a member's name, and whether it is a known one. It goes by the peer URL, since a member that has not
// started has no name.
func (d *Driver) nameOf(q *quorate.Query, m *listed) (name string, known bool) {
	for _, k := range q.Known {
		if k.Name != "" && d.isAt(m, k) {
			return k.Name, true
		}
	}
	for _, k := range q.Known {
		if k.Name != "" && k.Name == m.Name && (k.ID == "" || k.ID == hex(m.ID)) {
			return k.Name, true
		}
	}
	if membership.CheckName(m.Name) != nil {
		return "", false
	}
	return m.Name, false
}

// probeOf returns the probe that the member answered itself, or else the one that was meant for it, or nil.
func (d *Driver) probeOf(q *quorate.Query, probes []*probe, m *listed, clusterID string) *probe {
	name, known := d.nameOf(q, m)
	var meant *probe
	for _, p := range probes {
		if p.answeredBy(m.ID, clusterID) {
			return p
		}
		if known && p.name == name || p.name == "" && slices.Contains(m.ClientURLs, p.endpoint) {
			meant = p
		}
	}
	return meant
}

func (p *probe) answeredBy(id uint64, clusterID string) bool {
	return p.status != nil && p.status.Header.MemberId == id && p.clusterID == clusterID
}

func (d *Driver) nodes(q *quorate.Query, probes []*probe, source *probe, authoritative bool) []quorate.Node {
	var leader, term uint64
	for _, p := range probes {
		if p.serves && p.clusterID == source.clusterID && p.status.Leader != 0 && !p.status.IsLearner && p.status.RaftTerm >= term {
			leader, term = p.status.Leader, p.status.RaftTerm
		}
	}
	nodes := make([]quorate.Node, len(source.list))
	for i := range source.list {
		m := &source.list[i]
		node, known := d.listedNode(q, m)
		node.Member.Leader = m.ID == leader && !m.IsLearner
		if authoritative {
			node.Member.Health = membership.Down
		}
		if p := d.probeOf(q, probes, m, source.clusterID); p != nil {
			if node.Endpoint = p.endpoint; !known && p.name != "" {
				node.Member.Name = p.name // whatever it calls itself, it is what answers under that name
			}
			itself := p.answeredBy(m.ID, source.clusterID)
			if p.judge(&node.Member, itself); itself {
				node.Term, node.Index, node.Member.Version = p.status.RaftTerm, p.status.RaftIndex, p.status.Version
			}
		}
		nodes[i] = node
	}
	return nodes
}

// listedNode returns what the list says of a member, and whether its name is a known one.
func (d *Driver) listedNode(q *quorate.Query, m *listed) (quorate.Node, bool) {
	// A founder has its name from the start, and its client URLs only once it has run.
	node := quorate.Node{Address: strings.Join(m.PeerURLs, ","), Started: len(m.ClientURLs) > 0}
	name, known := d.nameOf(q, m)
	node.Member = membership.Member{ID: hex(m.ID), Name: name, Role: membership.Voter}
	if known {
		node.Member.HostAddress = d.config.PeerURL(name)
	}
	if m.IsLearner {
		node.Member.Role = membership.Learner
	}
	return node, known
}

// judge sets the health of the member that the probe was for.
func (p *probe) judge(m *membership.Member, itself bool) {
	if p.err != nil {
		m.Detail = p.err.Error()
	}
	if itself && p.status.IsLearner && m.Role == membership.Voter {
		m.Rank = membership.Unelectable // it ignores a transfer of the lead
	}
	switch {
	case ourFault(p.err):
		m.Health = membership.Unknown
	case p.status == nil:
	case !itself:
		m.Detail = "member " + hex(p.status.Header.MemberId) + " of cluster " + p.clusterID + " answers at its endpoint"
	case p.serves:
		m.Health = membership.Up
	case m.Role == membership.Voter && p.status.Leader == 0 && m.Health == membership.Down:
		m.Detail = "it is cut off from the leader"
	default:
		m.Health, m.Progress = membership.Lagging, p.status.RaftAppliedIndex
	}
}

// remember notes which admission rule the servers have, and lets go of connections to members that are gone.
func (d *Driver) remember(probes []*probe) {
	answered, strict := false, false
	for _, p := range probes {
		if p.status != nil {
			answered, strict = true, strict || needsStrictRule(p.status.Version)
		}
	}
	if answered {
		d.strict.Store(strict)
	}
	d.clients.prune(func(endpoint string) bool {
		return slices.ContainsFunc(probes, func(p *probe) bool { return p.endpoint == endpoint })
	})
}

// silence returns the cause if we were shut out, or if members were asked and none said anything.
func silence(probes []*probe, authoritative bool) error {
	if len(probes) == 0 || authoritative {
		return nil
	}
	at := slices.IndexFunc(probes, func(p *probe) bool { return ourFault(p.err) })
	if at < 0 && slices.ContainsFunc(probes, func(p *probe) bool { return p.clusterID != "" }) {
		return nil
	}
	p := probes[max(at, 0)]
	return fmt.Errorf("%s at %s: %w", p.name, p.endpoint, p.err)
}
