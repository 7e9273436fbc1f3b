package membership

import (
	"cmp"
	"strings"
)

// CompareNames orders names as people do, with the ordinal at the end read as a number: e-9 comes before e-10. It
// returns 0 only for equal names.
func CompareNames(a, b string) int {
	aStem, aDigits := splitOrdinal(a)
	bStem, bDigits := splitOrdinal(b)
	if aStem != bStem {
		return strings.Compare(aStem, bStem)
	}
	// Comparing digits as text, shorter first, cannot overflow.
	aDigits, bDigits = trimZeros(aDigits), trimZeros(bDigits)
	if len(aDigits) != len(bDigits) {
		return cmp.Compare(len(aDigits), len(bDigits))
	}
	if aDigits != bDigits {
		return strings.Compare(aDigits, bDigits)
	}
	return strings.Compare(a, b)
}

func splitOrdinal(name string) (stem, digits string) {
	i := len(name)
	for i > 0 && name[i-1] >= '0' && name[i-1] <= '9' {
		i--
	}
	return name[:i], name[i:]
}

func trimZeros(digits string) string {
	for digits != "" && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

// compareMembers is the total order that makes every answer independent of the order of the input.
func compareMembers(a, b *Member) int {
	if c := CompareNames(a.Name, b.Name); c != 0 {
		return c
	}
	return strings.Compare(a.ID, b.ID)
}

// lower returns the first of two members in that order; a may be nil.
func lower(a, b *Member) *Member {
	if a == nil || compareMembers(b, a) < 0 {
		return b
	}
	return a
}

// first orders true before false.
func first(a, b bool) int { return count(b) - count(a) }

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
