package quorum

import (
	"math/bits"
	"slices"
)

// exactLimit bounds the search for the margin of overlapping alternatives. That is a hitting-set problem, so the search goes
// through every set of members that could be left.
const exactLimit = 16

// A truthTable has a bit for each set of members, which says whether a rule holds when just those are up. Set number s has
// member k if bit k of s is 1. Working on 64 sets at once makes each part of a rule cost a microsecond or so.
type truthTable []uint64

// wordBits is how many of the members tell the sets within one word apart.
const wordBits = 6

// fewestFailures returns how many of the members that are up must fail for the rule to stop holding.
func (r Rule) fewestFailures(up func(int) bool) int {
	alive := slices.DeleteFunc(slices.Clone(r.rest.positions), func(i int) bool { return !up(i) })
	table, mostLeft := r.truthTable(alive), 0
	for set := range uint(1) << len(alive) {
		if table[set>>wordBits]>>(set%64)&1 == 0 {
			mostLeft = max(mostLeft, bits.OnesCount(set))
		}
	}
	return len(alive) - mostLeft
}

// truthTable returns the rule's table over the members at those positions, which are sorted.
func (r Rule) truthTable(members []int) truthTable {
	if !r.isCombined() {
		return r.countingTable(members)
	}
	table := r.rest.parts[0].truthTable(members)
	for _, part := range r.rest.parts[1:] {
		for w, word := range part.truthTable(members) {
			if r.rest.either {
				table[w] |= word
			} else {
				table[w] &= word
			}
		}
	}
	return table
}

// countingTable is the truth table of a rule from AtLeast.
func (r Rule) countingTable(members []int) truthTable {
	var counted uint
	for _, position := range r.positions() {
		if k, found := slices.BinarySearch(members, position); found {
			counted |= 1 << k
		}
	}
	// atLeast[n] is the word of the sets that have n or more of the counted among the first wordBits members.
	var atLeast [wordBits + 2]uint64
	for set := range uint(64) {
		for n := range bits.OnesCount(set&counted) + 1 {
			atLeast[n] |= 1 << set
		}
	}
	table := make(truthTable, 1<<max(len(members)-wordBits, 0))
	for w := range table {
		missing := r.need - bits.OnesCount(uint(w)&(counted>>wordBits))
		table[w] = atLeast[min(max(missing, 0), wordBits+1)]
	}
	return table
}
