//go:build real && linux

package aistore

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/aistore"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// patience bounds each wait. An election takes up to 40 seconds, and even a small rebalance 45.
const patience = 4 * time.Minute

// A cluster is a Reconciler with its host, and a client of the test's own to check on them.
type cluster struct {
	t       *testing.T
	host    *host
	config  quorate.Config
	steps   []string // those of the present scenario
	id      string
	objects int
}

// newCluster returns one with no members yet. A name that begins with t is a target, and any other a proxy.
func newCluster(t *testing.T) *cluster {
	if aisnode == "" {
		t.Fatal("set QUORATE_AISNODE to the path of an aisnode binary; see docs/aistore.md")
	}
	t.Parallel()
	l := &launcher{dir: t.TempDir(), ports: map[string]int{}}
	gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: "ais", Owner: "test"}
	h := &host{launcher: l, gate: gate, machines: map[string]*machine{},
		config: aistore.Config{URL: l.url, Client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}}
	t.Cleanup(func() {
		list, _ := h.Observe(t.Context())
		for _, inst := range list {
			if t.Failed() {
				t.Logf("the log of %s ends:\n%s", inst.Name, l.logTail(inst.Name))
			}
		}
		h.close()
	})
	driver, err := aistore.New(h.config)
	must(t, err)
	return &cluster{t: t, host: h, config: quorate.Config{Host: h, Driver: driver, Store: gate.Store, Key: gate.Key, Owner: gate.Owner, Timeout: time.Minute}}
}

func goal(names ...string) membership.Goal {
	g := membership.Goal{Members: membership.Named(names...), Revision: "v1"}
	for i, name := range names {
		if isTarget(name) {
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

// reconciler returns a new one each time: nothing may depend on a controller's memory.
func (c *cluster) reconciler() *quorate.Reconciler {
	r, err := quorate.New(c.config)
	must(c.t, err)
	return r
}

func (c *cluster) step(g membership.Goal) quorate.Result {
	c.t.Helper()
	result, err := c.reconciler().Step(c.t.Context(), g)
	must(c.t, err)
	if d := result.Decision; d.Verdict == membership.Act {
		c.t.Logf("%s %s: %s %v", time.Now().Format(time.TimeOnly), d.Step, result.Outcome, result.Cause)
		if !slices.Contains(c.steps[max(len(c.steps)-1, 0):], d.Step.String()) { // a step may have to be sent again
			c.steps = append(c.steps, d.Step.String())
		}
	}
	if c.id == "" {
		c.id = result.ClusterID
	}
	if result.ClusterID != c.id && result.ClusterID != "" {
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
			c.t.Logf("%s %s, %s: %s", time.Now().Format(time.TimeOnly), d.Verdict, d.Reason, d.Message)
		}
		if said = d.Reason; reached(result) {
			return result
		}
		if d.Verdict == membership.Blocked || time.Now().After(deadline) {
			seen, _ := json.Marshal(result.Cluster)
			c.t.Fatalf("%s, %s: %s\n%s", d.Verdict, d.Reason, d.Message, seen)
		}
		if d.Verdict != membership.Act {
			time.Sleep(250 * time.Millisecond)
		}
	}
}

func because(reason membership.Reason) func(quorate.Result) bool {
	return func(r quorate.Result) bool { return r.Decision.Reason == reason }
}

func did(op membership.Op) func(quorate.Result) bool {
	return func(r quorate.Result) bool { return r.Decision.Step.Op == op && r.Outcome == quorate.OutcomeApplied }
}

// reach steps until the goal is reached, and checks the map and every object by the test's own means.
func (c *cluster) reach(g membership.Goal) {
	c.t.Helper()
	c.until(g, because(membership.ReasonGoalReached))
	var want, listed []string
	for _, slot := range g.Members {
		want = append(want, c.host.url(slot.Name))
	}
	m := c.clusterMap(g.Members[0].Name)
	for _, nodes := range []map[string]mapNode{m.Proxies, m.Targets} {
		for _, n := range nodes {
			listed = append(listed, n.Public.URL)
		}
	}
	slices.Sort(want)
	if slices.Sort(listed); !slices.Equal(listed, want) || m.UUID != c.id {
		c.t.Fatalf("want %v in cluster %s, and the map is %+v", want, c.id, m)
	}
	c.checkObjects(g.Members[0].Name)
}

func (c *cluster) took(want ...string) {
	c.t.Helper()
	if !slices.Equal(c.steps, want) {
		c.t.Fatalf("the steps were %q, want %q", c.steps, want)
	}
}

// try returns the status 0 if there was no reply.
func (c *cluster) try(name, request, body string) (int, string) {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.host.url(name)+path, strings.NewReader(body))
	must(c.t, err)
	req.Close = true
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return 0, err.Error()
	}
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

func (c *cluster) eventually(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited in vain until %s", what)
		}
	}
}

type mapNode struct {
	ID     string `json:"daemon_id"`
	Public struct {
		URL string `json:"direct_url"`
	} `json:"public_net"`
}

type clusterMap struct {
	UUID    string             `json:"uuid"`
	Primary mapNode            `json:"proxy_si"`
	Proxies map[string]mapNode `json:"pmap"`
	Targets map[string]mapNode `json:"tmap"`
}

func (c *cluster) clusterMap(name string) clusterMap {
	c.t.Helper()
	var m clusterMap
	must(c.t, json.Unmarshal([]byte(c.call(name, "GET /v1/daemon?what=smap", "")), &m))
	return m
}

func (c *cluster) memberID(name string) string {
	c.t.Helper()
	var n mapNode
	must(c.t, json.Unmarshal([]byte(c.call(name, "GET /v1/daemon?what=snode", "")), &n))
	return n.ID
}

func object(n int) (path, contents string) {
	return fmt.Sprintf("/v1/objects/kept/%d?provider=ais", n), fmt.Sprint("the contents of object ", n)
}

// put adds 60 objects through a proxy.
func (c *cluster) put(proxy string) {
	c.t.Helper()
	if c.objects == 0 {
		c.call(proxy, "POST /v1/buckets/kept?provider=ais", `{"action":"create-bck"}`)
	}
	for range 60 {
		path, contents := object(c.objects)
		c.call(proxy, "PUT "+path, contents)
		c.objects++
	}
}

// lost returns the objects that cannot be read back as they were written.
func (c *cluster) lost(proxy string) []int {
	var lost []int
	for n := range c.objects {
		path, contents := object(n)
		if status, reply := c.try(proxy, "GET "+path, ""); status != http.StatusOK || reply != contents {
			lost = append(lost, n)
		}
	}
	return lost
}

// checkObjects reads them all once any rebalance is over. While one runs, a target asks the others for what it lacks, and
// that would hide an object which is not going to be moved.
func (c *cluster) checkObjects(proxy string) {
	c.t.Helper()
	c.eventually("no rebalance runs", func() bool {
		status, reply := c.try(proxy, "GET /v1/cluster?what=status", `{"kind":"rebalance"}`)
		return status == http.StatusNotFound || status == http.StatusOK && !strings.Contains(reply, `"end_time":0`)
	})
	if lost := c.lost(proxy); lost != nil {
		c.t.Fatalf("%d of %d objects cannot be read: %v", len(lost), c.objects, lost)
	}
}
