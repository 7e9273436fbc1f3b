package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// A world is a simulated machine provider and a Raft cluster, in which every step lands at once.
type world struct {
	random   *rand.Rand
	machines []machine
	// members has the engine's list, and with the role None, the data that a removed member left on its machine.
	members []membership.Member
}

// newWorld has a voter in each zone, of which the first leads.
func newWorld(seed uint64, zones ...string) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0))}
	for i, zone := range zones {
		name := w.create(zone)
		w.machine(name).booted = true
		w.members = append(w.members, membership.Member{Name: name, ID: w.newID(), Role: membership.Voter, Health: membership.Up, Leader: i == 0})
	}
	return w
}

func (w *world) newID() string { return fmt.Sprintf("%08x", w.random.Uint32()) }

// create makes a machine that has yet to boot, and returns its name.
func (w *world) create(zone string) string {
	name := "m-" + w.newID()[:6]
	w.machines = append(w.machines, machine{name: name, zone: zone, hooks: []string{ourHook}})
	return name
}

func (w *world) machine(name string) *machine {
	return &w.machines[slices.IndexFunc(w.machines, func(m machine) bool { return m.name == name })]
}

func (w *world) member(name string) *membership.Member {
	if at := slices.IndexFunc(w.members, func(m membership.Member) bool { return m.Name == name }); at >= 0 {
		return &w.members[at]
	}
	return nil
}

// crash stops a member for good. If it led, another that is up takes over.
func (w *world) crash(name string) {
	m := w.member(name)
	m.Health = membership.Down
	if heir := slices.IndexFunc(w.members, isUpVoter); m.Leader && heir >= 0 {
		m.Leader, w.members[heir].Leader = false, true
	}
}

func isUpVoter(m membership.Member) bool {
	return m.Role == membership.Voter && m.Health == membership.Up
}

func (w *world) observe() ([]machine, membership.Cluster, error) {
	cluster := membership.Cluster{Members: slices.Clone(w.members)}
	margin, err := membership.Margin(cluster, membership.Policy{})
	cluster.Stale = margin < 0
	return slices.Clone(w.machines), cluster, err
}

func (w *world) apply(step membership.Step) error {
	switch m := w.member(step.Member); {
	case step.Op == membership.OpDelete:
		w.machines = slices.DeleteFunc(w.machines, func(m machine) bool { return m.name == step.Disk })
		w.members = slices.DeleteFunc(w.members, func(m membership.Member) bool { return m.Name == step.Disk && m.Role == membership.None })
	case step.Op == membership.OpAdd && m == nil:
		w.members = append(w.members, membership.Member{Name: step.Member, ID: w.newID(), Role: membership.Learner, Health: membership.Absent})
	case m == nil || m.ID != step.ID:
		return fmt.Errorf("%s: there is no such member", step)
	case step.Op == membership.OpStart:
		m.Health = membership.Up
	case step.Op == membership.OpPromote:
		m.Role = membership.Voter
	case step.Op == membership.OpRemove:
		m.Role, m.Health, m.Leader = membership.None, membership.Down, false
	case step.Op == membership.OpTransfer:
		for i := range w.members {
			w.members[i].Leader = w.members[i].ID == step.ID
		}
	default:
		return fmt.Errorf("%s: there is no such step here", step)
	}
	return nil
}
