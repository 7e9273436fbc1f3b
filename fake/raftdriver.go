package fake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// observe learns what package driver/etcd does: each member's status and whether it serves a linearizable read, and,
// if none does, what the peer URLs say.
func (r *raft) observe(q *quorate.Query) (quorate.View, error) {
	view := quorate.View{MaxLearners: r.c.config.MaxLearners, Identities: make(map[string]string, len(q.Ask))}
	var source, fallback *node
	for _, name := range q.Ask {
		n := r.c.find(name)
		if !r.c.answers(n) {
			continue
		}
		view.Identities[name] = n.disk.clusterID
		if q.ClusterID != "" && n.disk.clusterID != q.ClusterID {
			continue
		}
		if fallback == nil {
			fallback = n
		}
		if source == nil && n.current() && n.roster().votes(n.disk.raft.id) {
			source = n
		}
	}
	if view.Authoritative = source != nil; source == nil {
		source = fallback
	}
	if r.c.expired && len(view.Identities) > 0 {
		view.BadCertificate = "x509: certificate has expired"
	}
	if len(view.Identities) == 0 {
		return view, r.c.silence(q)
	}
	if source == nil {
		return view, nil
	}
	view.ClusterID, view.Nodes, view.Alarms = source.disk.clusterID, make([]quorate.Node, len(source.roster().seats)), r.c.Alarms()
	for i := range view.Nodes {
		s, node := &source.roster().seats[i], &view.Nodes[i]
		r.probe(q, s, view.Authoritative, node)
		if r.c.config.Strict && view.Authoritative {
			r.testify(&node.Member, s.ID, source.proc.raft.leader)
		}
	}
	if !slices.ContainsFunc(view.Nodes, func(n quorate.Node) bool { return n.Member.Health != membership.Up }) {
		view.BadCertificate = "" // the driver looks only when something is wrong
	}
	return view, nil
}

func (r *raft) probe(q *quorate.Query, s *seat, authoritative bool, to *quorate.Node) {
	m, name := &to.Member, nameAt(s.PeerURL)
	to.Address, to.Started = s.PeerURL, s.ClientURL != ""
	m.Name, m.ID, m.Role = s.Name, s.hex, s.role()
	known := slices.ContainsFunc(q.Known, func(p bootstrap.Peer) bool { return p.Name == name })
	if known {
		m.Name = name
	}
	if authoritative {
		m.Health = membership.Down
	}
	if !slices.Contains(q.Ask, m.Name) && (known || !authoritative || !to.Started) {
		return
	}
	to.Endpoint = m.Name
	n, err := r.serving(m.Name)
	if err == nil && n.disk.memberID == s.hex {
		to.Term, to.Index = n.disk.raft.term, n.disk.raft.commit.index
	}
	switch {
	case err != nil:
		m.Detail = err.Error()
	case n.disk.memberID != s.hex:
		m.Detail = "another member answers at its endpoint"
	case n.current() && authoritative:
		m.Health, m.Leader = membership.Up, n.leads()
	case !s.IsLearner && n.proc.raft.lead == 0 && authoritative:
		m.Detail = "it is cut off from the leader"
	default:
		m.Health, m.Progress = membership.Lagging, n.disk.applied()
	}
}

// callee returns the voter that a driver would send the step to.
func (r *raft) callee(step *membership.Step, v *quorate.View) (*node, error) {
	to := ""
	for i := range v.Nodes {
		m := &v.Nodes[i].Member
		removed := step.Op == membership.OpRemove && m.ID == step.ID
		if m.Role == membership.Voter && m.Health == membership.Up && !removed && (m.Leader || to == "") {
			to = v.Nodes[i].Endpoint
		}
	}
	if to == "" || !v.Authoritative {
		return nil, errors.New("the view shows no voter that could take the call")
	}
	n, err := r.serving(to)
	if err == nil && !n.roster().votes(n.disk.raft.id) {
		err = ErrNotSupportedForLearner
	}
	return n, err
}

// serving returns the node of that name if it answers clients.
func (r *raft) serving(name string) (*node, error) {
	switch n := r.c.find(name); {
	case n == nil || !n.runs():
		return nil, ErrConnectionRefused
	case !r.c.answers(n) || !n.proc.raft.serving:
		return nil, ErrHang
	default:
		return n, nil
	}
}

func (r *raft) apply(step *membership.Step, v *quorate.View) error {
	n, err := r.callee(step, v)
	id, bad := strconv.ParseUint(step.ID, 16, 64)
	switch {
	case err != nil:
	case step.Op == membership.OpAdd:
		err = r.add(n, cmp.Or(step.Address, PeerURL(step.Member)), true)
	case bad != nil:
		err = fmt.Errorf("%q is not an etcd member ID", step.ID)
	case step.Op == membership.OpPromote:
		err = r.promote(n, id)
	case step.Op == membership.OpRemove:
		err = r.remove(n, id)
	case step.Op == membership.OpReaddress:
		if o := r.c.holder(step.ID); r.c.answers(o) && o.current() && o.address() != step.Address {
			return quorate.Refused(errors.New(o.name + " does not listen at " + step.Address))
		}
		err = r.update(n, id, step.Address)
	case step.Op == membership.OpTransfer:
		err = r.transfer(n, id)
	default:
		return noSuchStep(Etcd, step.Op)
	}
	if errors.Is(err, ErrHang) {
		return err
	}
	return quorate.Refused(err)
}
