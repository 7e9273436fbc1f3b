package opensearch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/internal/httpcall/httpcalltest"
	"github.com/quorate-go/quorate/membership"
)

const filterKey = "cluster.routing.allocation.exclude._name"

// A server is a cluster that stands still, so that a test can put it in any state. The node named a has the ID A.
type server struct {
	sync.Mutex
	nodes      map[string]*node
	manager    string
	config     []string
	exclusions []string // JSON objects
	routing    string
	explain    string
	blocks     string
	settings   map[string]map[string]json.RawMessage
	// broken has handlers that take over the requests that begin so, as in "a GET /_nodes".
	broken map[string]http.HandlerFunc
	writes []string
	client *http.Client
	stop   func()
}

type node struct {
	roles          string
	down, unlisted bool
	// restarted is a node that has found no manager since it started, and lost one that has lost its manager.
	restarted, lost bool
	uuid            string
	term            int
}

func id(name string) string  { return strings.ToUpper(name) }
func url(name string) string { return "http://" + name + ".test:9200" }

// newServer returns three nodes that vote and hold data, led by a.
func newServer() *server {
	s := &server{nodes: map[string]*node{}, manager: "A", config: []string{"A", "B", "C"}, routing: `{"unassigned":[],"nodes":{}}`, blocks: "{}",
		settings: map[string]map[string]json.RawMessage{"persistent": {}, "transient": {}}, broken: map[string]http.HandlerFunc{}}
	for _, name := range []string{"a", "b", "c"} {
		s.add(name, `"cluster_manager","data"`)
	}
	s.client, s.stop = httpcalltest.Serve(s, func(host string) bool {
		s.Lock()
		defer s.Unlock()
		n := s.nodes[strings.TrimSuffix(host, ".test")]
		return n != nil && !n.down
	})
	return s
}

func (s *server) add(name, roles string) { s.nodes[name] = &node{roles: roles, uuid: "U", term: 2} }

func (s *server) kill(name string) { s.nodes[name].down, s.nodes[name].unlisted = true, true }

