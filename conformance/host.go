package conformance

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

const (
	listsAll        rule = "Observe lists every name that has a process or a disk"
	readsLive       rule = "Observe reads the live state, and returns an error in place of a partial list"
	startSpares     rule = "a start or a rebuild leaves an existing process alone"
	sparesProcess   rule = "a restart, a stop or a sleep spares any process but Step.Process"
	sparesDisk      rule = "a delete spares any disk but Step.Disk"
	deleteEnds      rule = "a delete ends the process first"
	usesRevision    rule = "a start or a restart is on Step.Revision"
	passesGate      rule = "every process passes a Gate each time it starts"
	refusesTruly    rule = "an error is Refused only if the step has not taken effect"
	processChanges  rule = "Instance.Process changes when another process takes its place"
	exitedKeepsName rule = "a process that has exited keeps its Instance.Process, with the State Failed or Ended"
	diskChanges     rule = "Disk.ID changes when the disk is replaced, and only then"
	sleepKeepsDisk  rule = "a sleep ends the process, keeps the disk, and starts no other"
	noProcessNoRev  rule = "Instance.Revision is empty if there is no process"
)

// CheckHost checks the rig's Host against the contracts of [quorate.Host], [quorate.Instance] and [quorate.OptIn]. It relies on
// the Driver, and needs disks that outlive their processes.
func CheckHost(ctx context.Context, rig Rig) error {
	base, err := newTrial(ctx, rig)
	if err == nil {
		t := &hostTrial{trial: base, name: base.victim().Name}
		err = t.run(t, rig.Config.Driver, t.reaching(3), t.listing, t.restart, t.strayCalls, t.gate, t.blindness, t.sleep,
			t.deletion, t.exit)
	}
	if err != nil {
		return fmt.Errorf("conformance: the Host: %w", err)
	}
	return nil
}

// A hostTrial mistreats the member of one name. It stands between the Reconciler and the host, to note the delete.
type hostTrial struct {
	*trial
	name   string
	delete membership.Step
}

func (t *hostTrial) Observe(ctx context.Context) ([]quorate.Instance, error) {
	return t.Config.Host.Observe(ctx)
}

func (t *hostTrial) Apply(ctx context.Context, step membership.Step) error {
	if step.Op == membership.OpDelete && t.delete.Op == "" {
		t.delete = step
	}
	return t.Config.Host.Apply(ctx, step)
}

// instance returns what the host has under the name, which may be nothing.
func (t *hostTrial) instance(name string) quorate.Instance {
	ctx, cancel := t.call()
	defer cancel()
	list, err := t.Observe(ctx)
	t.fail(err)
	if at := slices.IndexFunc(list, func(i quorate.Instance) bool { return i.Name == name }); at >= 0 {
		return list[at]
	}
	return quorate.Instance{}
}

func (t *hostTrial) current() quorate.Instance { return t.instance(t.name) }

// step returns one for what the name has now.
func (t *hostTrial) step(op membership.Op, revision string) membership.Step {
	inst, slot := t.current(), t.victim()
	return membership.Step{Op: op, Member: t.name, Process: inst.Process, Disk: inst.Disk.ID, Revision: revision,
		Role: membership.Voter, HoldsData: slot.HoldsData, Pool: slot.Pool, Zone: slot.Zone}
}

func (t *hostTrial) send(step membership.Step) error {
	ctx, cancel := t.call()
	defer cancel()
	return t.Config.Host.Apply(ctx, step)
}

// land sends a step and waits until it shows. Like a Reconciler, it repeats one whose outcome is unknown, as after a conflict.
// It returns the error of the first attempt.
func (t *hostTrial) land(step membership.Step, shows func(quorate.Instance) bool) (landed bool, first error) {
	first = t.send(step)
	last := first
	return t.soon(func() bool {
		if shows(t.current()) {
			return true
		}
		if last != nil && !isRefusal(last) {
			last = t.send(step)
		}
		return false
	}), first
}

func (t *hostTrial) handles(op membership.Op) bool {
	if op == membership.OpStop {
		return t.Config.Driver.Engine().Leave(membership.Member{Role: membership.Voter, Excluded: true, Vote: membership.VoteSpare}) == op
	}
	optIn, ok := t.Config.Host.(quorate.OptIn)
	return ok && optIn.Handles(op)
}

func (t *hostTrial) listing() {
	for _, slot := range t.goal(3).Members {
		inst := t.instance(slot.Name)
		t.expect(inst.Process != "", listsAll, slot.Name+" is up, and is not listed with a process")
		t.expect(inst.Disk.ID != "", diskChanges, slot.Name+" has none")
	}
}

// restart also finds out how long the host takes over one.
func (t *hostTrial) restart() {
	before, step := t.current(), t.step(membership.OpRestart, t.Revisions[1])
	if t.LoseReply != nil {
		t.LoseReply()
	}
	began := t.now()
	isNew, err := t.land(step, func(now quorate.Instance) bool { return now.Process != "" && now.Process != before.Process })
	t.expect(!isNew || !isRefusal(err), refusesTruly, fmt.Sprintf("a restart was carried out, and refused: %v", err))
	t.expect(isNew, processChanges, fmt.Sprintf("%s has had no new one since a restart, whose error was %v", t.name, err))
	after := t.current()
	t.expect(after.Revision == step.Revision, usesRevision, fmt.Sprintf("a restart on %q gave a process on %q", step.Revision, after.Revision))
	t.expect(after.Disk.ID == before.Disk.ID, diskChanges, "a restart changed it")
	if !t.soon(func() bool { return t.isUp(t.name) }) {
		t.fail(fmt.Errorf("%s did not come up after a restart", t.name))
	}
	t.quiet = max(t.quiet, t.now().Sub(began)*3/2)
	t.isSpared(sparesProcess, step)
	t.reach(3)
}

