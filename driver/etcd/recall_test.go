package etcd_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/membership"
)

func TestARecalledViewSaysWhatAProbedOneWould(t *testing.T) {
	nothing := func(*fake.Cluster) error { return nil }
	fault := func(do func(*fake.Cluster, string) bool) func(*fake.Cluster) error {
		return func(c *fake.Cluster) error {
			if !do(c, "c") {
				return errors.New("the fault found no member")
			}
			return nil
		}
	}
	for name, test := range map[string]struct {
		before, between func(*fake.Cluster) error
		recalled        bool
	}{
		"nothing changes": {nothing, nothing, true},
		"a learner is added": {nothing, func(c *fake.Cluster) error {
			_, _, err := c.Etcd("a").AddLearner(fake.PeerURL("d"))
			return err
		}, true},
		"a voter is added": {nothing, func(c *fake.Cluster) error {
			_, _, err := c.Etcd("a").AddVoter(fake.PeerURL("d"))
			return err
		}, false},
		"a member moves": {nothing, func(c *fake.Cluster) error {
			_, err := c.Etcd("a").Update(c.Etcd("c").Whoami().MemberID, fake.PeerURL("elsewhere"))
			return err
		}, false},
		"the lead moves": {nothing, func(c *fake.Cluster) error { return c.Etcd("a").MoveLeader(c.Etcd("b").Whoami().MemberID) }, false},
		"the lead moves and comes back": {nothing, func(c *fake.Cluster) error {
			return errors.Join(c.Etcd("a").MoveLeader(c.Etcd("b").Whoami().MemberID), c.Etcd("b").MoveLeader(c.Etcd("a").Whoami().MemberID))
		}, false},
		"the leader is cut off": {nothing, func(c *fake.Cluster) error { c.Partition("a"); return nil }, false},
		"a member was down":     {fault((*fake.Cluster).Kill), nothing, false},
		"an alarm is raised":    {nothing, fault((*fake.Cluster).Corrupt), false},
		"an alarm is cleared": {fault((*fake.Cluster).Corrupt), func(c *fake.Cluster) error {
			_, err := c.Etcd("a").Disarm(c.Alarms()[0])
			return err
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := fake.New(fake.Config{Members: membership.Named("a", "b", "c")})
				driver, err := etcd.New(etcdfront.New(c).DriverConfig())
				must := func(err error) {
					if t.Helper(); err != nil {
						t.Fatal(err)
					}
				}
				q := quorate.Query{Ask: []string{"a", "b", "c"}, Known: []bootstrap.Peer{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}}}
				observe := func() quorate.View {
					view, err := driver.Observe(t.Context(), q)
					must(err)
					return view
				}
				must(errors.Join(err, test.before(c)))
				recent := observe()
				must(test.between(c))
				got, ok := driver.Recall(t.Context(), q, recent)
				if ok != test.recalled {
					t.Fatalf("Recall reports %v", ok)
				}
				if diff := cmp.Diff(observe(), got, cmpopts.IgnoreFields(quorate.Node{}, "Index")); ok && diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}
