package decide

import (
	"slices"

	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// escalate counts the decision's time in the memory, and calls a person for a wait that has got nowhere.
func escalate(m membership.Memory, d membership.Decision, c membership.Cluster, in *Input) (membership.Memory, membership.Decision) {
	if m, d = m.Escalate(d, c, in.Policy, in.Now); d.Verdict == membership.Blocked {
		d.RetryAfter = longestPause
	}
	return m, d
}

// repeatsStep reports whether the plan sends a step yet again. That is no progress, so its time counts toward the wait
// that follows each try.
func (p *Plan) repeatsStep() bool {
	return p.Acts() && (p.Decision.Reason == membership.ReasonRestartEndedMember || p.earlierTry() != nil)
}

// restartsAgain reports whether the plan restarts an ended process whose predecessor has failed too.
func (p *Plan) restartsAgain() bool {
	return p.Decision.Reason == membership.ReasonRestartEndedMember && slices.ContainsFunc(p.merged.Cluster.Members, func(m membership.Member) bool {
		return m.Name == p.Decision.Step.Member && m.Failure.Restarts > 0
	})
}

// lastWaitHasStalled reports whether the last wait on record would be Blocked if it had lasted until now.
func lastWaitHasStalled(m membership.Memory, c membership.Cluster, in *Input) bool {
	waits := m.Stall.Waits
	if len(waits) == 0 {
		return false
	}
	_, d := escalate(m, membership.Decision{Verdict: membership.Wait, Reason: waits[len(waits)-1].Reason}, c, in)
	return d.Verdict == membership.Blocked
}

// earlierTry returns the pending step that the plan would send again, or nil.
func (p *Plan) earlierTry() *membership.Pending {
	return findPending(p.merged.Cluster.Pending, &p.Decision.Step)
}

func findPending(pending []membership.Pending, step *membership.Step) *membership.Pending {
	for i := range pending {
		if s := &pending[i].Step; s.Op == step.Op && s.Member == step.Member && s.ID == step.ID {
			return &pending[i]
		}
	}
	return nil
}

// verdictOnceSent returns the verdict that there will be once the decision's step, and every restart of an ended process, has
// just been tried.
func verdictOnceSent(merged *merge.Output, d membership.Decision, in *Input) membership.Decision {
	c := merged.Cluster
	c.Members, c.Pending = slices.Clone(c.Members), slices.Clone(c.Pending)
	for i := range c.Members {
		m := &c.Members[i]
		if m.Failure.Idle = 0; d.Step.Op == membership.OpRestart && m.Name == d.Step.Member {
			m.For = 0 // its process will be a new one
		}
	}
	if earlier := findPending(c.Pending, &d.Step); earlier != nil {
		earlier.Idle = 0
	}
	next, _, err := verdict(merged, c, in)
	if err == nil && next.Verdict == membership.Act {
		// Another step is due too, and the wait follows both.
		for i := range c.Pending {
			c.Pending[i].Idle = 0
		}
		next, _, err = verdict(merged, c, in)
	}
	if err != nil {
		return d // the same input has just been accepted, so only a rule set that changes its mind gets here
	}
	return next
}

// Sent returns the verdict once the step has been sent, and has ended in that error or none. Another try at a step that
// gets nowhere is Blocked. Were it Act, a caller that comes back only when the next try is due would never see Blocked.
func (p *Plan) Sent(cause error, refused bool) membership.Decision {
	d := p.Decision
	switch {
	case cause == nil && !p.acceptedInVain():
		return d
	case p.nextWait.Verdict == membership.Blocked:
		d = p.nextWait
		d.Step = p.Decision.Step
		return d
	case !p.followsStall && !p.Record.Memory.Stalled(p.policy):
		return d
	}
	d.Verdict, d.Reason, d.RetryAfter = membership.Blocked, membership.ReasonStepPending, longestPause
	d.Message = "the step " + d.Step.String() + " gets nowhere"
	if cause != nil {
		d.Message += " (" + cause.Error() + ")"
	}
	if refused {
		d.Reason = membership.ReasonStepRefused
	}
	d.Message += ". It will be sent again; find out what keeps it from being carried out."
	return d
}

// acceptedInVain reports whether the last try at the step met with no error, and did not help.
func (p *Plan) acceptedInVain() bool {
	if earlier := p.earlierTry(); earlier != nil {
		return earlier.Cause == ""
	}
	return p.Decision.Reason == membership.ReasonRestartEndedMember
}
