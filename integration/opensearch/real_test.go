//go:build real

package opensearch

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/membership"
)

const filterKey = "cluster.routing.allocation.exclude._name"

// TestRealOpenSearchResize grows and shrinks a pool whose nodes both vote and hold data.
func TestRealOpenSearchResize(t *testing.T) {
	c := newCluster(t, "opensearch-3", opensearch.ClusterManager)
	names := []string{"n-0", "n-1", "n-2", "n-3"}

	c.scenario("found one", func(*testing.T) {
		c.reach(goal("n-0"), 0)
		c.index("n-0", "docs", 4, 0)
	})
	c.scenario("1 to 3", func(*testing.T) {
		c.reach(goal(names[:3]...), 1)
		c.took("start n-1", "start n-2")
	})
	c.scenario("3 to 4", func(*testing.T) {
		c.reach(goal(names...), 1) // the fourth is a spare
		c.took("start n-3")
	})
	c.scenario("scale-down called off halfway", func(t *testing.T) {
		c.upToStop(goal(names[:3]...))
		process := c.host.instance("n-3").Process
		c.reach(goal(names...), 1)
		c.took("drain n-3", "exclude n-3", "clear", "undrain n-3")
		if now := c.host.instance("n-3").Process; now != process {
			t.Fatalf("n-3 was %s, and is now %s", process, now)
		}
	})
	c.scenario("API unreachable during a scale-down", func(t *testing.T) {
		three := goal(names[:3]...)
		c.upToStop(three)
		c.cut.Store(true)
		for range 20 {
			r := c.step(three)
			if d := r.Decision; d.Verdict != membership.Wait || d.Reason != quorate.ReasonEngineUnreachable ||
				!strings.Contains(d.Message, "dial tcp: connection refused") || !errors.Is(r.Cause, syscall.ECONNREFUSED) {
				t.Fatalf("want a wait with the dial error: %+v", d)
			}
		}
		if inst := c.host.instance("n-3"); inst.Process == "" || inst.State != quorate.Running {
			t.Fatalf("n-3 was touched: %+v", inst)
		}
		c.cut.Store(false)
		c.reach(three, 1)
		c.took("drain n-3", "exclude n-3", "stop n-3", "clear", "delete n-3")
		names = names[:3]
	})
	for _, name := range []string{"3 to 2", "2 to 1"} {
		c.scenario(name+" without the elected one", func(*testing.T) {
			elected := c.manager(names[0])
			names = others(names, elected)
			c.reach(goal(names...), 0)
			c.took("drain "+elected, "exclude "+elected, "stop "+elected, "clear", "delete "+elected)
		})
	}
}

// TestRealOpenSearchPools drains data nodes under a dedicated manager.
func TestRealOpenSearchPools(t *testing.T) {
	c := newCluster(t, "opensearch-3", opensearch.ClusterManager)
	all, fewer := goal("m-0", "d-0", "d-1"), goal("m-0", "d-0")
	setting := func(layer, value string) {
		c.call("m-0", "PUT /_cluster/settings", `{"`+layer+`":{"`+filterKey+`":`+value+`}}`)
	}
	stuck := func(t *testing.T, g membership.Goal, why string) {
		t.Helper()
		if d := c.until(g, because(membership.ReasonDrainStuck)).Decision; d.Verdict != membership.Blocked || !strings.Contains(d.Message, why) {
			t.Fatalf("want blocked, with %q: %+v", why, d)
		}
	}

	c.scenario("found", func(*testing.T) {
		c.reach(all, 0)
		c.index("m-0", "docs", 4, 1)
		setting("persistent", `"theirs,other-*"`)
	})
	c.scenario("the probe renders no mapping", func(*testing.T) { c.checkProbeIgnoresMappings("m-0", "docs") })
	c.scenario("an impossible drain", func(t *testing.T) {
		stuck(t, fewer, "same_shard")
		c.reach(all, 0)
		c.took("drain d-1", "undrain d-1")
	})
	c.scenario("a restart waits for shard health", func(t *testing.T) {
		next := all
		next.Members = slices.Clone(all.Members)
		next.Members[1].Revision, next.Members[2].Revision = "v2", "v2"
		c.call("m-0", "PUT /_cluster/settings", `{"persistent":{"cluster.routing.allocation.enable":"primaries"}}`)
		c.until(next, did(membership.OpRestart))
		c.until(next, func(r quorate.Result) bool {
			return r.Decision.Reason == membership.ReasonEngineBusy && strings.Contains(r.Decision.Message, "4 are unassigned")
		})
		c.took("restart d-1")
		c.call("m-0", "PUT /_cluster/settings", `{"persistent":{"cluster.routing.allocation.enable":null}}`)
		c.reach(next, 0)
		c.took("restart d-1", "restart d-0")
		all.Revision, fewer.Revision = "", ""
		c.green("m-0")
	})
	c.scenario("a dead node with the only copy is kept", func(t *testing.T) {
		c.replicas("m-0", 0)
		c.index("m-0", "docs-more", 2, 0)
		c.host.kill("d-1")
		stuck(t, fewer, "has no primary")
		c.took("drain d-1")
		c.host.stop("d-1")
		c.reach(all, 0)
		c.green("m-0")
	})
	c.scenario("a transient value masks the drain", func(t *testing.T) {
		setting("transient", `""`)
		stuck(t, fewer, "transient")
		c.took("drain d-1")
		setting("transient", "null")
	})
	c.scenario("the user's own exclusion outlives the end of a drain", func(t *testing.T) {
		const rack = `"cluster.routing.allocation.exclude.rack":"d-1"`
		c.call("m-0", "PUT /_cluster/settings", `{"transient":{`+rack+`}}`)
		c.reach(all, 0)
		c.took("undrain d-1")
		c.index("m-0", "docs-last", 4, 0)
		shards, settings := c.call("m-0", "GET /_cat/shards?h=node", ""), c.call("m-0", "GET /_cluster/settings?flat_settings=true", "")
		if strings.Contains(shards, "d-1") || !strings.Contains(settings, rack) {
			t.Fatalf("the shards are on %q, under %s", shards, settings)
		}
	})
	c.scenario("a data node drained", func(t *testing.T) {
		c.reach(fewer, 0)
		c.took("drain d-1", "stop d-1", "clear", "delete d-1")
		if got := c.call("m-0", "GET /_cluster/settings?flat_settings=true", ""); !strings.Contains(got, `"`+filterKey+`":"theirs,other-*"`) {
			t.Fatalf("other people's entries are not as they were: %s", got)
		}
	})
}

