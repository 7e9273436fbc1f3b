//go:build real

package etcd

import (
	"path/filepath"
	"testing"

	"github.com/quorate-go/quorate/integration/internal/installed"
	"github.com/quorate-go/quorate/membership"
)

// The oldest line that the driver serves: its list is not linearizable, and it adds nobody while a voter is down.
func TestRealEtcdVersion34(t *testing.T) {
	dir, err := installed.Dir("kubernetes")
	if err != nil {
		t.Fatal(err)
	}
	old := func(c *cluster) { c.host.Program = filepath.Join(dir, "bin", "etcd") }
	t.Run("readiness", func(t *testing.T) { t.Parallel(); newCluster(t, old).checkReadiness() })
	t.Run("recall", func(t *testing.T) {
		t.Parallel()
		c := newCluster(t, old)
		c.reach(goal(abc...))
		c.write()
		c.lead("c")
		c.replaceByRun("b", abc...)
	})
	c := newCluster(t, old)
	c.reach(goal("a", "b", "c", "d"))
	c.write()
	c.must(c.host.Kill("d"))
	grow := goal("a", "b", "c", "d", "e")
	c.says(c.until(grow, reason(membership.ReasonEngineWouldRefuse)), membership.Wait, membership.ReasonEngineWouldRefuse, "3 of 4")
	c.neverTook("add")
	c.lead("c")
	c.reach(goal("a", "b", "e"))
	c.tookInOrder("remove d", "add e", "promote e", "transfer a", "remove c")
}
