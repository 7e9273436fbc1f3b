package opensearch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/quorate-go/quorate"
)

// judgeShards says why no node should be restarted now, or returns "".
//
// A replica that no wait can place holds nothing up. During an upgrade an old node cannot take one from a new node, and
// only its own restart cures that. The node that has the last copy of such a shard is marked instead.
func (s *survey) judgeShards(ctx context.Context, nodes []quorate.Node) string {
	holders, moving := s.routing.holders()
	dataNodes, someHaveLeft := s.dataNodes(), slices.ContainsFunc(nodes, func(n quorate.Node) bool { return n.Dropped })
	var awaited, doubtful []*shardCopy
	for i := range s.routing.Unassigned {
		switch c := &s.routing.Unassigned[i]; {
		case c.Primary, c.Unassigned.Reason == "NODE_LEFT" && someHaveLeft:
			awaited = append(awaited, c)
		case c.Unassigned.Reason == "NODE_LEFT", len(holders[c.shard()]) < dataNodes:
			doubtful = append(doubtful, c)
		}
	}
	if moving > 0 || len(awaited) > 0 || !s.haveNoPlace(ctx, doubtful, holders) {
		return fmt.Sprintf("of the shards' copies, %d are unassigned and %d are recovering or moving", len(awaited)+len(doubtful), moving)
	}
	hasLastCopy := map[string]bool{}
	for i := range s.routing.Unassigned {
		if ids := holders[s.routing.Unassigned[i].shard()]; len(ids) == 1 {
			hasLastCopy[ids[0]] = true
		}
	}
	for i := range nodes {
		nodes[i].Member.LastCopy = hasLastCopy[nodes[i].Member.ID]
	}
	return ""
}

// dataNodes counts the listed nodes that could hold a shard, as far as we can tell.
func (s *survey) dataNodes() int {
	n := 0
	for id := range s.state.Nodes {
		n += count(s.byID[id] == nil || s.byID[id].self.holdsData())
	}
	return n
}

var errMayBePlaced = errors.New("a replica may yet be placed")

// haveNoPlace asks the manager whether no wait can place any of the replicas. It is false if that cannot be found out.
// The shards of one index that are on the same nodes have the same answer, so one is asked about for all.
func (s *survey) haveNoPlace(ctx context.Context, replicas []*shardCopy, holders map[shard][]string) bool {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	asked := map[[2]string]bool{}
	for _, c := range replicas {
		kind := [2]string{c.Index, strings.Join(slices.Sorted(slices.Values(holders[c.shard()])), ",")}
		if asked[kind] {
			continue
		}
		asked[kind] = true
		group.Go(func() error {
			x, err := explain(ctx, patient(s.source.endpoint), c, "")
			if err == nil && !x.hasNoPlace() {
				return errMayBePlaced
			}
			return err
		})
	}
	return group.Wait() == nil
}
