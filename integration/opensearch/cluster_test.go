//go:build real

package opensearch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/integration/internal/searchserver"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// patience bounds each wait. It is for a loaded machine; on a quiet one the longest takes seconds.
const patience = 4 * time.Minute

// A cluster is a Reconciler with its host, and a client of the test's own to check on them.
type cluster struct {
	t         *testing.T
	host      *host
	driver    *opensearch.Driver
	config    quorate.Config
	cut       atomic.Bool // the driver's connections are refused
	steps     []string    // those of the present scenario
	id        string
	documents int
}

// newCluster returns one with no members yet. A name that begins with m is a manager, with d a data node, and any other
// is both.
func newCluster(t *testing.T, server string, spelling opensearch.Spelling) *cluster {
	gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: "search", Owner: "test"}
	c := &cluster{t: t, host: &host{launcher: searchserver.New(t, server), gate: gate, spelling: spelling,
		machines: map[string]*machine{}, ports: map[string][2]string{}}}
	c.host.roles = func(name string) string {
		switch name[0] {
		case 'm':
			return string(spelling)
		case 'd':
			return "data"
		}
		return string(spelling) + ", data"
	}
	t.Cleanup(func() {
		c.host.close()
		for name := range c.host.ports {
			if log, _ := os.ReadFile(c.host.launcher.LogFile(name)); t.Failed() {
				t.Logf("the log of %s ends:\n%s", name, log[max(len(log)-2000, 0):])
			}
		}
	})
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if c.cut.Load() {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	var err error
	c.driver, err = opensearch.New(opensearch.Config{URL: c.host.url, Client: &http.Client{Transport: transport}, Timeout: 5 * time.Second})
	must(t, err)
	c.config = quorate.Config{Host: c.host, Driver: c.driver, Store: gate.Store, Key: gate.Key, Owner: gate.Owner, Timeout: time.Minute}
	return c
}

func goal(names ...string) membership.Goal {
	g := membership.Goal{Members: membership.Named(names...), Revision: "v1"}
	for i, name := range names {
		if g.Members[i].HoldsData = name[0] == 'n'; name[0] == 'd' {
			g.Members[i].Role = membership.DataOnly
		}
	}
	return g
}

// scenario runs one link of a chain, and ends the chain if it fails.
func (c *cluster) scenario(name string, run func(t *testing.T)) {
	parent := c.t
	ok := parent.Run(name, func(t *testing.T) {
		c.t, c.steps = t, nil
		run(t)
	})
	if c.t = parent; !ok {
		parent.FailNow()
	}
}

// step takes one, with a Reconciler of its own: nothing may depend on a controller's memory.
func (c *cluster) step(g membership.Goal) quorate.Result {
	c.t.Helper()
	r, err := quorate.New(c.config)
	must(c.t, err)
	result, err := r.Step(c.t.Context(), g)
	must(c.t, err)
	if d := result.Decision; d.Verdict == membership.Act {
		c.t.Logf("%s (margin %d): %s %v", d.Step, d.Margin, result.Outcome, result.Cause)
		if !slices.Contains(c.steps[max(len(c.steps)-1, 0):], d.Step.String()) { // a step may have to be sent again
			c.steps = append(c.steps, d.Step.String())
		}
	}
	if c.id == "" {
		c.id = result.ClusterID
	}
	if result.ClusterID != c.id {
		c.t.Fatalf("the cluster was %s, and is now %s", c.id, result.ClusterID)
	}
	return result
}

// until steps until a result passes the test. To be blocked before that is a failure.
func (c *cluster) until(g membership.Goal, reached func(quorate.Result) bool) quorate.Result {
	c.t.Helper()
	var said membership.Reason
	for deadline := time.Now().Add(patience); ; {
		result := c.step(g)
		d := result.Decision
		if d.Reason != said && d.Verdict != membership.Act {
			c.t.Logf("%s, %s: %s", d.Verdict, d.Reason, d.Message)
		}
		if said = d.Reason; reached(result) {
			return result
		}
		if d.Verdict == membership.Blocked || time.Now().After(deadline) {
			seen, _ := json.Marshal(result.Cluster)
			c.t.Fatalf("%s, %s: %s\n%s", d.Verdict, d.Reason, d.Message, seen)
		}
		if d.Verdict != membership.Act {
			time.Sleep(200 * time.Millisecond)
		}
	}
}

// reach steps until the goal is reached with that margin, and checks the cluster by the test's own means. The voting
// configuration may trail the list of nodes.
func (c *cluster) reach(g membership.Goal, margin int) {
	c.t.Helper()
	c.until(g, func(r quorate.Result) bool {
		return r.Decision.Verdict == membership.Done && r.Decision.Margin == margin
	})
	var want, listed, hosted []string
	for _, slot := range g.Members {
		want = append(want, slot.Name)
	}
	s := c.state(want[0])
	for _, node := range s.Nodes {
		listed = append(listed, node.Name)
	}
	instances, _ := c.host.Observe(c.t.Context())
	for _, inst := range instances {
		hosted = append(hosted, inst.Name)
	}
	for _, names := range [][]string{want, listed, hosted} {
		slices.Sort(names)
	}
	voting := s.Metadata.Coordination
	if !slices.Equal(listed, want) || !slices.Equal(hosted, want) || len(voting.Config) != 2*margin+1 || len(voting.Exclusions) > 0 || s.UUID != c.id {
		c.t.Fatalf("want %v with %d votes in cluster %s; the host has %v, and the cluster is %+v", want, 2*margin+1, c.id, hosted, s)
	}
	if setting := c.call(want[0], "GET /_cluster/settings", ""); strings.Contains(setting, "quorate") {
		c.t.Fatalf("a drain is left over: %s", setting)
	}
	c.checkDocuments(want[0])
}

