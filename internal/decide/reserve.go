package decide

import (
	"cmp"
	"errors"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

// GoalOf returns a goal that asks for the members on record, for an observation by someone who does not know the real one.
func GoalOf(rec *bootstrap.Record) (membership.Goal, error) {
	var goal membership.Goal
	named := map[string]bool{"": true}
	for _, s := range rec.Seats {
		if !named[s.Name] && !s.Removed {
			named[s.Name], goal.Members = true, append(goal.Members, membership.Slot{Name: s.Name})
		}
	}
	if rec.Phase != bootstrap.Formed || goal.Members == nil {
		return goal, &membership.Refusal{Verdict: membership.Wait, Reason: membership.ReasonNoQuorum,
			Message: "no working cluster is on record, so nothing can be reserved."}
	}
	return goal, nil
}

// Reserve returns the plan that grants a reservation. With a [*membership.Refusal], the plan has only what was observed.
//
// If the member leads, the plan may instead be to hand the lead over, after which the caller should ask again.
func Reserve(merged *merge.Output, stored merge.Record, want merge.Reservation, policy membership.Policy) (Plan, error) {
	p := Plan{merged: merged, policy: policy, Record: merged.Record}
	// These are counted under the controller's goal, which is not the one that this was merged with.
	if stored.Memory.Kept.Equal(stored.Memory.At) {
		p.Record.Memory.Stall, p.Record.Memory.Replacing = stored.Memory.Stall, stored.Memory.Replacing
	}
	p.Record.Memory.Tries, p.Record.TriedGoal = mergeTries(stored.Memory.Tries, p.Record.Memory.Tries), stored.TriedGoal

	c := merged.Cluster
	at := slices.IndexFunc(c.Members, func(m membership.Member) bool { return m.Name == want.Member && m.Role != membership.None })
	if at < 0 {
		return p, &membership.Refusal{Verdict: membership.Blocked, Reason: membership.ReasonNotApplicable, Message: want.Member + " is not a member."}
	}
	var refusal *membership.Refusal
	switch err := mayGoDown(c, at, policy); {
	case c.Members[at].Reserved == want.Holder: // it counts as down already, so a later deadline takes nothing more away
	case errors.As(err, &refusal) && refusal.Reason == membership.ReasonLeaderMustHandOver:
		step, err := handOver(c, at, policy)
		if err == nil {
			p.Decision = membership.Decision{Verdict: membership.Act, Reason: membership.ReasonHandOver, Step: step}
			p.firstTry, p.Record = !p.Record.Memory.MayLand(step), merged.Begin(p.Record, step)
		}
		return p, err
	case err != nil:
		return p, err
	}
	p.Record.Reservations = append(Release(p.Record.Reservations, want.Member, want.Holder), want)
	return p, nil
}

// mergeTries returns the stored tries, and then those that have been counted since for other names.
func mergeTries(stored, counted []membership.Tries) []membership.Tries {
	all := slices.Clone(stored)
	for _, t := range counted {
		if !slices.ContainsFunc(stored, func(old membership.Tries) bool { return old.Name == t.Name }) {
			all = append(all, t)
		}
	}
	return all
}

// Release returns the reservations without the one that the holder has on the member.
func Release(all []merge.Reservation, member, holder string) []merge.Reservation {
	return slices.DeleteFunc(slices.Clone(all), func(r merge.Reservation) bool { return r.Member == member && r.Holder == holder })
}

// mayGoDown judges a reservation as it would a restart, which also takes a member away for a while.
func mayGoDown(c membership.Cluster, at int, policy membership.Policy) error {
	m := c.Members[at]
	for _, p := range c.Pending {
		if p.Step.Member == m.Name && !p.Refused {
			return &membership.Refusal{Verdict: membership.Wait, Reason: membership.ReasonStepPending,
				Message: m.Name + " cannot be reserved while the step " + p.Step.String() + " is pending."}
		}
	}
	// What becomes of its disk is the holder's affair, and a member without a process is down already.
	c.Members = slices.Clone(c.Members)
	if c.Members[at].Ephemeral = false; m.Health == membership.Absent {
		c.Members[at].Health = membership.Down
	}
	err := membership.Check(c, membership.Step{Op: membership.OpRestart, Member: m.Name, ID: m.ID}, policy)
	if refusal := new(membership.Refusal); errors.As(err, &refusal) {
		reworded := *refusal
		reworded.Message = m.Name + " cannot be reserved while it could not be restarted: " + refusal.Message
		return &reworded
	}
	return cmp.Or(err, leavesQuorumToOthers(c, at, policy))
}

// leavesQuorumToOthers is for a member that is down. To restart it costs nothing, but a reservation also keeps it from counting once
// it is back. So those that are not reserved must be able to make a quorum.
func leavesQuorumToOthers(c membership.Cluster, at int, policy membership.Policy) error {
	refusal := &membership.Refusal{Verdict: membership.Wait, Reason: membership.ReasonNoQuorum,
		Message: c.Members[at].Name + " cannot be reserved while the cluster has no quorum."}
	if c.Stale {
		return refusal
	}
	isTheOnlyOne := !slices.ContainsFunc(c.Members, func(m membership.Member) bool { return m.Reserved != "" })
	atBest := membership.Cluster{Members: slices.Clone(c.Members)}
	for i := range atBest.Members {
		if m := &atBest.Members[i]; i == at || m.Reserved != "" {
			m.Health, m.Leader = membership.Down, false
		} else if m.Role == membership.Voter && !m.Wiped {
			m.Health, m.Exit, m.Witness = membership.Up, "", ""
		}
	}
	if margin, err := membership.Margin(atBest, policy); err != nil || margin >= 0 || isTheOnlyOne && policy.AllowDowntime {
		return err
	}
	refusal.Reason, refusal.Message = membership.ReasonReserved, c.Members[at].Name+" cannot be reserved: those that are not would be too few for quorum."
	return refusal
}

// handOver returns a transfer after which the leader could be reserved, or why there is none.
func handOver(c membership.Cluster, leader int, policy membership.Policy) (membership.Step, error) {
	var err error = &membership.Refusal{Verdict: membership.Wait, Reason: membership.ReasonLeaderMustHandOver,
		Message: c.Members[leader].Name + " is the leader, and no other voter can take the lead now."}
	for i, heir := range c.Members {
		step := membership.Step{Op: membership.OpTransfer, Member: heir.Name, ID: heir.ID}
		if i == leader || findPending(c.Pending, &step) != nil || membership.Check(c, step, policy) != nil {
			continue
		}
		after := c
		after.Members = slices.Clone(c.Members)
		after.Members[leader].Leader, after.Members[i].Leader = false, true
		if err = mayGoDown(after, leader, policy); err == nil {
			return step, nil
		}
	}
	return membership.Step{}, err
}
