package kubetest_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/kubetest"
)

// withoutRepairs leaves out the faults that only a replacement cures.
var withoutRepairs = []kubetest.Kind{kubetest.Kill, kubetest.Wipe}

func TestACarefulOperatorPasses(t *testing.T) {
	kubetest.Check(t, toy{}.operator(), kubetest.Options{Scenarios: 150, Without: withoutRepairs})
}

func TestEachFlawIsCaughtAndShrunk(t *testing.T) {
	for name, flawed := range map[string]toy{
		"quorum-lost/add":                   {addsVoters: true},
		"quorum-lost/promote":               {promotesBlindly: true},
		"quorum-lost/remove":                {removesBlindly: true},
		"no-convergence/old-disk":           {keepsClaims: true},
		"no-convergence/member-without-pod": {startsOnlyAfterAdding: true},
		"panic/kubetest_test.toy.isUp":      {trustsReplies: true},
		"good-disk-deleted":                 {blamesTheFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			var others []string
			if flawed.blamesTheFirst {
				others = []string{"no-convergence", "quorum-lost"} // where the first member's disk was not beyond doubt
			}
			result, err := kubetest.Search(t, flawed.operator(), kubetest.Options{Scenarios: 2000, Without: withoutRepairs, Accept: others, MaxFailures: 1})
			if err != nil || len(result.Failures) == 0 {
				t.Fatalf("%v, %v", result, err)
			}
			f := result.Failures[0]
			t.Logf("caught by scenario %d: %v", result.Scenarios, f)
			if f.Name != name || len(f.Scenario.Events) > 3 {
				t.Errorf("it is %s, with %d events", f.Name, len(f.Scenario.Events))
			}
			if again := new(kubetest.Failure); !errors.As(kubetest.Run(t, flawed.operator(), f.Scenario), &again) || !slices.Equal(again.Timeline, f.Timeline) {
				t.Errorf("played again, it gives %v", again)
			}
			if err := kubetest.Run(t, toy{}.operator(), f.Scenario); err != nil {
				t.Errorf("without the flaw: %v", err)
			}
		})
	}
}

func TestAKnownLimitDoesNotHideTheRest(t *testing.T) {
	o := kubetest.Options{Scenarios: 150, Accept: []string{"no-convergence"}, MaxFailures: 1}
	result, err := kubetest.Search(t, toy{}.operator(), o)
	if err != nil || result.Accepted == 0 || len(result.Failures) != 1 || result.Failures[0].Name != "second-cluster" {
		t.Fatalf("%v, %v, %v", result, result.Failures, err)
	}
	for _, part := range []string{"db-0 is wiped", "has founded a second cluster", `{Kind: "wipe"`} {
		if report := result.Failures[0].Error(); !strings.Contains(report, part) {
			t.Errorf("the report lacks %q:\n%s", part, report)
		}
	}
}

// The newcomer is cut off while a Reconcile is waiting for it, and before it has answered.
func TestAFaultThatCameBeforeTheFirstAnswerIsNoExcuse(t *testing.T) {
	scenario := kubetest.Scenario{Size: 1, Events: []kubetest.Event{{Kind: kubetest.Resize, N: 2}, {Kind: kubetest.Partition, When: kubetest.Joined}}}
	if err := kubetest.Run(t, toy{}.operator(), scenario); err != nil {
		t.Error(err)
	}
	if f := new(kubetest.Failure); !errors.As(kubetest.Run(t, toy{readsStale: true}.operator(), scenario), &f) || f.Name != "quorum-lost/promote" {
		t.Error(f)
	}
}

func TestACallThatTheFakeLacksIsNotBlamedOnTheOperator(t *testing.T) {
	err := kubetest.Run(t, toy{usesLeases: true}.operator(), kubetest.Scenario{Size: 3})
	if err == nil || errors.As(err, new(*kubetest.Failure)) || !strings.Contains(err.Error(), "LeaseGrant") {
		t.Error(err)
	}
}
