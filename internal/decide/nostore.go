package decide

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

const mostQuoted = 5 // warnings, in one message

// WithoutStore is [Next] for a cluster whose record is out of reach. Its record is only to be remembered.
func WithoutStore(merged *merge.Output, cause error, in Input) (Plan, error) {
	in.Goal.Recover = membership.Approval{}
	p, err := Next(merged, in)
	if err != nil {
		return p, err
	}
	p.Ready = false // the record may say otherwise
	if p.Acts() && needsNoRecord(&p.Decision.Step, merged) {
		return p, nil
	}
	d, lead := &p.Decision, "the record cannot be read ("+cause.Error()+"), so members are only started. "
	if p.Acts() || d.Verdict == membership.Done || merged.Record.Bootstrap.Phase != bootstrap.Formed {
		*d = membership.Decision{Verdict: membership.Wait, Reason: bootstrap.ReasonRecordUnreachable, Margin: d.Margin, RetryAfter: time.Second,
			Message: lead + "If that lasts, find out what keeps the Store from answering."}
		for _, w := range p.Warnings[:min(len(p.Warnings), mostQuoted)] {
			d.Message += " Also, " + w.Message
		}
		memory, escalated := escalate(merged.Record.Memory, *d, merged.Cluster, &in)
		p.Record, *d = merged.Record.WithMemory(memory, &in.Goal), escalated
		return p, nil
	}
	d.Message = lead + "As far as is known, " + d.Message
	return p, nil
}

// TakingTurns returns a goal under which one of the members that need a process, picked by the clock, gets it first. A Reconciler
// that is made anew for each Step remembers no try, and would otherwise go on with one that never starts.
func TakingTurns(merged *merge.Output, in Input) membership.Goal {
	var holds []membership.Hold
	for i := range merged.Cluster.Members {
		m := &merged.Cluster.Members[i]
		if m.Name != "" && (m.Health == membership.Absent || m.Health == membership.Down) {
			holds = append(holds, membership.Hold{Member: m.Name})
		}
	}
	if len(holds) < 2 {
		return in.Goal
	}
	dice := fnv.New32a() // so that no regular pace of Steps keeps to one turn
	dice.Write([]byte(in.Now.String()))
	turn, goal := int(dice.Sum32()>>8)%len(holds), in.Goal
	in.Goal.Holds = slices.Concat(goal.Holds, holds[:turn], holds[turn+1:])
	if d, _, err := verdict(merged, merged.Cluster, &in); err == nil && d.Verdict == membership.Act && needsNoRecord(&d.Step, merged) {
		return in.Goal
	}
	return goal
}

// needsNoRecord reports whether a step is harmless whatever is pending: it gives a process to a member that is known to have no
// working one. Its gate still decides whether that runs.
func needsNoRecord(step *membership.Step, merged *merge.Output) bool {
	inst := merged.Instance(step.Member)
	if step.ID == "" || inst == nil {
		return false
	}
	hasFailed := inst.State == merge.Failed || inst.State == merge.Ended
	return step.Op == membership.OpStart || step.Op == membership.OpRestart && hasFailed
}

// ByHandAlone returns the plan for a recovery that cannot be stored, and so cannot close any gate.
func ByHandAlone(plan bootstrap.Recovery) bootstrap.Recovery {
	rebuild := plan.Steps[2]
	plan.Incident, plan.Outage = "", ""
	plan.AtRisk += " The record is in the cluster, so no disk can be fenced: any that is left may start, and form a second cluster."
	plan.Steps = []string{
		"Stop every member, keep it from starting, and copy every disk that is left to a safe place.",
		"Empty or destroy the disks of " + cmp.Or(strings.Join(plan.Fence, ", "), "any other members") + ".",
		rebuild,
		"Start it. The record comes back with it, and the others are added anew.",
	}
	return plan
}
