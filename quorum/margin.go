package quorum

import (
	"math"
	"math/bits"
)

// State is what is known of a member.
type State string

// The states. Any other value counts as Unknown.
const (
	Unknown State = "" // it could not be found out: does not count toward quorum, and is not a failure
	Up      State = "up"
	Down    State = "down"
)

// A Member is what a [Rule] needs to know of one member. A position beyond the end of a slice counts as Unknown.
type Member struct {
	State State
	Zone  string // members without a zone are taken to share one
}

// Status says whether a rule holds.
type Status string

// The statuses.
const (
	Uncertain Status = "uncertain" // it depends on members whose state is unknown
	Held      Status = "held"
	Lost      Status = "lost" // it fails even if every unknown member is up
)

// Margin returns how many further failures, chosen as badly as can be, the rule survives. Below 0 it does not hold;
// for a majority, -n means that n more members must come up.
func (r Rule) Margin(members []Member) int {
	if r.rest != nil {
		return r.margin(func(i int) bool { return i < len(members) && members[i].State == Up })
	}
	up := 0
	for b := r.low; b != 0; b &= b - 1 {
		if i := bits.TrailingZeros64(b); i < len(members) && members[i].State == Up {
			up++
		}
	}
	return up - max(r.need, 1)
}

// MarginFunc is [Rule.Margin] for members that you keep in a form of your own. Up reports whether the one at a position
// is known to be up; nil means that none is.
func (r Rule) MarginFunc(up func(position int) bool) int {
	if up == nil {
		return r.Margin(nil)
	}
	return r.margin(up)
}

// BestMargin returns the margin if every member whose state is unknown were up.
func (r Rule) BestMargin(members []Member) int {
	return r.margin(func(i int) bool { return i >= len(members) || members[i].State != Down })
}

// Status says whether the rule holds, is lost, or hangs on the members whose state is unknown.
func (r Rule) Status(members []Member) Status {
	switch {
	case r.Margin(members) >= 0:
		return Held
	case r.BestMargin(members) < 0:
		return Lost
	}
	return Uncertain
}

func (r Rule) margin(up func(int) bool) int {
	switch {
	case !r.isCombined():
		return r.count(up) - max(r.need, 1)
	case r.rest.either:
		return r.marginOfAny(up)
	}
	lowest := math.MaxInt
	for _, part := range r.rest.parts {
		lowest = min(lowest, part.margin(up))
	}
	return lowest
}

func (r Rule) count(up func(int) bool) int {
	n := 0
	for b := r.low; b != 0; b &= b - 1 {
		if up(bits.TrailingZeros64(b)) {
			n++
		}
	}
	if r.rest != nil {
		for _, i := range r.rest.high {
			if up(i) {
				n++
			}
		}
	}
	return n
}

// marginOfAny counts the failures that it takes to break every part. They add up unless one failure can hurt two.
func (r Rule) marginOfAny(up func(int) bool) int {
	if r.rest.overlaps && len(r.rest.positions) <= exactLimit && r.holds(up) {
		return r.fewestFailures(up) - 1
	}
	best, failures := math.MinInt, 0
	for _, part := range r.rest.parts {
		m := part.margin(up)
		best = max(best, m)
		failures += max(m+1, 0)
	}
	if best < 0 || r.rest.overlaps {
		return best
	}
	return failures - 1
}

func (r Rule) holds(up func(int) bool) bool {
	if !r.isCombined() {
		return r.count(up) >= max(r.need, 1)
	}
	for _, part := range r.rest.parts {
		if part.holds(up) == r.rest.either {
			return r.rest.either
		}
	}
	return !r.rest.either
}
