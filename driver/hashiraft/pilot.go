package hashiraft

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// A Pilot says how a cluster manages itself. Driver and Goal are required, and every member should have the same.
type Pilot struct {
	Driver Driver
	// Goal is asked before each decision. A member that it does not name is removed; so if your discovery may drop one for a while,
	// set Goal.Voters too. It can have no Revision, Replace, Asleep or Recover, since those need a Host.
	Goal func() membership.Goal
	// Policy is as for a Reconciler. A voter that has failed for ReplaceAfter is removed, and added again if it comes back.
	Policy membership.Policy

	// Founders, if any, name a new cluster's first members. One of them founds it, once they are all in the goal, and all of the
	// goal's members answer with empty disks. Nothing else remembers the cluster, so that can happen again: if every disk is lost, or
	// if the goal returns at once to those names alone. Leave it empty once you have a cluster.
	Founders []string
	// OnDecision, if set, gets each decision that this member makes, as the leader or as the founder; and while nobody
	// leads, what it makes of that.
	OnDecision func(membership.Decision)
}

// How often a node looks whether it leads, and how often a leader looks at the cluster.
const (
	shortPause = 100 * time.Millisecond
	longPause  = time.Second
)

// Run manages the cluster whenever this node leads it, until the context ends or the node is closed. It returns nil then, and an
// error at once if the Pilot is malformed. A malformed goal is a Blocked decision.
func (n *Node) Run(ctx context.Context, p Pilot) error {
	if p.Policy.Engine.Name == "" {
		p.Policy.Engine = p.Driver.Engine()
	}
	if p.Goal == nil {
		return errors.New("hashiraft: the Pilot needs a Goal")
	}
	if err := cmp.Or(p.Driver.validate(), p.Policy.Validate()); err != nil {
		return err
	}
	f := &flight{Pilot: p, node: n}
	for pause := time.Duration(0); sleep(ctx, pause) && n.raft.State() != raft.Shutdown; {
		d := f.decide(ctx)
		if d.Verdict != "" && p.OnDecision != nil && ctx.Err() == nil {
			p.OnDecision(d)
		}
		pause = min(cmp.Or(d.RetryAfter, longPause), longPause)
	}
	return nil
}

// A flight is one call of Run. Its memory need not outlive a term: the steps of an earlier leader are in the log, or never will be.
type flight struct {
	Pilot
	node   *Node
	term   uint64
	goal   membership.Goal
	memory membership.Memory
}

// decide takes at most one step. The decision has no verdict if it is another member's to make.
func (f *flight) decide(ctx context.Context) membership.Decision {
	_, leader := f.node.raft.LeaderWithID()
	leads, blank := string(leader) == f.node.name, !f.node.hasRun()
	mayFound, mayExplain := blank && f.isTheFounder(), !blank && leader == "" && f.OnDecision != nil
	if !leads && !mayFound && !mayExplain {
		return membership.Decision{RetryAfter: shortPause}
	}
	goal := f.Goal()
	if err := f.validate(&goal); err != nil {
		return malformed(err)
	}
	if mayFound {
		var d membership.Decision
		f.memory, d = f.memory.Escalate(f.found(ctx, &goal), membership.Cluster{Stale: true}, f.Policy, time.Now())
		return d
	}
	if term := f.node.raft.CurrentTerm(); term != f.term {
		f.term, f.memory = term, membership.Memory{}
	}
	if !reflect.DeepEqual(goal, f.goal) {
		goal.Members, goal.Holds = slices.Clone(goal.Members), slices.Clone(goal.Holds)
		f.goal, f.memory.Tries, f.memory.Stall = goal, nil, membership.Stall{}
	}
	return f.lead(ctx)
}

func (f *flight) validate(g *membership.Goal) error {
	hasRevision := g.Revision != "" || slices.ContainsFunc(g.Members, func(s membership.Slot) bool { return s.Revision != "" })
	replaces := len(g.Replace) > 0 || g.Recover != (membership.Approval{})
	if hasRevision || replaces || g.Asleep {
		return errors.New("the goal has a Revision, Replace, Asleep or Recover, which need a Reconciler with a Host")
	}
	return g.Validate(f.Policy.Engine)
}

