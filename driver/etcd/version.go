package etcd

import "fmt"

// needsStrictRule reports whether a server of that version refuses to add while any voter is down.
func needsStrictRule(version string) bool { return isBefore(version, 30, 11) }

// listsLinearizably reports whether a server of that version asks a quorum before it lists the members. 3.4 answers from its own
// state, even when it is cut off.
func listsLinearizably(version string) bool { return !isBefore(version, 0, 0) }

// isBefore reports whether a version lacks a fix that came with those patch releases of 3.5 and 3.6, or may.
func isBefore(version string, patchOf35, patchOf36 int) bool {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return true
	}
	switch {
	case major != 3 || minor > 6:
		return false
	case minor == 6:
		return patch < patchOf36
	}
	return minor < 5 || patch < patchOf35
}