func (s *server) set(layer, value string) { s.settings[layer][filterKey] = json.RawMessage(value) }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	name, _, _ := strings.Cut(r.Host, ".test")
	body, _ := io.ReadAll(r.Body)
	call := r.Method + " " + r.URL.Path
	if r.Method != http.MethodGet && !strings.HasSuffix(call, "explain") {
		s.writes = append(s.writes, strings.TrimSpace(r.Method+" "+r.URL.RequestURI()+" "+string(body)))
	}
	for prefix, h := range s.broken {
		if strings.HasPrefix(name+" "+call, prefix) {
			h(w, r)
			return
		}
	}
	switch {
	case strings.Contains(r.URL.RequestURI(), "cluster_manager"): // Elasticsearch has no such word
		w.WriteHeader(http.StatusBadRequest)
	case call == "GET /_nodes/_local/http":
		fmt.Fprintf(w, `{"nodes":{%q:{"name":%q,"roles":[%s]}}}`, id(name), name, s.nodes[name].roles)
	case strings.HasPrefix(call, "GET /_cluster/state/"):
		s.writeState(w, name, strings.Contains(call, "routing_nodes"))
	case call == "GET /_cluster/settings":
		_ = json.NewEncoder(w).Encode(s.settings)
	case call == "PUT /_cluster/settings":
		var put struct{ Persistent map[string]json.RawMessage }
		_ = json.Unmarshal(body, &put)
		if s.set("persistent", string(put.Persistent[filterKey])); string(put.Persistent[filterKey]) == "null" {
			delete(s.settings["persistent"], filterKey)
		}
		fmt.Fprint(w, `{"acknowledged":true}`)
	case call == "POST /_cluster/allocation/explain":
		fmt.Fprint(w, s.explain)
	case call == "POST /_cluster/voting_config_exclusions":
		s.exclusions = append(s.exclusions, fmt.Sprintf(`{"node_id":%q,"node_name":"_absent_"}`, r.URL.Query().Get("node_ids")))
	case call == "DELETE /_cluster/voting_config_exclusions":
		s.exclusions = nil
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

// writeState answers 200 even without a manager, as every node does for a local read, and Elasticsearch 9.2 for any.
func (s *server) writeState(w io.Writer, name string, shards bool) {
	n := s.nodes[name]
	if n.restarted {
		fmt.Fprintf(w, `{"cluster_uuid":"_na_","version":0,"master_node":null,"blocks":{"global":{"1":{},"2":{}}},"nodes":{%q:{"name":%q}},
			"metadata":{"cluster_uuid_committed":false,"cluster_coordination":{"term":0,"last_committed_config":[],
			"last_accepted_config":[],"voting_config_exclusions":[]}}}`, id(name), name)
		return
	}
	var nodes []string
	for other, o := range s.nodes {
		if !o.unlisted {
			nodes = append(nodes, fmt.Sprintf(`%q:{"name":%q,"transport_address":"%s.test:9300"}`, id(other), other, other))
		}
	}
	manager, routing := `"`+s.manager+`"`, ""
	if n.lost {
		manager = "null"
	}
	if shards && s.routing != "" {
		routing = `,"routing_nodes":` + s.routing
	}
	config, _ := json.Marshal(s.config)
	fmt.Fprintf(w, `{"cluster_uuid":%q,"version":9,"master_node":%s,"blocks":%s,"nodes":{%s},"metadata":{"cluster_uuid_committed":true,
		"cluster_coordination":{"term":%d,"last_committed_config":%s,"last_accepted_config":%s,"voting_config_exclusions":[%s]}}%s}`,
		n.uuid, manager, s.blocks, strings.Join(nodes, ","), n.term, config, config, strings.Join(s.exclusions, ","), routing)
}

// A rig is a server with a driver, and the query that a Reconciler which knows a, b and c would make.
type rig struct {
	*server
	t      *testing.T
	driver *opensearch.Driver
	query  quorate.Query
}

func newRig(t *testing.T) *rig {
	r := &rig{server: newServer(), t: t, query: quorate.Query{ClusterID: "U"}}
	t.Cleanup(r.stop)
	for _, name := range []string{"a", "b", "c"} {
		r.know(name, id(name))
	}
	var err error
	if r.driver, err = opensearch.New(opensearch.Config{URL: url, Client: r.client, Timeout: time.Minute}); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) know(name, id string) {
	r.query.Known, r.query.Ask = append(r.query.Known, bootstrap.Peer{Name: name, ID: id}), append(r.query.Ask, name)
}

func (r *rig) observe() quorate.View {
	r.t.Helper()
	v, err := r.driver.Observe(r.t.Context(), r.query)
	if err != nil {
		r.t.Fatal(err)
	}
	return v
}

func (r *rig) apply(op membership.Op, name string) error {
	r.t.Helper()
	return r.driver.Apply(r.t.Context(), membership.Step{Op: op, Member: name, ID: id(name)}, r.observe())
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// describe gives a view in a line: each node's ID, and what is set of it.
func describe(v quorate.View) string {
	var parts []string
	for _, n := range v.Nodes {
		m := n.Member
		words := []string{m.ID, string(m.Role), m.Health.String(), string(m.Drain)}
		for _, flag := range []struct {
			word string
			set  bool
		}{{"votes", m.Vote == membership.VoteCounted}, {"leads", m.Leader}, {"holds", m.HoldsData}, {"excluded", m.Excluded}, {"dropped", n.Dropped}} {
			if flag.set {
				words = append(words, flag.word)
			}
		}
		parts = append(parts, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	if !v.Authoritative {
		parts = append(parts, "stale")
	}
	if v.Leftovers {
		parts = append(parts, "leftovers")
	}
	return strings.Join(parts, "; ")
}

func member(v quorate.View, id string) membership.Member {
	for _, n := range v.Nodes {
		if n.Member.ID == id {
			return n.Member
		}
	}
	return membership.Member{}
}
