//go:build real

package opensearch

import (
	"testing"

	"github.com/quorate-go/quorate/conformance"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/membership"
)

func TestRealOpenSearchConforms(t *testing.T) {
	c := newCluster(t, "opensearch-3", opensearch.ClusterManager)
	must(t, conformance.CheckDriver(t.Context(), conformance.Rig{Config: c.config, Patience: patience,
		Goal:  func(n int) membership.Goal { return goal([]string{"n0", "n1", "n2"}[:n]...) },
		Crash: func(name string) error { c.host.kill(name); return nil }}))
}
