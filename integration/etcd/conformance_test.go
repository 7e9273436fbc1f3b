package etcd

import (
	"context"
	"testing"

	"github.com/quorate-go/quorate/conformance"
	"github.com/quorate-go/quorate/membership"
)

func TestRealEtcdConforms(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]func(context.Context, conformance.Rig) error{"host": conformance.CheckHost, "driver": conformance.CheckDriver} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.must(check(t.Context(), conformance.Rig{Config: c.config, Crash: c.host.Kill, Patience: patience}))
		})
	}
}

func (c *cluster) checkReadiness() {
	c.reach(goal(abc...))
	withLearner := goal(abc...)
	withLearner.Members = append(withLearner.Members, membership.Slot{Name: "d", Role: membership.Learner})
	c.until(withLearner, reason(membership.ReasonGoalReached))
	if voter, learner := c.driver.Ready(c.t.Context(), "a"), c.driver.Ready(c.t.Context(), "d"); voter != nil || learner == nil {
		c.t.Errorf("a voter gives %v, and a learner %v", voter, learner)
	}
	c.must(c.host.Kill("b"))
	c.must(c.host.Kill("c"))
	if c.driver.Ready(c.t.Context(), "a") == nil {
		c.t.Error("a voter without quorum is ready")
	}
}

func TestRealEtcdOnlyAVoterWithQuorumIsReady(t *testing.T) {
	t.Parallel()
	newCluster(t).checkReadiness()
}
