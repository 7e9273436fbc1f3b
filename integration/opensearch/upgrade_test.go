//go:build real

package opensearch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/integration/internal/searchserver"
	"github.com/quorate-go/quorate/membership"
)

// TestRealOpenSearchUpgrade takes one manager and two data nodes from 2.19 to 3.
func TestRealOpenSearchUpgrade(t *testing.T) {
	c := newCluster(t, "opensearch-2", opensearch.ClusterManager)
	c.host.upgrades = map[string]*searchserver.Launcher{"v2": c.host.launcher.Beside(t, "opensearch-3")}
	c.config.Policy.AllowDowntime = true
	next := goal("m-0", "d-0", "d-1")
	next.Revision = "v2"
	halfway := next
	halfway.Holds = []membership.Hold{{Member: "d-0", Ops: []membership.Op{membership.OpRestart}}}
	runs := func(t *testing.T, name, version string) {
		t.Helper()
		if reply := c.call(name, "GET /", ""); !strings.Contains(reply, `"number" : "`+version) {
			t.Fatalf("want %s on version %s: %s", name, version, reply)
		}
	}

	c.scenario("the first data node", func(t *testing.T) {
		c.reach(goal("m-0", "d-0", "d-1"), 0)
		c.index("m-0", "docs", 2, 1)
		c.until(halfway, func(r quorate.Result) bool { return c.host.instance("d-1").Revision == "v2" && allUp(r) })
		runs(t, "d-1", "3.")
	})
	c.scenario("an evicted manager comes back on the old version", func(t *testing.T) {
		c.green("m-0")
		c.host.stop("m-0")
		c.until(halfway, allUp)
		c.took("start m-0")
		runs(t, "m-0", "2.")
	})
	c.scenario("a replica that the old node cannot take", func(t *testing.T) {
		c.call("m-0", "PUT /late", `{"settings":{"number_of_shards":2,"number_of_replicas":1}}`)
		c.until(halfway, func(r quorate.Result) bool { return r.Cluster.Busy == "" && allUp(r) })
		if reply := c.call("m-0", "GET /_cluster/allocation/explain", ""); !strings.Contains(reply, `"node_version"`) {
			t.Fatalf("no replica is kept off the old node: %s", reply)
		}
		c.reach(next, 0)
		c.took("restart d-0", "restart m-0")
		c.green("m-0")
		runs(t, "m-0", "3.")
	})
	c.scenario("a replica that its index's filter leaves no node for", func(*testing.T) {
		c.call("m-0", "PUT /pinned", `{"settings":{"number_of_replicas":1,"routing.allocation.require._name":"d-1"}}`)
		c.host.upgrades["v3"], next.Members[1].Revision, next.Members[2].Revision = c.host.upgrades["v2"], "v3", "v3"
		c.until(halfway, because(membership.ReasonHeld))
		c.reach(next, 0)
		c.took("restart d-1", "restart d-0")
	})
}

func allUp(r quorate.Result) bool {
	for _, m := range r.Cluster.Members {
		if m.Health != membership.Up {
			return false
		}
	}
	return r.Ready && r.Decision.Verdict != membership.Act
}

// A mappingMeter counts the bytes that a node renders for the driver's calls, by making each again without its filter.
type mappingMeter struct{ bytes atomic.Int64 }

func (m *mappingMeter) RoundTrip(req *http.Request) (*http.Response, error) {
	if query := req.URL.Query(); query.Has("filter_path") {
		whole := req.Clone(context.WithoutCancel(req.Context()))
		query.Del("filter_path")
		whole.URL.RawQuery = query.Encode()
		resp, err := http.DefaultTransport.RoundTrip(whole)
		if err != nil {
			return nil, err
		}
		n, _ := io.Copy(io.Discard, resp.Body)
		m.bytes.Add(n)
		_ = resp.Body.Close()
	}
	return http.DefaultTransport.RoundTrip(req)
}

// checkProbeIgnoresMappings adds 900 fields to an index, and sees that an observation has no more rendered for it.
func (c *cluster) checkProbeIgnoresMappings(name, index string) {
	c.t.Helper()
	rendered := func() int64 {
		meter := new(mappingMeter)
		driver, err := opensearch.New(opensearch.Config{URL: c.host.url, Client: &http.Client{Transport: meter}, Timeout: patience})
		must(c.t, err)
		if v, err := driver.Observe(c.t.Context(), quorate.Query{Ask: []string{name}}); err != nil || !v.Authoritative {
			c.t.Fatalf("got %+v, %v", v, err)
		}
		return meter.bytes.Load()
	}
	before := rendered()
	fields := make([]string, 900)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"field%d":{"type":"keyword"}`, i)
	}
	c.call(name, "PUT /"+index+"/_mapping", `{"properties":{`+strings.Join(fields, ",")+`}}`)
	if after := rendered(); before == 0 || after > before+100 {
		c.t.Fatalf("an observation had %d bytes rendered, and with a larger mapping %d", before, after)
	}
}
