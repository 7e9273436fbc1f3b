package fake

import (
	"cmp"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// What a policy means by zero, and how long a name rests between its tries, as package membership documents them.
const (
	defaultJoinTimeout = 10 * time.Minute
	defaultStallAfter  = 30 * time.Minute
	defaultMaxRetries  = 3
	longestBackoff     = 10 * time.Minute
)

// CheckWait judges a controller's verdict while the faults and the goal stand still. It returns a [*Violation] of
// NoEndlessWait if that is still Wait or Act after a bound: twice StallAfter, and for each of a name's tries the sum of
// ReplaceAfter, JoinTimeout and ten minutes. With the default policy that is 140 minutes.
//
// It goes by [Cluster.NotePolicy] and [Cluster.NoteGoal]. It returns nil unless the cluster is Strict, if StallAfter is
// negative, and while the goal has a hold.
func (c *Cluster) CheckWait(verdict membership.Verdict) error {
	p := cmp.Or(c.policy, &membership.Policy{})
	held := c.goal != nil && len(c.goal.Holds) > 0
	mayLastForEver := held || p.StallAfter < 0
	judged := c.config.Strict && !c.unjudged
	settled := verdict != membership.Wait && verdict != membership.Act
	if !judged || mayLastForEver || settled {
		return nil
	}
	// In seconds, so that no policy overflows the sum.
	tries := float64(cmp.Or(p.MaxRetries, defaultMaxRetries)) + 1
	bound := 2*cmp.Or(p.StallAfter, defaultStallAfter).Seconds() +
		tries*(p.ReplaceAfter.Seconds()+cmp.Or(p.JoinTimeout, defaultJoinTimeout).Seconds()+longestBackoff.Seconds())
	if waited := c.now - c.stillSince; waited.Seconds() > bound {
		return &Violation{Invariant: NoEndlessWait,
			Message: "the verdict is still " + string(verdict) + ", " + waited.Round(time.Second).String() + " after the last fault, with " + c.census()}
	}
	return nil
}
