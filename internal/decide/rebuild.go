package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// A recovery that a person has approved goes through the stages of bootstrap.Rebuild. Each is in the record before anything is
// done for it, so any controller can take it up at any point.

// A Survey is the closer look that comes before a recovery is begun.
type Survey struct {
	Evidence  []bootstrap.Evidence
	EngineErr error
}

// Outage returns the name of the present loss of quorum, or "" if none is on record.
func Outage(rec *merge.Record) string {
	m := &rec.Memory
	switch {
	case rec.Bootstrap.Rebuilding():
		return rec.Bootstrap.Rebuild.Outage
	case m.Outage.IsZero() || !m.Kept.Equal(m.At): // an older controller may have seen quorum since
		return ""
	}
	return strconv.Itoa(rec.Bootstrap.Recoveries+1) + "-" + strconv.FormatInt(m.Outage.UnixNano(), 36)
}

func isApproved(rec *merge.Record, goal *membership.Goal) bool {
	return goal.Recover.Outage != "" && goal.Recover.Outage == Outage(rec)
}

// MayBeginRebuild reports whether the goal approves a recovery from this outage, which has yet to begin.
func MayBeginRebuild(rec *merge.Record, goal *membership.Goal) bool {
	mayAct := !goal.Asleep && !isHeld(goal, membership.OpRebuild, goal.Recover.Member)
	return mayAct && isApproved(rec, goal) && !rec.Bootstrap.Rebuilding()
}

// advanceRebuild returns the record at the next stage, and the news of that, which is empty if there is none.
func advanceRebuild(merged *merge.Output, in *Input) (_ merge.Record, news string) {
	rec := merged.Record
	b, approval := &rec.Bootstrap, in.Goal.Recover
	switch r := &b.Rebuild; {
	case !b.Rebuilding():
		begun, err := beginRebuild(merged, in)
		if err != nil {
			return rec, ""
		}
		*b = begun
		return rec, "the recovery from " + approval.Member + " has begun, and the gate is closed."
	case r.Admissions == 0 && (in.View.Authoritative || !isApproved(&rec, &in.Goal)):
		byHand := r.ByHand
		if b.Rebuild, rec.Memory.Outage = (bootstrap.Rebuild{}), (time.Time{}); byHand {
			return rec, "the approval no longer holds, and the recovery is left to the person who began it."
		}
		b.Phase = bootstrap.Formed
		return rec, "the recovery is called off, since quorum has returned or the approval is withdrawn. Nothing was forced."
	case isApproved(&rec, &in.Goal) && approval != r.Approval && fitToRebuild(merged, approval) == nil:
		r.Approval, r.Stage, r.Processes, r.Earlier = approval, bootstrap.RebuildBegun, nil, r.Admissions
		return rec, "the recovery goes on from " + approval.Member + " instead."
	case r.Stage == bootstrap.RebuildBegun:
		// Only an observation from after the gate has closed has every process that may have passed it.
		r.Stage, r.Processes = bootstrap.RebuildStopping, processesThatMayRun(merged, r.Member)
		return rec, "the members are being stopped for the recovery."
	case r.Stage == bootstrap.RebuildStopping && len(yetToEnd(merged, merged.Cluster, in)) == 0:
		r.Stage, r.Processes = bootstrap.RebuildStarting, nil
		return rec, "every member has stopped, and the cluster is rebuilt on " + r.Member + "."
	case r.Stage == bootstrap.RebuildStarting:
		if finished, err := finishRebuild(merged, in); err == nil {
			// The memory and the reservations were for the cluster that is lost.
			return merge.Record{Bootstrap: finished}, "the cluster has been rebuilt on " + r.Member + ", and the other disks are fenced."
		}
	}
	return rec, ""
}

var errNotApproved = errors.New("no recovery is approved")

func beginRebuild(merged *merge.Output, in *Input) (bootstrap.Record, error) {
	b, approval := merged.Record.Bootstrap, in.Goal.Recover
	switch {
	case !MayBeginRebuild(&merged.Record, &in.Goal):
		return b, errNotApproved
	case slices.Contains(in.Unhandled, membership.OpRebuild):
		return b, errors.ErrUnsupported
	case b.Phase != bootstrap.Formed && b.Phase != bootstrap.Recovering:
		return b, errors.New("no cluster has formed")
	}
	plan, err := bootstrap.PlanRecovery(b, in.Survey.Evidence)
	if err = cmp.Or(err, fitToRebuild(merged, approval)); err == nil {
		b, err = bootstrap.BeginRecovery(b, plan.Incident, in.Survey.Evidence)
	}
	if err != nil && in.Survey.EngineErr != nil {
		err = fmt.Errorf("%w (%w)", err, in.Survey.EngineErr)
	}
	b.Rebuild = bootstrap.Rebuild{Approval: approval, Incident: plan.Incident, ByHand: merged.Record.Bootstrap.Phase == bootstrap.Recovering}
	return b, err
}

