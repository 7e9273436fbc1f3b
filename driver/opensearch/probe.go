package opensearch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// A probe is what the node under one name said for itself. It has an error, or all the rest.
type probe struct {
	name     string
	err      error
	endpoint httpcall.Endpoint
	self     identity
	state    *state
}

type identity struct {
	id      string
	Name    string   `json:"name"`
	Roles   []string `json:"roles"`
	Version string   `json:"version"`
}

type localNode struct {
	Nodes map[string]identity `json:"nodes"`
}

func (l localNode) Check() error {
	for id, node := range l.Nodes {
		if len(l.Nodes) == 1 && id != "" && node.Name != "" && node.Roles != nil {
			return nil
		}
	}
	return errors.New("it does not describe one node, with its name and roles")
}

func identify(ctx context.Context, e httpcall.Endpoint) (identity, error) {
	local, err := httpcall.Fetch[localNode](ctx, e, httpcall.Request{Method: http.MethodGet, Path: "/_nodes/_local/http"})
	var self identity
	for id, node := range local.Nodes {
		self, self.id = node, id
	}
	return self, err
}

func (i *identity) eligible() bool {
	return slices.Contains(i.Roles, "cluster_manager") || slices.Contains(i.Roles, "master")
}

// holdsData knows Elasticsearch's tiers, such as data_hot, and OpenSearch's roles for remote shards.
func (i *identity) holdsData() bool {
	return slices.ContainsFunc(i.Roles, func(role string) bool {
		return role == "data" || strings.HasPrefix(role, "data_") || role == "warm" || role == "search"
	})
}

// probe asks the node of that name who it is, and for its copy of the state.
func (d *Driver) probe(ctx context.Context, p *probe, statePath string) {
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	if p.endpoint, p.err = d.endpoint(d.config.URL(p.name)); p.err != nil {
		return
	}
	if p.self, p.err = identify(ctx, p.endpoint); p.err != nil {
		return
	}
	if p.self.Name != p.name {
		p.err = fmt.Errorf("the node %q answers in the place of %s; each URL must reach its own node", httpcall.Brief(p.self.Name), p.name)
		return
	}
	p.state, p.err = readState(ctx, p.endpoint, statePath)
}

// follows reports whether the node answered, and is with the manager and in the term of s.
func (p *probe) follows(s *state) bool {
	return p != nil && p.err == nil && s.Manager != "" && p.state.Manager == s.Manager && p.state.term() == s.term() && p.state.UUID == s.UUID
}

// Ask reports what the node at an HTTP URL says of its cluster, with or without a manager. It is an Ask for
// quorate.Discover; the addresses in the report are those of [Config.URL]. The URL that is asked may be a service's.
func (d *Driver) Ask(ctx context.Context, address string) (bootstrap.Report, error) {
	e, err := d.endpoint(address)
	if err != nil {
		return bootstrap.Report{}, err
	}
	// A state does not say whose copy it is, and a service may send the next call elsewhere.
	self, err := identify(ctx, e)
	if err != nil {
		return bootstrap.Report{}, err
	}
	if !hostLike(self.Name) {
		return bootstrap.Report{}, fmt.Errorf("the node's name %q is not fit for a URL", httpcall.Brief(self.Name))
	}
	p := probe{name: self.Name}
	if d.probe(ctx, &p, withNodes); p.err != nil {
		return bootstrap.Report{}, p.err
	}
	report := bootstrap.Report{From: d.peer(p.self.id, p.name), ClusterID: p.state.clusterID(), Term: p.state.term(), Version: uint64(max(p.state.Version, 0))}
	for _, id := range slices.Sorted(maps.Keys(p.state.Nodes)) {
		peer := d.peer(id, p.state.Nodes[id].Name)
		if report.Members = append(report.Members, peer); id == p.state.Manager {
			report.Leader = peer
		}
	}
	return report, nil
}

func (d *Driver) peer(id, name string) bootstrap.Peer {
	if !hostLike(name) {
		return bootstrap.Peer{ID: id}
	}
	return bootstrap.Peer{ID: id, Name: name, Address: d.config.URL(name)}
}

// hostLike reports whether a name that the cluster gave can go into Config.URL without changing the URL's meaning.
func hostLike(name string) bool {
	return membership.CheckName(name) == nil && !strings.ContainsAny(name, `/\?#@:%`)
}
