package fake

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// A Majority describes an engine of your own, whose rule set is [membership.Majority].
//
// The fake runs it on its model of Raft, and makes it as lax as such engines come. It bans no removed member, sets no limit on
// learners, and promotes one that is dead, or even gone. It refuses only a change at another version of the list than
// Step.ConfigVersion, and a new voter that would leave no majority connected.
type Majority struct {
	membership.Traits
	// ReusesIDs says that a member's ID follows from its name, so that its successor has the same.
	ReusesIDs bool
}

// Engine returns the name that stands for the description in a [Config] or a scenario, such as "majority+learners".
func (m Majority) Engine() Engine {
	name := Engine("majority")
	for _, t := range m.traits() {
		if *t.isSet {
			name += "+" + t.word
		}
	}
	return name
}

type trait struct {
	word  Engine
	isSet *bool
}

func (m *Majority) traits() []trait {
	return []trait{{"learners", &m.Learners}, {"starts-first", &m.StartsFirst}, {"transfers", &m.Transfers},
		{"one-founder", &m.OneFounder}, {"reuses-ids", &m.ReusesIDs}}
}

// majorityNamed returns the description whose Engine that is, or nil.
func majorityNamed(name Engine) *Majority {
	m := &Majority{}
	traits := m.traits()
	for choice := range 1 << len(traits) {
		for i, t := range traits {
			*t.isSet = choice&(1<<i) != 0
		}
		if m.Engine() == name {
			return m
		}
	}
	return nil
}

// plain is the model of a [Majority]. Its log, its elections and its truth are those of raft.
type plain struct {
	*raft
	Majority
}

func newPlain(c *Cluster, m Majority) *plain {
	p := &plain{newRaft(c), m}
	p.forgives = true
	return p
}

// keepsLog reports whether the engine runs on the model of Raft.
func (c *Cluster) keepsLog() bool { return c.config.Engine != Zen2 && c.config.Engine != AIStore }

func (p *plain) rules() membership.Engine { return membership.Majority(string(p.Engine()), p.Traits) }

// idOf returns the ID of a new member. Unique sets it apart from the others of that name.
func (p *plain) idOf(name, unique string) uint64 {
	if p.ReusesIDs {
		return hash(name)
	}
	return hash(name + "\x00" + unique)
}

func (p *plain) boot(n *node, s *bootstrap.Settings) string {
	switch {
	case n.disk.memberID != "":
	case s.Action == bootstrap.Found:
		first := &roster{}
		for _, name := range s.Founders {
			first = first.with(EtcdMember{ID: p.idOf(name, s.Token), Name: name, PeerURL: PeerURL(name)})
		}
		self := first.at(PeerURL(n.name))
		if first.before = nil; self == nil {
			return "it is not among the founders"
		}
		p.format(n, self, hash(s.Token), &entry{index: uint64(len(first.seats)), term: 1, roster: first})
	case p.StartsFirst && !isListed(s):
		// It writes nothing until a leader has reached it.
		cluster, _ := strconv.ParseUint(s.ClusterID, 16, 64) // without one it waits for ever
		blank := &entry{roster: &roster{}}
		n.disk.raft = raftDisk{id: p.idOf(n.name, n.disk.stamp+n.disk.id), cluster: cluster, last: blank, commit: blank}
		n.proc.raft.readyAt = p.c.now + n.slow
	default:
		return p.join(n, s)
	}
	return ""
}

// isListed reports whether the settings are for a member that has an ID already, as a founder that starts late does.
func isListed(s *bootstrap.Settings) bool {
	return slices.ContainsFunc(s.Peers, func(p bootstrap.Peer) bool { return p.Name == s.Name && p.ID != "" })
}

// isBlank reports whether the node runs, and waits to be added.
func (n *node) isBlank() bool { return n != nil && n.runs() && n.disk.memberID == "" }

func (p *plain) observe(q *quorate.Query) (quorate.View, error) {
	members := *q
	members.Ask = slices.DeleteFunc(slices.Clone(q.Ask), func(name string) bool { return p.c.find(name).isBlank() })
	view, err := p.raft.observe(&members)
	if !view.Authoritative {
		return view, err
	}
	view.ConfigVersion, view.ListsNewcomers = strconv.Itoa(p.head.roster.version), p.StartsFirst
	for _, name := range q.Ask {
		if n := p.c.find(name); n.isBlank() && p.c.answers(n) && p.c.reachesLeader(n) {
			view.Newcomers = append(view.Newcomers, quorate.Node{Member: membership.Member{Name: name, ID: hex(n.disk.raft.id)}})
		}
	}
	return view, err
}

