package aistore_test

import (
	"testing"
	"time"

	"github.com/quorate-go/quorate/conformance"
	"github.com/quorate-go/quorate/membership"
)

func TestTheDriverConformsOnTheTestServer(t *testing.T) {
	s := newSite(t)
	must(t, conformance.CheckDriver(t.Context(), conformance.Rig{Config: s.config,
		Goal:  func(n int) membership.Goal { return goal(append([]string{p0, p1, p2}[:n], t0)...) },
		Crash: func(name string) error { s.kill(name); return nil },
		Sleep: func(d time.Duration) {
			s.now = s.now.Add(d)
			s.runInitContainers()
			s.pass()
		}}))
}