func malformed(err error) membership.Decision {
	return membership.Decision{Verdict: membership.Blocked, Reason: quorate.ReasonNotSupported, Message: err.Error() + "."}
}

func (f *flight) lead(ctx context.Context) membership.Decision {
	view, cause := f.Driver.Observe(ctx, f.query())
	if anotherLeads := view.Authoritative && f.node.raft.State() != raft.Leader; anotherLeads {
		return membership.Decision{}
	}
	cluster, goal := f.withoutHost(&view)
	before := f.memory
	if f.memory, cluster = membership.Track(before, cluster, time.Now()); f.memory.Landed(before) {
		return membership.Decision{RetryAfter: time.Millisecond} // part of this view may date from before the step
	}
	d, err := membership.Next(cluster, goal, f.Policy)
	switch {
	case err != nil:
		return malformed(err)
	case cause != nil:
		d.Reason, d.Message = quorate.ReasonEngineUnreachable, "no node can be reached, not even this one: "+cause.Error()+"."
	case d.Reason == membership.ReasonHeld && len(f.goal.Holds) == 0:
		d.Reason, d.Message = membership.ReasonMemberJoining, "waiting for a process to answer under each of the goal's names, with no other cluster's data."
	case d.Verdict == membership.Act:
		f.memory, d.RetryAfter = f.memory.Begin(d.Step), time.Millisecond
		if err := f.Driver.Apply(ctx, d.Step, view); err != nil {
			// A step that is sent again may be refused for the very reason that its first try has landed.
			f.memory = f.memory.Fail(d.Step, err.Error(), errors.As(err, new(*quorate.RefusedError)) && !before.MayLand(d.Step))
		}
		return d
	}
	f.memory, d = f.memory.Escalate(d, cluster, f.Policy, time.Now())
	return d
}

func (f *flight) query() quorate.Query {
	f.node.mu.Lock()
	q := quorate.Query{ClusterID: f.node.identity.Cluster, Ask: []string{f.node.name}}
	f.node.mu.Unlock()
	for _, s := range f.goal.Members {
		q.Ask = append(q.Ask, s.Name)
	}
	for _, s := range f.node.raft.GetConfiguration().Configuration().Servers {
		q.Ask = append(q.Ask, string(s.ID))
	}
	q.Ask = slices.Compact(slices.Sorted(slices.Values(q.Ask)))
	return q
}

// withoutHost returns the planner's cluster and goal. The nodes' own word takes the place of a host's, and its steps are held.
func (f *flight) withoutHost(v *quorate.View) (membership.Cluster, membership.Goal) {
	c, goal := membership.Cluster{Stale: !v.Authoritative, ConfigVersion: v.ConfigVersion}, f.goal
	goal.Members = slices.Clone(goal.Members)
	goal.Holds = append(slices.Clip(goal.Holds), membership.Hold{Ops: []membership.Op{membership.OpStart, membership.OpRestart, membership.OpDelete}})
	slotOf := func(name string) *membership.Slot {
		if at := slices.IndexFunc(goal.Members, func(s membership.Slot) bool { return s.Name == name }); at >= 0 {
			return &goal.Members[at]
		}
		return nil
	}
	for _, n := range v.Nodes {
		m := n.Member
		m.Address = n.Address
		if slot := slotOf(m.Name); slot != nil {
			m.Zone = slot.Zone
			if m.Health != membership.Up { // an address that works is left alone
				slot.Address = cmp.Or(slot.Address, m.HostAddress)
			}
		}
		c.Members = append(c.Members, m)
	}
	for _, n := range v.Newcomers {
		if slotOf(n.Member.Name) != nil {
			c.Members = append(c.Members, membership.Member{Name: n.Member.Name, Role: membership.None, Health: membership.Up})
		}
	}
	return c, goal
}
