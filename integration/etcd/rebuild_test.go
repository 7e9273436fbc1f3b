package etcd

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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

// stopWriting ends the writes, and waits until every member has applied them all. They are still read back when the test ends.
func (c *cluster) stopWriting() {
	c.readBack()
	for _, name := range c.host.Running() {
		client := c.dial(name)
		_, err := client.Get(c.t.Context(), "any")
		c.must(errors.Join(err, client.Close()))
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
