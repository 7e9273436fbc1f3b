package kubetest

import (
	"slices"
	"testing"
	"time"
)

// mostShrinks bounds the scenarios that are tried in order to shrink one.
const mostShrinks = 150

// A shrinker simplifies a failure's scenario for as long as it fails under the same name.
type shrinker struct {
	t        *testing.T
	subject  *subject
	smallest *Failure
	tries    int
}

func (s *subject) shrink(t *testing.T, f *Failure) *Failure {
	k := shrinker{t: t, subject: s, smallest: f}
	if !k.try(func(*Scenario) {}) {
		f.Message += "\nIt did not fail when it was played again, so the operator is not deterministic."
		return f
	}
	for before := (*Failure)(nil); before != k.smallest; {
		before = k.smallest
		k.dropEvents()
		k.lowerSizes()
		k.simplifyEvents()
	}
	return k.smallest
}

func (k *shrinker) try(change func(*Scenario)) bool {
	if k.tries++; k.tries > mostShrinks {
		return false
	}
	next := k.smallest.Scenario
	next.Events = slices.Clone(next.Events)
	change(&next)
	f := k.subject.play(k.t, next).failure
	if f == nil || f.Name != k.smallest.Name {
		return false
	}
	k.smallest = f
	return true
}

func (k *shrinker) dropEvents() {
	for i := len(k.smallest.Scenario.Events) - 1; i >= 0; i-- {
		e := k.smallest.Scenario.Events[i]
		drop := func(s *Scenario) { s.Events = slices.Delete(s.Events, i, i+1) }
		// The event may matter only for the time that it lets pass, or for the size that it sets.
		switch isLast := i == len(k.smallest.Scenario.Events)-1; {
		case k.try(drop):
		case !isLast && e.After > 0 && k.try(func(s *Scenario) { s.Events[i+1].After += e.After; drop(s) }):
		case i == 0 && e.Kind == Resize:
			k.try(func(s *Scenario) { s.Size = e.N; drop(s) })
		}
	}
	if k.smallest.Scenario.Early {
		k.try(func(s *Scenario) { s.Early = false })
	}
}

func (k *shrinker) lowerSizes() {
	lower := func(size func(*Scenario) *int) {
		for _, smaller := range k.subject.sizes {
			if smaller >= *size(&k.smallest.Scenario) || k.try(func(s *Scenario) { *size(s) = smaller }) {
				return
			}
		}
	}
	lower(func(s *Scenario) *int { return &s.Size })
	for i, e := range k.smallest.Scenario.Events {
		if e.Kind == Resize {
			lower(func(s *Scenario) *int { return &s.Events[i].N })
		}
	}
}

func (k *shrinker) simplifyEvents() {
	for i := range k.smallest.Scenario.Events {
		for _, simplify := range []func(*Event){
			func(e *Event) { e.Member = 0 },
			func(e *Event) { e.Calls = 0 },
			func(e *Event) { e.After = 0 },
			func(e *Event) { e.After = min(e.After, 2*time.Second) },
			func(e *Event) { e.When = "" },
		} {
			simpler := k.smallest.Scenario.Events[i]
			if simplify(&simpler); simpler != k.smallest.Scenario.Events[i] {
				k.try(func(s *Scenario) { s.Events[i] = simpler })
			}
		}
	}
}
