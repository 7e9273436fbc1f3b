package hashiraft

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// An answer is a node's status, or why there is none.
type answer struct {
	*status
	err error
}

// answers are by name.
type answers map[string]answer

// ask puts the question to all the names at once.
func (d Driver) ask(ctx context.Context, names []string, commit uint64) answers {
	all := make(answers, len(names))
	var mu sync.Mutex
	httpcall.Each(names, func(name string) {
		s, err := d.call(ctx, name, request{Op: opStatus, Commit: commit, Wait: d.timeout() / 2}, d.timeout())
		mu.Lock()
		defer mu.Unlock()
		all[name] = answer{s, err}
	})
	return all
}

// Observe asks every node for its status. The view is authoritative if a leader was confirmed by a quorum during the call.
func (d Driver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	if err := d.validate(); err != nil {
		return quorate.View{}, err
	}
	all := d.ask(ctx, q.Ask, 0)
	view := quorate.View{Identities: map[string]string{}, ListsNewcomers: true}
	source := all.best(q.ClusterID)
	if source != nil && source.Version != 0 {
		// Some may have answered before the leader did, and so seem to trail it, or even to be blank.
		maps.Copy(all, d.ask(ctx, all.worthAnotherLook(source, q), source.Commit))
		view.Authoritative, view.ConfigVersion = true, strconv.FormatUint(source.Version, 10)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		a := all[name]
		if a.err == nil && a.HasRun {
			view.Identities[name] = a.Cluster
		}
		if view.Authoritative && a.mayJoin(source) {
			m := membership.Member{Name: name, ID: name, Role: membership.None, Health: membership.Up, Disk: a.Stamp}
			view.Newcomers = append(view.Newcomers, quorate.Node{Member: m, Address: a.Address})
		}
	}
	if source == nil {
		return view, all.silence()
	}
	view.ClusterID = source.Cluster
	for _, l := range source.Members {
		view.Nodes = append(view.Nodes, describe(l, all[l.Name], source))
	}
	return view, nil
}

// best returns the status with the most trustworthy list of that cluster, or of any if none is named. It may be nil.
func (all answers) best(cluster string) *status {
	var best *status
	for _, name := range slices.Sorted(maps.Keys(all)) {
		a := all[name]
		hasList := a.err == nil && len(a.Members) > 0
		if hasList && (cluster == "" || a.Cluster == cluster) && (best == nil || a.outranks(best)) {
			best = a.status
		}
	}
	return best
}

func (s *status) outranks(o *status) bool {
	if confirmed := s.Version != 0; confirmed != (o.Version != 0) {
		return confirmed
	}
	return s.Term > o.Term || s.Term == o.Term && s.Last > o.Last
}

// worthAnotherLook returns the members that answered and do not seem up, and those that the query did not know of.
func (all answers) worthAnotherLook(leader *status, q quorate.Query) []string {
	var names []string
	for _, l := range leader.Members {
		a, asked := all[l.Name]
		unknown := !asked && !slices.ContainsFunc(q.Known, func(p bootstrap.Peer) bool { return p.Name == l.Name })
		trails := asked && a.err == nil && !a.keepsUpWith(leader)
		if unknown || trails && (l.Heard || a.Cluster == "") {
			names = append(names, l.Name)
		}
	}
	return names
}

// silence returns the causes, if nobody has answered.
func (all answers) silence() error {
	var causes []error
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name].err == nil {
			return nil
		}
		causes = append(causes, all[name].err)
	}
	return errors.Join(causes...)
}

// mayJoin reports whether the node is not a member, and has no other cluster's data. One that was removed may come back on its
// own disk, since raft bans nobody.
func (a answer) mayJoin(leader *status) bool {
	if a.err != nil || a.HasRun && a.Cluster != leader.Cluster {
		return false
	}
	return !slices.ContainsFunc(leader.Members, func(l listed) bool { return l.Name == a.Name })
}

func (s *status) keepsUpWith(leader *status) bool {
	follows := s.Cluster == leader.Cluster && s.Leader == leader.Name && s.Term == leader.Term
	return follows && s.Commit >= leader.Commit
}

// describe joins what the source of the list says of a member with its own answer, which is zero if it was not asked.
func describe(l listed, a answer, source *status) quorate.Node {
	node := quorate.Node{Member: membership.Member{Name: l.Name, ID: l.Name, Role: membership.Learner}, Address: l.Address, Started: l.Votes}
	m, authoritative := &node.Member, source.Version != 0
	if l.Votes {
		m.Role = membership.Voter
	}
	ours := a.status != nil && a.Cluster == source.Cluster
	switch {
	case a.err != nil:
		m.Detail = a.err.Error()
	case ours:
		node.Term, node.Index, node.Started = a.LastTerm, a.Last, node.Started || a.HasRun
		if m.Health = membership.Lagging; mayHaveMoved(l.Address, a.Address) {
			m.HostAddress = a.Address
		}
	case a.status != nil:
		m.Detail, m.Wiped = "it has another disk, which is not this cluster's", authoritative && !a.HasRun
	}
	if authoritative {
		addLeadersWord(m, l, a, source)
	}
	return node
}

// mayHaveMoved leaves out a member that is listed under a DNS name and tells an IP address, as raft's TCP transport always does.
func mayHaveMoved(listed, told string) bool {
	_, listedByName := netip.ParseAddrPort(listed)
	_, toldByName := netip.ParseAddrPort(told)
	return listed != told && (listedByName == nil || toldByName != nil)
}

func addLeadersWord(m *membership.Member, l listed, a answer, leader *status) {
	answersAsMember := m.Health == membership.Lagging
	switch {
	case !answersAsMember && l.Heard && a.status == nil:
		m.Health, m.Witness = membership.Down, membership.Heard
	case !answersAsMember:
		m.Health, m.Witness = membership.Down, membership.Unheard
	case l.Heard && a.keepsUpWith(leader):
		m.Health, m.Leader = membership.Up, l.Name == leader.Name
	case l.Heard:
		m.Progress, m.Snapshot = max(a.Commit, 1), membership.Snapshot{Sending: l.Sending, Failures: l.Failures, Heard: l.Answers}
	case m.HostAddress != "":
		m.Detail = "it listens at " + a.Address + ", and is listed under " + l.Address
	default:
		m.Health, m.Witness, m.Detail = membership.Down, membership.Unheard, "it is cut off from the leader"
	}
}
