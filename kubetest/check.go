package kubetest

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Options say which scenarios to run.
type Options struct {
	// Scenarios is how many to run, 500 by default, and Seed the seed of the first.
	Scenarios int
	Seed      uint64
	// Without lists the kinds of event to leave out.
	Without []Kind
	// Accept lists the operator's known limits, by the [Failure.Name] that a report gives, or by its part before the slash. A
	// scenario that meets one ends there, and is counted.
	Accept []string
	// MaxFailures ends the search once so many failures of different names have been found. It is 5 by default.
	MaxFailures int
}

func (o *Options) validate() error {
	if at := slices.IndexFunc(o.Without, func(k Kind) bool { return !k.isKnown() }); at >= 0 {
		return fmt.Errorf("the option Without has %q, which is not a kind of event", o.Without[at])
	}
	for _, name := range o.Accept {
		if rule, _, _ := strings.Cut(name, "/"); !slices.Contains(rules, rule) {
			return fmt.Errorf("the option Accept has %q, which begins with none of %s", name, strings.Join(rules, ", "))
		}
	}
	if o.Scenarios < 0 || o.MaxFailures < 0 {
		return fmt.Errorf("the options Scenarios and MaxFailures are %d and %d, and cannot be negative", o.Scenarios, o.MaxFailures)
	}
	return nil
}

func (o *Options) accepts(f *Failure) bool {
	rule, _, _ := strings.Cut(f.Name, "/")
	return slices.Contains(o.Accept, f.Name) || slices.Contains(o.Accept, rule)
}

// A Result is what a search has found.
type Result struct {
	// Of the Scenarios, Converged ended with the cluster in order. In Hopeless ones the faults alone had destroyed its quorum.
	// Accepted ones met a known limit, and the rest failed.
	Scenarios, Converged, Hopeless, Accepted int
	// Reconciles counts the calls of Reconcile.
	Reconciles int
	// Failures has the first of each name, shrunk.
	Failures []*Failure
}

func (r Result) String() string {
	return fmt.Sprintf("%d scenarios (%d converged, %d hopeless, %d accepted, %d failed), %d reconciles",
		r.Scenarios, r.Converged, r.Hopeless, r.Accepted, r.Scenarios-r.Converged-r.Hopeless-r.Accepted, r.Reconciles)
}

// Check runs scenarios, and fails the test with a report of each failure. The variables QUORATE_SEED and QUORATE_SCENARIOS
// outrank the options.
func Check[R client.Object](t *testing.T, operator Operator[R], o Options) {
	t.Helper()
	o.Seed = setting(t, "QUORATE_SEED", o.Seed, 64)
	if o.Scenarios >= 0 {
		o.Scenarios = int(setting(t, "QUORATE_SCENARIOS", uint64(o.Scenarios), 31))
	}
	began := time.Now()
	result, err := Search(t, operator, o)
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	for _, f := range result.Failures {
		t.Errorf("%v\n\nTo replay it: QUORATE_SEED=%d QUORATE_SCENARIOS=1 go test -run '%s'\nTo accept it: kubetest.Options{Accept: []string{%q}}",
			f, f.Seed, strings.ReplaceAll(pattern, "'", `'\''`), f.Name)
	}
	if result.Converged == 0 && result.Accepted > 1 {
		t.Error("no scenario has converged, so Options.Accept hides everything")
	}
	t.Logf("from seed %d, in %v: %v", o.Seed, time.Since(began).Round(time.Millisecond), result)
}

func setting(t *testing.T, name string, otherwise uint64, bits int) uint64 {
	t.Helper()
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		t.Fatalf("%s must be a whole number: %v", name, err)
	}
	return n
}

// Search is [Check] without failing the test, which it needs only for the virtual clock. It ignores the environment. The error is
// for bad input, and for a pod that cannot be read.
func Search[R client.Object](t *testing.T, operator Operator[R], o Options) (Result, error) {
	s, err := operator.subject()
	if err = cmp.Or(err, o.validate()); err != nil {
		return Result{}, fmt.Errorf("kubetest: %w", err)
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // a scenario keeps next to nothing, and makes much garbage
	var result Result
	for k := range uint64(cmp.Or(o.Scenarios, 500)) {
		scenario := s.generate(o.Seed+k, o.Without)
		end := s.play(t, scenario)
		result.Scenarios++
		result.Reconciles += end.reconciles
		switch f := end.failure; {
		case end.err != nil:
			return result, fmt.Errorf("kubetest: seed %d: %w", o.Seed+k, end.err)
		case f == nil && end.hopeless:
			result.Hopeless++
		case f == nil:
			result.Converged++
		case o.accepts(f):
			result.Accepted++
		case !slices.ContainsFunc(result.Failures, func(known *Failure) bool { return known.Name == f.Name }):
			f = s.shrink(t, f)
			f.Seed = o.Seed + k
			if result.Failures = append(result.Failures, f); len(result.Failures) == cmp.Or(o.MaxFailures, 5) {
				return result, nil
			}
		}
	}
	return result, nil
}

// Run plays one scenario, as a regression test would. It returns nil, a [*Failure], or an error as [Search] does.
func Run[R client.Object](t *testing.T, operator Operator[R], scenario Scenario) error {
	s, err := operator.subject()
	if err = cmp.Or(err, scenario.validate()); err != nil {
		return fmt.Errorf("kubetest: %w", err)
	}
	switch end := s.play(t, scenario); {
	case end.err != nil:
		return fmt.Errorf("kubetest: %w", end.err)
	case end.failure != nil:
		return end.failure
	}
	return nil
}