// fitToRebuild returns why the cluster cannot be rebuilt on the approved member, or nil.
func fitToRebuild(merged *merge.Output, a membership.Approval) error {
	if a.Snapshot != "" {
		return nil
	}
	rec := merged.Record.Bootstrap
	if rec.Rebuilding() && slices.Contains(rec.Rebuild.Restored, a.Member) {
		return errors.New("the data of " + a.Member + " has made way for a snapshot")
	}
	rec.Phase = bootstrap.Recovering // or a cluster that has been forced already would be taken for one that needs no recovery
	plan, err := bootstrap.PlanRecovery(rec, merged.Evidence())
	switch inst := merged.Instance(a.Member); {
	case err != nil:
		return err
	case inst == nil || !slices.ContainsFunc(plan.Survivors, func(s bootstrap.Survivor) bool { return s.Name == a.Member }):
		return errors.New(a.Member + " is not a voter that still has its disk")
	case inst.Ephemeral:
		return errors.New("the disk of " + a.Member + " would go with its process")
	}
	return nil
}

// processesThatMayRun leaves out those that have failed, which would have to pass the gate again. The member to rebuild on needs
// a new process in any case.
func processesThatMayRun(merged *merge.Output, rebuildOn string) []string {
	var processes []string
	for _, m := range merged.Cluster.Members {
		inst := merged.Instance(m.Name)
		if inst == nil || inst.Process == "" {
			continue
		}
		if over := inst.State == merge.Failed || inst.State == merge.Ended; !over || m.Name == rebuildOn {
			processes = append(processes, inst.Process)
		}
	}
	return processes
}

// yetToEnd returns the members that still have one of the processes that the recovery waits for, the highest first.
func yetToEnd(merged *merge.Output, c membership.Cluster, in *Input) []membership.Member {
	r := &merged.Record.Bootstrap.Rebuild
	left := slices.DeleteFunc(slices.Clone(c.Members), func(m membership.Member) bool {
		if !slices.Contains(r.Processes, m.Process) {
			return true
		}
		state := merged.Instance(m.Name).State
		over := state == merge.Failed || state == merge.Ended || slices.Contains(in.Ended, m.Process)
		return over && m.Name != r.Member
	})
	slices.SortFunc(left, func(a, b membership.Member) int { return membership.CompareNames(b.Name, a.Name) })
	return left
}

// finishRebuild checks the new cluster, and returns the record that adopts it.
func finishRebuild(merged *merge.Output, in *Input) (bootstrap.Record, error) {
	b, v := merged.Record.Bootstrap, &in.View
	name := b.Rebuild.Member
	switch {
	case !b.Rebuild.Tried():
		return b, errors.New("it has yet to pass the gate")
	case !v.Authoritative || v.Err != nil:
		return b, cmp.Or(v.Err, errors.New("it does not serve yet"))
	case len(v.Nodes) != 1 || v.Identities[name] != v.ClusterID:
		return b, fmt.Errorf("the cluster that answers lists %d members, and not this one alone", len(v.Nodes))
	case v.Nodes[0].Member.Health != membership.Up:
		return b, errors.New("it is not up")
	case slices.Contains(v.Alarms, membership.Alarm{Kind: membership.AlarmCorrupt, ID: v.Nodes[0].Member.ID}),
		slices.Contains(v.Alarms, membership.Alarm{Kind: membership.AlarmCorrupt}):
		return b, errors.New("an alarm says that its data is corrupt")
	}
	evidence := merged.Evidence()
	for i := range evidence {
		evidence[i].Running = evidence[i].Name == name // any other process came after the gate had closed
	}
	return bootstrap.FinishRecovery(b, bootstrap.Authorization{Incident: b.Rebuild.Incident, Keep: []string{name}}, evidence)
}

// pauseAfterEnding keeps a member whose every process ends from being started in a tight loop.
func pauseAfterEnding(m *membership.Member) time.Duration {
	if m.Role == membership.Voter && m.Failure.Restarts <= 1 {
		return 10 * time.Second
	}
	return 10 * time.Minute
}

