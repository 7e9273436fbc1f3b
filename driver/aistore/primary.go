package aistore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
)

// ErrNoPrimary is wrapped by the error of a search that found the cluster, and no primary that is alive and surely the
// current one. An election takes 20 to 40 seconds, so try again.
var ErrNoPrimary = errors.New("the cluster has no confirmed primary")

// A Search says where to look for the primary. Candidates is required.
type Search struct {
	// Candidates are the URLs of proxies, targets or services in front of them. One live one is enough.
	Candidates []string
	// Self is the ID or public URL of the node that is about to start, which is never the answer.
	Self string
	// ClusterID, if known, is the cluster's UUID, and leaves out every other cluster.
	ClusterID string

	// Client, BearerToken and Timeout are as in [Config]. The token needs only the right to show the cluster.
	Client      *http.Client
	BearerToken string
	Timeout     time.Duration
}

// A Primary is a cluster's primary proxy.
type Primary struct {
	ID string
	// URL is its public URL, and ControlURL that on the intra-cluster control network.
	URL, ControlURL string
	// ClusterID and Version are the UUID and the version of its map.
	ClusterID string
	Version   uint64
}

// FindPrimary finds the current primary. It needs no Store, so an init container can call it.
//
// It asks the candidates and every node that they list, at the URLs that the nodes advertise, and takes the newest map.
// That map's primary must answer and agree, and the nodes that do not confirm it must be too few to have elected another.
// Otherwise the error wraps [ErrNoPrimary], [bootstrap.ErrNoCluster] or [bootstrap.ErrSplitBrain].
func FindPrimary(ctx context.Context, s Search) (Primary, error) {
	c, err := newCaller(s.Client, s.BearerToken, s.Timeout)
	if err != nil {
		return Primary{}, fmt.Errorf("aistore: Search: %w", err)
	}
	return c.findPrimary(ctx, s.Candidates, s.Self, s.ClusterID)
}

// A canvass keeps the maps behind the reports of a search.
type canvass struct {
	caller
	mu    sync.Mutex
	asked map[string]bool       // by URL
	maps  map[[2]string]summary // by UUID and node ID
}

type summary struct {
	primary string
	own     *clusterMap // kept only for a node that calls itself primary
}

// mostRounds bounds a search at six timeouts.
const mostRounds = 3

func (c caller) findPrimary(ctx context.Context, candidates []string, self, clusterID string) (Primary, error) {
	search := quorate.Search{Candidates: candidates, Self: self, ClusterID: clusterID, Timeout: c.timeout}
	for round := 1; ; round++ {
		v := &canvass{caller: c, asked: map[string]bool{self: true}, maps: map[[2]string]summary{}}
		search.Ask = v.ask
		at, err := quorate.Discover(ctx, search)
		if err != nil {
			return Primary{}, err
		}
		primary, unasked, err := v.judge(&at)
		if err == nil {
			return primary, nil
		}
		if len(unasked) == 0 || round == mostRounds {
			return Primary{}, errors.Join(err, ctx.Err())
		}
		// The candidates were far behind, and the newest map has nodes that theirs did not.
		next := slices.Concat(unasked, at.Addresses)
		search.Candidates, search.ClusterID = next[:min(len(next), quorate.MaxMembers)], at.ClusterID
	}
}

func (v *canvass) ask(ctx context.Context, address string) (bootstrap.Report, error) {
	v.mu.Lock()
	v.asked[address] = true
	v.mu.Unlock()
	self, m, err := v.consult(ctx, address)
	if err != nil {
		return bootstrap.Report{}, err
	}
	s := summary{primary: m.Primary.ID}
	if s.primary == self.ID {
		s.own = &m
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.asked[self.Public.URL], v.maps[[2]string{m.UUID, self.ID}] = true, s
	return report(self, &m), nil
}

// judge returns the primary, or why there is none and whom else to ask.
func (v *canvass) judge(at *bootstrap.Location) (_ Primary, unasked []string, _ error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range at.Members {
		if !v.asked[p.Address] {
			unasked = append(unasked, p.Address)
		}
	}
	id := at.Leader.ID
	m := v.maps[[2]string{at.ClusterID, id}].own
	switch {
	case !at.LeaderAlive || m == nil:
		return Primary{}, unasked, fmt.Errorf("%w: the newest map names %s, which does not answer or does not agree", ErrNoPrimary, id)
	case m.mayBeDeposed(func(other string) bool { return v.maps[[2]string{at.ClusterID, other}].primary == id }):
		return Primary{}, unasked, fmt.Errorf("%w: %s says that it is, but enough nodes are silent to have elected another", ErrNoPrimary, id)
	}
	n := m.Proxies[id]
	return Primary{ID: id, URL: n.Public.URL, ControlURL: n.Control.URL, ClusterID: m.UUID, Version: m.Version}, nil, nil
}

// consult returns the node behind an address, and its map. A map does not say whose copy it is, and a service may send
// the next call elsewhere, so that call goes to the node's own URL.
func (c caller) consult(ctx context.Context, address string) (node, clusterMap, error) {
	e, err := c.endpoint(address)
	if err != nil {
		return node{}, clusterMap{}, err
	}
	self, err := identify(ctx, e)
	if err == nil {
		e, err = c.endpoint(self.Public.URL)
	}
	if err != nil {
		return node{}, clusterMap{}, err
	}
	m, err := readMap(ctx, e)
	return self, m, err
}

// Ask reports what the node at a URL says of its cluster, with or without a live primary. It is an Ask for
// quorate.Discover; the addresses in the report are public URLs. To find the primary, [FindPrimary] is stricter.
func (d *Driver) Ask(ctx context.Context, address string) (bootstrap.Report, error) {
	self, m, err := d.caller.consult(ctx, address)
	if err != nil {
		return bootstrap.Report{}, err
	}
	return report(self, &m), nil
}

func report(self node, m *clusterMap) bootstrap.Report {
	peer := func(n node) bootstrap.Peer { return bootstrap.Peer{ID: n.ID, Address: n.Public.URL} }
	r := bootstrap.Report{From: peer(self), ClusterID: m.UUID, Version: m.Version, Leader: peer(m.Proxies[m.Primary.ID])}
	for _, n := range m.nodes() {
		r.Members = append(r.Members, peer(n))
	}
	return r
}
