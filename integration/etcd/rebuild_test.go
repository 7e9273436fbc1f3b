package etcd

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	clientsnapshot "go.etcd.io/etcd/client/v3/snapshot"
	"go.etcd.io/etcd/etcdutl/v3/etcdutl"
	"go.uber.org/zap"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

func (c *cluster) approve() membership.Approval {
	c.t.Helper()
	plan, err := c.reconciler().PlanRecovery(c.t.Context())
	if c.must(err); plan.Outage == "" {
		c.t.Fatalf("the plan is %+v", plan)
	}
	a := membership.Approval{Outage: plan.Outage, Member: "a"}
	if len(plan.Survivors) > 0 {
		a.Member = plan.Survivors[0].Name
	}
	return a
}

// stopWriting ends the writes, and waits until every member has stored that they are committed. They are still read back when the
// test ends.
func (c *cluster) stopWriting() {
	c.readBack()
	for _, name := range c.host.Running() {
		client := c.dial(name)
		for range 2 { // a member may apply an entry just before it has stored it, but not the next one
			_, err := client.AlarmList(c.t.Context()) // it goes through the log, which stores the commit index with each entry
			c.must(err)
		}
		c.must(client.Close())
	}
}

// This is a limit of --force-new-cluster, and the plan must say so.
func TestRealEtcdForcingDropsTheLastWriteBeforeACrash(t *testing.T) {
	t.Parallel()
	// The interval keeps open the 100 ms in which the database has yet to store a write.
	c := newCluster(t, func(c *cluster) { c.host.Flags = append(c.host.Flags, "--backend-batch-interval=1h") })
	g := goal(abc...)
	c.reach(g)
	c.lead("a")
	client := c.dial("a")
	defer client.Close()
	for _, key := range []string{"key/earlier", "key/last"} {
		_, err := client.Put(t.Context(), key, "value")
		c.must(err)
	}
	c.must(errors.Join(c.host.Kill("a"), c.host.Wipe("b"), c.host.Wipe("c")))

	c.until(g, func(r quorate.Result) bool { return !r.Ready })
	plan, err := c.reconciler().PlanRecovery(t.Context())
	if c.must(err); !strings.Contains(plan.AtRisk, "its last ones may be dropped") {
		t.Errorf("the plan says: %s", plan.AtRisk)
	}
	g.Recover = c.approve()
	c.until(g, func(r quorate.Result) bool { return r.Ready })
	kept, err := client.Get(t.Context(), "key/", clientv3.WithPrefix())
	if c.must(err); len(kept.Kvs) != 1 || string(kept.Kvs[0].Key) != "key/earlier" {
		t.Errorf("the survivor has %v", kept.Kvs)
	}
}

// A storeOfTheDying is that of a controller which dies at each write of a new record: once before it has landed, and then once after.
type storeOfTheDying struct {
	statemachine.Store
	writes *int
}

var errControllerDied = errors.New("the controller has died")

func (s storeOfTheDying) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, data []byte) (statemachine.Version, error) {
	*s.writes++
	switch *s.writes % 3 {
	case 0:
		return s.Store.CompareAndSwap(ctx, key, old, data)
	case 2:
		_, _ = s.Store.CompareAndSwap(ctx, key, old, data)
	}
	return "", errControllerDied
}

func TestRealEtcdRecoveryIsCarriedOutByControllersThatKeepDying(t *testing.T) {
	t.Parallel()
	names := []string{"a", "b", "c", "d", "e"}
	c := found(t, names...)
	c.stopWriting()
	id := c.last.ClusterID
	for _, name := range names[2:] {
		c.must(c.host.Kill(name))
	}
	g := goal(abc...)
	c.until(g, func(r quorate.Result) bool { return !r.Ready && r.Decision.Verdict != membership.Act })
	g.Recover = c.approve()
	g.Recover.Member = "a"

	writes := 0
	c.eventually("the cluster has been rebuilt", func() bool {
		r, err := c.reconciler(func(config *quorate.Config) { config.Store = storeOfTheDying{config.Store, &writes} }).Step(t.Context(), g)
		if !errors.Is(err, errControllerDied) {
			c.must(err)
		}
		return r.Ready
	})
	if got := c.reach(g).ClusterID; got != id {
		t.Errorf("the cluster was %s, and is now %s", id, got)
	}
	c.tookInOrder("sleep b", "rebuild a", "delete b", "promote b", "delete c", "promote c", "delete d", "delete e")

	// The approval is still in the goal, and is no good for another outage.
	c.steps = nil
	c.must(errors.Join(c.host.Kill("b"), c.host.Kill("c")))
	c.until(g, func(r quorate.Result) bool { return !r.Ready })
	if r := c.staysPut(g, 2); r.Phase != bootstrap.Formed || !strings.Contains(r.Decision.Message, "another outage") {
		t.Fatalf("got %+v", r)
	}
	c.must(errors.Join(c.host.Evict("b"), c.host.Evict("c")))
	c.reach(g)
}

func TestRealEtcdIsRestoredFromASnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, func(c *cluster) {
		c.host.Etcdutl = func(args []string) error {
			command := etcdutl.NewSnapshotCommand()
			command.SetArgs(args[1:])
			return command.Execute()
		}
	})
	old := c.reach(goal(abc...)).ClusterID
	c.write()
	c.stopWriting()
	config, file := c.client, filepath.Join(c.host.Dir, "snapshot.db")
	config.Endpoints = []string{c.host.ClientURL("a")}
	_, err := clientsnapshot.SaveWithVersion(t.Context(), zap.NewNop(), config, file)
	c.must(err)
	for _, name := range abc {
		c.must(c.host.Wipe(name))
	}
	g := goal(abc...)
	c.says(c.staysPut(g, 2), membership.Blocked, bootstrap.ReasonAllDisksEmpty)

	g.Recover = c.approve()
	c.says(c.staysPut(g, 1), membership.Blocked, quorate.ReasonRecoveryRefused, "a is not a voter that still has its disk")
	g.Recover.Snapshot = file
	if r := c.reach(g); r.ClusterID == old || !slices.Contains(c.steps, "rebuild a") {
		t.Errorf("the cluster is %s again, after %q", r.ClusterID, c.steps)
	}
}