// rebuildVerdict returns the step that the present stage needs, or what it waits for.
func rebuildVerdict(merged *merge.Output, c membership.Cluster, in *Input, margin int) membership.Decision {
	r := &merged.Record.Bootstrap.Rebuild
	d := membership.Decision{Verdict: membership.Wait, Reason: bootstrap.ReasonRecovering, Margin: margin, RetryAfter: time.Second}
	var steps []membership.Step
	if r.Stage == bootstrap.RebuildStarting {
		_, why := finishRebuild(merged, in)
		if inst := merged.Instance(r.Member); inst != nil && inst.State == merge.Ended {
			d.Verdict, why = membership.Blocked, fmt.Errorf("its process has ended (%s), and it will be tried again", inst.Detail)
		}
		d.Message = fmt.Sprintf("the recovery waits for %s: %v. If that lasts, read its log, or approve another member or a snapshot.", r.Member, why)
		steps = stepsToStart(r.Member, c, &in.Goal)
	}
	for _, m := range yetToEnd(merged, c, in) {
		d.Message = "the recovery waits for the process of " + m.Name + " to end. If the host cannot tell, make sure of it and list " +
			m.Process + " in Config.Ended."
		steps = append(steps, sleep(&m))
	}
	for _, step := range steps {
		earlier := findPending(c.Pending, &step)
		switch {
		case isHeld(&in.Goal, step.Op, step.Member):
			d.Reason, d.Message = membership.ReasonHeld, "the recovery is on hold at the step "+step.String()+". Lift the hold to go on."
		case slices.ContainsFunc(c.Members, func(m membership.Member) bool { return m.Name == step.Member && m.Reserved != "" }):
			d.Reason, d.Message = membership.ReasonReserved, "the recovery waits until the reservation of "+step.Member+" is released, or at its deadline."
		case slices.Contains(in.Unhandled, membership.OpRebuild):
			d.Verdict, d.Reason, d.Message = membership.Blocked, ReasonNotSupported, cannotRebuild
		case earlier != nil && earlier.Idle < min(max(earlier.Age/2, time.Second), longestPause):
			if earlier.Cause != "" {
				d.Message += " The step " + step.String() + " failed: " + earlier.Cause + "."
			}
		default:
			d.Verdict, d.Step, d.Message = membership.Act, step, "the step "+step.String()+" is part of the recovery from "+r.Member+"."
			return d
		}
	}
	if other := in.Goal.Recover; isApproved(&merged.Record, &in.Goal) && other != r.Approval {
		if unfit := fitToRebuild(merged, other); unfit != nil {
			d.Message += " The goal's approval is not followed: " + unfit.Error() + "."
		}
	}
	return d
}

func sleep(m *membership.Member) membership.Step {
	return membership.Step{Op: membership.OpSleep, Member: m.Name, ID: m.ID, Process: m.Process, Disk: m.Disk}
}

// stepsToStart returns the step, if any, that gets the member a process which may work. It runs what it ran before: a recovery is
// no time for an upgrade.
func stepsToStart(name string, c membership.Cluster, goal *membership.Goal) []membership.Step {
	m := membership.Member{Name: name}
	if at := slices.IndexFunc(c.Members, func(m membership.Member) bool { return m.Name == name }); at >= 0 {
		m = c.Members[at]
	}
	slot := membership.Slot{Pool: m.Pool, Zone: m.Zone}
	if at := slices.IndexFunc(goal.Members, func(s membership.Slot) bool { return s.Name == name }); at >= 0 {
		slot = goal.Members[at]
	}
	revision := cmp.Or(m.Failure.LastGood, slot.Revision, goal.Revision)
	address := m.Address
	if isTheGoals := revision == cmp.Or(slot.Revision, goal.Revision, revision); isTheGoals {
		address = cmp.Or(slot.Address, address)
	}
	onAnotherRevision := m.Health == membership.Down && revision != "" && m.Revision != revision
	switch {
	case m.Process == "":
		return []membership.Step{{Op: membership.OpRebuild, Member: name, ID: m.ID, Disk: m.Disk, Role: membership.Voter,
			Pool: slot.Pool, Zone: slot.Zone, Revision: revision, Address: address}}
	case m.For >= pauseAfterEnding(&m) && (m.Exit == membership.Ended || onAnotherRevision):
		return []membership.Step{sleep(&m)}
	}
	return nil
}

const cannotRebuild = "a recovery is approved, and the Host or the Driver does not say that it handles the ops sleep and rebuild. " +
	"Follow the recovery plan by hand."

// answerApproval says why a recovery that the goal approves does not begin, unless there is a step that may bring quorum back.
func answerApproval(d membership.Decision, merged *merge.Output, in *Input) membership.Decision {
	hasApproval := in.Goal.Recover != membership.Approval{} && !in.Goal.Asleep
	if !hasApproval || d.Verdict == membership.Act || !merged.Cluster.Stale {
		return d
	}
	switch _, err := beginRebuild(merged, in); {
	case !isApproved(&merged.Record, &in.Goal):
		d.Message += " The goal's approval is for another outage, and is void."
	case errors.Is(err, errors.ErrUnsupported):
		d.Verdict, d.Reason, d.Message = membership.Blocked, ReasonNotSupported, cannotRebuild
	case err != nil && !errors.Is(err, errNotApproved):
		d.Verdict, d.Reason, d.Message = membership.Blocked, ReasonRecoveryRefused, "the approved recovery cannot begin: "+err.Error()+"."
	}
	return d
}
