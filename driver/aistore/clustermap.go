package aistore

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/quorate-go/quorate/internal/httpcall"
)

// The flags of a node in the map.
const (
	nonElectable    = 1
	inMaintenance   = 4
	decommissioning = 8
	rebalanced      = 16 // its maintenance has moved all its objects
)

// A node is a proxy or a target, as the map lists it or as it describes itself.
type node struct {
	ID      string  `json:"daemon_id"`
	Type    string  `json:"daemon_type"`
	Flags   uint64  `json:"flags"`
	Digest  uint64  `json:"id_digest"`
	Public  network `json:"public_net"`
	Control network `json:"intra_control_net"`
}

type network struct {
	URL string `json:"direct_url"`
}

func (n node) Check() error {
	if n.ID == "" || n.Public.URL == "" || n.Type != "proxy" && n.Type != "target" {
		return errors.New("a node lacks its ID, its type or its URL")
	}
	return nil
}

func (n node) isProxy() bool { return n.Type == "proxy" }

// active reports whether the node votes and, if it is a target, stores objects.
func (n node) active() bool { return n.Flags&(inMaintenance|decommissioning) == 0 }

func (n node) drained() bool { return !n.active() && n.Flags&rebalanced != 0 }

func identify(ctx context.Context, e httpcall.Endpoint) (node, error) {
	return httpcall.Fetch[node](ctx, e, httpcall.Request{Method: http.MethodGet, Path: "/v1/daemon?what=snode"})
}

// A clusterMap is one node's copy of the map. Versions compare only within one UUID.
type clusterMap struct {
	UUID    string          `json:"uuid"`
	Version uint64          `json:"version,string"`
	Primary node            `json:"proxy_si"`
	Proxies map[string]node `json:"pmap"`
	Targets map[string]node `json:"tmap"`
}

// readMap uses the form that targets serve too. A node that is starting does not answer it.
func readMap(ctx context.Context, e httpcall.Endpoint) (clusterMap, error) {
	return httpcall.Fetch[clusterMap](ctx, e, httpcall.Request{Method: http.MethodGet, Path: "/v1/daemon?what=smap", Limit: httpcall.Large})
}

func (m clusterMap) Check() error {
	if _, listed := m.Proxies[m.Primary.ID]; m.UUID == "" || m.Version == 0 || !listed || m.Targets == nil {
		return errors.New("the map lacks its UUID, its version, its primary or its targets")
	}
	for kind, nodes := range map[string]map[string]node{"proxy": m.Proxies, "target": m.Targets} {
		for id, n := range nodes {
			if _, isProxy := m.Proxies[id]; n.ID != id || n.Type != kind || isProxy != n.isProxy() {
				return errors.New("the map lists a node under the wrong ID or type")
			}
			if err := n.Check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// nodes returns the proxies and then the targets, in the order of their IDs.
func (m *clusterMap) nodes() []node {
	var all []node
	for _, kind := range []map[string]node{m.Proxies, m.Targets} {
		for _, id := range slices.Sorted(maps.Keys(kind)) {
			all = append(all, kind[id])
		}
	}
	return all
}

func (m *clusterMap) node(id string) (node, bool) {
	if n, ok := m.Proxies[id]; ok {
		return n, true
	}
	n, ok := m.Targets[id]
	return n, ok
}

// mayBeDeposed reports whether the nodes that did not confirm the primary are enough to have elected another: a
// candidate, and a majority of those that it polls. The primary itself would not know.
func (m *clusterMap) mayBeDeposed(confirms func(id string) bool) bool {
	active, doubtful, candidate := 0, 0, false
	for _, n := range m.nodes() {
		if !n.active() {
			continue
		}
		if active++; !confirms(n.ID) {
			doubtful++
			candidate = candidate || n.isProxy() && n.Flags&nonElectable == 0
		}
	}
	return candidate && 2*(doubtful-1) > active-1
}

// The flags of a health reply, which are not those of the map. Higher bits are alerts.
const (
	clusterStarted = 2
	nodeStarted    = 4
	rebalancing    = 8
)

// A health is a node's short account of its map. It is served at once, even at start-up, when it has no UUID.
type health struct {
	Map struct {
		UUID    string  `json:"uuid"`
		Version *uint64 `json:"version,string"`
		Primary struct {
			ID string `json:"id"`
		}
	} `json:"smap"`
	Buckets *struct {
		UUID string `json:"uuid"`
	} `json:"bmd"`
	Flags uint64 `json:"flags"`
}

func (h health) Check() error {
	if h.Map.Version == nil {
		return errors.New("it lacks the version of the map")
	}
	return nil
}

func (h *health) started() bool { return h.Flags&clusterStarted != 0 && h.Flags&nodeStarted != 0 }

// lacksBuckets reports whether the node has been sent no bucket map, without which it serves no object.
func (h *health) lacksBuckets() bool { return h.Buckets != nil && h.Buckets.UUID == "" }

// readyToRebalance asks the primary. For some seconds after it has started it is not, and lets a target in without its
// objects or the bucket map.
func readyToRebalance(ctx context.Context, primary httpcall.Endpoint) (bool, error) {
	_, err := primary.Call(ctx, httpcall.Request{Method: http.MethodGet, Path: "/v1/health?prr=true"})
	if httpcall.Status(err) == http.StatusServiceUnavailable {
		return false, nil
	}
	return err == nil, err
}

func needReadyPrimary(ctx context.Context, primary httpcall.Endpoint) error {
	ready, err := readyToRebalance(ctx, primary)
	if err == nil && !ready {
		return errors.New("the primary has just started, and is not ready to rebalance yet; try again")
	}
	return err
}

func readHealth(ctx context.Context, e httpcall.Endpoint) (health, error) {
	return httpcall.Fetch[health](ctx, e, httpcall.Request{Method: http.MethodGet, Path: "/v1/health?cii=true"})
}
