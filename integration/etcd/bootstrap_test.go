package etcd

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientsnapshot "go.etcd.io/etcd/client/v3/snapshot"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

var abc = []string{"a", "b", "c"}

func (c *cluster) startedBy(action bootstrap.Action, names ...string) {
	c.t.Helper()
	for _, name := range names {
		if s := c.host.Settings(name); s.Action != action || action != bootstrap.Found && (s.Token != "" || s.Founders != nil) {
			c.t.Fatalf("%s was started with %+v, want %s", name, s, action)
		}
	}
}

// startsItself does what a StatefulSet does to a pod that is gone, and returns the gate's answer.
func (c *cluster) startsItself(name string) error {
	return c.host.Apply(context.Background(), membership.Step{Op: membership.OpStart, Member: name, Revision: "v1"})
}

func (c *cluster) gateSays(name string, want membership.Reason) {
	c.t.Helper()
	var refusal *membership.Refusal
	if err := c.startsItself(name); !errors.As(err, &refusal) || refusal.Reason != want {
		c.t.Fatalf("the gate's answer to %s is %v, want %s", name, err, want)
	}
}

func TestBootstrapResumesAfterACrashWithTheSameListAndToken(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	if result := c.until(goal(abc...), took("start a")); result.Ready || result.Phase != bootstrap.Claimed {
		t.Fatalf("after one founder: %+v", result)
	}
	c.reach(goal(abc...))
	c.startedBy(bootstrap.Found, "a", "b")
	a, b := c.host.Settings("a"), c.host.Settings("b")
	if a.Token == "" || a.Token != b.Token || !slices.Equal(a.Founders, abc) || !slices.Equal(b.Founders, abc) {
		t.Errorf("a had %+v, and b %+v", a, b)
	}
	c.neverTook("add")
	c.write()
}

func TestBootstrapNeverGivesOutAListThatCannotForm(t *testing.T) {
	t.Parallel()
	for name, names := range map[string][]string{
		"all but one name change": {"a", "old-1", "old-2"},
		"every name changes":      {"old-1", "old-2", "old-3"},
		"one name changes":        {"a", "b", "old-1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.until(goal(abc...), took("start a"))
			first := c.host.Settings("a").Token
			c.reach(goal(names...), interpose(func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
				err := apply(ctx)
				if s := c.host.Settings(step.Member); step.Op == membership.OpStart && s.Action == bootstrap.Found {
					if check, _ := bootstrap.CheckFounders(s.Founders, names); !check.CanForm {
						t.Errorf("%s was given %v, of which %v will never exist", step.Member, s.Founders, check.Missing)
					}
				}
				return err
			}))
			if abandoned := !slices.Contains(names, "b"); abandoned != (c.host.Settings(names[0]).Token != first) {
				t.Errorf("abandoned is %v, and the token went from %q to %q", abandoned, first, c.host.Settings(names[0]).Token)
			} else if abandoned {
				c.tookInOrder("start a", "delete a", "start "+names[0])
			}
			c.write()
		})
	}
}

func TestBootstrapResumesMembersWhoseDisksWereKept(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	id := c.last.ClusterID
	c.must(c.host.Evict("a"))
	c.must(c.host.Evict("b"))
	if got := c.reach(goal(abc...)).ClusterID; got != id {
		t.Errorf("the cluster was %s, and is %s", id, got)
	}
	c.startedBy(bootstrap.Resume, "a", "b")
	c.neverTook("remove")
}

func TestBootstrapReplacesOneWipedMember(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	old := c.id("a")
	c.must(c.host.Wipe("a"))
	c.gateSays("a", membership.ReasonDiskLost)
	c.reach(goal(abc...))
	c.startedBy(bootstrap.Join, "a")
	if c.id("a") == old {
		t.Errorf("a came back under its old ID %s", old)
	}
}

