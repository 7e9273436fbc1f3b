//go:build real && linux

package aistore

import (
	"context"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/aistore"
	"github.com/quorate-go/quorate/membership"
)

// found founds a cluster, and has a client put objects at the first moment that it may.
func (c *cluster) found(names ...string) {
	c.scenario("found", func(*testing.T) {
		c.until(goal(names...), func(r quorate.Result) bool { return r.Ready })
		c.put(names[0])
	})
}

// TestRealAIStoreTargets adds, swaps and removes targets.
func TestRealAIStoreTargets(t *testing.T) {
	c := newCluster(t)
	c.record("starting", c.until(goal("p-0", "t-0", "t-1"), func(r quorate.Result) bool { return r.Phase == bootstrap.Formed }))
	c.found("p-0", "t-0", "t-1")
	c.scenario("a target added at once", func(*testing.T) {
		c.reach(goal("p-0", "t-0", "t-1", "t-2"))
		c.took("start t-2")
	})
	c.scenario("one target swapped for another", func(*testing.T) {
		swapped := goal("p-0", "t-0", "t-1", "t-3")
		c.record("joining", c.until(swapped, func(r quorate.Result) bool { return r.Cluster.Busy != "" }))
		c.reach(swapped)
		c.took("start t-3", "drain t-2", "remove t-2", "delete t-2")
	})
	c.scenario("a drain called off", func(*testing.T) {
		c.record("draining", c.until(goal("p-0", "t-0", "t-1"), did(membership.OpDrain)))
		c.reach(goal("p-0", "t-0", "t-1", "t-3"))
		c.took("drain t-3", "undrain t-3")
		c.record("settled", c.step(goal("p-0", "t-0", "t-1", "t-3")))
	})
	c.scenario("a live target replaced", func(t *testing.T) {
		g := goal("p-0", "t-0", "t-1", "t-3")
		g.Replace = []string{c.memberID("t-1")}
		c.reach(g)
		c.took("drain t-1", "remove t-1", "delete t-1", "start t-1")
	})
}

// TestRealAIStoreDrainsThatAreDisturbed shuts targets down at the worst moments of a shrink.
func TestRealAIStoreDrainsThatAreDisturbed(t *testing.T) {
	c := newCluster(t)
	c.found("p-0", "t-0", "t-1", "t-2", "t-3")
	c.scenario("a drained target is evicted", func(*testing.T) {
		fewer := goal("p-0", "t-0", "t-1", "t-2")
		held := fewer
		held.Holds = []membership.Hold{{Ops: []membership.Op{membership.OpRemove}}}
		drained := c.until(held, because(membership.ReasonHeld))
		c.record("drained", drained)
		c.host.terminate("t-3")
		c.record("shut-down", drained)
		c.host.start("t-3", "v1", c.host.settings)
		c.reach(fewer)
		c.took("drain t-3", "remove t-3", "delete t-3")
	})
	c.scenario("another target is evicted during the drain", func(*testing.T) {
		fewer := goal("p-0", "t-0", "t-1")
		c.until(fewer, did(membership.OpDrain))
		c.host.terminate("t-1")
		c.host.start("t-1", "v1", c.host.settings)
		held := fewer
		held.Holds = []membership.Hold{{Ops: []membership.Op{membership.OpUndrain}}}
		c.record("interrupted", c.until(held, because(membership.ReasonHeld)))
		c.reach(fewer)
		c.took("drain t-2", "undrain t-2", "drain t-2", "remove t-2", "delete t-2")
	})
}

// TestRealAIStoreTargetWithoutBuckets has a founding target, whose process is slow to start, join a primary that has
// started and is not yet ready to rebalance. Such a target is sent no bucket map.
func TestRealAIStoreTargetWithoutBuckets(t *testing.T) {
	c := newCluster(t)
	all := goal("p-0", "t-0", "t-1")
	c.until(all, func(r quorate.Result) bool { return r.Decision.Step.Member == "t-1" })
	c.host.kill("t-1")
	must(t, os.RemoveAll(c.host.mountpath("t-1")))
	started := make(chan struct{})
	c.host.start("t-1", "v1", func(ctx context.Context, name string) (aistore.Initial, error) {
		initial, err := c.host.settings(ctx, name)
		select {
		case <-started:
		case <-ctx.Done():
		}
		return initial, err
	})
	c.eventually("the primary has started", func() bool { return strings.Contains(c.health("p-0"), `"flags":6`) })
	close(started)
	c.eventually("t-1 has started, and the primary is ready", func() bool {
		status, _ := c.try("p-0", "GET /v1/health?prr=true", "")
		return status == http.StatusOK && strings.Contains(c.health("t-1"), `"flags":6`)
	})
	c.steps = nil
	held := all
	held.Holds = []membership.Hold{{}}
	r := c.step(held)
	if c.record("bucketless", r); r.Ready {
		t.Fatalf("t-1 says %s, and the result is %+v", c.health("t-1"), r)
	}
	c.reach(all)
	c.put("p-0")
	c.reach(all)
	c.took("restart t-1")
}

func (c *cluster) health(name string) string {
	_, reply := c.try(name, "GET /v1/health?cii=true", "")
	return reply
}

