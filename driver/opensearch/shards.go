package opensearch

import (
	"errors"
	"fmt"
	"slices"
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

func (r *routing) check() error {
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

// trouble says why no node should be restarted now, or returns "". A replica that never had a node to go to, because
// every data node has that shard already, is not worth waiting for.
func (r *routing) trouble(dataNodes int) string {
	moving, missing := 0, 0
	assigned := map[shard]int{}
	for _, copies := range r.Nodes {
		for i := range copies {
			assigned[copies[i].shard()]++
			moving += count(copies[i].State == "INITIALIZING")
		}
	}
	for i := range r.Unassigned {
		c := &r.Unassigned[i]
		missing += count(c.Primary || c.Unassigned.Reason == "NODE_LEFT" || assigned[c.shard()] < dataNodes)
	}
	if moving+missing == 0 {
		return ""
	}
	return fmt.Sprintf("of the shards' copies, %d are unassigned and %d are recovering or moving", missing, moving)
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
