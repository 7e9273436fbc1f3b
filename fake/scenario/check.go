package scenario

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/fake"
)

// Options say which scenarios to run. The zero value is 2,000 for etcd. Set Strict in every new test.
type Options struct {
	// Engine is one of the fake's own, or one that you describe with a [fake.Majority].
	Engine fake.Engine
	// Strict adds the events that tempt a controller to delete a good disk or to wait for ever, and the invariants that
	// catch it. See [Scenario.Strict]. A seed has another scenario with it than without.
	Strict bool
	// Scenarios is how many to run, and Seed the seed of the first.
	Scenarios int
	Seed      uint64
	// Without lists the kinds of event to leave out.
	Without []Kind
	// Learners lets goals for etcd, or for a Majority that has learners, have a member that stays a learner.
	Learners bool
	// Adjust, if set, may change each scenario before it runs: to fix the kind of host, say, or to set EphemeralDisks,
	// AllowDowntime, SelfHosted or Spares, which are not generated.
	Adjust func(*Scenario)
}

const defaultScenarios = 2000

func (o *Options) validate() error {
	for _, kind := range o.Without {
		if kind != Wait && !slices.ContainsFunc(weights[:], func(w weighted) bool { return w.kind == kind }) {
			return fmt.Errorf("the option Without has %q, which is not a kind of event", kind)
		}
	}
	return nil
}

// Stats count what a search has done.
type Stats struct {
	// Of the scenarios, Reached ended at the goal, and Blocked where no safe step could reach it.
	Scenarios, Reached, Blocked int
	// Silent are those of the Blocked in which the controller's last verdict was not Blocked, so that it had called no
	// person. Options.Strict allows that only of a controller that gives no verdict.
	Silent int
	// Steps are the changes that controllers asked of the host and the engine.
	Events, Turns, Steps int
}

func (s Stats) String() string {
	return fmt.Sprintf("%d scenarios (%d reached the goal, %d could not and said so, %d could not and did not say), %d events, %d turns, %d steps",
		s.Scenarios, s.Reached, s.Blocked-s.Silent, s.Silent, s.Events, s.Turns, s.Steps)
}

// A Failure is a scenario that breaks a controller, made as small as it will go.
type Failure struct {
	// Seed is that of the scenario which it was shrunk from.
	Seed     uint64
	Scenario Scenario
	// Err is what [Run] returns for it.
	Err      error
	Timeline []string
}

// String returns a report: the broken rule, the timeline, and the scenario as Go source.
func (f *Failure) String() string {
	if f == nil {
		return "no failure"
	}
	const head, tail = 60, 20
	lines := f.Timeline
	if cut := len(lines) - head - tail; cut > 1 {
		lines = append(append(lines[:head:head], fmt.Sprintf("          (%d lines left out)", cut)), lines[head+cut:]...)
	}
	return fmt.Sprintf("%v\n\n%s\n\n%s", f.Err, strings.Join(lines, "\n"), source(&f.Scenario))
}

// source writes a scenario as a Go literal, without its zero fields.
func source(s *Scenario) string {
	var b strings.Builder
	field := func(name, value string) {
		if value != "0" && value != "false" && value != `""` {
			b.WriteString(name + ": " + value + ", ")
		}
	}
	b.WriteString("scenario.Scenario{")
	field("Engine", strconv.Quote(string(s.Engine)))
	field("Seed", strconv.FormatUint(s.Seed, 10))
	field("Voters", strconv.Itoa(s.Voters))
	field("Others", strconv.Itoa(s.Others))
	field("Mixed", strconv.FormatBool(s.Mixed))
	field("Spares", strconv.Itoa(s.Spares))
	field("Founded", strconv.FormatBool(s.Founded))
	field("Unseen", strconv.FormatBool(s.Unseen))
	field("Strict", strconv.FormatBool(s.Strict))
	field("SelfStarting", strconv.FormatBool(s.SelfStarting))
	field("SelfHosted", strconv.FormatBool(s.SelfHosted))
	field("OpaqueDisks", strconv.FormatBool(s.OpaqueDisks))
	field("EphemeralDisks", strconv.FormatBool(s.EphemeralDisks))
	field("AllowDowntime", strconv.FormatBool(s.AllowDowntime))
	field("Pace", strconv.FormatInt(s.Pace.Milliseconds(), 10)+" * time.Millisecond")
	b.WriteString("Events: []scenario.Event{\n")
	for _, e := range s.Events {
		b.WriteString("\t{")
		field("Kind", strconv.Quote(string(e.Kind)))
		field("Member", strconv.Itoa(e.Member))
		field("N", strconv.Itoa(e.N))
		field("Skip", strconv.Itoa(e.Skip))
		field("Turns", strconv.Itoa(e.Turns))
		b.WriteString("},\n")
	}
	return strings.ReplaceAll(b.String(), ", }", "}") + "}}"
}

// Search runs scenarios until one fails, and shrinks that. The failure is nil if all pass. It ignores the environment.
func Search(start Factory, o Options) (Stats, *Failure) {
	var stats Stats
	if err := o.validate(); err != nil {
		return stats, &Failure{Err: err}
	}
	for k := range uint64(cmp.Or(max(o.Scenarios, 0), defaultScenarios)) {
		s := o.generate(o.Seed + k)
		stats.Scenarios++
		if err := play(o.adjusted(s), start, nil, &stats); err != nil {
			f := &Failure{Seed: o.Seed + k, Scenario: o.adjusted(o.shrink(s, start, err))}
			if f.Err = Run(f.Scenario, start, func(line string) { f.Timeline = append(f.Timeline, line) }); f.Err == nil {
				f.Err = fmt.Errorf("the controller is not deterministic: the scenario passes now, after it %w", err)
			}
			return stats, f
		}
	}
	return stats, nil
}

// Check is [Search] as a test. It logs the statistics, or fails with the report and the command that replays it.
func Check(tb testing.TB, start Factory, o Options) {
	tb.Helper()
	if err := o.validate(); err != nil {
		tb.Fatalf("%v", err)
	}
	o.Seed = setting(tb, "QUORATE_SEED", o.Seed, 64)
	o.Scenarios = int(setting(tb, "QUORATE_SCENARIOS", uint64(max(o.Scenarios, 0)), 31))
	began := time.Now()
	stats, f := Search(start, o)
	if f == nil {
		tb.Logf("from seed %d, in %v: %v", o.Seed, time.Since(began).Round(time.Millisecond), stats)
		return
	}
	parts := strings.Split(tb.Name(), "/")
	for i, part := range parts {
		parts[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(part), "'", `'\''`) + "$"
	}
	tb.Fatalf("scenario %d, shrunk to %d events, %v\n\nTo replay it: QUORATE_SEED=%d QUORATE_SCENARIOS=1 go test -run '%s'",
		stats.Scenarios, len(f.Scenario.Events), f, f.Seed, strings.Join(parts, "/"))
}

func setting(tb testing.TB, name string, otherwise uint64, bits int) uint64 {
	tb.Helper()
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		tb.Fatalf("%s must be a whole number: %v", name, err)
	}
	return n
}