// TestRealAIStoreProxies kills, adds, wipes and removes proxies.
func TestRealAIStoreProxies(t *testing.T) {
	c := newCluster(t)
	c.found("p-0", "p-1", "t-0", "t-1")
	c.reach(goal("p-0", "p-1", "t-0", "t-1"))
	all := goal("p-1", "p-2", "p-0", "t-0", "t-1", "t-2")
	first := c.memberID("p-0")
	c.scenario("a proxy and a target join with the first primary dead", func(*testing.T) {
		c.host.kill("p-0")
		c.until(all, func(r quorate.Result) bool {
			up := slices.DeleteFunc(r.Cluster.Members, func(m membership.Member) bool { return m.Health != membership.Up })
			return len(up) == 5
		})
		c.took("start p-2", "start t-2")
		c.checkObjects("p-2")
	})
	c.scenario("the dead proxy replaced", func(*testing.T) {
		all.Replace = []string{first}
		c.reach(all)
		c.took("remove p-0", "delete p-0", "start p-0")
	})
	c.scenario("the primary wiped", func(t *testing.T) {
		c.host.kill("p-1")
		must(t, os.RemoveAll(c.host.diskDir("p-1")))
		c.host.start("p-1", "v1", c.host.settings)
		c.reach(all)
		c.took("remove p-1", "delete p-1", "start p-1")
	})
	c.scenario("down to a proxy that is not the primary", func(t *testing.T) {
		c.reach(goal("p-1", "t-0", "t-1", "t-2"))
		if !slices.Contains(c.steps, "transfer p-1") {
			t.Fatalf("there was no handover in %q", c.steps)
		}
	})
}

// TestRealAIStoreWipedTarget loses only the objects that were on the wiped disk.
func TestRealAIStoreWipedTarget(t *testing.T) {
	c := newCluster(t)
	all := goal("p-0", "t-0", "t-1")
	c.found("p-0", "t-0", "t-1")
	c.reach(all)
	c.scenario("wiped", func(t *testing.T) {
		c.host.kill("t-1")
		gone := c.lost("p-0")
		must(t, os.RemoveAll(c.host.diskDir("t-1")))
		c.host.start("t-1", "v1", c.host.settings)
		c.until(all, because(membership.ReasonGoalReached))
		c.took("remove t-1", "delete t-1", "start t-1")
		if len(gone) == 0 || len(gone) == c.objects {
			t.Fatalf("t-1 had %d of %d objects", len(gone), c.objects)
		}
		for _, n := range gone {
			path, contents := object(n)
			c.call("p-0", "PUT "+path, contents)
		}
		c.reach(all)
	})
}

// TestRealAIStoreRestarts rolls a cluster, and stops and starts all of it, with each way of handing the settings over.
func TestRealAIStoreRestarts(t *testing.T) {
	t.Parallel()
	for name, byEnvironment := range map[string]bool{"file": false, "environment": true} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.host.byEnvironment = byEnvironment
			names := []string{"p-0", "p-1", "t-0", "t-1"}
			all := goal(names...)
			c.found(names...)
			c.reach(all)
			c.scenario("a power cut", func(*testing.T) {
				c.host.release(names...)
				c.reach(all)
			})
			c.scenario("a roll", func(*testing.T) {
				all.Revision = "v2"
				c.reach(all)
				c.took("restart t-1", "restart t-0", "restart p-1", "transfer p-1", "restart p-0")
			})
			c.scenario("a shutdown, the primary last", func(*testing.T) {
				for _, name := range []string{"t-1", "t-0", "p-0", "p-1"} {
					c.host.terminate(name)
				}
				c.host.release(names...)
				c.reach(all)
			})
		})
	}
}

// TestRealAIStoreRecovery follows docs/recovery.md, with one proxy of three left.
func TestRealAIStoreRecovery(t *testing.T) {
	c := newCluster(t)
	c.host.byEnvironment = true
	all := goal("p-2", "p-0", "p-1", "t-0")
	c.found("p-0", "p-1", "p-2", "t-0")
	c.reach(all)
	for _, name := range []string{"p-0", "p-1"} {
		c.host.kill(name)
	}
	c.until(all, func(r quorate.Result) bool { return !r.Ready })

	plan, err := c.reconciler().PlanRecovery(t.Context())
	must(t, err)
	if !slices.Equal(plan.Keep, []string{"p-2", "t-0"}) {
		t.Fatalf("the plan is %+v", plan)
	}
	for _, name := range plan.Keep {
		c.host.terminate(name)
	}
	must(t, c.reconciler().BeginRecovery(t.Context(), plan.Incident))
	for _, name := range plan.Keep {
		c.host.start(name, "v1", func(context.Context, string) (aistore.Initial, error) {
			return aistore.Initial{PrimaryURL: c.host.url("p-2")}, nil
		})
	}
	c.eventually("the survivor is a primary that is ready, and has dropped the others", func() bool {
		status, _ := c.try("p-2", "GET /v1/health?prr=true", "")
		return status == http.StatusOK && len(c.clusterMap("p-2").Proxies) == 1
	})
	for _, name := range plan.Keep {
		c.host.terminate(name)
	}
	c.host.release(plan.Keep...)
	must(t, c.reconciler().FinishRecovery(t.Context(), bootstrap.Authorization{Incident: plan.Incident, Keep: plan.Keep}))
	c.reach(all)
}
