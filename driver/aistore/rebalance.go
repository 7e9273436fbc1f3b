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

// followRebalance sets Busy, and marks the drains that no rebalance is going to finish. Only the map ever says that
// one is done.
func (s *survey) followRebalance(ctx context.Context, view *quorate.View) {
	for id, n := range s.cluster.Targets {
		if p := s.byID[id]; n.active() && p.confirms(&s.cluster) && p.health.Flags&rebalancing != 0 {
			view.Busy = "a rebalance is running"
		}
	}
	if view.Busy != "" || !slices.ContainsFunc(view.Nodes, func(n quorate.Node) bool { return n.Member.Drain == membership.Draining }) {
		return
	}
	why, err := s.stalled(ctx)
	switch {
	case err != nil:
		view.Busy = "a rebalance may be running (" + err.Error() + ")"
	case why == "":
		view.Busy = "a rebalance is running"
	default:
		for i := range view.Nodes {
			if m := &view.Nodes[i].Member; m.Drain == membership.Draining {
				m.Drain, m.Detail = membership.DrainStuck, why
			}
		}
	}
}

// stalled says why no rebalance is running, or returns "" if one may be. The map changes a moment before one starts,
// and a moment after it ends, so it takes two looks that agree.
func (s *survey) stalled(ctx context.Context) (string, error) {
	primary := s.byID[s.cluster.Primary.ID].endpoint
	first, err := readRebalance(ctx, primary)
	if err != nil || first.running() {
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(min(primary.Timeout/4, 500*time.Millisecond)):
	}
	last, err := readRebalance(ctx, primary)
	if err != nil || last.running() || last.ID != first.ID {
		return "", err
	}
	if m, err := readMap(ctx, primary); err != nil || m.Version != s.cluster.Version {
		return "", err
	}
	if last.Aborted || last.Err != "" {
		return httpcall.Brief("the rebalance " + last.ID + " failed: " + cmp.Or(last.Err, "it was aborted")), nil
	}
	return "it is in maintenance, and no rebalance has confirmed that its objects were moved; rebalancing may be off", nil
}
