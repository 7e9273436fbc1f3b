package aistore_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/quorate-go/quorate/internal/httpcall/httpcalltest"
)

// The flags of a node in the map.
const (
	maintenance = 4
	leaving     = 8
	rebalanced  = 16
)

type wireNode struct {
	ID      string            `json:"daemon_id"`
	Type    string            `json:"daemon_type"`
	Flags   int               `json:"flags"`
	Digest  uint64            `json:"id_digest"`
	Public  map[string]string `json:"public_net"`
	Control map[string]string `json:"intra_control_net"`
}

func (n wireNode) active() bool { return n.Flags&(maintenance|leaving) == 0 }

// A wireMap is never changed in place, so that each node can hold on to its own.
type wireMap struct {
	UUID    string              `json:"uuid"`
	Version int                 `json:"version,string"`
	Primary wireNode            `json:"proxy_si"`
	Proxies map[string]wireNode `json:"pmap"`
	Targets map[string]wireNode `json:"tmap"`
}

func (m *wireMap) all() map[string]wireNode {
	all := maps.Clone(m.Proxies)
	maps.Copy(all, m.Targets)
	return all
}

// A daemon is a node's process and its disk. Its map is on its disk.
type daemon struct {
	self    wireNode
	alive   bool
	smap    *wireMap
	objects int
	// bucketless is a target that joined before the primary was ready.
	bucketless bool
}

// A server is a set of AIStore nodes that behave as in testdata/recorded.jsonl, which has exchanges with AIStore 5.0,
// trimmed and with the addresses replaced. What takes time there happens here when a test calls pass.
type server struct {
	sync.Mutex
	daemons map[string]*daemon // by name
	founded int                // how many UUIDs have been made
	token   string

	rebalances       int
	running, aborted bool
	noRebalance      bool
	unready          bool // the primary has just started

	// broken has handlers that take over the requests that begin so, as in "proxy-00 GET /v1/health".
	broken map[string]http.HandlerFunc
	writes []string
	client *http.Client
	stop   func()
}

func url(name string) string { return "http://" + name + ".test:8080" }

func hostName(host string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(host, "http://"), ".test")
	return name
}

func newServer() *server {
	s := &server{daemons: map[string]*daemon{}, broken: map[string]http.HandlerFunc{}}
	s.client, s.stop = httpcalltest.Serve(s, func(host string) bool {
		s.Lock()
		defer s.Unlock()
		return s.at(host) != nil
	})
	return s
}

// at returns the live node at a host or URL. The service leads to the live proxy with the highest name.
func (s *server) at(host string) *daemon {
	name := hostName(host)
	if name == "service" {
		name = ""
		for other, d := range s.daemons {
			if d.alive && d.self.Type == "proxy" {
				name = max(name, other)
			}
		}
	}
	if d := s.daemons[name]; d != nil && d.alive {
		return d
	}
	return nil
}

func (s *server) of(n wireNode) *daemon {
	if d := s.at(n.Public["direct_url"]); d != nil && d.self.ID == n.ID {
		return d
	}
	return nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	d, call := s.at(r.Host), r.Method+" "+r.URL.RequestURI()
	body, _ := io.ReadAll(r.Body)
	if r.Method != http.MethodGet {
		s.writes = append(s.writes, strings.TrimSpace(call+" "+string(body)))
	}
	for prefix, h := range s.broken {
		if strings.HasPrefix(hostName(r.Host)+" "+call, prefix) {
			h(w, r)
			return
		}
	}
	status, reply := http.StatusUnauthorized, "token required"
	if s.token == "" || r.Header.Get("Authorization") == "Bearer "+s.token || r.URL.Path == "/v1/health" {
		status, reply = s.answer(d, call, body)
	}
	if w.WriteHeader(status); status != http.StatusOK {
		reply = fmt.Sprintf(`{"message":%q,"status":%d}`, reply, status)
	}
	fmt.Fprint(w, reply)
}

func marshal[T wireNode | *wireMap](v T) (int, string) {
	text, _ := json.Marshal(v)
	return http.StatusOK, string(text)
}