func TestBootstrapRecoversFromTheSurvivorOfTwoWipes(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	c.lead("c") // so that the survivor has every acknowledged write
	r := c.reconciler()
	if _, err := r.PlanRecovery(t.Context()); !errors.Is(err, bootstrap.ErrRecovery) {
		t.Fatalf("a recovery plan with quorum: %v", err)
	}
	for _, name := range []string{"a", "b"} {
		c.must(c.host.Wipe(name))
		c.gateSays(name, membership.ReasonDiskLost)
	}
	c.says(c.staysPut(goal(abc...), 2), membership.Blocked, membership.ReasonQuorumLost, "a has lost its disk", "recovery plan")

	plan, err := r.PlanRecovery(t.Context())
	c.must(err)
	c.must(r.BeginRecovery(t.Context(), plan.Incident))
	c.must(c.host.Evict("c"))
	c.says(c.staysPut(goal(abc...), 1), membership.Blocked, bootstrap.ReasonRecovering, plan.Incident)
	c.gateSays("c", bootstrap.ReasonRecovering)
	plan, err = r.PlanRecovery(t.Context())
	c.must(err)
	if len(plan.Survivors) != 1 || plan.Survivors[0].Index == 0 || !slices.Equal(plan.Keep, []string{"c"}) || !slices.Equal(plan.Fence, []string{"a", "b"}) {
		t.Fatalf("the plan is %+v", plan)
	}

	initial, err := etcd.NewInitial(bootstrap.Settings{Action: bootstrap.Resume, Name: "c"}, etcd.Config{PeerURL: c.host.PeerURL})
	c.must(err)
	kill, err := c.host.Bypass(initial, "--force-new-cluster")
	c.must(err)
	defer kill()
	client := c.dial("c")
	defer client.Close()
	c.eventually("the forced member serves", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		client.ActiveConnection().ResetConnectBackoff()
		_, err := client.Put(ctx, "forced", "yes")
		return err == nil
	})
	kill()

	authorization := bootstrap.Authorization{Incident: plan.Incident, Keep: plan.Keep}
	c.must(r.FinishRecovery(t.Context(), authorization))
	c.reach(goal(abc...))
	c.startedBy(bootstrap.Join, "a", "b")
	if err := r.FinishRecovery(t.Context(), authorization); !errors.Is(err, bootstrap.ErrRecovery) {
		t.Errorf("the authorisation worked twice: %v", err)
	}
}

func TestBootstrapRefusesAllWipedAndAdoptsARestoredSnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	old := c.reach(goal(abc...)).ClusterID
	client := c.dial("a")
	defer client.Close()
	c.eventually("a key is written", func() bool { _, err := client.Put(t.Context(), "precious", "yes"); return err == nil })
	config, file := c.client, filepath.Join(c.host.Dir, "snapshot.db")
	config.Endpoints = []string{c.host.ClientURL("a")}
	_, err := clientsnapshot.SaveWithVersion(t.Context(), zap.NewNop(), config, file)
	c.must(err)
	for _, name := range abc {
		c.must(c.host.Wipe(name))
	}
	c.says(c.staysPut(goal(abc...), 2), membership.Blocked, bootstrap.ReasonAllDisksEmpty, "restore a snapshot")
	for _, name := range abc {
		c.gateSays(name, membership.ReasonDiskLost)
	}

	r := c.reconciler()
	plan, err := r.PlanRecovery(t.Context())
	if c.must(err); len(plan.Survivors) != 0 || !strings.Contains(strings.Join(plan.Steps, " "), "snapshot") {
		t.Fatalf("the plan is %+v", plan)
	}
	c.must(r.BeginRecovery(t.Context(), plan.Incident))
	c.must(os.RemoveAll(c.host.DataDir("b")))
	c.must(snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{SnapshotPath: file, Name: "b", OutputDataDir: c.host.DataDir("b"),
		PeerURLs: []string{c.host.PeerURL("b")}, InitialCluster: "b=" + c.host.PeerURL("b"), InitialClusterToken: "restored"}))
	c.must(r.FinishRecovery(t.Context(), bootstrap.Authorization{Incident: plan.Incident, Keep: []string{"b"}}))
	if id := c.reach(goal("a", "b")).ClusterID; id == old || id == "" {
		t.Errorf("the restored cluster has the ID %q, and the lost one had %q", id, old)
	}
	client.ActiveConnection().ResetConnectBackoff()
	c.eventually("the key is read back", func() bool {
		resp, err := client.Get(t.Context(), "precious")
		return err == nil && len(resp.Kvs) == 1
	})
}

func TestBootstrapAdoptsWhenTheRecordIsLost(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	id := c.last.ClusterID
	for _, stopped := range [][]string{nil, abc} {
		c.must(c.reconciler().Forget(t.Context()))
		for _, name := range stopped {
			c.must(c.host.Evict(name))
		}
		if got := c.reach(goal(abc...)).ClusterID; got != id {
			t.Fatalf("the cluster was %s, and is %s", id, got)
		}
		c.startedBy(bootstrap.Resume, stopped...)
	}
	c.neverTook("remove")
	c.neverTook("delete")
}

