package aistore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// Apply implements [quorate.Driver]. It takes transfer, drain, undrain and remove.
//
// AIStore would accept the removal of its last target, so each step is checked against the primary's map once more.
func (d *Driver) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	if !slices.Contains([]membership.Op{membership.OpTransfer, membership.OpDrain, membership.OpUndrain, membership.OpRemove}, step.Op) {
		return quorate.Refused(fmt.Errorf("AIStore has no step %q", step.Op))
	}
	primary, m, err := d.receiver(ctx, &v)
	if err == nil {
		err = permits(&m, &step, &v)
	}
	if n, listed := m.node(step.ID); err == nil && listed && !n.isProxy() {
		err = needReadyPrimary(ctx, primary)
	}
	if err != nil {
		return quorate.Refused(err)
	}
	_, listed := m.node(step.ID)
	switch primary = patient(primary); step.Op {
	case membership.OpTransfer:
		return handOver(ctx, primary, step.ID)
	case membership.OpDrain:
		return outcome(act(ctx, primary, "start-maintenance", options{ID: step.ID}))
	case membership.OpUndrain:
		return outcome(act(ctx, primary, "stop-maintenance", options{ID: step.ID}))
	default:
		if !listed {
			return nil // it was dropped as dead, or this step has landed before
		}
		// Left to itself the node deletes its configuration files, which are the host's and may be shared.
		if err := act(ctx, primary, "decommission-node", options{ID: step.ID, KeepConfig: true}); httpcall.Status(err) != http.StatusNotFound {
			return outcome(err)
		}
		return nil
	}
}

// receiver returns the view's primary and its present map, if it is still that.
func (d *Driver) receiver(ctx context.Context, v *quorate.View) (httpcall.Endpoint, clusterMap, error) {
	at := slices.IndexFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.Leader })
	if at < 0 || !v.Authoritative {
		return httpcall.Endpoint{}, clusterMap{}, errors.New("the view shows no primary that could take the call")
	}
	e, err := d.caller.endpoint(v.Nodes[at].Endpoint)
	if err != nil {
		return e, clusterMap{}, err
	}
	m, err := readMap(ctx, e)
	if err == nil && (m.UUID != v.ClusterID || m.Primary.ID != v.Nodes[at].Member.ID) {
		err = errors.New("the primary has changed since the observation")
	}
	return e, m, err
}

func permits(m *clusterMap, step *membership.Step, v *quorate.View) error {
	n, listed := m.node(step.ID)
	leaves := step.Op == membership.OpDrain || step.Op == membership.OpRemove
	seenDead := slices.ContainsFunc(v.Nodes, func(o quorate.Node) bool {
		return o.Member.ID == step.ID && o.Member.Health != membership.Up && o.Member.Drain != membership.Drained
	})
	switch {
	case step.ID == "":
		return errors.New("the step has no ID")
	case !listed && step.Op == membership.OpRemove:
	case !listed:
		return fmt.Errorf("%s is not in the cluster map", step.ID)
	case step.Op == membership.OpTransfer && (!n.isProxy() || !n.active()):
		return fmt.Errorf("%s is not an active proxy", n.ID)
	case leaves && n.ID == m.Primary.ID:
		return fmt.Errorf("%s is the primary, and must hand over first", n.ID)
	case !leaves || n.isProxy():
	case !slices.ContainsFunc(m.nodes(), func(o node) bool { return !o.isProxy() && o.active() && o.ID != n.ID }):
		return fmt.Errorf("%s is the last target", n.ID)
	case step.Op == membership.OpDrain && seenDead:
		return fmt.Errorf("%s does not answer, and so cannot send its objects", n.ID)
	case step.Op == membership.OpRemove && !n.drained() && !seenDead: // a dead one is removed when its disk is gone
		return fmt.Errorf("%s has not been drained", n.ID)
	}
	return nil
}

// handOver is never forced: with an ID that is not in the map, force merges the cluster into another. A handover that
// races with another answers 200 and does nothing, so it is read back.
func handOver(ctx context.Context, primary httpcall.Endpoint, id string) error {
	if _, err := primary.Call(ctx, httpcall.Request{Method: http.MethodPut, Path: "/v1/cluster/proxy/" + url.PathEscape(id)}); err != nil {
		return outcome(err)
	}
	h, err := readHealth(ctx, primary)
	if err != nil {
		return fmt.Errorf("reading the handover back: %w", err)
	}
	if h.Map.Primary.ID != id {
		return fmt.Errorf("the handover to %s was accepted, and the primary is %s", id, h.Map.Primary.ID)
	}
	return nil
}

type options struct {
	ID         string `json:"sid"`
	KeepConfig bool   `json:"keep_initial_config,omitempty"`
}

func act(ctx context.Context, primary httpcall.Endpoint, action string, o options) error {
	body, err := json.Marshal(struct {
		Action string  `json:"action"`
		Value  options `json:"value"`
	}{action, o})
	if err == nil {
		_, err = primary.Call(ctx, httpcall.Request{Method: http.MethodPut, Path: "/v1/cluster", Body: body})
	}
	// AIStore also answers 400 when it fails halfway, after it has flagged the node.
	if httpcall.Status(err) == http.StatusBadRequest {
		return errors.New(err.Error())
	}
	return err
}

func outcome(err error) error {
	if httpcall.Rejected(err) {
		return quorate.Refused(err)
	}
	return err
}
