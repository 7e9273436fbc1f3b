package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/quorate-go/quorate/internal/httpcall"
)

// A routing says where each copy of each shard is. A copy that is being moved is on both of its nodes.
type routing struct {
	Unassigned []shardCopy            `json:"unassigned"`
	Nodes      map[string][]shardCopy `json:"nodes"`
}

type shardCopy struct {
	Index   string `json:"index"`
	Shard   int    `json:"shard"`
	Primary bool   `json:"primary"`
	State   string `json:"state"`
	Source  struct {
		Type string `json:"type"`
	} `json:"recovery_source"`
	Unassigned struct {
		Reason string `json:"reason"`
	} `json:"unassigned_info"`
}

type shard struct {
	index  string
	number int
}

func (c *shardCopy) shard() shard { return shard{c.Index, c.Shard} }
func (c *shardCopy) still() bool  { return c.State == "STARTED" }

func (s shard) String() string { return fmt.Sprintf("[%s][%d]", s.index, s.number) }

type routingState struct {
	heading
	Routing *routing `json:"routing_nodes"`
}

// readRouting returns nil if the manager's state has since ceased to be like that one, and may be hiding the shards.
func readRouting(ctx context.Context, manager httpcall.Endpoint, earlier *state) (*routing, error) {
	s, err := httpcall.Fetch[routingState](ctx, manager, httpcall.Request{Method: http.MethodGet, Path: shardState, Limit: httpcall.Large})
	if sameReign := s.UUID == earlier.UUID && s.Manager == earlier.Manager; !sameReign || !s.recovered() {
		return nil, err
	}
	return s.Routing, nil
}

func (s routingState) Check() error {
	r := s.Routing
	if r == nil {
		return errors.New("it lacks its shards")
	}
	if r.Unassigned == nil || r.Nodes == nil {
		return errors.New("its list of shards is partial")
	}
	partial := func(c shardCopy) bool { return c.Index == "" || c.State == "" }
	for _, copies := range r.Nodes {
		if slices.ContainsFunc(copies, partial) {
			return errors.New("it has a shard without an index or a state")
		}
	}
	if slices.ContainsFunc(r.Unassigned, partial) {
		return errors.New("it has a shard without an index or a state")
	}
	return nil
}

// holders returns the IDs of the nodes that have a copy of each shard, and counts the copies that are on their way.
func (r *routing) holders() (_ map[shard][]string, moving int) {
	holders := map[shard][]string{}
	for id, copies := range r.Nodes {
		for i := range copies {
			holders[copies[i].shard()] = append(holders[copies[i].shard()], id)
			moving += count(copies[i].State == "INITIALIZING")
		}
	}
	return holders, moving
}

// orphan returns a primary that once had data and is now on no node. Its only copy may be on any disk, even that of a
// node that is dead or shows no shards.
func (r *routing) orphan() *shardCopy {
	for i := range r.Unassigned {
		if c := &r.Unassigned[i]; c.Primary && c.Source.Type != "EMPTY_STORE" {
			return c
		}
	}
	return nil
}

// recovering reports whether a primary is being read back from disk, which may yet fail.
func (r *routing) recovering() bool {
	for _, copies := range r.Nodes {
		if slices.ContainsFunc(copies, func(c shardCopy) bool { return c.Primary && c.Source.Type == "EXISTING_STORE" }) {
			return true
		}
	}
	return false
}

// idle returns a copy on the node whose shard is at rest everywhere, unless something is moving to or from the node.
func (r *routing) idle(id string) *shardCopy {
	own := r.Nodes[id]
	if slices.ContainsFunc(own, func(c shardCopy) bool { return !c.still() }) {
		return nil
	}
	restless := map[shard]bool{}
	for _, copies := range r.Nodes {
		for i := range copies {
			if !copies[i].still() {
				restless[copies[i].shard()] = true
			}
		}
	}
	if at := slices.IndexFunc(own, func(c shardCopy) bool { return !restless[c.shard()] }); at >= 0 {
		return &own[at]
	}
	return nil
}
