package etcd

import (
	"context"
	"maps"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// Recall implements [quorate.Recaller], by a probe of the leader alone. It recalls only good news: it reports false if there is an
// alarm, or if a member that is still listed was not up or has changed.
func (d *Driver) Recall(ctx context.Context, q quorate.Query, recent quorate.View) (quorate.View, bool) {
	if len(recent.Alarms) > 0 || recent.BadCertificate != "" {
		return quorate.View{}, false
	}
	leader := d.askLeaderAgain(ctx, &recent)
	if leader == nil || len(leader.status.Errors) > 0 {
		return quorate.View{}, false
	}
	view := recent
	view.Nodes = nil
	for i := range leader.list {
		now, _ := d.listedNode(&q, &leader.list[i])
		node, ok := recallNode(now, recent.Nodes)
		if !ok {
			return quorate.View{}, false
		}
		view.Nodes = append(view.Nodes, node)
	}
	view.Identities = maps.Clone(recent.Identities)
	maps.DeleteFunc(view.Identities, func(name, _ string) bool { return !slices.Contains(q.Ask, name) })
	return view, true
}

// askLeaderAgain probes the leader of a view. It returns nil unless that member has quorum, and has led ever since.
func (d *Driver) askLeaderAgain(ctx context.Context, recent *quorate.View) *probe {
	at := slices.IndexFunc(recent.Nodes, func(n quorate.Node) bool { return n.Member.Leader && n.Member.Health == membership.Up })
	if at < 0 {
		return nil
	}
	was := &recent.Nodes[at]
	p := &probe{name: was.Member.Name, endpoint: was.Endpoint}
	if d.askThroughClient(ctx, p); !p.leads() {
		return nil
	}
	isSameMember := p.clusterID == recent.ClusterID && hex(p.status.Header.MemberId) == was.Member.ID
	if !isSameMember || p.status.RaftTerm != was.Term {
		return nil
	}
	return p
}

// recallNode adds health to a node that has only what the list says of it.
func recallNode(now quorate.Node, recent []quorate.Node) (quorate.Node, bool) {
	at := slices.IndexFunc(recent, func(n quorate.Node) bool { return n.Member.ID == now.Member.ID })
	if at < 0 {
		now.Member.Health = membership.Down // a member serves nobody before it is listed as started
		return now, !now.Started && now.Member.Role == membership.Learner
	}
	was := recent[at]
	return was, was.Member.Health == membership.Up && was.Member.Role == now.Member.Role && was.Address == now.Address
}
