package aistore

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// A rebalance is the status of the one that is running, or else of the last. The zero value stands for none.
type rebalance struct {
	ID      string `json:"uuid"`
	End     *int64 `json:"end_time"`
	Aborted bool   `json:"aborted"`
	Err     string `json:"err"`
}

func (r rebalance) Check() error {
	if r.ID == "" || r.End == nil {
		return errors.New("it lacks the rebalance's ID or its end")
	}
	return nil
}

func (r *rebalance) running() bool { return r.End != nil && *r.End == 0 && !r.Aborted }

// readRebalance asks by kind, because a controller that did not start the rebalance does not have its ID.
func readRebalance(ctx context.Context, primary httpcall.Endpoint) (rebalance, error) {
	r, err := httpcall.Fetch[rebalance](ctx, patient(primary), httpcall.Request{Method: http.MethodGet, Path: "/v1/cluster?what=status", Body: []byte(`{"kind":"rebalance"}`)})
	if httpcall.Status(err) == http.StatusNotFound {
		return rebalance{}, nil
	}
	return r, err
}

const rebalanceRuns = "a rebalance is running"

// followRebalance sets Busy and Unready, and marks the drains that no rebalance is going to finish. Only the map ever says
// that one is done.
func (s *survey) followRebalance(ctx context.Context, view *quorate.View) {
	primary := s.byID[s.cluster.Primary.ID].endpoint
	if view.Busy, view.Unready = s.busy(ctx, primary); view.Busy != "" {
		return
	}
	if !slices.ContainsFunc(view.Nodes, func(n quorate.Node) bool { return n.Member.Drain == membership.Draining }) {
		return
	}
	drain, why, err := s.judgeDrains(ctx, primary)
	switch {
	case err != nil:
		view.Busy = mayRebalance(err)
	case drain == membership.Draining:
		view.Busy = rebalanceRuns
	}
	for i := range view.Nodes {
		m := &view.Nodes[i].Member
		if m.Drain != membership.Draining || view.Busy != "" {
			continue
		}
		if m.Drain, m.Detail = drain, why; m.Health != membership.Up {
			m.Drain = membership.DrainStuck // the engine takes a target out of maintenance only if it answers
		}
	}
}

func mayRebalance(err error) string { return "a rebalance may be running (" + err.Error() + ")" }

// busy says why no target may join or leave now and, if that goes for clients too, why they have to wait.
func (s *survey) busy(ctx context.Context, primary httpcall.Endpoint) (busy, unready string) {
	switch ready, err := readyToRebalance(ctx, primary); {
	case err != nil:
		return "the primary may not be ready to rebalance (" + err.Error() + ")", ""
	case !ready:
		// A target that is still on its way would join without a rebalance, and hide what clients had written by then.
		const starting = "the primary has just started, and is not ready to rebalance yet"
		return starting, starting
	}
	// The primary shows a rebalance from its start, and the targets only seconds later. Its probe may date from before the
	// change that the map shows, so it is asked again.
	switch h, err := readHealth(ctx, primary); {
	case err != nil:
		return mayRebalance(err), ""
	case h.Flags&rebalancing != 0:
		return rebalanceRuns, ""
	}
	// A new primary may not know of one that its predecessor began.
	for id, n := range s.cluster.Targets {
		if p := s.byID[id]; n.active() && p.confirms(&s.cluster) && p.health.Flags&rebalancing != 0 {
			return rebalanceRuns, ""
		}
	}
	return "", ""
}

// judgeDrains says what has become of the drains that the map does not show as done, if no rebalance seems to be running.
// The map changes a moment before one starts, and a moment after it ends, so it takes two looks that agree.
func (s *survey) judgeDrains(ctx context.Context, primary httpcall.Endpoint) (_ membership.Drain, why string, _ error) {
	first, err := readRebalance(ctx, primary)
	if err != nil || first.running() {
		return membership.Draining, "", err
	}
	select {
	case <-ctx.Done():
		return membership.Draining, "", ctx.Err()
	case <-time.After(min(primary.Timeout/4, 500*time.Millisecond)):
	}
	last, err := readRebalance(ctx, primary)
	if err != nil || last.running() || last.ID != first.ID {
		return membership.Draining, "", err
	}
	if m, err := readMap(ctx, primary); err != nil || m.Version != s.cluster.Version {
		return membership.Draining, "", err
	}
	switch {
	case last.Aborted || last.Err != "":
		return membership.DrainStuck, httpcall.Brief("the rebalance " + last.ID + " failed: " + cmp.Or(last.Err, "it was aborted")), nil
	case rebalancingIsOn(ctx, primary):
		// A target has joined or come back, or the primary has changed. No later rebalance takes a drain up again.
		return membership.DrainInterrupted, "it is in maintenance, and the rebalance that was to move its objects did not finish", nil
	}
	return membership.DrainStuck, "it is in maintenance, and no rebalance has confirmed that its objects were moved; rebalancing may be off", nil
}

type clusterConfig struct {
	Rebalance *struct {
		Enabled bool `json:"enabled"`
	} `json:"rebalance"`
}

func (c clusterConfig) Check() error {
	if c.Rebalance == nil {
		return errors.New("it lacks the settings of the rebalance")
	}
	return nil
}

// rebalancingIsOn is false if that cannot be found out. With rebalancing off, a drain that was begun again would stop again.
func rebalancingIsOn(ctx context.Context, primary httpcall.Endpoint) bool {
	c, err := httpcall.Fetch[clusterConfig](ctx, primary, httpcall.Request{Method: http.MethodGet, Path: "/v1/cluster?what=cluster_config"})
	return err == nil && c.Rebalance.Enabled
}