// No controller sees the cluster form, and the wipe spares everything outside etcd's own folder.
func TestBootstrapWipedFoundersCannotFoundAgainBeforeFormedIsStored(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.until(goal(abc...), took("start a"))
	c.must(c.startsItself("b"))
	c.list()
	for _, name := range []string{"a", "b"} {
		c.must(c.host.Evict(name))
		c.must(os.RemoveAll(filepath.Join(c.host.DataDir(name), "member")))
		c.gateSays(name, membership.ReasonDiskLost)
	}
	// The founder that is left is started, since only running shows whether it is in a cluster. Alone it forms none.
	c.until(goal(abc...), took("start c"))
	result := c.staysPut(goal(abc...), 3)
	c.says(result, membership.Blocked, bootstrap.ReasonFoundersLost, "a, b")
	for _, name := range []string{"a", "b"} {
		c.gateSays(name, membership.ReasonDiskLost)
	}
	if running := c.host.Running(); result.Ready || !slices.Equal(running, []string{"c"}) {
		t.Errorf("ready is %v, and %v run", result.Ready, running)
	}
}

func TestBootstrapAdoptsAMemberThatCallsItselfSomethingElse(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.host.Flags = append(c.host.Flags, "--name=default", "--initial-advertise-peer-urls="+c.host.PeerURL("elsewhere"), "--initial-cluster=default="+c.host.PeerURL("elsewhere"))
	c.until(goal("a"), took("start a"))
	c.write()
	c.must(c.reconciler().Forget(t.Context()))
	c.until(goal("a"), reason(membership.ReasonGoalReached))
	c.neverTook("")
}

func TestBootstrapFoundsNothingOnAnUnreadableRecord(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	_, err := c.config.Store.CompareAndSwap(t.Context(), c.config.Key, "", []byte(`{"format":1,"owner":"owner","bootstrap":{"pha`))
	c.must(err)
	if _, err := c.reconciler().Step(t.Context(), goal(abc...)); !errors.Is(err, statemachine.ErrDamaged) {
		t.Errorf("Step: %v", err)
	}
	if err := c.startsItself("a"); !errors.Is(err, statemachine.ErrDamaged) || len(c.host.Running()) > 0 {
		t.Errorf("the gate: %v, and %v run", err, c.host.Running())
	}
}

func TestBootstrapNewcomerFindsTheLeaderWithTheFirstMemberDead(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	other := found(t, "x")
	id := c.last.ClusterID
	c.lead("a")
	c.must(c.host.Kill("a"))
	hangs, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	defer hangs.Close()

	search := quorate.Search{Ask: c.driver.Ask, Self: "d", ClusterID: id,
		Candidates: []string{c.host.ClientURL("a"), "http://" + hangs.Addr().String(), other.host.ClientURL("x"), c.host.ClientURL("b")}}
	var at bootstrap.Location
	c.eventually("a live leader is found", func() bool {
		at, err = quorate.Discover(t.Context(), search)
		return err == nil && at.LeaderAlive && len(at.Addresses) == 2
	})
	if at.Leader.Name == "a" || at.Addresses[0] != c.host.ClientURL(at.Leader.Name) || !slices.Contains(at.Addresses, c.host.ClientURL("c")) {
		t.Errorf("found %+v", at)
	}
	c.reach(goal("b", "c", "d"))
	c.startedBy(bootstrap.Join, "d")
}

func TestBootstrapEvidenceFromDisksAndFromAMemberWithoutQuorum(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	id := c.reach(goal(abc...)).ClusterID
	member := c.id("a")
	client := c.dial("a")
	defer client.Close()
	c.must(c.host.Evict("c"))
	c.eventually("c falls behind", func() bool { _, err := client.Put(t.Context(), "k", "v"); return err == nil })
	status, err := client.Status(t.Context(), c.host.ClientURL("a"))
	c.must(err)
	c.must(c.host.Evict("b"))
	c.must(c.host.Evict("a"))

	a, err := etcd.InspectDisk(c.host.DataDir("a"))
	c.must(err)
	behind, err := etcd.InspectDisk(c.host.DataDir("c"))
	c.must(err)
	if a.Contents != bootstrap.Data || a.ClusterID != id || a.MemberID != member || a.Index < status.RaftIndex || a.Term == 0 || behind.Index >= a.Index {
		t.Errorf("a's disk is %+v and c's %+v; a was %s of %s, at %d", a, behind, member, id, status.RaftIndex)
	}
	plan, err := c.reconciler().PlanRecovery(t.Context())
	if c.must(err); len(plan.Survivors) != 3 || plan.Survivors[2].Name != "c" {
		t.Errorf("the survivors are %+v", plan.Survivors)
	}

	c.must(c.startsItself("a"))
	c.eventually("a tells its identity", func() bool {
		view, err := c.driver.Observe(t.Context(), quorate.Query{Ask: []string{"a"}})
		if view.Authoritative {
			t.Fatal("one of three gave an authoritative view")
		}
		return err == nil && view.Identities["a"] == id && len(view.Nodes) == 3
	})
}
