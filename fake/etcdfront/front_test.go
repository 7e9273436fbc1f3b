package etcdfront_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/membership"
)

// Like etcd, the fake removes a live voter while another is frozen. Unlike etcd, it tells you what that did.
func Example() {
	c := fake.New(fake.Config{Members: membership.Named("a", "b", "c")})
	client := etcdfront.New(c).Client(fake.ClientURL("a"))
	ctx := context.Background()
	status, _ := client.Status(ctx, fake.ClientURL("c"))

	c.Freeze("b")
	c.Advance(time.Minute)
	_, err := client.MemberRemove(ctx, status.Header.MemberId)
	var violation *fake.Violation
	fmt.Println(err, errors.As(c.Err(), &violation), violation.Invariant)
	// Output: <nil> true no quorum lost by a step
}

type rig struct {
	*testing.T
	*fake.Cluster
	reconciler *quorate.Reconciler
}

func newRig(t *testing.T, members ...string) rig {
	c := fake.New(fake.Config{Members: membership.Named(members...)})
	driver, err := etcd.New(etcdfront.New(c).DriverConfig())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { driver.Close() })
	config := c.ReconcilerConfig()
	config.Driver, config.Policy = driver, membership.Policy{StableFor: 10 * time.Second, ReplaceAfter: time.Minute}
	r, err := quorate.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return rig{t, c, r}
}

func (r rig) until(goal membership.Goal, reason membership.Reason) {
	r.Helper()
	var result quorate.Result
	for range 300 {
		var err error
		if result, err = r.reconciler.Step(r.Context(), goal); errors.Join(err, r.Err()) != nil {
			r.Fatal(err, r.Err())
		}
		if result.Decision.Reason == reason {
			if reason == membership.ReasonGoalReached && !r.Reached(goal) {
				r.Fatalf("done with %+v", r.Members())
			}
			return
		}
		r.Write(1)
		r.Advance(2 * time.Second)
	}
	r.Fatalf("never %s; the last decision was %+v", reason, result.Decision)
}

func TestTheDriverRunsOnTheFake(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reach := func(voters int, revision string) {
		t.Helper()
		r.until(membership.Goal{Members: membership.Ordinals("etcd", voters), Revision: revision}, membership.ReasonGoalReached)
	}
	reach(1, "v1")
	reach(3, "v1")
	r.Kill("etcd-0")
	reach(3, "v1")
	r.Wipe("etcd-1")
	reach(5, "v2")
	r.Partition("etcd-2")
	r.Advance(time.Minute)
	reach(1, "v2")
}

// A learner that is cut off from an idle cluster still names the leader, and has every entry.
func TestTheDriverDoesNotTrustALearnerThatIsCutOff(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a")
	goal := membership.Goal{Members: membership.Named("a", "b")}
	r.until(goal, membership.ReasonMemberNotStable)
	r.Partition("b")
	r.Advance(time.Minute)
	if result, err := r.reconciler.Step(t.Context(), goal); err != nil || result.Decision.Reason != membership.ReasonMemberJoining {
		t.Fatalf("%+v, %v", result.Decision, err)
	}
	r.Heal()
	r.until(goal, membership.ReasonGoalReached)
}

func TestTheDriverHearsAMemberWithoutQuorumOnItsPeerURL(t *testing.T) {
	t.Parallel()
	c := fake.New(fake.Config{Members: membership.Named("a", "b", "c"), SelfStarting: true})
	c.Crash("b")
	c.Crash("c")
	c.Restart("a")
	c.Advance(time.Minute)
	driver, _ := etcd.New(etcdfront.New(c).DriverConfig())
	view, err := driver.Observe(t.Context(), quorate.Query{Ask: []string{"a", "b"}})
	if err != nil || view.Authoritative || len(view.Identities) != 1 || len(view.Nodes) != 3 {
		t.Errorf("%+v, %v", view, err)
	}
}

func TestClientMovesOnFromADeadEndpointAndRefusesWhatItLacks(t *testing.T) {
	t.Parallel()
	c := fake.New(fake.Config{Members: membership.Named("a", "b", "c")})
	c.Crash("a")
	c.Advance(time.Minute)
	client := etcdfront.New(c).Client("nonsense", fake.ClientURL("a"), fake.ClientURL("b"))
	if _, err := client.Put(t.Context(), "key", "value"); err != nil {
		t.Fatal(err)
	}
	if resp, err := client.Get(t.Context(), "key"); err != nil || string(resp.Kvs[0].Value) != "value" {
		t.Errorf("%v, %v", resp, err)
	}
	_, past := client.Get(t.Context(), "key", clientv3.WithRev(1))
	_, txn := client.Txn(t.Context()).If().Then().Else().Commit()
	_, snapshot := client.SnapshotWithVersion(t.Context())
	for _, err := range []error{past, txn, snapshot} {
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
	}
}

func TestADriverThatIsOnlyAskedClosesTheClientsOfMembersThatHaveGone(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		front := etcdfront.New(fake.New(fake.Config{Members: membership.Named("a", "b")}))
		config, clients := front.DriverConfig(), map[string]*clientv3.Client{}
		config.Dial = func(_ context.Context, endpoint string) (*clientv3.Client, error) {
			clients[endpoint] = front.Client(endpoint)
			return clients[endpoint], nil
		}
		driver, _ := etcd.New(config)
		for _, name := range []string{"a", "b", "b", "b"} {
			if _, err := driver.Ask(t.Context(), fake.ClientURL(name)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(40 * time.Second)
		}
		if a, b := clients[fake.ClientURL("a")].Ctx().Err(), clients[fake.ClientURL("b")].Ctx().Err(); a == nil || b != nil {
			t.Errorf("the client of a has ended with %v, and that of b with %v", a, b)
		}
	})
}

func TestTheDriverDoesNotTakeAnotherMembersReplyForACutOffOnes(t *testing.T) {
	t.Parallel()
	c := fake.New(fake.Config{Members: membership.Named("a", "b", "c")})
	c.Partition("c")
	c.Advance(time.Minute)
	front := etcdfront.New(c)
	config := front.DriverConfig()
	config.Dial = func(_ context.Context, endpoint string) (*clientv3.Client, error) {
		return front.Client(fake.ClientURL("a"), endpoint), nil
	}
	driver, _ := etcd.New(config)
	view, err := driver.Observe(t.Context(), quorate.Query{Ask: []string{"a", "c"}})
	at := slices.IndexFunc(view.Nodes, func(n quorate.Node) bool { return n.Member.Name == "c" })
	if err != nil || at < 0 || view.Nodes[at].Member.Health != membership.Unknown || !strings.Contains(view.Nodes[at].Member.Detail, "Dial") {
		t.Errorf("%+v, %v", view, err)
	}
}
