package quorum

import (
	"errors"
	"fmt"
)

// ErrSize is wrapped by the error for a count of voters that no cluster can have.
var ErrSize = errors.New("quorum: impossible size")

// Majority returns the smallest number that is more than half of voters, which must be at least 1.
func Majority(voters int) (int, error) {
	if voters < 1 {
		return 0, fmt.Errorf("%w: voters is %d, and must be at least 1", ErrSize, voters)
	}
	return voters/2 + 1, nil
}

// Tolerance returns how many of voters can fail with a majority left. Voters must be at least 1.
func Tolerance(voters int) (int, error) {
	majority, err := Majority(voters)
	if err != nil {
		return 0, err
	}
	return voters - majority, nil
}

// DisruptionFloor returns the minAvailable of a PodDisruptionBudget for a cluster that has voters and is on its way
// to goal voters: the majority of the larger of the two. A floor taken from the present voters alone would drop when
// one leaves, and so allow a fresh eviction in the middle of a replacement.
//
// Voters may be 0, for a cluster that has yet to be founded. Goal must be at least 1.
func DisruptionFloor(voters, goal int) (int, error) {
	if voters < 0 {
		return 0, fmt.Errorf("%w: voters is %d, and must not be negative", ErrSize, voters)
	}
	if goal < 1 {
		return 0, fmt.Errorf("%w: goal is %d, and must be at least 1", ErrSize, goal)
	}
	return Majority(max(voters, goal))
}
