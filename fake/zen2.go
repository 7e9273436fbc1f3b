package fake

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"go.etcd.io/raft/v3/quorum"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

const (
	placeholder      = "{bootstrap-placeholder}-"
	zen2ElectionTime = 200 * time.Millisecond
)

// zen2 models OpenSearch and Elasticsearch, with auto-shrink on. The manager picks the voters.
type zen2 struct {
	roll
	voters   []string // the committed voting configuration
	excluded []string
	draining []string
	electing bool
	since    time.Duration // when an election became possible
}

func (z *zen2) rules() membership.Engine { return membership.Zen2() }

// shutDown does nothing: a clean stop gives up no vote.
func (z *zen2) shutDown(*node) {}

func carries(voters []string, yes func(id string) bool) bool {
	config, ballot := make(quorum.MajorityConfig, 8), make(map[uint64]bool, 8)
	for i, id := range voters {
		config[uint64(i)], ballot[uint64(i)] = struct{}{}, yes(id)
	}
	return len(voters) > 0 && config.VoteResult(ballot) == quorum.VoteWon
}

func (z *zen2) backed(n *node) bool {
	return n != nil && carries(z.voters, func(id string) bool { return n.reaches(z.live(id)) })
}

func (z *zen2) settle() {
	z.shards.audit(z.c)
	if leader := z.live(z.leader); !z.backed(leader) || !leader.proc.joined {
		z.leader = ""
	}
	z.bootstrap()
	if z.leader == "" && !z.elect() {
		if !slices.ContainsFunc(z.c.nodes, func(n *node) bool { return n.active() && n.proc.joined }) {
			z.c.insight = unseen // nobody is left to say who has a vote
		}
		return
	}
	z.admit(z.live(z.leader), func(*node) bool { return true })
	z.prune(func(l *listing) time.Duration {
		if n := z.c.holder(l.id); n != nil && n.runs() {
			return dropTime
		}
		return 0 // its connection has closed
	})
	z.reconfigure()
	z.shards.rebalance(z.c, z.layout(), z.follows)
}

func (z *zen2) drains(l *listing) bool { return slices.Contains(z.draining, l.id) }

// bootstrap forms a cluster where a blank node finds no manager, and a majority of its list blank too.
func (z *zen2) bootstrap() {
	for _, n := range z.c.nodes {
		if !n.active() || n.disk.clusterID != "" || n.proc.joining.Action != bootstrap.Found || !slices.Contains(n.proc.joining.Founders, n.name) {
			continue
		}
		var present []*node
		var voters []string
		for _, name := range n.proc.joining.Founders {
			if o := z.c.find(name); n.reaches(o) && o.disk.clusterID == "" {
				present, voters = append(present, o), append(voters, o.disk.memberID)
			} else {
				voters = append(voters, placeholder+name)
			}
		}
		alone := len(voters) == 1 // it has its majority before it has looked for anyone
		if len(present) >= majority(len(voters)) && (alone || !n.reaches(z.live(z.leader))) && z.form(present...) {
			z.voters = voters
		}
	}
}

func (z *zen2) candidates() []string {
	return slices.DeleteFunc(slices.Clone(z.voters), func(id string) bool { return !z.backed(z.live(id)) })
}

func (z *zen2) elect() bool {
	candidates := z.candidates()
	if !z.electing {
		z.since = z.c.now
	}
	if z.electing = len(candidates) > 0; !z.electing || !z.c.due(z.since+zen2ElectionTime) {
		return false
	}
	z.leader, z.electing = candidates[z.c.random.IntN(len(candidates))], false
	z.c.note(z.live(z.leader).name, " leads")
	return true
}

// reconfigure picks an odd number of voters, and never goes below three while three are left that are not excluded.
func (z *zen2) reconfigure() {
	var ids []string
	for _, l := range z.listed {
		if at := slices.Index(z.voters, placeholder+l.name); at >= 0 && l.voter && !slices.Contains(z.voters, l.id) {
			z.voters[at] = l.id
		}
		if l.voter && !slices.Contains(z.excluded, l.id) {
			ids = append(ids, l.id)
		}
	}
	live, sitting := len(ids), 0
	for _, id := range z.voters {
		if !slices.Contains(z.excluded, id) {
			if sitting++; z.find(id) == nil {
				ids = append(ids, id)
			}
		}
	}
	size := max(live-1+live%2, 1)
	if sitting >= 3 {
		size = max(size, 3)
	}
	rank := func(id string) int {
		return slices.Index([]bool{id == z.leader, z.find(id) != nil && slices.Contains(z.voters, id), z.find(id) != nil, true}, true)
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) })
	if ids = ids[:min(size, len(ids))]; !carries(ids, z.follows) {
		return
	}
	if z.voters = ids; !slices.Contains(ids, z.leader) {
		z.leader = ids[slices.IndexFunc(ids, z.follows)]
		z.c.note(z.live(z.leader).name, " leads")
	}
}

