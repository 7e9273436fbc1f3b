package bootstrap

import (
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/quorum"
)

// A FounderCheck says whether a founder list can form a cluster.
type FounderCheck struct {
	// Missing are the founders that will not exist.
	Missing []string
	// Needed is how many founders it takes: a majority of the list.
	Needed  int
	CanForm bool
}

// CheckFounders checks a founder list against the names that will exist. An engine waits for ever, and in silence, for
// founders that never come.
func CheckFounders(founders, names []string) (FounderCheck, error) {
	if err := checkNames("founders", founders); err != nil {
		return FounderCheck{}, err
	}
	return founderCheck(founders, names), nil
}

func founderCheck(founders, names []string) FounderCheck {
	var check FounderCheck
	names = slices.Sorted(slices.Values(names))
	for _, name := range founders {
		if _, ok := slices.BinarySearch(names, name); !ok {
			check.Missing = append(check.Missing, name)
		}
	}
	slices.SortFunc(check.Missing, membership.CompareNames)
	needed, err := quorum.Majority(len(founders))
	check.Needed, check.CanForm = needed, err == nil && len(founders)-len(check.Missing) >= needed
	return check
}

func checkNames(field string, names []string) error {
	if len(names) == 0 || len(names) > membership.MaxMembers {
		return &membership.InputError{Field: field, Problem: fmt.Sprintf("has %d names, and must have from 1 to %d", len(names), membership.MaxMembers)}
	}
	if !slices.IsSorted(names) {
		names = slices.Sorted(slices.Values(names))
	}
	for i, name := range names {
		if err := checkName(field, name); err != nil {
			return err
		}
		if i > 0 && name == names[i-1] {
			return &membership.InputError{Field: field, Problem: fmt.Sprintf("%q is given twice", name)}
		}
	}
	return nil
}