// isSpared sends steps that must change nothing.
func (t *hostTrial) isSpared(r rule, steps ...membership.Step) {
	before := t.current()
	var ops []membership.Op
	for _, step := range steps {
		ops = append(ops, step.Op)
		_ = t.send(step) // it may be refused
	}
	spared := t.never(func() bool {
		now := t.current()
		return now.Process != before.Process || now.Disk.ID != before.Disk.ID || now.State != before.State
	})
	t.expect(spared, r, fmt.Sprintf("after a late %v, %s has become %s", ops, brief(before), brief(t.current())))
}

func brief(i quorate.Instance) string {
	return fmt.Sprintf("the process %q (%s) on the disk %q", i.Process, cmp.Or(i.State, "running"), i.Disk.ID)
}

func (t *hostTrial) strayCalls() {
	late := func(always membership.Op, optional ...membership.Op) (steps []membership.Step) {
		for _, op := range append(slices.DeleteFunc(optional, func(op membership.Op) bool { return !t.handles(op) }), always) {
			step := t.step(op, t.Revisions[0])
			step.Process = "an-earlier-process"
			steps = append(steps, step)
		}
		return steps
	}
	t.isSpared(startSpares, late(membership.OpStart, membership.OpRebuild)...)
	t.isSpared(sparesProcess, late(membership.OpRestart, membership.OpStop, membership.OpSleep)...)
}

// gate restarts the member while the record is one that no gate can read.
func (t *hostTrial) gate() {
	store, key := t.Config.Store, t.Config.Key
	step := t.step(membership.OpRestart, t.Revisions[0])
	record, version, err := store.Load(t.ctx, key)
	if err == nil {
		version, err = store.CompareAndSwap(t.ctx, key, version, []byte("{}"))
	}
	if t.fail(err); err != nil {
		return
	}
	// A host that passes the gate itself returns its error.
	_, _ = t.land(step, func(now quorate.Instance) bool { return now.Process != step.Process || now.State != quorate.Running })
	t.expect(t.never(func() bool { return t.current().State == quorate.Running && t.isUp(t.name) }), passesGate,
		t.name+" came up after a restart, while no gate could have admitted it")
	_, err = store.CompareAndSwap(t.ctx, key, version, record)
	if t.fail(err); t.current().State == quorate.Failed {
		again := t.step(membership.OpRestart, t.Revisions[0])
		_, _ = t.land(again, func(now quorate.Instance) bool { return now.Process != again.Process }) // or the goal is not reached
	}
	t.reach(3)
}

func (t *hostTrial) blindness() {
	if t.BreakHost == nil {
		return
	}
	defer t.BreakHost()()
	ctx, cancel := t.call()
	defer cancel()
	list, err := t.Observe(ctx)
	t.expect(err != nil, readsLive, fmt.Sprintf("a host that could not see listed %d names, with no error", len(list)))
}

// sleep puts the whole cluster to sleep, since a host may be unable to do so with one member alone.
func (t *hostTrial) sleep() {
	if !t.handles(membership.OpSleep) {
		return
	}
	before := t.current()
	var steps []membership.Step
	for _, slot := range t.goal(3).Members {
		inst := t.instance(slot.Name)
		steps = append(steps, membership.Step{Op: membership.OpSleep, Member: slot.Name, Process: inst.Process, Disk: inst.Disk.ID})
	}
	asleep := t.soon(func() bool {
		for _, step := range slices.Backward(steps) {
			_ = t.send(step) // it is sent until it has landed
		}
		return t.current().Process == ""
	})
	t.expect(asleep && t.never(func() bool { return t.current().Process != "" }), sleepKeepsDisk, t.name+" has a process")
	after := t.current()
	t.expect(after.Name != "", listsAll, t.name+" is asleep, and is not listed")
	t.expect(after.Disk.ID == before.Disk.ID, sleepKeepsDisk, t.name+" has another disk")
	t.expect(after.Revision == "", noProcessNoRev, t.name+" is asleep on "+after.Revision)
	t.reach(3)
}

func (t *hostTrial) deletion() {
	before, asksIt := t.current(), t.query
	t.reach(2)
	t.query = asksIt
	v, _ := t.view() // without an answer, nothing runs
	t.expect(v.Identities[t.name] == "", deleteEnds, t.name+" is no longer listed, and still answers")
	t.reach(3)
	t.expect(t.current().Disk.ID != before.Disk.ID, diskChanges, "the new disk of "+t.name+" has the ID of the old")
	t.isSpared(sparesDisk, t.delete)
}

func (t *hostTrial) exit() {
	before := t.current()
	t.crash(t.name)
	t.soon(func() bool { now := t.current(); return now.Process != before.Process || now.State != quorate.Running })
	after := t.current()
	t.expect(after.Name != "", listsAll, t.name+" has crashed, and its disk is not listed")
	if replaced := after.Process != before.Process && after.Process != ""; replaced {
		t.expect(after.Revision == t.Revisions[0], usesRevision, "the host has started a process of its own on "+after.Revision+", which is neither the goal's nor the last step's")
		return
	}
	exited := after.State == quorate.Failed || after.State == quorate.Ended
	t.expect(after.Process != "" && exited, exitedKeepsName, fmt.Sprintf("%s has crashed, and is listed as %+v", t.name, after))
}
