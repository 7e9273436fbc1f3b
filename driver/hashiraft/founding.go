package hashiraft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// found founds a cluster without a Store. The goal's first voter does so, once it has claimed every member's empty disk.
//
// A disk takes one claim only. So two founders whose goals share a member never both succeed; and a founder that is wiped
// just after its first write cannot found again, since the others still have its earlier claim.
func (f *flight) found(ctx context.Context, goal *membership.Goal) membership.Decision {
	var names, voters []string
	for _, s := range goal.Members {
		if names = append(names, s.Name); cmp.Or(s.Role, membership.Voter) == membership.Voter {
			voters = append(voters, s.Name)
		}
	}
	if slices.MinFunc(voters, membership.CompareNames) != f.node.name {
		return membership.Decision{RetryAfter: shortPause}
	}
	wait := func(reason membership.Reason, message string) membership.Decision {
		return membership.Decision{Verdict: membership.Wait, Reason: reason, Message: message, Margin: -1, RetryAfter: 2 * shortPause}
	}
	if len(voters) < f.Founders {
		return wait(membership.ReasonTooFewCandidates, fmt.Sprintf("the goal has %d voters, and founding needs %d.", len(voters), f.Founders))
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
