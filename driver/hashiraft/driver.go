package hashiraft

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// A Driver is a [quorate.Driver] for a cluster of [Node]s. It keeps no state, and only URL is required.
type Driver struct {
	// URL returns where the node of that name is served.
	URL func(name string) string
	// Client may be nil. It is the place for TLS and credentials.
	Client *http.Client
	// Timeout bounds each question to a node, and is one second by default.
	Timeout time.Duration
}

var _ quorate.Driver = Driver{}

// Engine returns the rule set of hashicorp/raft.
func (Driver) Engine() membership.Engine {
	e := membership.Majority("hashiraft", membership.Traits{Learners: true, StartsFirst: true, Transfers: true, OneFounder: true})
	e.ListsAddresses = true
	return e
}

// Handles implements [quorate.OptIn]: a slot's Address may change.
func (Driver) Handles(op membership.Op) bool { return op == membership.OpReaddress }

// Apply sends the step to the leader, which refuses it unless the list is still at Step.ConfigVersion.
func (d Driver) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	leader := find(v.Nodes, func(n quorate.Node) bool { return n.Member.Leader })
	version, err := strconv.ParseUint(step.ConfigVersion, 10, 64)
	switch {
	case leader == nil:
		return quorate.Refused(errors.New("the view shows no leader"))
	case err != nil:
		return quorate.Refused(fmt.Errorf("the step needs the view's ConfigVersion, and has %q", step.ConfigVersion))
	}
	candidates := v.Nodes
	if step.Op == membership.OpAdd {
		candidates = v.Newcomers
	}
	target := find(candidates, func(n quorate.Node) bool { return n.Member.ID == cmp.Or(step.ID, step.Member) })
	if target == nil {
		return quorate.Refused(fmt.Errorf("the view has nobody to %v", step))
	}
	req := request{Op: step.Op, Cluster: v.ClusterID, Member: target.Member.ID, Address: target.Address, Version: version}
	switch step.Op {
	case membership.OpReaddress:
		req.Address = step.Address
	case membership.OpAdd:
		req.Address = cmp.Or(step.Address, req.Address)
		if taken := find(v.Nodes, func(n quorate.Node) bool { return n.Address == req.Address }); taken != nil {
			return quorate.Refused(fmt.Errorf("%s is still listed under %s", taken.Member.ID, taken.Address))
		}
		if _, err := d.call(ctx, step.Member, request{Op: opAdmit, Cluster: v.ClusterID, Stamp: target.Member.Disk}, d.timeout()); err != nil {
			return quorate.Refused(err) // that alone changes no membership
		}
	default:
	}
	_, err = d.call(ctx, leader.Member.ID, req, longestWait)
	if httpcall.Rejected(err) {
		return quorate.Refused(err)
	}
	return err
}

func find(nodes []quorate.Node, matches func(quorate.Node) bool) *quorate.Node {
	if at := slices.IndexFunc(nodes, matches); at >= 0 {
		return &nodes[at]
	}
	return nil
}

func (d Driver) timeout() time.Duration { return cmp.Or(d.Timeout, time.Second) }

func (d Driver) validate() error {
	if d.URL == nil || d.Timeout < 0 {
		return errors.New("hashiraft: the Driver needs a URL, and a Timeout that is not negative")
	}
	return nil
}

func (d Driver) call(ctx context.Context, name string, req request, timeout time.Duration) (*status, error) {
	body, err := json.Marshal(req)
	if err = cmp.Or(d.validate(), err); err != nil {
		return nil, err
	}
	node := httpcall.Endpoint{URL: d.URL(name), Do: httpcall.Direct(d.Client).Do, Timeout: timeout}
	s, err := httpcall.Fetch[*status](ctx, node, httpcall.Request{Method: http.MethodPost, Body: body})
	if err == nil && s.Name != name {
		return nil, fmt.Errorf("%s answers at the URL of %s", s.Name, name)
	}
	return s, err
}
