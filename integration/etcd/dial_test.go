package etcd

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
)

// dialWith has the driver use a Dial as users write one: it ignores its context, and has a timeout of its own.
func (c *cluster) dialWith(endpoints func(endpoint string) []string) {
	client := c.client
	c.adjust = func(config *etcd.Config) {
		config.Client = clientv3.Config{}
		config.Dial = func(_ context.Context, endpoint string) (*clientv3.Client, error) {
			own := client
			own.Endpoints, own.DialTimeout = endpoints(endpoint), 10*time.Second
			return clientv3.New(own)
		}
	}
	c.connect()
}

func TestRealEtcdGrowsAndReplacesWithAPassword(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"Client", "Dial"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, func(c *cluster) { c.host.Flags = append(c.host.Flags, "--bcrypt-cost=4") })
			c.reach(goal("a"))
			c.enableAuth("a", "secret")
			c.client.Username, c.client.Password = "root", "secret"
			if c.connect(); how == "Dial" {
				c.dialWith(func(endpoint string) []string { return []string{endpoint} })
			}
			c.reach(goal(abc...))
			c.must(c.host.Wipe("c"))
			c.reach(goal(abc...))
			c.tookInOrder("promote b", "promote c", "remove c", "promote c")
		})
	}
}

func TestRealEtcdWithAClientForEveryEndpoint(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	c.lead("a")
	c.dialWith(func(string) []string {
		return []string{c.host.ClientURL("a"), c.host.ClientURL("b"), c.host.ClientURL("c")}
	})
	c.reach(goal(abc...))

	// With a client that has only the others, c still gives its status, and serves none of the reads.
	c.dialWith(func(endpoint string) []string {
		if endpoint == c.host.ClientURL("c") {
			endpoint = c.host.ClientURL("a")
		}
		return []string{endpoint}
	})
	c.until(goal(abc...), func(r quorate.Result) bool {
		if member(r, "c").Health == membership.Up {
			t.Fatal("c is up on a's reply")
		}
		return !r.Cluster.Stale && member(r, "c").Health == membership.Unknown
	})
}

func TestRealEtcdWithTwoPeerURLsForEachMember(t *testing.T) {
	t.Parallel()
	c := newCluster(t, func(c *cluster) { c.host.TwoPeerURLs = true })
	c.reach(goal("a"))
	c.write()
	c.reach(goal(abc...))
	for _, m := range c.list().Members {
		if len(m.PeerURLs) != 2 {
			t.Errorf("%s has the peer URLs %v", m.Name, m.PeerURLs)
		}
	}
	c.neverTook("remove")
}
