package main

import (
	"errors"
	"slices"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// ourHook keeps a machine that is being deleted running until its member is out of the cluster.
const ourHook = "etcd-member"

// A machine is created, named and deleted by someone else. Once deleted, it stays for as long as it has a hook.
type machine struct {
	name, zone string
	booted     bool
	deleted    bool
	hooks      []string
}

// An environment is what the controller needs from its surroundings.
type environment interface {
	// observe returns the live machines, and the engine's members with their health.
	observe() ([]machine, membership.Cluster, error)
	// apply sends a step. A delete means: delete the machine, if nobody has, and take ourHook off it.
	apply(membership.Step) error
}

// A controller keeps a number of voters on whichever machines there are.
type controller struct {
	env    environment
	voters int
	policy membership.Policy
	// memory belongs in durable storage, written by compare-and-set wherever it is assigned below.
	memory membership.Memory
}

// reconcile takes at most one step.
func (c *controller) reconcile(now time.Time) (membership.Decision, error) {
	machines, cluster, err := c.env.observe()
	if err != nil {
		return membership.Decision{}, err
	}
	before := c.memory
	if c.memory, cluster = membership.Track(before, withMachines(cluster, machines), now); c.memory.Landed(before) {
		return c.reconcile(now) // part of this observation may be from before the step landed
	}
	goal := c.goal(machines)
	if len(goal.Members) == 0 {
		return membership.Decision{}, errors.New("every machine is being deleted, so the members stay where they are")
	}
	d, err := membership.Next(cluster, goal, c.policy)
	if err != nil || d.Verdict != membership.Act {
		return d, err
	}
	c.memory = c.memory.Begin(d.Step)
	if err := c.env.apply(d.Step); err != nil {
		c.memory = c.memory.Fail(d.Step, err.Error(), false) // it may land all the same, so it stays pending
	}
	return d, nil
}

// goal makes every machine that stays a candidate. With a count of voters, too few candidates are a reason to wait,
// where a plain list of members would be an order to shrink.
func (c *controller) goal(machines []machine) membership.Goal {
	goal := membership.Goal{Voters: c.voters}
	for _, m := range machines {
		if !m.deleted {
			goal.Members = append(goal.Members, membership.Slot{Name: m.name, Zone: m.zone})
		}
		if !m.booted {
			goal.Holds = append(goal.Holds, membership.Hold{Member: m.name, Ops: []membership.Op{membership.OpAdd}, Reason: "its machine is booting"})
		}
		// Other hooks come before ours: their owners may need the member, for a last backup say.
		if at := slices.IndexFunc(m.hooks, func(hook string) bool { return hook != ourHook }); m.deleted && at >= 0 {
			goal.Holds = append(goal.Holds, membership.Hold{Member: m.name, Ops: []membership.Op{membership.OpRemove, membership.OpDelete},
				Reason: "its machine has the hook " + m.hooks[at]})
		}
	}
	return goal
}

// withMachines adds to the engine's list what it cannot know: the zones, and the machines that hold no member.
func withMachines(cluster membership.Cluster, machines []machine) membership.Cluster {
	cluster.Members = slices.Clone(cluster.Members)
	for _, m := range machines {
		at := slices.IndexFunc(cluster.Members, func(o membership.Member) bool { return o.Name == m.name })
		if at < 0 {
			at, cluster.Members = len(cluster.Members), append(cluster.Members, membership.Member{Name: m.name, Role: membership.None, Health: membership.Absent})
		}
		cluster.Members[at].Zone, cluster.Members[at].Disk = m.zone, m.name // a random name is never used twice
	}
	return cluster
}
