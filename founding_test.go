package quorate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

func TestANewcomerThatWaitsForAStrayFounderSaysSoAndKeepsItsTries(t *testing.T) {
	for _, selfStarting := range []bool{false, true} {
		c := fake.New(fake.Config{Engine: fake.Zen2, SelfStarting: selfStarting})
		r, g := &rig{T: t, Cluster: c, config: c.ReconcilerConfig()}, goal("a", "b", "c", "d", "e")
		for len(r.taken) < 5 {
			r.step(g)
		}
		// Without the hold, e would be deleted after JoinTimeout, which ends the wait too.
		g.Holds = []membership.Hold{{Member: "e", Reason: "its machine is being looked at"}}
		r.Partition("e")
		r.Advance(time.Minute)
		r.step(g)
		r.Wipe("a")
		r.until(g, bootstrap.ReasonFounderAstray)
		if d := r.step(g).Decision; d.Verdict != membership.Wait || !strings.Contains(d.Message, "until e,") {
			t.Fatalf("after %v: %+v", r.taken, d)
		}
		for range 120 {
			r.Advance(time.Minute)
			if d := r.step(g).Decision; d.Verdict != membership.Wait {
				t.Fatalf("after %v: %+v", r.taken, d)
			}
		}
		r.Heal()
		g.Holds = nil
		r.reach(g)
	}
}
