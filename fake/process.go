package fake

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

const (
	bootTime     = 250 * time.Millisecond
	firstBackoff = 10 * time.Second
	lastBackoff  = 5 * time.Minute
)

// A node is one name on the host. It outlives its processes and disks, and so do the faults on it.
type node struct {
	name string
	slot membership.Slot // what it was last started as
	proc *process
	disk *disk

	side          int                     // nodes reach each other if they are on the same side
	healed        map[*node]time.Duration // when a partition between the two ended
	unschedulable bool
	slow          time.Duration // how long it takes to catch up when it joins
	hidden        bool          // controllers cannot reach it
	lingers       bool          // its process runs on when it is asked to stop
	farewell      *farewell     // set once it has been
	reservedUntil time.Duration
	misaddressed  bool // it listens at another address than it is listed under
	shunned       bool // its process was started after the certificates had expired
	freed         bool // its fenced disk has been deleted, and no newcomer has had the name since
}

type phase int

const (
	booting phase = iota // it is being scheduled
	gated                // it waits at the gate
	running
	exited  // it will be restarted after a pause
	broken  // it has exited, and will not be restarted
	crashed // its machine is down
	ended   // it was shut down, and will not be restarted
	looping // it has exited, and another will take its place
)

type process struct {
	id          string
	phase       phase
	detail      string
	since       time.Duration // when it entered the phase
	pause       time.Duration // how long it stays exited
	asked       int           // the store's count of writes when the gate last told it to wait
	cutOff      bool          // it was told to wait because the store was down
	frozen      bool
	frozenByJob bool
	baked       *bootstrap.Settings // given in place of the gate's

	raft       raftProcess
	joining    bootstrap.Settings // for engines whose processes go on looking for their cluster
	joined     bool               // it has found it
	bucketless bool               // it is an AIStore target that joined too early
}

type disk struct {
	id, stamp, mark string
	down            bool          // its machine has crashed
	dead            bool          // and will not come back
	returnsAt       time.Duration // when the machine comes back by itself, or 0

	spoilage
	history
	suspicion

	// memberID is empty until the engine has written to the disk, and clusterID until it knows its cluster.
	memberID, clusterID string
	raft                raftDisk
}

func (n *node) runs() bool   { return n.proc != nil && n.proc.phase == running }
func (n *node) active() bool { return n.runs() && !n.proc.frozen }

// reaches reports whether o answers n.
func (n *node) reaches(o *node) bool { return o != nil && o.active() && n.isLinkedTo(o) }

// find returns the node of that name, or nil.
func (c *Cluster) find(name string) *node {
	for _, n := range c.nodes {
		if n.name == name {
			return n
		}
	}
	return nil
}

func (c *Cluster) node(name string) *node {
	n := c.find(name)
	if n == nil {
		n = &node{name: name, slot: membership.Slot{Name: name}}
		c.nodes = append(c.nodes, n)
	}
	return n
}

// holder returns the node whose disk has that member's data, or nil.
func (c *Cluster) holder(memberID string) *node {
	for _, n := range c.nodes {
		if n.disk != nil && n.disk.memberID == memberID && memberID != "" {
			return n
		}
	}
	return nil
}

// spawn asks for a new process, in place of any other, and for a disk if there is none.
func (c *Cluster) spawn(n *node, slot membership.Slot, baked *bootstrap.Settings) {
	if c.stop(n); n.disk == nil {
		n.disk = &disk{id: c.newID("disk-")}
	}
	c.addressed = c.addressed || slot.Address != ""
	n.slot, n.proc = slot, &process{id: c.newID("process-"), since: c.now, baked: baked}
}

// end ends a process, which a self-starting host replaces.
func (c *Cluster) end(n *node) {
	if n.proc != nil && c.config.SelfStarting {
		c.spawn(n, n.slot, n.proc.baked)
	} else {
		c.stop(n)
	}
}

func (c *Cluster) stop(n *node) {
	if n.active() {
		c.engine.shutDown(n)
	}
	if n.proc, n.farewell = nil, nil; c.config.EphemeralDisks {
		n.disk = nil
	}
}

// exit is a process ending by itself.
func (c *Cluster) exit(n *node, why string) {
	p := n.proc
	if p.detail != why {
		c.note(n.name, " exits: ", why)
	}
	if !c.config.SelfStarting || n.stopping() {
		*p = process{id: p.id, baked: p.baked, phase: broken, detail: why}
		return
	}
	*p = process{id: p.id, baked: p.baked, phase: exited, detail: why, since: c.now, pause: min(max(2*p.pause, firstBackoff), lastBackoff)}
	c.due(p.since + p.pause)
}

func (c *Cluster) placeable(n *node) bool {
	return !n.unschedulable && !n.disk.down && !slices.Contains(c.lostZones, n.slot.Zone)
}