func (c *cluster) took(want ...string) {
	c.t.Helper()
	if !slices.Equal(c.steps, want) {
		c.t.Fatalf("the steps were %q, want %q", c.steps, want)
	}
}

func did(op membership.Op) func(quorate.Result) bool {
	return func(r quorate.Result) bool { return r.Decision.Step.Op == op }
}

// upToStop takes a scale-down as far as it can be undone.
func (c *cluster) upToStop(g membership.Goal) {
	c.t.Helper()
	g.Holds = []membership.Hold{{Ops: []membership.Op{membership.OpStop}}}
	c.until(g, because(membership.ReasonHeld))
}

func because(reason membership.Reason) func(quorate.Result) bool {
	return func(r quorate.Result) bool { return r.Decision.Reason == reason }
}

func (c *cluster) try(name, request, body string) (int, string) {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.host.url(name)+path, strings.NewReader(body))
	must(c.t, err)
	req.Header.Set("Content-Type", "application/json")
	req.Close = true
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	must(c.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	must(c.t, err)
	return resp.StatusCode, string(reply)
}

func (c *cluster) call(name, request, body string) string {
	c.t.Helper()
	status, reply := c.try(name, request, body)
	if status != http.StatusOK {
		c.t.Fatalf("%s on %s: %d %s", request, name, status, reply)
	}
	return reply
}

type clusterState struct {
	UUID     string `json:"cluster_uuid"`
	Manager  string `json:"master_node"`
	Nodes    map[string]struct{ Name string }
	Metadata struct {
		Coordination struct {
			Config     []string            `json:"last_committed_config"`
			Exclusions []map[string]string `json:"voting_config_exclusions"`
		} `json:"cluster_coordination"`
	}
}

func (c *cluster) state(name string) clusterState {
	c.t.Helper()
	var s clusterState
	must(c.t, json.Unmarshal([]byte(c.call(name, "GET /_cluster/state/master_node,nodes,metadata", "")), &s))
	return s
}

func (c *cluster) manager(ask string) string {
	s := c.state(ask)
	return s.Nodes[s.Manager].Name
}

func (c *cluster) green(name string) {
	c.t.Helper()
	c.call(name, "GET /_cluster/health?wait_for_status=green&wait_for_no_relocating_shards=true&wait_for_events=languid&timeout=3m", "")
}

// index creates an index, whose name must begin with docs, and fills it.
func (c *cluster) index(name, index string, shards, replicas int) {
	c.t.Helper()
	const n = 100
	c.call(name, "PUT /"+index, fmt.Sprintf(`{"settings":{"number_of_shards":%d,"number_of_replicas":%d,
		"unassigned.node_left.delayed_timeout":0}}`, shards, replicas))
	c.green(name)
	if reply := c.call(name, "POST /"+index+"/_bulk?refresh=true", strings.Repeat("{\"index\":{}}\n{\"n\":1}\n", n)); !strings.Contains(reply, `"errors":false`) {
		c.t.Fatalf("indexing failed: %s", reply)
	}
	c.documents += n
}

func (c *cluster) replicas(name string, n int) {
	c.t.Helper()
	c.call(name, "PUT /docs*/_settings", fmt.Sprintf(`{"number_of_replicas":%d}`, n))
	c.green(name)
}

// movePrimaries puts every primary on one node of three, and a replica on each of the others.
func (c *cluster) movePrimaries(to string) {
	c.t.Helper()
	c.call(to, "PUT /docs*/_settings", `{"number_of_replicas":0,"routing.allocation.require._name":"`+to+`"}`)
	c.green(to)
	c.call(to, "PUT /docs*/_settings", `{"number_of_replicas":2,"routing.allocation.require._name":null}`)
	c.green(to)
	if shards := c.call(to, "GET /_cat/shards/docs*?format=json&h=prirep,node", ""); strings.Contains(shards, `"prirep":"r","node":"`+to+`"`) {
		c.t.Fatalf("%s still has a replica: %s", to, shards)
	}
}

// checkDocuments gives shards that are recovering time to serve.
func (c *cluster) checkDocuments(name string) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		status, reply := c.try(name, "GET /docs*/_count", "")
		if status == http.StatusOK && strings.Contains(reply, fmt.Sprintf(`"count":%d,`, c.documents)) {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("want %d documents: %d %s", c.documents, status, reply)
		}
	}
}

func others(names []string, but ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(but, name) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