// force is unsafe-bootstrap on the first node, and detach-cluster on the others.
func (z *zen2) force(kept []*node) {
	z.refound(kept)
	z.voters, z.excluded, z.draining = []string{kept[0].disk.memberID}, nil, nil
}

func (z *zen2) write(int) bool {
	acknowledged := z.leader != "" && z.shards.write(z.layout(), z.follows)
	z.settle()
	return acknowledged
}

func (z *zen2) quorum() bool {
	return slices.ContainsFunc(z.voters, func(id string) bool { return z.backed(z.live(id)) })
}

func (z *zen2) viable(usable func(*disk) bool, unborn bool) bool {
	return carries(z.voters, func(id string) bool {
		n := z.c.holder(id)
		return n != nil && usable(n.disk) || unborn && strings.HasPrefix(id, placeholder)
	})
}

func (z *zen2) tooSmall() bool { return len(z.voters) < 3 }

func (z *zen2) members() []membership.Member {
	if z.uuid == "" {
		return nil
	}
	members := make([]membership.Member, 0, len(z.listed)+1)
	for _, l := range z.listed {
		members = append(members, z.member(l.id, l.name, l.role()))
	}
	for _, id := range z.voters {
		if z.find(id) == nil {
			members = append(members, z.member(id, "", membership.Voter))
		}
	}
	for i := range members {
		z.annotate(&members[i])
	}
	return members
}

func (z *zen2) annotate(m *membership.Member) {
	if m.Vote, m.Excluded = membership.VoteSpare, slices.Contains(z.excluded, m.ID); slices.Contains(z.voters, m.ID) {
		m.Vote = membership.VoteCounted
	}
	switch held := z.shards.heldBy(m.ID); {
	case !slices.Contains(z.draining, m.ID):
	case held && !z.shards.moving:
		m.Drain, m.Detail = membership.DrainStuck, "a shard of its cannot be moved"
	case z.shards.stranded(z.follows):
		m.Drain, m.Detail = membership.DrainStuck, "a shard has no primary, and this member may have its only copy"
	case held:
		m.Drain = membership.Draining
	default:
		m.Drain = membership.Drained
	}
}

func (z *zen2) observe(q *quorate.Query) (quorate.View, error) {
	// A node that has restarted and found no manager shows no cluster, just like a blank one.
	view, found, err := z.survey(q, func(n *node) bool { return n.proc.joined })
	if !found {
		return view, err
	}
	view.Authoritative = z.leader != "" && slices.Contains(q.Ask, z.live(z.leader).name) && z.c.answers(z.live(z.leader))
	for _, l := range z.listed {
		view.Nodes = append(view.Nodes, z.node(l, view.Authoritative))
	}
	missing := slices.Clone(q.Known)
	for _, id := range z.voters {
		peer := bootstrap.Peer{ID: id}
		if name, ok := strings.CutPrefix(id, placeholder); ok {
			peer.Name = name
		}
		missing = append(missing, peer)
	}
	z.addDropped(&view, missing)
	for i := range view.Nodes {
		m := &view.Nodes[i].Member
		if z.annotate(m); m.Vote == membership.VoteCounted {
			m.Role = membership.Voter
		}
		if !view.Authoritative {
			m.Drain = membership.NotDraining
		}
		m.LastCopy = z.c.config.Strict && z.shards.lacksReplica(m.ID)
	}
	gone := func(id string) bool { return !lists(&view, id) }
	view.Leftovers = slices.ContainsFunc(z.excluded, gone) || slices.ContainsFunc(z.draining, gone)
	if z.shards.moving || z.shards.stranded(z.follows) {
		view.Busy = "shards are not where they belong"
	}
	return view, nil
}

func (z *zen2) apply(step *membership.Step, v *quorate.View) error {
	add := func(ids []string) []string {
		if slices.Contains(ids, step.ID) {
			return ids
		}
		return append(ids, step.ID)
	}
	switch {
	case !v.Authoritative:
		return quorate.Refused(errors.New("the view shows no manager that could take the call"))
	case z.leader == "":
		return ErrHang
	case step.Op == membership.OpDrain:
		z.draining = add(z.draining)
	case step.Op == membership.OpUndrain:
		z.draining = slices.DeleteFunc(z.draining, func(id string) bool { return id == step.ID })
	case step.Op == membership.OpExclude:
		z.excluded = add(z.excluded)
	case step.Op == membership.OpClear:
		z.excluded, z.draining = nil, slices.DeleteFunc(z.draining, func(id string) bool { return !lists(v, id) })
	default:
		return noSuchStep(Zen2, step.Op)
	}
	return nil
}
