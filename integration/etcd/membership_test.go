package etcd

import (
	"context"
	"fmt"
	"net"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

func TestRealEtcdGrowsFromOneToThree(t *testing.T) {
	t.Parallel()
	c := found(t, "a")
	c.reach(goal("a", "b", "c"))
	c.tookInOrder("add b", "start b", "promote b", "add c", "start c", "promote c")
}

func TestRealEtcdShrinksFromThreeToTwoToOne(t *testing.T) {
	t.Parallel()
	c := found(t, "a", "b", "c")
	c.reach(goal("a", "b"))
	c.writesGoOn()
	c.lead("b")
	c.reach(goal("a"))
	c.tookInOrder("remove c", "delete c", "transfer a", "remove b", "delete b")
}

func TestRealEtcdReplacesADeadMember(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		for _, victim := range []string{"follower", "leader"} {
			t.Run(fmt.Sprint(victim, " of ", size), func(t *testing.T) {
				t.Parallel()
				names := []string{"follower", "leader", "c", "d", "e"}[:size]
				c := found(t, names...)
				c.lead("leader")
				old := c.id(victim)
				c.must(c.host.Kill(victim))
				c.until(goal(names...), took("remove "+victim), func(c *quorate.Config) { c.Policy.ReplaceAfter = 3 * time.Second })
				c.reach(goal(names...))
				c.tookInOrder("remove "+victim, "delete "+victim, "add "+victim, "start "+victim, "promote "+victim)
				if c.id(victim) == old {
					t.Errorf("%s still has the ID %s", victim, old)
				}
			})
		}
	}
}

func TestRealEtcdReplacesAHealthyMemberWithAMarginOfOne(t *testing.T) {
	t.Parallel()
	c := found(t, "a", "b", "c")
	c.lead("c")
	c.reach(goal("a", "b", "d"), interpose(func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
		err := apply(ctx)
		if margin := c.margin(); margin < 1 {
			t.Errorf("the margin is %d after %s", margin, step)
		}
		return err
	}))
	c.tookInOrder("add d", "start d", "promote d", "remove c", "delete c")
}

func TestRealEtcdGivesUpOnALearnerThatNeverStarts(t *testing.T) {
	t.Parallel()
	c := found(t, "a")
	squatter, err := net.Listen("tcp", strings.TrimPrefix(c.host.PeerURL("b"), "http://"))
	c.must(err)
	defer squatter.Close()
	result := c.until(goal("a", "b"), func(r quorate.Result) bool { return r.Decision.Verdict == membership.Blocked },
		func(c *quorate.Config) { c.Policy.JoinTimeout, c.Policy.MaxRetries = time.Second, 1 })
	c.says(result, membership.Blocked, membership.ReasonTooManyTries, "named b")
	c.tookInOrder("add b", "start b", "remove b", "delete b", "add b", "start b", "remove b", "delete b")
	c.neverTook("promote")
	c.writesGoOn()

	squatter.Close()
	again := goal("a", "b")
	again.Generation++
	c.reach(again)
}

// With one voter, promoting a dead learner ends the cluster, and etcd would do it.
func TestRealEtcdDoesNotPromoteALearnerThatDied(t *testing.T) {
	t.Parallel()
	c := found(t, "a")
	result := c.until(goal("a", "b"), func(r quorate.Result) bool { return r.Decision.Step.Op == membership.OpPromote },
		interpose(func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
			if step.Op == membership.OpPromote {
				c.must(c.host.Kill("b"))
			}
			return apply(ctx)
		}))
	if result.Outcome != quorate.OutcomeRefused {
		t.Fatalf("the promotion of a learner that had just died was %s", result.Outcome)
	}
	c.says(c.staysPut(goal("a", "b"), 5), membership.Wait, membership.ReasonMemberJoining, "b ", "down")
	if voters := c.voters(); !slices.Equal(voters, []string{"a"}) {
		t.Fatalf("voters are %v", voters)
	}
	c.writesGoOn()
	c.until(goal("a", "b"), took("remove b"), func(c *quorate.Config) { c.Policy.JoinTimeout = time.Second })
	c.reach(goal("a", "b"))
}

