package decide

import (
	"time"

	"github.com/quorate-go/quorate/membership"
)

const (
	afterAStep    = time.Millisecond
	shortestPause = 5 * time.Millisecond
	longestPause  = 30 * time.Second
	// A wait pauses for this fraction of the time for which nothing has happened.
	quietFraction = 8
)

// pace returns when to look again: quickly after a change, when the next is likely, and ever more slowly as nothing happens.
func pace(d *membership.Decision, c *membership.Cluster) time.Duration {
	switch {
	case d.Verdict == membership.Act:
		return afterAStep
	case d.Verdict != membership.Wait:
		return longestPause
	case d.Reason == membership.ReasonMemberNotStable, d.Reason == membership.ReasonStepRefused:
		return d.RetryAfter // the planner knows when these waits end
	}
	quiet := quietFraction * d.RetryAfter
	for i := range c.Members {
		if m := &c.Members[i]; m.Role != membership.None || m.Health != membership.Absent {
			quiet = min(quiet, m.For)
		}
	}
	for _, p := range c.Pending {
		quiet = min(quiet, p.Age)
	}
	return min(max(quiet/quietFraction, shortestPause), d.RetryAfter)
}
