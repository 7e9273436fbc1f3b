package fake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// A Host runs a cluster's processes and keeps their disks. Observe and Apply make it a [quorate.Host]; Start, Stop and
// Delete are for controllers that choose each process's settings themselves. Get one from [Cluster.Host].
type Host struct{ c *Cluster }

var _ quorate.Host = Host{}

// Handles implements [quorate.OptIn].
func (Host) Handles(op membership.Op) bool { return op.OnHost() }

// Host returns the cluster's host.
func (c *Cluster) Host() Host { return Host{c} }

// Observe lists every name that has a process or a disk, in the order of their first use.
func (h Host) Observe(ctx context.Context) ([]quorate.Instance, error) {
	c := h.c
	if _, err := c.read(ctx, Call{To: ToHost, Op: "observe"}); err != nil {
		return nil, err
	}
	list := make([]quorate.Instance, 0, len(c.nodes))
	for _, n := range c.nodes {
		if n.disk == nil {
			continue
		}
		inst := quorate.Instance{Name: n.name, Pool: n.slot.Pool, Zone: n.slot.Zone, Disk: bootstrap.Disk{ID: n.disk.id}, Ephemeral: c.config.EphemeralDisks}
		if !c.config.OpaqueDisks {
			inst.Disk = c.inspect(n.disk)
		}
		if p := n.proc; p != nil {
			inst.Process, inst.Revision = p.id, n.slot.Revision
			inst.State, inst.Detail = c.state(n)
		}
		list = append(list, inst)
	}
	c.noteSight()
	return list, nil
}

// state returns what the host knows of a node's process.
func (c *Cluster) state(n *node) (_ quorate.ProcessState, detail string) {
	switch p := n.proc; {
	case n.stopping():
		return quorate.Stopping, "it is being shut down"
	case p.phase == running:
		return quorate.Running, ""
	case p.phase == booting && !c.placeable(n):
		return quorate.Failed, "it cannot be scheduled"
	case p.phase == booting || p.phase == gated:
		return quorate.Starting, ""
	case p.phase == ended, p.phase == broken && c.config.Strict && !c.config.SelfStarting:
		return quorate.Ended, p.detail
	default:
		return quorate.Failed, p.detail
	}
}

// Apply carries out any op that is a host's, and spares any incarnation but the one that the step names. The
// process gets its settings from the gate.
func (h Host) Apply(ctx context.Context, step membership.Step) error {
	c := h.c
	if !step.Op.OnHost() {
		return quorate.Refused(fmt.Errorf("fake: a host has no step %q", step.Op))
	}
	slot := membership.Slot{Name: step.Member, Role: step.Role, HoldsData: step.HoldsData, Pool: step.Pool, Zone: step.Zone, Revision: step.Revision,
		Address: step.Address}
	return h.change(ctx, step.Op, step.Member, func(n *node) {
		switch {
		case step.Op == membership.OpStart, step.Op == membership.OpRebuild:
			c.start(n, slot, nil)
		case step.Op == membership.OpDelete:
			if n.disk != nil && n.disk.id == step.Disk {
				c.judgeFenced(n)
				c.askToStop(n, farewell{do: func() { c.delete(n) }, deletes: true})
			}
		case n.proc == nil || n.proc.id != step.Process:
		case step.Op == membership.OpStop:
			c.evict(n)
		case step.Op == membership.OpSleep:
			c.askToStop(n, farewell{do: func() { c.stop(n) }})
		default:
			slot = n.slot
			slot.Revision, slot.Address = step.Revision, cmp.Or(step.Address, slot.Address)
			c.askToStop(n, farewell{do: func() { c.spawn(n, slot, n.proc.baked) }})
		}
	})
}

// Start asks for a process, and for a disk if the name has none. It leaves an existing process alone, even one
// that has failed: stop that first.
//
// The process bypasses the gate. As with flags in a pod's spec, a self-starting host uses the same settings at every
// restart. To found, they need Founders and, for etcd, a Token; to join, Peers with names or addresses, the newcomer
// among them. A disk that holds data needs none.
func (h Host) Start(ctx context.Context, slot membership.Slot, settings bootstrap.Settings) error {
	settings.Founders, settings.Peers = slices.Clone(settings.Founders), slices.Clone(settings.Peers)
	return h.change(ctx, membership.OpStart, slot.Name, func(n *node) { h.c.start(n, slot, &settings) })
}

// Stop ends whichever process has the name, and keeps its disk. Even a self-starting host leaves it stopped.
func (h Host) Stop(ctx context.Context, name string) error {
	meant := h.c.meant(h.c.find(name))
	return h.change(ctx, membership.OpStop, name, func(n *node) {
		h.c.judgeIncarnation("stop "+name, "process", meant.process, n.incarnation().process)
		h.c.askToStop(n, farewell{do: func() { h.c.stop(n) }})
	})
}

// Delete ends whichever process has the name, and destroys its disk. Even a self-starting host leaves it deleted.
//
// Like Stop, it may land late and hit a successor, which breaks RightIncarnation. [Host.Apply] cannot.
func (h Host) Delete(ctx context.Context, name string) error {
	meant := h.c.meant(h.c.find(name))
	return h.change(ctx, membership.OpDelete, name, func(n *node) {
		h.c.judgeIncarnation("delete "+name, "disk", meant.disk, n.incarnation().disk)
		h.c.askToStop(n, farewell{do: n.destroy, deletes: true})
	})
}

func (n *node) destroy() { n.proc, n.disk, n.farewell = nil, nil, nil }

func (h Host) change(ctx context.Context, op membership.Op, name string, do func(*node)) error {
	if err := membership.CheckName(name); err != nil {
		return quorate.Refused(err)
	}
	return h.c.change(ctx, Call{To: ToHost, Op: string(op), Member: name}, func() error {
		do(h.c.node(name))
		return nil
	})
}

func (c *Cluster) start(n *node, slot membership.Slot, baked *bootstrap.Settings) {
	if n.proc == nil {
		c.spawn(n, slot, baked)
	}
}

// delete destroys a disk. A StatefulSet can drop only its highest ordinal, and makes any other anew.
func (c *Cluster) delete(n *node) {
	n.destroy()
	stem, ordinal := splitName(n.name)
	if c.config.SelfStarting && ordinal >= 0 && slices.ContainsFunc(c.nodes, func(o *node) bool {
		s, k := splitName(o.name)
		return o.disk != nil && s == stem && k > ordinal
	}) {
		c.spawn(n, n.slot, nil)
	}
}

// splitName returns the pool and the ordinal of a name like "etcd-2", or -1 for the ordinal.
func splitName(name string) (string, int) {
	at := strings.LastIndexByte(name, '-')
	ordinal, err := strconv.Atoi(name[at+1:])
	if at < 0 || err != nil {
		return name, -1
	}
	return name[:at], ordinal
}
