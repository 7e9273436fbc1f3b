package opensearch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// judgeDrains sets the Drain of each node that has a mark of ours.
func (s *survey) judgeDrains(ctx context.Context, nodes []quorate.Node) {
	var marked []*quorate.Node
	for _, m := range s.filter.marks() {
		// Someone may have taken the name out, or the node come back under another. Then it has to be drained again.
		node := find(nodes, m.id)
		if node != nil && !slices.Contains(marked, node) && (node.Dropped || m.name == node.Member.Name && slices.Contains(s.filter.persistent, m.name)) {
			marked = append(marked, node)
		}
	}
	httpcall.Each(marked, func(node *quorate.Node) {
		drain, detail := s.judgeDrain(ctx, node)
		node.Member.Drain, node.Member.Detail = drain, cmp.Or(detail, node.Member.Detail)
	})
}

// judgeDrain says Drained only if the node has no shard, can be given none, and every shard has a primary elsewhere.
// A drain that cannot finish looks like any other, so the manager is asked about one shard that has not moved.
func (s *survey) judgeDrain(ctx context.Context, node *quorate.Node) (membership.Drain, string) {
	id, r := node.Member.ID, s.routing
	if !node.Dropped && s.filter.masked && !slices.Contains(s.filter.transient, node.Member.Name) {
		return membership.DrainStuck, "a transient value of " + filterKey + " masks the persistent one; set it to null"
	}
	var doubtful *shardCopy
	switch {
	case len(r.Nodes[id]) > 0:
		doubtful = r.idle(id)
	case r.orphan() != nil:
		doubtful, id = r.orphan(), ""
	case !r.recovering() && (!node.Dropped || s.primariesAnswer()):
		return membership.Drained, ""
	}
	if doubtful == nil {
		return membership.Draining, ""
	}
	x, err := explain(ctx, patient(s.source.endpoint), doubtful, id)
	switch {
	case err != nil:
		return membership.Draining, err.Error()
	case x.CanRemain == "yes" && len(s.filter.siblings) > 0:
		return membership.DrainInterrupted, "an edit of another key under " + excludePrefix + "* has switched ours off"
	case x.CanRemain == "no" && x.CanMove == "no":
		return membership.DrainStuck, httpcall.Brief(fmt.Sprintf("shard %s: %s%s", doubtful.shard(), x.MoveExplanation, x.objections()))
	case id == "" && (x.CanAllocate == "no" || x.CanAllocate == "no_valid_shard_copy"):
		return membership.DrainStuck, httpcall.Brief(fmt.Sprintf("shard %s has no primary, and this member may have its only copy: %s%s",
			doubtful.shard(), x.AllocateExplanation, x.objections()))
	}
	return membership.Draining, ""
}

// primariesAnswer reports whether every primary is on a node that answered. Of two nodes that die together, the manager
// may drop one half a minute before the other, and until then shows the second as a home for the shards of the first.
func (s *survey) primariesAnswer() bool {
	for id, copies := range s.routing.Nodes {
		if !s.byID[id].follows(s.state) && slices.ContainsFunc(copies, func(c shardCopy) bool { return c.Primary }) {
			return false
		}
	}
	return true
}
