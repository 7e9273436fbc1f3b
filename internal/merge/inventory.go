package merge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// An Instance is a quorate.Instance, which documents the fields.
type Instance struct {
	Name, Pool, Zone, Revision string

	Process string
	State   ProcessState
	Detail  string

	Disk      bootstrap.Disk
	Ephemeral bool
}

// A ProcessState is a quorate.ProcessState.
type ProcessState string

// The states of a process.
const (
	Running  ProcessState = ""
	Starting ProcessState = "starting"
	Failed   ProcessState = "failed"
	Stopping ProcessState = "stopping"
	Ended    ProcessState = "ended"
)

// runs reports whether the engine runs in the process, and is meant to go on. The instance may be nil.
func (i *Instance) runs() bool { return i.hasProcess() && i.State == Running }

// mayRun reports whether the engine may be running in the process. One that has been asked to stop may not have yet.
func (i *Instance) mayRun() bool {
	return i.hasProcess() && (i.State == Running || i.State == Stopping)
}

func (i *Instance) hasProcess() bool { return i != nil && i.Process != "" }

// An Inventory has every name that the host, the goal or the record knows of, in order.
type Inventory struct {
	entries []*entry
	byName  map[string]*entry
	bare    bool // the host has nothing at all
}

// An entry is what is known under one name. Each of its parts may be nil.
type entry struct {
	name     string
	position int
	instance *Instance
	slot     *membership.Slot
}

// NewInventory returns an error if the host's list is malformed. It keeps the list.
func NewInventory(list []Instance, goal *membership.Goal, rec *bootstrap.Record) (*Inventory, error) {
	inv := &Inventory{byName: make(map[string]*entry, len(list)), bare: len(list) == 0}
	for i := range list {
		if err := membership.CheckName(list[i].Name); err != nil {
			return nil, fmt.Errorf("it lists a bad %w", err)
		}
		e := inv.add(list[i].Name)
		if e.instance != nil {
			return nil, fmt.Errorf("it lists %s twice", e.name)
		}
		e.instance = &list[i]
	}
	for i := range goal.Members {
		inv.add(goal.Members[i].Name).slot = &goal.Members[i]
	}
	for i := range rec.Seats {
		if name := rec.Seats[i].Name; name != "" {
			inv.add(name)
		}
	}
	slices.SortFunc(inv.entries, func(a, b *entry) int { return strings.Compare(a.name, b.name) })
	for i, e := range inv.entries {
		e.position = i
	}
	return inv, nil
}

func (inv *Inventory) add(name string) *entry {
	e := inv.byName[name]
	if e == nil {
		e = &entry{name: name}
		inv.byName[name], inv.entries = e, append(inv.entries, e)
	}
	return e
}

func (inv *Inventory) instance(name string) *Instance {
	if e := inv.byName[name]; e != nil {
		return e.instance
	}
	return nil
}

func (inv *Inventory) slot(name string) *membership.Slot {
	if e := inv.byName[name]; e != nil {
		return e.slot
	}
	return nil
}

// AllStillRun reports whether every process that was running is still running in a later list from the host.
func (inv *Inventory) AllStillRun(later []Instance) bool {
	missing := 0
	for _, e := range inv.entries {
		if e.instance.runs() {
			missing++
		}
	}
	for i := range later {
		if was := inv.instance(later[i].Name); was.runs() && later[i].runs() && was.Process == later[i].Process {
			missing--
		}
	}
	return missing == 0
}
