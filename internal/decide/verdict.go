package decide

import (
	"slices"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// verdict asks the planner about c, and lets bootstrap's decision overrule it. It also returns the present margin.
func verdict(merged *merge.Output, c membership.Cluster, in *Input) (d membership.Decision, margin int, err error) {
	d, err = membership.Next(c, plannersGoal(merged, in), in.Policy)
	if margin = d.Margin; err == nil && d.Verdict == membership.Act {
		margin, err = membership.Margin(c, in.Policy)
	}
	if err != nil {
		return d, 0, err
	}
	switch {
	case merged.Record.Bootstrap.Rebuilding():
		d = rebuildVerdict(merged, c, in, margin)
	case bootstrapOverrules(merged, &d, &in.Goal):
		d = answerApproval(bootstrapsVerdict(merged, c, &in.Goal, margin), merged, in)
	default:
		d = answerApproval(inContext(d, merged, c, in), merged, in)
	}
	d.RetryAfter = pace(&d, &c)
	return d, margin, nil
}

// plannersGoal returns the user's goal without what is spent, and with holds on the steps that cannot be taken for reasons that the
// planner does not know.
func plannersGoal(merged *merge.Output, in *Input) membership.Goal {
	goal := in.Goal
	goal.Replace = merged.Replace
	goal.Holds = slices.Concat(goal.Holds, merged.FounderWait.Holds, holdsOnUnhandled(in))
	return goal
}

func holdsOnUnhandled(in *Input) []membership.Hold {
	if len(in.Unhandled) == 0 {
		return nil
	}
	return []membership.Hold{{Ops: in.Unhandled}}
}

// bootstrapOverrules reports whether the planner's decision has to give way. The planner knows nothing of founding: it is
// followed where it starts members, and otherwise only once the cluster has formed.
func bootstrapOverrules(merged *merge.Output, planned *membership.Decision, goal *membership.Goal) bool {
	b, acts := &merged.Bootstrap, planned.Verdict == membership.Act
	switch {
	case goal.Asleep && b.Action != bootstrap.Refuse:
		return false // nothing is founded or adopted until it wakes
	case b.Reason == bootstrap.ReasonFoundersLost:
		return !acts // the founders that are left may have formed a cluster, and only running them shows it
	case b.Action == bootstrap.Refuse, b.Reason == bootstrap.ReasonAbandoning:
		return true
	case acts, planned.Reason == membership.ReasonPaused:
		return false
	case planned.Reason == membership.ReasonHeld && b.Action == bootstrap.Found:
		return false
	}
	return merged.Record.Bootstrap.Phase != bootstrap.Formed
}

func bootstrapsVerdict(merged *merge.Output, c membership.Cluster, goal *membership.Goal, margin int) membership.Decision {
	b := &merged.Bootstrap
	d := membership.Decision{Verdict: membership.Wait, Reason: b.Reason, Message: b.Message, Margin: margin, RetryAfter: time.Second}
	switch {
	case b.Action == bootstrap.Refuse:
		d.Verdict = membership.Blocked
	case b.Reason == bootstrap.ReasonAbandoning:
		if step, ok := nextAbandonedDisk(merged, c.Pending, goal); ok {
			d.Verdict, d.Step = membership.Act, step
			return d
		}
	case merged.EngineErr != nil:
		d.Message += " The engine cannot be reached: " + merged.EngineErr.Error() + "."
	}
	if at := slices.IndexFunc(c.Pending, func(p membership.Pending) bool { return p.Cause != "" }); at >= 0 {
		d.Message += " The step " + c.Pending[at].Step.String() + " failed: " + c.Pending[at].Cause + "."
	}
	return d
}

// nextAbandonedDisk picks the next disk of an abandoned founding to delete. The planner cannot: it deletes only with quorum.
func nextAbandonedDisk(merged *merge.Output, pending []membership.Pending, goal *membership.Goal) (membership.Step, bool) {
	for _, name := range merged.Bootstrap.Delete {
		inst := merged.Instance(name)
		if inst == nil || isHeld(goal, membership.OpDelete, name) {
			continue
		}
		step := membership.Step{Op: membership.OpDelete, Member: name, Process: inst.Process, Disk: inst.Disk.ID}
		if justSent := slices.ContainsFunc(pending, func(p membership.Pending) bool { return p.Step == step && p.Idle < time.Second }); !justSent {
			return step, true
		}
	}
	return membership.Step{}, false
}

func isHeld(goal *membership.Goal, op membership.Op, name string) bool {
	return slices.ContainsFunc(goal.Holds, func(h membership.Hold) bool {
		coversMember := h.Member == "" || h.Member == name
		return coversMember && (len(h.Ops) == 0 || slices.Contains(h.Ops, op))
	})
}

// inContext gives the planner's decision a better reason, where there is one that the planner cannot know.
func inContext(d membership.Decision, merged *merge.Output, c membership.Cluster, in *Input) membership.Decision {
	founding := merged.Bootstrap.Action == bootstrap.Found
	switch {
	case d.Verdict == membership.Act:
		if founding && d.Step.Op == membership.OpStart {
			d.Reason, d.Message = bootstrap.ReasonFounding, "starting "+d.Step.Member+" to found the cluster."
		}
		if d.Step.Op == membership.OpStart && merged.Record.Bootstrap.Phase != bootstrap.Formed {
			d.Step.HoldsData = d.Step.HoldsData || isLikelyToHoldData(d.Step.Member, &in.Goal)
		}
	case d.Reason == membership.ReasonHeld && heldUpBy(holdsOnUnhandled(in), c, in):
		d.Verdict, d.Reason, d.Message = membership.Blocked, ReasonNotSupported, notSupported(in)
	case d.Reason == membership.ReasonPaused, d.Reason == membership.ReasonHeld && founding, in.Goal.Asleep:
	case d.Reason == membership.ReasonHeld && heldUpBy(merged.FounderWait.Holds, c, in):
		d.Reason, d.Message = bootstrap.ReasonFounderAstray, merged.FounderWait.Why+". Together they could found a second cluster."
	case d.Verdict == membership.Wait && merged.EngineErr != nil:
		d.Reason, d.Message = ReasonEngineUnreachable, "the engine cannot be reached: "+merged.EngineErr.Error()+". As far as is known, "+d.Message
	}
	return d
}

func notSupported(in *Input) string {
	if in.Goal.Asleep {
		return "the goal is Asleep, and the Host does not say that it handles the op sleep, or the cluster holds its own record. Clear Asleep, or change that."
	}
	return "a slot has a new Address, and the Driver does not say that it handles the op readdress. Use one that does, or put the old address back."
}

// heldUpBy reports whether those holds of ours would hold the planner up even if the user lifted all theirs.
func heldUpBy(ours []membership.Hold, c membership.Cluster, in *Input) bool {
	goal := in.Goal
	if goal.Holds = ours; len(ours) == 0 {
		return false
	}
	d, err := membership.Next(c, goal, in.Policy)
	return err == nil && d.Reason == membership.ReasonHeld
}

// isLikelyToHoldData is for a process that has no slot, and is started only to show its disk. It is made like the goal's voters,
// since it may have been one of them, and become one again.
func isLikelyToHoldData(name string, goal *membership.Goal) bool {
	hasSlot := slices.ContainsFunc(goal.Members, func(s membership.Slot) bool { return s.Name == name })
	return !hasSlot && slices.ContainsFunc(goal.Members, func(s membership.Slot) bool { return s.HoldsData && s.Role != membership.DataOnly })
}
