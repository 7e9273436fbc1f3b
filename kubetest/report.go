package kubetest

import (
	"fmt"
	"strconv"
	"strings"
)

// A Failure is a scenario that breaks an operator.
type Failure struct {
	// Name is the rule that was broken and, after a slash, how. The rules are quorum-lost, write-lost, second-cluster,
	// good-disk-deleted, panic and no-convergence.
	Name    string
	Message string
	// Seed is that of the scenario which a search has shrunk to this one.
	Seed     uint64
	Scenario Scenario
	// Timeline has the faults, the operator's writes, and what came of them.
	Timeline []string
}

// Error returns the report: the broken rule, the end of the timeline, and the scenario as Go source for [Run].
func (f *Failure) Error() string {
	const longest = 70
	lines := f.Timeline
	if cut := len(lines) - longest; cut > 1 {
		lines = append([]string{fmt.Sprintf("           (%d earlier lines)", cut)}, lines[cut:]...)
	}
	return fmt.Sprintf("%s: %s\n\n%s\n\n%s", f.Name, f.Message, strings.Join(lines, "\n"), f.Scenario.source())
}

// source writes a Go literal, without its zero fields.
func (s *Scenario) source() string {
	var b strings.Builder
	field := func(name, value string, isSet bool) {
		if isSet {
			b.WriteString(name + ": " + value + ", ")
		}
	}
	b.WriteString("kubetest.Scenario{")
	field("Seed", strconv.FormatUint(s.Seed, 10), s.Seed != 0)
	field("Size", strconv.Itoa(s.Size), true)
	field("Early", "true", s.Early)
	b.WriteString("Events: []kubetest.Event{\n")
	for _, e := range s.Events {
		b.WriteString("\t{")
		field("Kind", strconv.Quote(string(e.Kind)), true)
		field("Member", strconv.Itoa(e.Member), e.Member != 0)
		field("N", strconv.Itoa(e.N), e.N != 0)
		field("When", strconv.Quote(string(e.When)), e.When != "")
		field("After", strconv.Itoa(int(e.After.Seconds()))+" * time.Second", e.After != 0)
		field("Calls", strconv.Itoa(e.Calls), e.Calls != 0)
		b.WriteString("},\n")
	}
	return strings.ReplaceAll(b.String(), ", }", "}") + "}}"
}

// A timeline leaves out what it has said twice since the last event, so that a loop does not bury its cause.
type timeline struct {
	lines []string
	said  map[string]int
	muted bool // the fake is being told something that is no news
}

// add takes a line of the fake's, which has the time in front.
func (t *timeline) add(line string) {
	const longest, stampWidth = 190, len("   60.00s")
	text := line[min(stampWidth, len(line)):]
	if t.said[text]++; t.said[text] > 2 || t.muted {
		return
	}
	line = strings.ReplaceAll(line, "\n", "; ")
	if len(line) > longest {
		line = strings.ToValidUTF8(line[:longest], "") + "..."
	}
	t.lines = append(t.lines, line)
}
