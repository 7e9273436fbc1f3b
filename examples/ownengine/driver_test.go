package ownengine

import (
	"errors"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/conformance"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

func TestRulesSurviveFailures(t *testing.T) {
	policy := membership.Policy{StableFor: time.Second, ReplaceAfter: time.Minute}
	scenario.Check(t, scenario.Reconciler(policy), scenario.Options{Engine: fake.Majority{Traits: Traits}.Engine(), Strict: true, Scenarios: 100})
}

func TestConformance(t *testing.T) {
	rig := func() conformance.Rig {
		gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: "test", Owner: "test"}
		lab := newLab(gate) // your Host, with nothing on it
		return conformance.Rig{Crash: lab.Crash, Sleep: lab.Sleep,
			Config: quorate.Config{Host: lab, Driver: Driver{lab}, Store: gate.Store, Key: gate.Key, Owner: gate.Owner, Now: lab.Now}}
	}
	if err := errors.Join(conformance.CheckDriver(t.Context(), rig()), conformance.CheckHost(t.Context(), rig())); err != nil {
		t.Fatal(err)
	}
}
