package fake

import (
	"errors"
	"slices"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

const aistoreElectionTime = 20 * time.Second

// aistore models AIStore. The primary needs no majority, and only an election does.
type aistore struct {
	roll
	electing bool
	since    time.Duration // when the candidate lost touch with the primary
	reign    reign
}

func (a *aistore) rules() membership.Engine { return membership.AIStore() }

func (l *listing) resting() bool { return l.maintenance || l.leaving }

func (a *aistore) settle() {
	a.shards.audit(a.c)
	a.found()
	a.elect()
	primary := a.live(a.leader)
	if primary == nil {
		if slices.ContainsFunc(a.c.nodes, func(n *node) bool { return n.disk != nil && !a.lists(n.name) }) {
			a.c.insight = unseen // for all that a controller knows, that node is in the map, and its vote tips the election
		}
		return
	}
	a.noteReign(primary)
	before := len(a.listed)
	a.admit(primary, a.letsIn)
	a.interruptDrains(a.listed[before:])
	a.prune(func(l *listing) time.Duration {
		if l.maintenance {
			return never
		}
		return dropTime
	})
	a.shards.rebalance(a.c, layout{homes: a.homes(a.takesNoObjects)}, a.sends)
	for _, l := range slices.Clone(a.listed) {
		if l.leaving && (!a.shards.moving || !a.shards.heldBy(l.id)) {
			a.listed = slices.DeleteFunc(a.listed, func(o *listing) bool { return o == l })
			if n := a.c.holder(l.id); n != nil && n.runs() {
				a.c.exit(n, "it has been decommissioned")
			}
		}
	}
}

func (a *aistore) lists(name string) bool {
	return slices.ContainsFunc(a.listed, func(l *listing) bool { return l.name == name })
}

// finds reports whether one of a blank node's peers is a live proxy of the cluster.
func (a *aistore) finds(n *node) bool {
	leads := func(name string) bool {
		o := a.c.find(name)
		return a.uuid != "" && n.reaches(o) && o.eligible() && o.disk.clusterID == a.uuid
	}
	s := &n.proc.joining
	return slices.ContainsFunc(s.Founders, leads) || slices.ContainsFunc(s.Peers, func(p bootstrap.Peer) bool { return leads(p.Name) })
}

// found makes a cluster of a blank founder that finds none, once another blank node has registered with it.
func (a *aistore) found() {
	for _, n := range a.c.nodes {
		if !n.active() || n.disk.clusterID != "" || n.proc.joining.Action != bootstrap.Found || a.finds(n) {
			continue
		}
		if slices.ContainsFunc(a.c.nodes, func(o *node) bool { return o != n && n.reaches(o) && o.disk.clusterID == "" }) && a.form(n) {
			a.leader = n.disk.memberID
		}
	}
}

// candidate returns the one proxy that the others would vote for, or nil.
func (a *aistore) candidate() *listing {
	var best *listing
	for _, l := range a.listed {
		if l.voter && !l.resting() && l.id != a.leader && (best == nil || hash(l.id) > hash(best.id)) {
			best = l
		}
	}
	return best
}

// wins reports whether the candidate gets more yes than no. It has no vote itself; targets have; and silence, like the
// old primary, is a no.
func (a *aistore) wins(answers func(candidate, voter *node) bool) bool {
	best := a.candidate()
	if best == nil {
		return false
	}
	n, balance := a.c.holder(best.id), 0
	if n == nil || !answers(n, n) {
		return false
	}
	for _, l := range a.listed {
		switch o := a.c.holder(l.id); {
		case l == best || l.resting():
		case l.id != a.leader && o != nil && answers(n, o):
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}

func (a *aistore) elect() {
	possible := a.wins((*node).reaches) && !a.c.holder(a.candidate().id).reaches(a.live(a.leader))
	if !a.electing {
		a.since = a.c.now
	}
	if a.electing = possible; possible && a.c.due(a.since+aistoreElectionTime) {
		winner := a.candidate()
		a.listed = slices.DeleteFunc(a.listed, func(l *listing) bool { return l.id == a.leader })
		a.leader, a.electing = winner.id, false
		a.c.note(winner.name, " is elected")
		a.c.upsets++ // the old primary is out, whether or not it runs
	}
}

// force makes the first node the primary of a new map.
func (a *aistore) force(kept []*node) {
	a.refound(kept)
	a.leader = kept[0].disk.memberID
	a.listed = []*listing{{id: a.leader, name: kept[0].name, voter: true}}
}

func (a *aistore) write(int) bool {
	serves := a.live(a.leader) != nil && !slices.ContainsFunc(a.listed, a.isBucketless)
	acknowledged := serves && a.shards.write(layout{homes: a.homes((*listing).resting)}, a.follows)
	a.settle()
	return acknowledged
}

func (a *aistore) quorum() bool { return a.live(a.leader) != nil || a.wins((*node).reaches) }

func (a *aistore) viable(usable func(*disk) bool, _ bool) bool {
	primary := a.c.holder(a.leader)
	return primary != nil && usable(primary.disk) || a.wins(func(_, o *node) bool { return usable(o.disk) })
}

func (a *aistore) tooSmall() bool { return a.candidate() == nil }

func (a *aistore) members() []membership.Member {
	if a.uuid == "" {
		return nil
	}
	members := make([]membership.Member, len(a.listed))
	for i, l := range a.listed {
		members[i] = a.member(l.id, l.name, l.role())
		a.annotate(&members[i], l)
	}
	return members
}

func (a *aistore) annotate(m *membership.Member, l *listing) {
	m.Rank, m.Vote = hash(l.id), membership.VoteCounted
	if a.annotateBuckets(m, l); !l.resting() {
		return
	}
	switch m.Vote = membership.VoteSpare; {
	case !a.shards.heldBy(l.id):
		m.Drain = membership.Drained
	case a.shards.moving:
		m.Drain = membership.Draining
	case l.interrupted && m.Health == membership.Up:
		m.Drain = membership.DrainInterrupted
	default:
		m.Drain, m.Detail = membership.DrainStuck, "no rebalance has moved its data"
	}
}

func (a *aistore) observe(q *quorate.Query) (quorate.View, error) {
	view, found, err := a.survey(q, func(*node) bool { return true })
	if !found {
		return view, err
	}
	view.Authoritative = a.c.answers(a.live(a.leader))
	for _, l := range a.listed {
		node := a.node(l, view.Authoritative)
		a.annotate(&node.Member, l)
		view.Nodes = append(view.Nodes, node)
	}
	a.addDropped(&view, q.Known)
	view.Busy, view.Unready = a.readiness()
	return view, nil
}

func (a *aistore) apply(step *membership.Step, _ *quorate.View) error {
	refuse := func(why string) error { return quorate.Refused(errors.New(why)) }
	l, op := a.find(step.ID), step.Op
	switch {
	case op != membership.OpTransfer && op != membership.OpDrain && op != membership.OpUndrain && op != membership.OpRemove:
		return noSuchStep(AIStore, op)
	case a.live(a.leader) == nil:
		return refuse("502: there is no primary")
	case !a.ready():
		return refuse("503: the primary is not ready")
	case l == nil && op == membership.OpRemove:
		return nil // the cluster has dropped it already
	case l == nil || op == membership.OpTransfer && !l.voter:
		return refuse("404: no such node")
	case op == membership.OpTransfer:
		if l.resting() || slices.ContainsFunc(a.listed, func(o *listing) bool { return !o.resting() && !a.follows(o.id) }) {
			return refuse("400: the candidate is in maintenance, or a node does not answer")
		}
		a.leader = l.id
	case l.id == a.leader:
		return refuse("400: " + l.name + " is the current primary")
	case a.shards.moving:
		return refuse("409: a rebalance is running")
	case op == membership.OpRemove:
		l.leaving = true
	default:
		l.maintenance = op == membership.OpDrain
		l.interrupted = l.interrupted && l.maintenance
	}
	return nil
}