func (s *server) answer(d *daemon, call string, body []byte) (int, string) {
	m := d.smap
	switch {
	case call == "GET /v1/health?cii=true":
		flags := 4
		if m.UUID != "" {
			flags |= 2
		}
		if s.running && d.self.ID == m.Primary.ID { // the targets show it only later
			flags |= 8
		}
		buckets := ""
		if d.bucketless {
			buckets = `"bmd":{"uuid":""},`
		}
		return http.StatusOK, fmt.Sprintf(`{"smap":{"Primary":{"id":%q},"uuid":%q,"version":"%d"},%s"flags":%d}`, m.Primary.ID, m.UUID, m.Version, buckets, flags)
	case m.UUID == "":
		return http.StatusServiceUnavailable, "cluster is starting up"
	case call == "GET /v1/daemon?what=snode":
		return marshal(d.self)
	case call == "GET /v1/daemon?what=smap":
		return marshal(m)
	case d.self.Type != "proxy":
		return http.StatusBadRequest, "not a proxy"
	}
	primary := s.of(m.Primary)
	id, handover := strings.CutPrefix(call, "PUT /v1/cluster/proxy/")
	switch {
	case primary == nil:
		return http.StatusBadGateway, ""
	case s.unready && (call == "GET /v1/health?prr=true" || strings.HasPrefix(call, "PUT")):
		return http.StatusServiceUnavailable, "not ready yet"
	case call == "GET /v1/health?prr=true":
		return http.StatusOK, ""
	case call == "GET /v1/cluster?what=cluster_config":
		return http.StatusOK, fmt.Sprintf(`{"rebalance":{"enabled":%t}}`, !s.noRebalance)
	case handover:
		return s.handOver(primary, id)
	case call == "PUT /v1/cluster":
		return s.act(primary, body)
	case call != "GET /v1/cluster?what=status" || string(body) != `{"kind":"rebalance"}`:
		return http.StatusBadRequest, "invalid request"
	case s.rebalances == 0:
		return http.StatusNotFound, "nl not found"
	}
	end := 1798175779112526176
	if s.running {
		end = 0
	}
	return http.StatusOK, fmt.Sprintf(`{"kind":"rebalance","uuid":"g%d","err":"","end_time":%d,"aborted":%t}`, s.rebalances, end, s.aborted)
}

func (s *server) handOver(primary *daemon, id string) (int, string) {
	heir, listed := primary.smap.Proxies[id]
	switch {
	case !listed:
		return http.StatusNotFound, "not present in Smap"
	case heir.ID == primary.self.ID:
		return http.StatusOK, ""
	case !heir.active():
		return http.StatusBadRequest, "cannot become new primary as it is currently under maintenance"
	}
	for _, n := range primary.smap.all() {
		if n.active() && s.of(n) == nil {
			return http.StatusBadRequest, "failed to set primary in the prepare phase"
		}
	}
	s.change(primary, 100, func(m *wireMap) { m.Primary = heir })
	return http.StatusOK, ""
}

// act takes any step that the real server would, the removal of the last target included.
func (s *server) act(primary *daemon, body []byte) (int, string) {
	var msg struct {
		Action string
		Value  struct{ SID string }
	}
	_ = json.Unmarshal(body, &msg)
	n, listed := primary.smap.all()[msg.Value.SID]
	switch {
	case s.running:
		return http.StatusConflict, "cluster membership is currently busy"
	case !listed:
		return http.StatusNotFound, "not present in Smap"
	case n.ID == primary.self.ID:
		return http.StatusBadRequest, "is the current primary"
	}
	was := n.active()
	switch msg.Action {
	case "start-maintenance":
		n.Flags |= maintenance
	case "stop-maintenance":
		n.Flags &^= maintenance | rebalanced
	case "decommission-node":
		n.Flags |= leaving
	default:
		return http.StatusBadRequest, "invalid action"
	}
	s.change(primary, 1, func(m *wireMap) { m.put(n) })
	if n.Type == "target" && was != n.active() && s.startRebalance(primary.smap, n) {
		return http.StatusOK, fmt.Sprint("g", s.rebalances)
	}
	if n.Flags&leaving != 0 {
		s.decommission(primary, n)
	}
	return http.StatusOK, ""
}
