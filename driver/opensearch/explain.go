package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/internal/httpcall"
)

// An explanation is the manager's account of why one copy of a shard is where it is.
type explanation struct {
	State               string         `json:"current_state"`
	CanRemain           string         `json:"can_remain_on_current_node"`
	CanMove             string         `json:"can_move_to_other_node"`
	MoveExplanation     string         `json:"move_explanation"`
	CanAllocate         string         `json:"can_allocate"`
	AllocateExplanation string         `json:"allocate_explanation"`
	Nodes               []nodeDecision `json:"node_allocation_decisions"`
}

// A nodeDecision says what keeps the copy off one node.
type nodeDecision struct {
	Name     string    `json:"node_name"`
	Deciders []decider `json:"deciders"`
}

type decider struct {
	Decider     string `json:"decider"`
	Decision    string `json:"decision"`
	Explanation string `json:"explanation"`
}

// neverRelents reports whether the decider says no for a reason that time does not change. A full disk may be emptied, and
// allocation that is turned off is meant to be turned on again.
func (d decider) neverRelents() bool {
	lasting := []string{"node_version", "index_version", "filter", "data_tier", "awareness", "same_shard"}
	return d.Decision == "NO" && slices.Contains(lasting, d.Decider)
}

// hasNoPlace reports whether the copy is unassigned, and no wait would let any of the nodes take it.
func (x *explanation) hasNoPlace() bool {
	mayTakeIt := func(n nodeDecision) bool { return !slices.ContainsFunc(n.Deciders, decider.neverRelents) }
	return x.CanAllocate == "no" && len(x.Nodes) > 0 && !slices.ContainsFunc(x.Nodes, mayTakeIt)
}

func (x explanation) Check() error {
	if x.State == "" {
		return errors.New("it does not give the shard's state")
	}
	return nil
}

// objections quotes each decider that said no, once.
func (x *explanation) objections() string {
	var text strings.Builder
	quoted := map[string]bool{}
	for _, node := range x.Nodes {
		for _, d := range node.Deciders {
			if d.Decision == "NO" && !quoted[d.Decider] {
				quoted[d.Decider] = true
				fmt.Fprintf(&text, "; on %s, %s: %s", node.Name, d.Decider, d.Explanation)
			}
		}
	}
	return text.String()
}

func explain(ctx context.Context, e httpcall.Endpoint, c *shardCopy, nodeID string) (explanation, error) {
	body, err := json.Marshal(struct {
		Index   string `json:"index"`
		Shard   int    `json:"shard"`
		Primary bool   `json:"primary"`
		Node    string `json:"current_node,omitempty"`
	}{c.Index, c.Shard, c.Primary, nodeID})
	if err != nil {
		return explanation{}, err
	}
	return httpcall.Fetch[explanation](ctx, e, httpcall.Request{Method: http.MethodPost, Path: "/_cluster/allocation/explain", Body: body, Limit: httpcall.Large})
}
