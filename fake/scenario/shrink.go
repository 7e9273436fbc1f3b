package scenario

import (
	"errors"
	"slices"

	"github.com/quorate-go/quorate/fake"
)

// mostShrinks bounds the scenarios that are tried in order to shrink one.
const mostShrinks = 2000

// invariantOf returns "" for an error that is no violation.
func invariantOf(err error) fake.Invariant {
	var v *fake.Violation
	if errors.As(err, &v) {
		return v.Invariant
	}
	return ""
}

// shrink simplifies a failing scenario for as long as it breaks the same invariant.
func (o *Options) shrink(s Scenario, start Factory, failure error) Scenario {
	tries, shrunk := 0, true
	try := func(change func(*Scenario)) bool {
		if tries++; tries > mostShrinks {
			return false
		}
		next := s
		next.Events = slices.Clone(s.Events)
		change(&next)
		if err := Run(o.adjusted(next), start, nil); err == nil || invariantOf(err) != invariantOf(failure) {
			return false
		}
		s, shrunk = next, true
		return true
	}
	lower := func(least int, field func(*Scenario) *int) {
		for n := least; n < *field(&s); n++ {
			try(func(s *Scenario) { *field(s) = n })
		}
	}
	for shrunk {
		shrunk = false
		for i := len(s.Events) - 1; i >= 0; i-- {
			drop := func(s *Scenario) { s.Events = slices.Delete(s.Events, i, i+1) }
			// The event may matter only for its turns, or for the size that it sets.
			switch e := s.Events[i]; {
			case try(drop):
			case i > 0 && e.Turns > 0 && try(func(s *Scenario) { s.Events[i-1].Turns += e.Turns; drop(s) }):
			case i == 0 && e.Kind == Resize && try(func(s *Scenario) { s.Voters = e.N; drop(s) }):
			case e.Turns > 0 && e.Kind != Wait:
				try(func(s *Scenario) { s.Events[i] = Event{Kind: Wait, Turns: e.Turns} })
			}
		}
		if !s.Founded {
			try(func(s *Scenario) { s.Founded = true })
		}
		if s.Unseen {
			try(func(s *Scenario) { s.Unseen = false })
		}
		if s.SelfStarting {
			try(func(s *Scenario) { s.SelfStarting = false })
		}
		if s.OpaqueDisks {
			try(func(s *Scenario) { s.OpaqueDisks = false })
		}
		if s.Mixed {
			try(func(s *Scenario) { s.Mixed = false })
		}
		leastOthers := 0
		if o.hasData() {
			leastOthers = 1
		}
		lower(1, func(s *Scenario) *int { return &s.Voters })
		lower(leastOthers, func(s *Scenario) *int { return &s.Others })
		for i := range s.Events {
			least := map[Kind]int{Resize: 1, ResizeOthers: leastOthers}[s.Events[i].Kind]
			lower(0, func(s *Scenario) *int { return &s.Events[i].Turns })
			lower(least, func(s *Scenario) *int { return &s.Events[i].N })
			lower(0, func(s *Scenario) *int { return &s.Events[i].Member })
			lower(0, func(s *Scenario) *int { return &s.Events[i].Skip })
		}
	}
	return s
}
