package scenario_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
)

func configWithDriver(c *fake.Cluster, p membership.Policy) quorate.Config {
	c.NotePolicy(p)
	driver, err := etcd.New(etcdfront.New(c).DriverConfig())
	if err != nil {
		panic(err)
	}
	config := c.ReconcilerConfig()
	config.Driver, config.Policy = driver, p
	return config
}

// throughDriver is the Reconciler with the real etcd driver in place of the fake's.
func throughDriver(p membership.Policy) scenario.Factory {
	return func(c *fake.Cluster) scenario.Controller {
		r, err := quorate.New(configWithDriver(c, p))
		if err != nil {
			panic(err)
		}
		var last membership.Reason
		return func(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
			result, err := r.Step(ctx, goal)
			d := result.Decision
			if err == nil && d.Verdict != membership.Act && d.Reason != last {
				c.Log("  " + string(d.Verdict) + ": " + d.Message)
			}
			last = d.Reason
			return d.Verdict, err
		}
	}
}

// The driver pauses between its looks at a member that trails, and in a bubble that takes no time.
func TestReconcilerThroughTheEtcdDriver(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		scenario.Check(t, throughDriver(policy()), scenario.Options{Strict: true, Scenarios: budget(100),
			Without: []scenario.Kind{scenario.Expire}}) // the front has no TLS
	})
}

// A list that asks for no quorum would be quicker. A stale one lacks the newcomer, whose disk would then be deleted.
func TestTheEtcdDriverIsNotMisledByAStaleList(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := scenario.Scenario{Seed: 9619, Voters: 1, Founded: true, Strict: true, Pace: time.Second,
			Events: []scenario.Event{{Kind: scenario.Resize, N: 2}, {Kind: scenario.Stale, Skip: 2, Turns: 3}}}
		if err := scenario.Run(s, throughDriver(policy()), func(string) {}); err != nil {
			t.Error(err)
		}
	})
}
