package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A story keeps its first error, and then waits for nothing more.
type story struct {
	*provider
	api        *apiServer
	driver     *etcd.Driver
	controller *quorate.Reconciler
	inside     statemachine.Store
	voters     int

	ctx context.Context
	err error
}

func (s *story) tell() {
	stopAPI := s.api.start(s.ctx)
	defer func() { stopAPI() }()
	go s.api.keepWriting(s.ctx)
	s.verify()
	dead, live := s.list()[0], s.list()[1]

	s.powerOff(dead.name)
	s.delete(dead.name)
	s.settle(dead.name+" dies, and is deleted.", membership.ReasonTooFewCandidates)
	s.settle(s.create(dead.zone)+" is created.", membership.ReasonGoalReached)
	s.verify()

	s.change(live.name, func(b *box) { b.hooks = append(b.hooks, "backup") })
	s.delete(live.name)
	s.settle(live.name+" is deleted while it is healthy, with a hook for its backup.", membership.ReasonTooFewCandidates)
	s.settle(s.create(live.zone)+" is created.", membership.ReasonHeld)
	s.liftHook(live.name, "backup")
	s.settle("The backup is done.", membership.ReasonGoalReached)
	s.verify()

	extra := []string{s.create("a"), s.create("b")}
	s.voters = 5
	s.settle("The cluster is to have five voters.", membership.ReasonGoalReached)
	s.voters = 3
	for _, name := range extra {
		s.delete(name)
	}
	s.settle("It is to have three again.", membership.ReasonGoalReached)
	s.verify()

	stopAPI()
	s.stopMachines()
	s.gate.Store = s.inside // the temporary Store is gone for good
	s.startController(s.inside)
	s.settle("Everything is stopped.", membership.ReasonNoQuorum)
	for _, m := range s.list() {
		s.powerOn(m.name)
	}
	stopAPI = s.api.start(s.ctx)
	s.settle("Everything is started.", membership.ReasonGoalReached)
	s.verify()
}

func (s *story) stopMachines() {
	for _, m := range s.list() {
		s.powerOff(m.name)
	}
}

// settle reconciles until a verdict has that reason. A Step fails now and then, as the Store's leader changes.
func (s *story) settle(event string, reason membership.Reason) {
	if s.err != nil {
		return
	}
	say("%s", event)
	var last error
	for s.ctx.Err() == nil {
		result, err := s.controller.Step(s.ctx, goalFor(s.list(), s.voters))
		d := result.Decision
		switch last = cmp.Or(err, fmt.Errorf("%s: %s", d.Reason, d.Message)); {
		case d.Reason == reason:
			say("  %s, %v", d.Verdict, last)
			return
		case result.Outcome == quorate.OutcomeApplied:
			say("  %s (margin %d)", d.Step, d.Margin)
		}
		sleep(s.ctx, min(max(d.RetryAfter, 100*time.Millisecond), time.Second))
	}
	s.err = fmt.Errorf("%w, while waiting for %s; the last word was %w", s.ctx.Err(), reason, last)
}

func (s *story) verify() {
	if s.err != nil {
		return
	}
	var n int
	if n, s.err = s.api.verify(s.ctx); s.err == nil {
		say("  the API server has all %d acknowledged writes", n)
	}
}
