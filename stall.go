package quorate

import (
	"errors"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// escalate counts the decision's time in the record, and calls a person for a wait that has got nowhere.
func (r *Reconciler) escalate(rec *record, d membership.Decision, c membership.Cluster) membership.Decision {
	if rec.Memory, d = rec.Memory.Escalate(d, c, r.config.Policy, r.config.Now()); d.Verdict == membership.Blocked {
		d.RetryAfter = longestNap
	}
	return d
}

// countTime escalates a round's decision. Sending a step yet again is no progress, so that time counts toward the wait
// behind the step: the one that there will be once it has been sent.
func (r *Reconciler) countTime(rd *round, d membership.Decision) membership.Decision {
	if d.Verdict != membership.Act || !rd.repeats(&d) {
		return r.escalate(&rd.next, d, rd.cluster)
	}
	sent := *rd
	sent.pretendSent(&d.Step)
	behind, err := r.decide(&sent, rd.goal)
	if err != nil {
		behind = d // the same input has just been accepted, so only a rule set that changes its mind gets here
	}
	rd.behind = r.escalate(&rd.next, behind, rd.cluster)
	return d
}

// pretendSent changes the round's cluster as if the step, and every restart of an ended process, had just been tried.
func (rd *round) pretendSent(step *membership.Step) {
	c := &rd.cluster
	c.Members, c.Pending = slices.Clone(c.Members), slices.Clone(c.Pending)
	for i := range c.Members {
		c.Members[i].Failure.Idle = 0
	}
	if earlier := rd.earlierTry(step); earlier != nil {
		earlier.Idle = 0
	}
}

// earlierTry returns the pending step that the step would send again, or nil.
func (rd *round) earlierTry(step *membership.Step) *membership.Pending {
	at := slices.IndexFunc(rd.cluster.Pending, func(p membership.Pending) bool {
		return p.Step.Op == step.Op && p.Step.Member == step.Member && p.Step.ID == step.ID
	})
	if at < 0 {
		return nil
	}
	return &rd.cluster.Pending[at]
}

func (rd *round) repeats(d *membership.Decision) bool {
	return d.Reason == membership.ReasonRestartEndedMember || rd.earlierTry(&d.Step) != nil
}

// afterSending returns the verdict on a step that has been sent, and has ended in that error or none. Another try at a step
// that gets nowhere is Blocked. Were it Act, a caller that comes back only when the next try is due would never see Blocked.
func (r *Reconciler) afterSending(rd *round, d membership.Decision, cause error) membership.Decision {
	earlier := rd.earlierTry(&d.Step)
	acceptedInVain := earlier != nil && earlier.Cause == "" || earlier == nil && d.Reason == membership.ReasonRestartEndedMember
	switch {
	case cause == nil && !acceptedInVain:
		return d
	case rd.behind.Verdict == membership.Blocked:
		rd.behind.Step = d.Step
		return rd.behind
	case !rd.next.Memory.Stalled(r.config.Policy):
		return d
	}
	d.Verdict, d.Reason, d.RetryAfter = membership.Blocked, membership.ReasonStepPending, longestNap
	d.Message = "the step " + d.Step.String() + " gets nowhere"
	if cause != nil {
		d.Message += " (" + cause.Error() + ")"
	}
	if errors.As(cause, new(*RefusedError)) {
		d.Reason = membership.ReasonStepRefused
	}
	d.Message += ". It will be sent again; find out what keeps it from being carried out."
	return d
}
