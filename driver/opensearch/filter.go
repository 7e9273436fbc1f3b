package opensearch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/membership"
)

const (
	excludePrefix = "cluster.routing.allocation.exclude."
	filterKey     = excludePrefix + "_name"
)

// A filter is the allocation setting: the names of the nodes that are to hold no shards.
type filter struct {
	persistent, transient []string
	// masked says that there is a transient value. Even an empty one overrides the persistent value.
	masked bool
	// siblings are the user's other keys under excludePrefix.
	siblings []sibling
	// unfinished says that an edit has stopped between its two writes. The other fields are as if it had not.
	unfinished bool
}

// A mark is an entry that says that a drain is ours, and whose it is. It matches no node, because no member's name has
// an equals sign. Its name, if it has one, is in the setting too: once for the mark, and again if someone else wants it.
type mark struct{ id, name string }

const markPrefix = "quorate="

func (m mark) String() string { return markPrefix + m.id + "=" + m.name }

func (f *filter) marks() []mark {
	var marks []mark
	for _, entry := range f.persistent {
		rest, ours := strings.CutPrefix(entry, markPrefix)
		if at := strings.LastIndexByte(rest, '='); ours && at > 0 {
			marks = append(marks, mark{id: rest[:at], name: rest[at+1:]})
		}
	}
	return marks
}

// without returns the persistent entries, less the marks that pass the test and one copy of the name of each.
func (f *filter) without(drop func(mark) bool) []string {
	entries := slices.Clone(f.persistent)
	for _, m := range slices.DeleteFunc(f.marks(), func(m mark) bool { return !drop(m) }) {
		at := slices.Index(entries, m.String())
		entries = slices.Delete(entries, at, at+1)
		// Ours is the copy before the mark, unless someone has reordered them.
		if at--; at < 0 || entries[at] != m.name {
			at = slices.Index(entries, m.name)
		}
		if at >= 0 {
			entries = slices.Delete(entries, at, at+1)
		}
	}
	return entries
}

// with returns the persistent entries with a drain added, in place of any earlier one of the same node.
func (f *filter) with(m mark) []string {
	entries := f.without(func(old mark) bool { return old.id == m.id })
	if m.name != "" {
		entries = append(entries, m.name)
	}
	return append(entries, m.String())
}

// checkName refuses a name that a setting would read as a list, a wildcard or a variable.
func checkName(name string) error {
	if err := membership.CheckName(name); err != nil {
		return err
	}
	if strings.Contains(name, "*") || strings.Contains(name, "${") {
		return fmt.Errorf("name: a setting would read %q as a wildcard or a variable", name)
	}
	return nil
}
