package quorate

import (
	"slices"
	"strings"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

const (
	soon        = time.Millisecond
	shortestNap = 5 * time.Millisecond
	longestNap  = 30 * time.Second
)

// decide asks the planner, unless the cluster's identity is in doubt.
func (r *Reconciler) decide(rd *round, goal *membership.Goal) (membership.Decision, error) {
	policy := r.config.Policy
	policy.Engine = *rd.engine
	held, astray := rd.holdNamesakes(*goal)
	d, err := membership.Next(rd.cluster, held, policy)
	if rd.margin = d.Margin; err == nil && d.Verdict == membership.Act {
		rd.margin, err = membership.Margin(rd.cluster, policy)
	}
	if err != nil {
		return d, err
	}
	verdict, _ := verdictOf(rd.verdict.Action)
	ofBootstrap := membership.Decision{Verdict: verdict, Reason: rd.verdict.Reason, Message: rd.verdict.Message, Margin: rd.margin, RetryAfter: time.Second}
	switch {
	case rd.verdict.Reason == bootstrap.ReasonFoundersLost && d.Verdict == membership.Act:
		// The founders that are left may have formed a cluster that can do without the others. Only running shows it.
	case rd.verdict.Action == bootstrap.Refuse:
		d = ofBootstrap
	case rd.verdict.Reason == bootstrap.ReasonAbandoning:
		d = rd.deleteAbandoned(ofBootstrap, goal)
	case d.Verdict == membership.Act:
		if rd.verdict.Action == bootstrap.Found && d.Step.Op == membership.OpStart {
			d.Reason, d.Message = bootstrap.ReasonFounding, "starting "+d.Step.Member+" to found the cluster."
		}
	case d.Reason == membership.ReasonPaused:
	case d.Reason == membership.ReasonHeld && rd.verdict.Action == bootstrap.Found:
	case rd.next.Bootstrap.Phase != bootstrap.Formed:
		if d = ofBootstrap; rd.engineErr != nil {
			d.Message += " The engine cannot be reached: " + rd.engineErr.Error() + "."
		}
	case d.Reason == membership.ReasonHeld && astray != "" && strings.Contains(d.Message, astray):
		d.Reason, d.Message = bootstrap.ReasonFounderAstray, astray+". Together they could found a second cluster."
	case rd.engineErr != nil && d.Verdict == membership.Wait:
		d.Reason, d.Message = ReasonEngineUnreachable, "the engine cannot be reached: "+rd.engineErr.Error()+". As far as is known, "+d.Message
	}
	d.RetryAfter = rd.pace(&d)
	if d.Verdict != membership.Act && d.Verdict != membership.Done {
		for _, p := range rd.cluster.Pending {
			if p.Cause != "" && !strings.Contains(d.Message, p.Cause) {
				d.Message += " The step " + p.Step.String() + " failed: " + p.Cause + "."
				break
			}
		}
	}
	return d, nil
}

// deleteAbandoned picks the next disk of an abandoned claim. The planner cannot: it deletes only with quorum.
func (rd *round) deleteAbandoned(d membership.Decision, goal *membership.Goal) membership.Decision {
	for _, name := range rd.verdict.Delete {
		inst := rd.instances[name]
		if inst == nil || slices.ContainsFunc(goal.Holds, func(h membership.Hold) bool {
			return (h.Member == "" || h.Member == name) && (len(h.Ops) == 0 || slices.Contains(h.Ops, membership.OpDelete))
		}) {
			continue
		}
		step := membership.Step{Op: membership.OpDelete, Member: name, Process: inst.Process, Disk: inst.Disk.ID}
		if !slices.ContainsFunc(rd.cluster.Pending, func(p membership.Pending) bool { return p.Step == step && p.Idle < time.Second }) {
			d.Verdict, d.Step = membership.Act, step
			break
		}
	}
	return d
}

// pace looks again quickly after a change, when the next is likely, and ever more slowly as nothing happens.
func (rd *round) pace(d *membership.Decision) time.Duration {
	switch d.Verdict {
	case membership.Act:
		return soon
	case membership.Wait:
		if d.Reason == membership.ReasonMemberNotStable || d.Reason == membership.ReasonStepRefused {
			return d.RetryAfter // the planner knows when the wait ends
		}
		quiet := 8 * d.RetryAfter
		for i := range rd.cluster.Members {
			if m := &rd.cluster.Members[i]; m.Role != membership.None || m.Health != membership.Absent {
				quiet = min(quiet, m.For)
			}
		}
		for _, p := range rd.cluster.Pending {
			quiet = min(quiet, p.Age)
		}
		return min(max(quiet/8, shortestNap), d.RetryAfter)
	default:
		return longestNap
	}
}
