package hashiraft

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/raft"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// A request is one call to a node. Every reply of 200 is the node's status, and 409 says that nothing was done.
type request struct {
	Op membership.Op `json:"op"`
	// Wait bounds how long the node waits before it gives its status, and Commit is the index that it waits for.
	Wait   time.Duration `json:"wait,omitempty"`
	Commit uint64        `json:"commit,omitempty"`

	Cluster string `json:"cluster,omitempty"`
	Stamp   string `json:"stamp,omitempty"`
	Member  string `json:"member,omitempty"`
	Address string `json:"address,omitempty"`
	Version uint64 `json:"version,omitempty"`
}

// The requests besides the steps.
const (
	opStatus membership.Op = "status"
	opAdmit  membership.Op = "admit"
	opClaim  membership.Op = "claim"
)

const (
	largestRequest = 8 << 10
	longestWait    = 10 * time.Second
)

// ServeHTTP answers a [Driver].
func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req request
	if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
		http.Error(w, "this is for a hashiraft.Driver, which posts JSON", http.StatusBadRequest)
		return
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestRequest)).Decode(&req); err != nil {
		http.Error(w, "malformed request: "+err.Error(), http.StatusBadRequest)
		return
	}
	switch err := n.carryOut(&req); {
	case errors.As(err, new(*quorate.RefusedError)):
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		ctx, cancel := context.WithTimeout(r.Context(), min(req.Wait, longestWait))
		defer cancel()
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(n.status(ctx, req.Commit)) // the caller has gone
	}
}

func (n *Node) carryOut(req *request) error {
	switch {
	case req.Op == opStatus:
		return nil
	case req.Cluster == "":
		return quorate.Refused(errors.New("the request names no cluster"))
	case req.Op == opAdmit:
		return quorate.Refused(n.admit(req.Stamp, req.Cluster))
	case req.Op == opClaim:
		return quorate.Refused(n.claim(req.Cluster))
	}
	if err := n.mayChange(req); err != nil {
		return quorate.Refused(err)
	}
	defer n.forgetList()
	id, address := raft.ServerID(req.Member), raft.ServerAddress(req.Address)
	switch req.Op {
	case membership.OpAdd, membership.OpReaddress: // a voter keeps its vote
		return n.raft.AddNonvoter(id, address, req.Version, longestWait).Error()
	case membership.OpPromote:
		return n.raft.AddVoter(id, address, req.Version, longestWait).Error()
	case membership.OpRemove:
		return n.raft.RemoveServer(id, req.Version, longestWait).Error()
	case membership.OpTransfer:
		return n.raft.LeadershipTransferToServer(id, address).Error()
	}
	return quorate.Refused(fmt.Errorf("hashicorp/raft has no step %q", req.Op))
}

// mayChange makes the checks whose failure is certain to be a refusal. Raft compares the version again, atomically; but its errors
// do not tell a change that it has turned down from one that may yet commit.
func (n *Node) mayChange(req *request) error {
	n.mu.Lock()
	cluster := n.identity.Cluster
	n.mu.Unlock()
	if req.Cluster != cluster {
		return fmt.Errorf("%s is in the cluster %q, not in %q", n.name, cluster, req.Cluster)
	}
	l, err := n.currentList()
	if err == nil && l.index != req.Version {
		err = fmt.Errorf("the list of members is at version %d, and the step was decided on %d", l.index, req.Version)
	}
	return err
}
