package etcd

import (
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/recalltest"
)

// replaceByRun replaces a dead member on a clock that only Run's pauses advance, so that a slow machine recalls as a quick one does.
func (c *cluster) replaceByRun(dead string, names ...string) {
	g, old := goal(names...), c.id(dead)
	g.Replace = []string{old}
	c.must(c.host.Kill(dead))
	now, recalled := time.Now(), 0
	runToDone(c, c.reconciler(func(config *quorate.Config) {
		config.Driver, config.Now = recalltest.Counter{Driver: c.driver, Count: &recalled}, func() time.Time { return now }
		config.OnResult = func(r quorate.Result) { c.record(r); now = now.Add(r.Decision.RetryAfter) }
	}), g)
	c.tookInOrder("remove "+dead, "delete "+dead, "add "+dead, "start "+dead, "promote "+dead)
	if id := c.id(dead); recalled == 0 || id == old || c.margin() != 1 {
		c.t.Errorf("%d views were recalled; %s has the ID %s, after %s; the margin is %d", recalled, dead, id, old, c.margin())
	}
}

func TestRealEtcdRunReplacesOnRecalledHealth(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	c.lead("c")
	c.replaceByRun("b", abc...)
}