func (p *plain) apply(step *membership.Step, v *quorate.View) error {
	n, err := p.callee(step, v)
	if err == nil {
		err = p.carryOut(n, step, v)
	}
	if errors.Is(err, ErrHang) {
		return err
	}
	return quorate.Refused(err)
}

func (p *plain) carryOut(n *node, step *membership.Step, v *quorate.View) error {
	m := EtcdMember{Name: step.Member, PeerURL: PeerURL(step.Member)}
	id := step.ID
	if step.Op == membership.OpAdd {
		m.IsLearner, id = p.Learners, p.newcomersID(step.Member, v)
	}
	var err error
	if m.ID, err = strconv.ParseUint(id, 16, 64); err != nil {
		return ErrMemberNotFound
	}
	promotes := step.Op == membership.OpPromote && p.Learners
	switch {
	case step.Op == membership.OpTransfer && p.Transfers:
		return p.transfer(n, m.ID)
	case step.Op != membership.OpAdd && step.Op != membership.OpRemove && !promotes:
		return noSuchStep(p.Engine(), step.Op)
	}
	return p.reconfigure(n, 0, func(list *roster) (*roster, error) {
		if now := strconv.Itoa(list.version); cmp.Or(step.ConfigVersion, now) != now {
			return nil, errors.New("the list of members has changed since version " + step.ConfigVersion)
		}
		switch step.Op {
		case membership.OpAdd:
			return p.added(n, list, m)
		case membership.OpPromote:
			return withVoter(list, m), nil
		}
		return withoutBan(list, m.ID)
	})
}

func (p *plain) addLearner(n *node, name string, start func(bootstrap.Settings)) error {
	settings := func() bootstrap.Settings { return n.disk.raft.list(n.roster()).JoinSettings() }
	var view quorate.View
	if p.StartsFirst {
		start(settings())
		p.c.settle()
		p.c.Advance(bootTime)
		view.Newcomers = []quorate.Node{{Member: membership.Member{Name: name, ID: hex(p.c.find(name).disk.raft.id)}}}
	}
	err := p.carryOut(n, &membership.Step{Op: membership.OpAdd, Member: name}, &view)
	if err == nil && !p.StartsFirst {
		start(settings())
	}
	return err
}

func (p *plain) newcomersID(name string, v *quorate.View) string {
	if !p.StartsFirst {
		return hex(p.idOf(name, p.c.newID("")))
	}
	if at := slices.IndexFunc(v.Newcomers, func(n quorate.Node) bool { return n.Member.Name == name }); at >= 0 {
		return v.Newcomers[at].Member.ID
	}
	return ""
}

func (p *plain) added(n *node, list *roster, m EtcdMember) (*roster, error) {
	if list.seat(m.ID) != nil || list.at(m.PeerURL) != nil {
		return nil, ErrMemberExist
	}
	next := list.with(m)
	connected := next.count(func(s *seat) bool {
		o := p.c.find(nameAt(s.PeerURL))
		return n.reaches(o) && o.disk.raft.id == s.ID && o.proc.raft.readyAt <= p.c.now
	})
	if !m.IsLearner && connected < majority(len(next.majority())) {
		return nil, ErrUnhealthy
	}
	// All that is known of the ID is about a predecessor.
	p.ran = slices.DeleteFunc(p.ran, func(id uint64) bool { return id == m.ID })
	delete(n.proc.raft.leader.proc.raft.match, m.ID)
	return next, nil
}

func withVoter(list *roster, m EtcdMember) *roster {
	if s := list.seat(m.ID); s != nil {
		m = s.EtcdMember
	}
	m.IsLearner = false
	return list.with(m)
}

func withoutBan(list *roster, id uint64) (*roster, error) {
	if list.seat(id) == nil {
		return nil, ErrMemberNotFound
	}
	next := list.without(id)
	next.removed = list.removed
	return next, nil
}

// cannotGrow reports whether the cluster has one voter, and an engine that could add a second only by losing quorum.
func (c *Cluster) cannotGrow() bool {
	p, isPlain := c.engine.(*plain)
	return isPlain && !p.Learners && !p.StartsFirst && p.formed() && len(p.head.roster.majority()) == 1
}
