package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// The whole story runs on real servers in integration/machines.

func TestADeletedMachineWaitsForItsReplacementAndForOtherHooks(t *testing.T) {
	c := fake.New(fake.Config{Members: membership.Named("a", "b", "c"), Strict: true})
	r, err := quorate.New(c.ReconcilerConfig())
	if err != nil {
		t.Fatal(err)
	}
	machines := []machine{{name: "a", process: "p"}, {name: "b", process: "p"}, {name: "c", process: "p", deleted: true, hooks: []string{ourHook, "backup"}}}
	expect := func(reason membership.Reason, want ...string) {
		t.Helper()
		var steps []string
		var last quorate.Result
		for range 20 {
			last, err = r.Step(t.Context(), goalFor(machines, 3))
			if step := last.Decision.Step; last.Outcome == quorate.OutcomeApplied && step.Op != membership.OpTransfer {
				steps = append(steps, step.String())
			}
			c.Advance(2 * time.Second)
		}
		if err != nil || last.Decision.Reason != reason || !slices.Equal(steps, want) {
			t.Fatalf("got %q, then %+v, %v", steps, last.Decision, err)
		}
	}
	expect(membership.ReasonTooFewCandidates)
	machines = append(machines, machine{name: "d"})
	expect(membership.ReasonHeld)
	machines[3].process = "p"
	expect(membership.ReasonHeld, "add d", "start d", "promote d")
	machines[2].hooks = []string{ourHook}
	expect(membership.ReasonGoalReached, "remove c", "delete c")

	for i := range machines {
		machines[i].deleted = true
	}
	if _, err = r.Step(t.Context(), goalFor(machines, 3)); err == nil || len(c.Members()) != 3 {
		t.Error("with every machine deleted, the members should stay:", err)
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	if err := play(t.Context(), "no-such-etcd", "no-such-server"); err == nil || !strings.Contains(err.Error(), "no-such-etcd") {
		t.Error(err)
	}
}
