package membership

import (
	"cmp"
)

// Two things keep a safe step from being sent: a hold in the goal, and the pause after its last try.

func (p *planner) indexHolds() {
	p.holds = map[string][]*Hold{}
	for i := range p.goal.Holds {
		h := &p.goal.Holds[i]
		p.holds[h.Member] = append(p.holds[h.Member], h)
	}
}

// hold returns the hold that covers op on that name, or nil. Of several it picks the widest.
func (p *planner) hold(op Op, name string) *Hold {
	wider := func(a, b *Hold) bool {
		return cmp.Or(first(len(a.Ops) == 0, len(b.Ops) == 0), cmp.Compare(a.Reason, b.Reason)) < 0
	}
	for _, key := range []string{"", name} {
		var found *Hold
		for _, h := range p.holds[key] {
			if h.covers(op) && (found == nil || wider(h, found)) {
				found = h
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// held reports whether a hold covers the step, and notes it if so.
func (p *planner) held(op Op, i int) bool {
	h := p.hold(op, p.member(i).Name)
	if h == nil && op == OpRestart && p.restartMovesIt(i) {
		op, h = OpReaddress, p.hold(OpReaddress, p.member(i).Name) // or it would be left where the others do not look for it
	}
	if h == nil {
		return false
	}
	reason := ReasonHeld
	if h.Member == "" && len(h.Ops) == 0 {
		reason = ReasonPaused
	}
	p.note(i, wait(reason, doing(op, p.member(i))+" is on hold: "+cmp.Or(h.Reason, "no reason given")+". Lift the hold to go on."))
	return true
}

func (p *planner) pendingStep(op Op, i int) *Pending {
	for k := range p.c.Pending {
		pending, m := &p.c.Pending[k], p.member(i)
		if pending.Step.same(&Step{Op: op, Member: m.Name, ID: m.ID}) {
			return pending
		}
	}
	return nil
}

// resting reports whether the step has been sent too recently to be sent again, and notes it if so.
func (p *planner) resting(op Op, i int) bool {
	pending := p.pendingStep(op, i)
	if pending == nil || pending.rest() <= 0 {
		return false
	}
	reason := ReasonStepPending
	if pending.Refused {
		reason = ReasonStepRefused
	}
	p.note(i, &Refusal{Verdict: Wait, Reason: reason, Message: pending.describe() + ". It will be sent again. " + pending.wayOut(), RetryAfter: pending.rest()})
	return true
}
