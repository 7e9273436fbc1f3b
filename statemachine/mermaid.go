package statemachine

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Mermaid returns the table as a Mermaid state diagram.
func (t *Table[S, E]) Mermaid() string {
	var b strings.Builder
	b.WriteString("stateDiagram-v2\n")
	for i, state := range t.states {
		fmt.Fprintf(&b, "    state \"%s\" as s%d\n", mermaidText(string(state)), i)
	}
	arrow := func(from, to S, label string) {
		fmt.Fprintf(&b, "    s%d --> s%d: %s\n", slices.Index(t.states, from), slices.Index(t.states, to), label)
	}
	b.WriteString("    [*] --> s0\n")
	for i, state := range t.states {
		events := t.Events(state)
		for _, event := range events {
			arrow(state, t.byEvent[trigger[S, E]{state, event}].to, mermaidText(string(event)))
		}
		if op, ok := t.during[state]; ok {
			arrow(state, op.Done, "done")
			arrow(state, op.Failed, "failed or orphaned")
			if op.MaxResumes > 0 {
				arrow(state, state, fmt.Sprintf("resumed (at most %d)", op.MaxResumes))
			}
		} else if len(events) == 0 {
			fmt.Fprintf(&b, "    s%d --> [*]\n", i)
		}
	}
	return b.String()
}

// mermaidText keeps a name from being read as syntax, by writing all but letters
// and digits as entities. That includes spaces: "direction LR" is a statement
// wherever it stands in a line, and even across the end of one.
func mermaidText(name string) string {
	var b strings.Builder
	for i, r := range name {
		if (unicode.IsLetter(r) || unicode.IsDigit(r)) && !strings.EqualFold(name[i:], "direction") {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