// TestRealOpenSearchFailures kills, freezes and wipes the nodes of a cluster of three.
func TestRealOpenSearchFailures(t *testing.T) {
	c := newCluster(t, "opensearch-3", opensearch.ClusterManager)
	names := []string{"n-0", "n-1", "n-2"}
	three := goal(names...)

	c.scenario("found three, one of them late", func(t *testing.T) {
		held := three
		held.Holds = []membership.Hold{{Member: "n-2", Reason: "late"}}
		r := c.until(held, func(r quorate.Result) bool { return r.Ready })
		if r.Decision.Margin != 0 || len(r.Cluster.Members) != 3 {
			t.Fatalf("the late founder's vote must count as missing: %+v", r)
		}
		c.reach(three, 1)
		c.took("start n-0", "start n-1", "start n-2")
		c.index("n-0", "docs", 2, 2)
	})
	c.scenario("discover", func(t *testing.T) {
		elected := c.manager("n-0")
		at, err := quorate.Discover(t.Context(), quorate.Search{Candidates: []string{c.host.url(others(names, elected)[0])}, Ask: c.driver.Ask, Timeout: time.Minute})
		if err != nil || at.ClusterID != c.id || at.Leader.Name != elected || !at.LeaderAlive || len(at.Addresses) != 3 {
			t.Fatalf("want %s in %s: %+v, %v", elected, c.id, at, err)
		}
	})
	c.scenario("a manager with frozen followers", func(t *testing.T) {
		followers := others(names, c.manager("n-0"))
		for _, name := range followers {
			must(t, c.host.machine(name).process.Signal(syscall.SIGSTOP))
		}
		r := c.step(goal(others(names, followers[0])...))
		for _, name := range followers {
			must(t, c.host.machine(name).process.Signal(syscall.SIGCONT))
		}
		if r.Ready || r.Decision.Verdict != membership.Wait {
			t.Fatalf("the manager was believed: %+v", r)
		}
		c.reach(three, 1)
		c.took()
	})
	c.scenario("a dead manager replaced", func(t *testing.T) {
		c.green("n-0")
		dead := c.manager("n-0")
		id := c.state(dead).Manager
		c.host.kill(dead)
		if disk, err := opensearch.InspectDisk(c.host.launcher.DataDir(dead)); err != nil || disk.MemberID != id || disk.Index == 0 {
			t.Fatalf("the disk of %s reads as %+v, %v", id, disk, err)
		}
		c.config.Policy.ReplaceAfter = time.Second
		c.until(three, did(membership.OpDrain))
		// On a loaded machine a live node too may seem down for a second.
		c.config.Policy.ReplaceAfter, three.Replace = 0, []string{id}
		c.reach(three, 1)
		c.took("drain "+dead, "exclude "+dead, "stop "+dead, "clear", "delete "+dead, "start "+dead)
		if _, listed := c.state(dead).Nodes[id]; listed {
			t.Fatalf("%s is back under its old ID", dead)
		}
		c.green("n-0")
	})
	c.scenario("two of three restarted with their data", func(t *testing.T) {
		c.movePrimaries("n-0") // a replica that OpenSearch 3.5.0 promotes as quorum returns may never act as a primary
		c.host.stop("n-1")
		c.host.stop("n-2")
		if r := c.step(three); r.Ready {
			t.Fatalf("ready with one of three: %+v", r)
		}
		c.reach(three, 1)
		c.took("start n-1", "start n-2")
		c.green("n-0")
	})
	c.scenario("two of three wiped", func(t *testing.T) {
		for _, name := range names[1:] {
			c.host.stop(name)
			must(t, os.RemoveAll(c.host.launcher.DataDir(name)))
		}
		if d := c.until(three, because(membership.ReasonQuorumLost)).Decision; d.Verdict != membership.Blocked {
			t.Fatalf("want blocked: %+v", d)
		}
		for _, name := range names[1:] {
			<-c.host.machine(name).exited
			if m := c.host.machine(name); m.process != nil || !strings.Contains(m.Detail, string(membership.ReasonDiskLost)) {
				t.Fatalf("the gate let %s through, or gave another reason: %+v", name, m.Instance)
			}
		}
		if reply := c.call("n-0", "GET /", ""); !strings.Contains(reply, c.id) {
			t.Fatalf("the survivor has left cluster %s: %s", c.id, reply)
		}
		c.checkDocuments("n-0")
	})
}

// TestRealOpenSearch2 moves a 2.19 cluster, in the old spelling, from its founder to another node.
func TestRealOpenSearch2(t *testing.T) {
	c := newCluster(t, "opensearch-2", opensearch.Master)
	c.reach(goal("n-0"), 0)
	c.index("n-0", "docs", 2, 0)
	c.reach(goal("n-1"), 0)
	c.took("start n-0", "start n-1", "drain n-0", "exclude n-0", "stop n-0", "clear", "delete n-0")
}
