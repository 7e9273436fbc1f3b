package opensearch

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/quorate-go/quorate/internal/httpcall"
)

const (
	// noUUID is shown by a blank node, and equally by one with all its data that has yet to find a manager.
	noUUID = "_na_"
	// absent fills the half of a voting exclusion that the manager could not look up.
	absent = "_absent_"
	// placeholder, before a name, holds the vote of a founder that has yet to join.
	placeholder = "{bootstrap-placeholder}-"
	// notRecovered is the block under which a state shows no indices, whatever the disks hold.
	notRecovered = "1"
)

// The parts of a node's own copy of the cluster state. "master_node" is the one spelling that all versions take.
//
// A node renders the metadata of every index, mappings and all, before it applies filter_path. So the calls that ask for
// metadata name a pattern that matches no index; and since that would hide the shards too, they have a call of their own.
const (
	stateFields = "/quorate-no-such-index*?local=true&filter_path=cluster_uuid,version,master_node,blocks.global," +
		"metadata.cluster_uuid_committed,metadata.cluster_coordination"

	briefState = "/_cluster/state/version,master_node,blocks,metadata" + stateFields
	withNodes  = "/_cluster/state/version,master_node,blocks,metadata,nodes" + stateFields + ",nodes.*.name,nodes.*.transport_address"
	shardState = "/_cluster/state/master_node,blocks,routing_nodes?local=true&filter_path=cluster_uuid,master_node,blocks.global,routing_nodes"
)

// A heading is the part of the state that each of those calls has.
type heading struct {
	UUID    string `json:"cluster_uuid"`
	Manager string `json:"master_node"`
	Blocks  struct {
		Global map[string]struct{} `json:"global"`
	} `json:"blocks"`
}

// recovered reports whether the manager has read the state from disk.
func (h *heading) recovered() bool {
	_, hidden := h.Blocks.Global[notRecovered]
	return !hidden
}

// A state is one node's copy of the cluster state.
type state struct {
	heading
	Version  int64 `json:"version"`
	Metadata struct {
		UUIDCommitted bool          `json:"cluster_uuid_committed"`
		Coordination  *coordination `json:"cluster_coordination"`
	} `json:"metadata"`
	Nodes map[string]listing `json:"nodes"`
}

type coordination struct {
	Term       uint64      `json:"term"`
	Committed  []string    `json:"last_committed_config"`
	Accepted   []string    `json:"last_accepted_config"`
	Exclusions []exclusion `json:"voting_config_exclusions"`
}

type exclusion struct {
	ID   string `json:"node_id"`
	Name string `json:"node_name"`
}

type listing struct {
	Name      string `json:"name"`
	Transport string `json:"transport_address"`
}

func readState(ctx context.Context, e httpcall.Endpoint, path string) (*state, error) {
	s, err := httpcall.Fetch[state](ctx, e, httpcall.Request{Method: http.MethodGet, Path: path, Limit: httpcall.Large})
	if err != nil {
		return nil, err
	}
	return &s, nil
}

func (s state) Check() error {
	c := s.Metadata.Coordination
	_, nameless := s.Nodes[""]
	switch {
	case s.UUID == "" || c == nil || c.Committed == nil || c.Accepted == nil || c.Exclusions == nil:
		return errors.New("it lacks the cluster's UUID or its voting configuration")
	case nameless || slices.Contains(c.Committed, ""):
		return errors.New("it has a node without an ID")
	}
	return nil
}

// clusterID returns the cluster that the node is bound to, or "" if it does not say. With an index pattern the
// reply never calls the UUID committed; but a state that has been recovered was published by a quorum, UUID and all.
func (s *state) clusterID() string {
	if committed := s.Metadata.UUIDCommitted || s.recovered(); s.UUID == noUUID || !committed {
		return ""
	}
	return s.UUID
}

func (s *state) term() uint64 { return s.Metadata.Coordination.Term }

func (s *state) votes(id string) bool { return slices.Contains(s.Metadata.Coordination.Committed, id) }

// settled reports whether the state has a manager, has been read from disk, and has one voting configuration.
func (s *state) settled() bool {
	c := s.Metadata.Coordination
	return s.Manager != "" && s.recovered() && s.clusterID() != "" &&
		slices.Equal(slices.Sorted(slices.Values(c.Committed)), slices.Sorted(slices.Values(c.Accepted)))
}

// excludes reports whether an exclusion applies to the node. One by name does nothing to a node that is not listed.
func (s *state) excludes(id string) bool {
	node, listed := s.Nodes[id]
	return slices.ContainsFunc(s.Metadata.Coordination.Exclusions, func(x exclusion) bool {
		return x.ID == id || listed && x.ID == absent && x.Name == node.Name
	})
}
