package scenario_test

import (
	"fmt"
	"time"

	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
)

// A policy without ReplaceAfter never replaces a dead member, and the search finds that out.
func ExampleSearch() {
	_, failure := scenario.Search(scenario.Reconciler(membership.Policy{}), scenario.Options{})
	fmt.Println(failure.Scenario.Voters, "voters, then", failure.Scenario.Events[0].Kind)
	// Output: 3 voters, then kill
}

// A scenario is a plain value, so one that has found a bug can stay as a test.
func ExampleRun() {
	s := scenario.Scenario{Voters: 3, Founded: true, Pace: time.Second, Events: []scenario.Event{
		{Kind: scenario.Freeze, Member: 0},
		{Kind: scenario.Resize, N: 2, Turns: 3},
	}}
	fmt.Println(scenario.Run(s, scenario.Reconciler(membership.Policy{}), nil))
	// Output: <nil>
}

func ExampleScenarios() {
	scenarios := scenario.Scenarios(scenario.Options{Adjust: func(s *scenario.Scenario) { s.Voters = 5 }})
	s := scenarios.Example(1) // inside rapid.Check, scenarios.Draw(t, "scenario")
	fmt.Println(s.Voters, scenario.Run(s, scenario.Reconciler(membership.Policy{ReplaceAfter: time.Minute}), nil))
	// Output: 5 <nil>
}
