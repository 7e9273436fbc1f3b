package hashiraft

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

func (f *flight) isTheFounder() bool {
	return len(f.Founders) > 0 && slices.MinFunc(f.Founders, membership.CompareNames) == f.node.name
}

// found founds a cluster without a Store. The first of the Founders does so, once it has claimed every member's empty disk.
//
// A disk takes one claim only. So two founders whose goals share a member never both succeed; and a founder that is wiped
// just after its first write cannot found again, since the others still have its earlier claim.
func (f *flight) found(ctx context.Context, goal *membership.Goal) membership.Decision {
	var names []string
	for _, s := range goal.Members {
		names = append(names, s.Name)
	}
	wait := func(reason membership.Reason, message string) membership.Decision {
		return membership.Decision{Verdict: membership.Wait, Reason: reason, Message: message, Margin: -1, RetryAfter: 2 * shortPause}
	}
	if at := slices.IndexFunc(f.Founders, func(name string) bool { return !slices.Contains(names, name) }); at >= 0 {
		return wait(membership.ReasonTooFewCandidates, "nothing is founded, since the goal lacks the founder "+f.Founders[at]+".")
	}
	slices.SortFunc(names, membership.CompareNames) // founders that claim in one order cannot block each other
	all := f.Driver.ask(ctx, names, 0)
	for _, name := range names {
		switch a := all[name]; {
		case a.err != nil:
			return wait(bootstrap.ReasonDisksUnknown, "nothing is founded while "+name+" may have data: "+a.err.Error()+".")
		case a.HasRun:
			return wait(bootstrap.ReasonClusterExists, name+" is in a cluster already, whose leader is to add "+f.node.name+".")
		}
	}
	if err := f.claimAndFound(ctx, names, all[f.node.name].Stamp); err != nil {
		return wait(bootstrap.ReasonFoundersLost, "the founding goes no further: "+err.Error()+".")
	}
	return wait(bootstrap.ReasonFounding, f.node.name+" has founded the cluster.")
}

// claimAndFound names the cluster after the founder's disk, so that it is the same at every try, and another after a wipe.
func (f *flight) claimAndFound(ctx context.Context, names []string, cluster string) error {
	for _, name := range names {
		if _, err := f.Driver.call(ctx, name, request{Op: opClaim, Cluster: cluster}, f.Driver.timeout()); err != nil {
			return err
		}
	}
	return f.node.found(cluster)
}

func (n *Node) claim(cluster string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	id := n.identity
	if n.hasRun() || cmp.Or(id.Cluster, id.Claim, cluster) != cluster {
		return errors.New(n.name + " belongs to another founding. If that cluster is lost for good, empty every member's disk")
	}
	id.Claim = cluster
	return n.become(id)
}
