package quorum

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// A Rule says which members must be up for a cluster to have quorum. It is immutable.
//
// The zero Rule never holds, and neither does one that was built from bad arguments; [Rule.Validate] says why.
type Rule struct {
	need int
	low  uint64 // positions below 64, which cover most rules without an allocation
	rest *rest
}

type rest struct {
	high    []int // sorted positions from 64 up
	parts   []Rule
	either  bool  // one part is enough
	overlap []int // for either: every position, if the parts share some
	err     error
}

// AtLeast returns the rule that need of the members at the given positions are up. Need must be at least 1, and the
// positions distinct and not negative. Need may exceed their number; the rule then never holds.
func AtLeast(need int, positions ...int) Rule {
	if need < 1 {
		return invalid(fmt.Errorf("quorum: need is %d, and must be at least 1", need))
	}
	r := Rule{need: need}
	var high []int
	for _, p := range positions {
		switch {
		case p < 0:
			return invalid(fmt.Errorf("quorum: position %d is negative", p))
		case p >= 64:
			high = append(high, p)
		case r.low&(1<<p) != 0:
			return repeated(p)
		default:
			r.low |= 1 << p
		}
	}
	if high == nil {
		return r
	}
	slices.Sort(high)
	for i := 1; i < len(high); i++ {
		if high[i] == high[i-1] {
			return repeated(high[i])
		}
	}
	r.rest = &rest{high: high}
	return r
}

// MajorityOf returns the rule that more than half of the members at the given positions are up. With no positions it
// never holds.
func MajorityOf(positions ...int) Rule {
	return AtLeast(len(positions)/2+1, positions...)
}

// All returns the rule that every one of rules holds. A joint configuration is All of two majorities.
func All(rules ...Rule) Rule {
	return combine(rules, false)
}

// Any returns the rule that at least one of rules holds.
//
// Its margin is exact if the rules share no member, or have at most 16 members in all. Beyond that it is the best
// margin of any one of them, which may be too low but is never too high.
func Any(rules ...Rule) Rule {
	return combine(rules, true)
}

func combine(rules []Rule, either bool) Rule {
	if len(rules) == 0 {
		return invalid(errors.New("quorum: All and Any need at least one rule"))
	}
	var every []int
	for _, part := range rules {
		if err := part.problem(); err != nil {
			return invalid(err)
		}
		if either {
			every = append(every, part.positions()...)
		}
	}
	r := &rest{parts: slices.Clone(rules), either: either}
	slices.Sort(every)
	if distinct := slices.Compact(every); len(distinct) < len(every) {
		r.overlap = distinct
	}
	return Rule{rest: r}
}

// Validate reports why the rule cannot be applied to a slice of n members: it is the zero Rule, was built from bad
// arguments, or refers to a position that the slice lacks.
func (r Rule) Validate(n int) error {
	if err := r.problem(); err != nil {
		return err
	}
	if highest := r.highest(); highest >= max(n, 0) {
		return fmt.Errorf("quorum: the rule refers to position %d, and there are %d members", highest, n)
	}
	return nil
}

// highest returns the highest position that the rule refers to, or -1.
func (r Rule) highest() int {
	highest := bits.Len64(r.low) - 1
	if r.rest == nil {
		return highest
	}
	if n := len(r.rest.high); n > 0 {
		highest = r.rest.high[n-1]
	}
	for _, part := range r.rest.parts {
		highest = max(highest, part.highest())
	}
	return highest
}

func (r Rule) problem() error {
	switch {
	case r.rest != nil:
		return r.rest.err
	case r.need == 0:
		return errors.New("quorum: the zero Rule never holds")
	}
	return nil
}

// positions returns the distinct positions that the rule refers to, in order.
func (r Rule) positions() []int {
	var all []int
	for b := r.low; b != 0; b &= b - 1 {
		all = append(all, bits.TrailingZeros64(b))
	}
	if r.rest == nil {
		return all
	}
	all = append(all, r.rest.high...)
	for _, part := range r.rest.parts {
		all = append(all, part.positions()...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func invalid(err error) Rule { return Rule{rest: &rest{err: err}} }

func repeated(position int) Rule {
	return invalid(fmt.Errorf("quorum: position %d is given twice", position))
}