// tend takes a process as far toward running as it can get now.
func (c *Cluster) tend(n *node) {
	c.endJob(n)
	if n.disk != nil && n.disk.returnsAt != 0 && c.due(n.disk.returnsAt) {
		c.note(n.name, " has its machine back")
		c.powerOn(n)
		c.upsets++
	}
	if p := n.proc; p != nil && p.phase == looping && !n.stopping() && c.due(p.since+crashLoopPause) {
		c.spawn(n, n.slot, p.baked)
	}
	switch p := n.proc; {
	case p == nil || n.stopping():
	case p.phase == booting && c.placeable(n) && c.due(p.since+bootTime),
		p.phase == exited && c.due(p.since+p.pause),
		p.phase == gated && c.asksAgain(p):
		c.launch(n)
	}
}

// asksAgain reports whether the gate's answer to a process that waits may have changed.
func (c *Cluster) asksAgain(p *process) bool {
	if c.gate != nil || p.cutOff {
		return c.due(p.since + time.Second)
	}
	return p.asked != c.store.writes
}

func (c *Cluster) launch(n *node) {
	p := n.proc
	c.unjudged = c.unjudged || c.vanished()
	settings, err := c.settings(n)
	if err == nil {
		n.disk.lostStamp = "" // the gate has taken the new one
	}
	var refusal *membership.Refusal
	switch {
	case errors.As(err, &refusal) && refusal.Verdict == membership.Wait:
		if p.phase != gated {
			c.note(n.name, " waits at the gate: ", refusal.Message)
		}
		p.cutOff = refusal.Reason == bootstrap.ReasonRecordUnreachable
		if p.phase, p.since, p.asked = gated, c.now, c.store.writes; c.gate != nil || p.cutOff {
			c.due(c.now + time.Second)
		}
	case err != nil:
		c.exit(n, err.Error())
	case slices.Contains(c.badRevisions, n.slot.Revision):
		p.phase, p.detail = broken, "revision "+n.slot.Revision+" cannot run"
		c.note(n.name, " fails: ", p.detail)
	case settings.Action == bootstrap.Restore, c.startsOnData(n): // a snapshot takes the place of whatever the disk has
		if n.disk.onRecord && !c.store.isDown() {
			n.disk.shown = n.disk.raft.last
		}
		n.shunned = c.expired
		if why := c.engine.boot(n, &settings); why != "" {
			c.exit(n, why)
			return
		}
		p.phase, p.since, p.detail = running, c.now, ""
		c.upsets++
		c.note(n.name, " runs (", string(settings.Action), ")")
	}
}

func (c *Cluster) settings(n *node) (bootstrap.Settings, error) {
	if n.proc.baked != nil {
		return *n.proc.baked, nil
	}
	if n.disk.stamp == "" {
		n.disk.stamp = c.newID("stamp-")
	}
	if c.gate != nil {
		return c.gate(context.Background(), n.name, c.inspect(n.disk))
	}
	gate := quorate.Gate{Store: gateStore{&c.store}, Key: recordKey, Owner: recordOwner}
	if c.config.SelfHosted {
		gate.Mark = markFile{n.disk}
	}
	return gate.Admit(context.Background(), n.name, c.inspect(n.disk))
}

// UseGate sets the gate through which every process starts, unless [Host.Start] gave it settings. A process that is
// told to wait asks again every second. Without this call the gate is the [quorate.Gate] that goes with
// [Cluster.ReconcilerConfig].
func (c *Cluster) UseGate(admit func(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Settings, error)) {
	c.gate = admit
	c.alarm = c.now
}

// inspect returns what can be read from a disk.
func (c *Cluster) inspect(d *disk) bootstrap.Disk {
	described := bootstrap.Disk{ID: d.id, Stamp: d.stamp, Contents: bootstrap.Empty}
	if d.memberID != "" {
		described.Contents, described.ClusterID, described.MemberID = bootstrap.Data, d.clusterID, d.memberID
	}
	if c.config.Strict && c.config.Engine == AIStore {
		described.MemberID = "" // AIStore compresses the file that has it
	}
	if last := d.raft.last; last != nil {
		described.Term, described.Index = last.term, last.index
	}
	return described
}

// describe fills in what the host truly has of a member. It leaves the health Down if a process was asked for.
func (n *node) describe(m *membership.Member) {
	if m.Health = membership.Absent; n == nil {
		return
	}
	m.Name, m.Pool, m.Zone = n.name, n.slot.Pool, n.slot.Zone
	if n.disk != nil {
		m.Disk = n.disk.id
	}
	if n.proc != nil {
		m.Process, m.Revision, m.Health, m.Detail = n.proc.id, n.slot.Revision, membership.Down, n.proc.detail
	}
}