// etcd takes a frozen peer for connected, and would remove c.
func TestRealEtcdDoesNotShrinkAroundAFrozenVoter(t *testing.T) {
	t.Parallel()
	c := found(t, "a", "b", "c")
	c.lead("a")
	time.Sleep(5 * time.Second) // until then etcd refuses any removal by itself
	thaw := c.freeze("b")
	c.staysPut(goal("a", "b"), 3)
	c.says(c.until(goal("a", "b"), reason(membership.ReasonWouldLoseQuorum)), membership.Wait, membership.ReasonWouldLoseQuorum, "removing c", "b ", "down")
	c.neverTook("remove")
	c.writesGoOn()
	thaw()
	c.reach(goal("a", "b"))
}

func TestRealEtcdChangesNothingWithTwoOfThreeDead(t *testing.T) {
	t.Parallel()
	c := found(t, "a", "b", "c")
	before := []string{c.id("a"), c.id("b"), c.id("c")}
	c.must(c.host.Kill("b"))
	c.must(c.host.Kill("c"))
	c.config.Policy.ReplaceAfter = time.Millisecond
	result := c.staysPut(goal("a", "d", "e"), 3)
	c.says(result, membership.Wait, membership.ReasonNoQuorum, "no quorum", "b has been down", "c has been down")
	if result.Ready {
		t.Error("it is ready without quorum")
	}
	c.config.Policy.ReplaceAfter = 0
	c.must(c.host.Evict("b"))
	c.must(c.host.Evict("c"))
	c.reach(goal("a", "b", "c"))
	if after := []string{c.id("a"), c.id("b"), c.id("c")}; !slices.Equal(after, before) {
		t.Errorf("the IDs were %v, and are %v", before, after)
	}
}

type countingStore struct {
	statemachine.Store
	writes atomic.Int64
}

func (s *countingStore) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	s.writes.Add(1)
	return s.Store.CompareAndSwap(ctx, key, old, value)
}

func TestRealEtcdSettledClusterCostsNoWritesOrConnections(t *testing.T) {
	t.Parallel()
	c := found(t, "a", "b", "c")
	var dials atomic.Int64
	c.client.DialOptions = []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})}
	c.connect()
	c.client.DialOptions = nil
	store := &countingStore{Store: c.config.Store}
	c.config.Store = store
	r := c.reconciler()
	// A loaded machine can make a member miss a probe, which is rightly written down; so look for one calm stretch.
	c.eventually("50 steps in a row are done", func() bool {
		c.reach(goal("a", "b", "c"))
		store.writes.Store(0)
		for range 50 {
			if result, err := r.Step(t.Context(), goal("a", "b", "c")); err != nil || result.Decision.Verdict != membership.Done {
				return false
			}
		}
		return true
	})
	if store.writes.Load() != 0 || dials.Load() != 3 {
		t.Errorf("%d writes and %d connections in all, want 0 and 3", store.writes.Load(), dials.Load())
	}
}

// A goroutine inherits the label of the one that starts it, so the tests that run beside this one do not count.
func TestRealEtcdClosedDriverLeavesNoGoroutine(t *testing.T) {
	t.Parallel()
	c := found(t, "a", "b", "c")
	c.must(c.host.Kill("c"))
	labelled := func() bool {
		var profile strings.Builder
		c.must(pprof.Lookup("goroutine").WriteTo(&profile, 1))
		return strings.Contains(profile.String(), t.Name()+`"}`)
	}
	pprof.Do(t.Context(), pprof.Labels("test", t.Name()), func(context.Context) {
		c.connect()
		c.staysPut(goal("a", "b", "c"), 3)
	})
	if !labelled() {
		t.Fatal("an open driver has no goroutine, so this test could not fail")
	}
	c.must(c.driver.Close())
	c.eventually("the driver's goroutines have ended", func() bool { return !labelled() })
}
