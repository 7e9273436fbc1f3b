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
	high []int // sorted positions from 64 up
	err  error

	// The rest are for All and Any.
	parts     []Rule
	either    bool  // one part is enough
	positions []int // of all the parts, sorted
	overlaps  bool  // the parts share some
	size      int   // how many rules it is made of, at any depth
}

// mostParts bounds the work of one margin. A few lines can make a rule whose parts share their parts, and that is far larger.
const mostParts = 100_000

func (r Rule) isCombined() bool { return r.rest != nil && r.rest.parts != nil }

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
//
// All and Any nest. A rule may be made of 100,000 rules in all, and one that is used twice counts twice.
func Any(rules ...Rule) Rule {
	return combine(rules, true)
}

func combine(rules []Rule, either bool) Rule {
	if len(rules) == 0 {
		return invalid(errors.New("quorum: All and Any need at least one rule"))
	}
	r := &rest{parts: slices.Clone(rules), either: either, size: 1}
	for _, part := range rules {
		if err := part.problem(); err != nil {
			return invalid(err)
		}
		r.positions = append(r.positions, part.positions()...)
		if r.size++; part.isCombined() {
			r.size += part.rest.size - 1
		}
	}
	if r.size > mostParts {
		return invalid(fmt.Errorf("quorum: the rule is made of %d rules, and the limit is %d", r.size, mostParts))
	}
	listed := len(r.positions)
	slices.Sort(r.positions)
	r.positions = slices.Clip(slices.Compact(r.positions))
	r.overlaps = len(r.positions) < listed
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
	for _, sorted := range [][]int{r.rest.high, r.rest.positions} {
		if n := len(sorted); n > 0 {
			highest = sorted[n-1]
		}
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

// positions returns the distinct positions that the rule refers to, in order. The caller must not change them.
func (r Rule) positions() []int {
	if r.isCombined() {
		return r.rest.positions
	}
	var all []int
	for b := r.low; b != 0; b &= b - 1 {
		all = append(all, bits.TrailingZeros64(b))
	}
	if r.rest != nil {
		all = append(all, r.rest.high...)
	}
	return all
}

func invalid(err error) Rule { return Rule{rest: &rest{err: err}} }

func repeated(position int) Rule {
	return invalid(fmt.Errorf("quorum: position %d is given twice", position))
}
