package fake

import (
	"slices"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// What goes wrong in AIStore as targets come and go. Only a Strict cluster has any of it.

// unreadyTime is how long a primary that has just started lets targets in without a rebalance.
const unreadyTime = 5 * time.Second

// A reign is the time in which one process of one proxy is the primary.
type reign struct {
	primary, process string
	began            time.Duration // when that process began to run
	// startedAt and readyAt enclose the time in which it is not ready to rebalance. One that was elected or handed the lead
	// is ready at once.
	startedAt, readyAt time.Duration
	founding           bool // this is the moment of the founding
}

// noteReign finds out whether the primary has just started.
func (a *aistore) noteReign(primary *node) {
	old := a.reign
	a.reign.primary, a.reign.process, a.reign.began, a.reign.founding = a.leader, primary.proc.id, primary.proc.since, old.primary == ""
	restarted := old.primary == a.leader && (old.process != a.reign.process || old.began != a.reign.began)
	if a.c.config.Strict && (restarted || a.reign.founding) {
		a.reign.startedAt, a.reign.readyAt = a.c.now, a.c.now+unreadyTime
	}
}

func (a *aistore) ready() bool { return a.c.due(a.reign.readyAt) }

// letsIn reports whether a blank node joins now. A target that does so before the primary is ready gets no bucket map, and
// none of the objects that clients will look for on it.
func (a *aistore) letsIn(n *node) bool {
	switch {
	case !a.finds(n):
		return false
	case a.ready(), a.reign.founding, n.eligible():
		return true
	case n.proc.baked == nil && n.proc.since > a.reign.startedAt:
		return false // the driver's NewInitial, which goes with the gate, has held it back
	}
	n.proc.bucketless = true
	if n.proc.baked != nil && a.shards.exist() {
		a.c.violate(KeepWrites, n.name+" joined before the primary was ready to rebalance, and the objects that belong on it cannot be read")
	}
	return true
}

func (a *aistore) isBucketless(l *listing) bool {
	n := a.live(l.id)
	return n != nil && n.proc.bucketless
}

// takesNoObjects reports whether a listed node is left out when objects are placed.
func (a *aistore) takesNoObjects(l *listing) bool { return l.resting() || a.isBucketless(l) }

// interruptDrains is called with the nodes that have just been listed. A target among them starts another rebalance, and
// that does not go on with the work of the last.
func (a *aistore) interruptDrains(entered []*listing) {
	if !a.c.config.Strict || !slices.ContainsFunc(entered, func(l *listing) bool { return l.holdsData }) {
		return
	}
	for _, l := range a.listed {
		l.interrupted = l.maintenance && a.shards.heldBy(l.id)
	}
}

// sends reports whether a member's objects move in a rebalance.
func (a *aistore) sends(id string) bool { return a.follows(id) && !a.find(id).interrupted }

// shutDown has a node take itself out of the map, even a target that is in maintenance. It comes back as an active one.
func (a *aistore) shutDown(n *node) {
	id := n.disk.memberID
	if a.c.config.Strict && id != a.leader && a.follows(id) && a.ready() {
		a.listed = slices.DeleteFunc(a.listed, func(l *listing) bool { return l.id == id })
		a.c.note(n.name, " leaves the map")
		a.c.insight = unseen
	}
}

// readiness returns what the driver says in View.Busy and View.Unready.
func (a *aistore) readiness() (busy, unready string) {
	if !a.ready() {
		return "the primary is not ready to rebalance", "the primary is not ready to rebalance"
	}
	if a.shards.moving {
		busy = "a rebalance is running"
	}
	if slices.ContainsFunc(a.listed, func(l *listing) bool { return !l.resting() && a.isBucketless(l) }) {
		unready = "a target has no bucket map"
	}
	return busy, unready
}

func (a *aistore) annotateBuckets(m *membership.Member, l *listing) {
	if m.Health == membership.Up && a.isBucketless(l) {
		busy, _ := a.readiness()
		m.Health, m.Detail, m.NeedsRestart = membership.Lagging, "it has been sent no bucket map", busy == ""
	}
}
