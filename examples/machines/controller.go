package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// ourHook keeps a machine that is being deleted running until its member is out of the cluster.
const ourHook = "etcd-member"

// A machine is created, named and deleted by someone else. Once deleted, it stays for as long as it has a hook. It starts etcd by
// itself, through the gate, whenever that is not running.
type machine struct {
	name, zone string
	deleted    bool
	hooks      []string

	// process tells one start of etcd's service from the next, and is empty until the machine has booted.
	process  string
	state    quorate.ProcessState
	contents bootstrap.Contents
}

// goalFor makes every machine that stays a candidate. With a count of voters, too few candidates are a reason to wait, where a plain
// list of members would be an order to shrink.
func goalFor(machines []machine, voters int) membership.Goal {
	goal := membership.Goal{Voters: voters}
	for _, m := range machines {
		if !m.deleted {
			goal.Members = append(goal.Members, membership.Slot{Name: m.name, Zone: m.zone})
		}
		if m.process == "" {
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

// A host is the provider as a [quorate.Host].
type host struct{ *provider }

// Observe gives each disk its machine's name, which is never used twice.
func (h host) Observe(context.Context) (all []quorate.Instance, _ error) {
	for _, m := range h.list() {
		all = append(all, quorate.Instance{Name: m.name, Zone: m.zone, Process: m.process, State: m.state, Disk: bootstrap.Disk{ID: m.name, Contents: m.contents}})
	}
	return all, nil
}

func (h host) Apply(_ context.Context, step membership.Step) error {
	switch step.Op {
	case membership.OpStart: // the machine sees to that
	case membership.OpRestart:
		h.restart(step.Member, step.Process)
	case membership.OpDelete:
		h.delete(step.Disk)
		h.liftHook(step.Disk, ourHook)
	default:
		return quorate.Refused(fmt.Errorf("a machine has no step %q", step.Op))
	}
	return nil
}
