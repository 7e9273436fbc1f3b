package quorate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorate-go/quorate/bootstrap"
)

// A Search says where to look for a cluster. Candidates and Ask are required.
type Search struct {
	// Candidates are addresses that may belong to members, at most [MaxMembers]. They may be dead, or a service's.
	Candidates []string
	// Ask asks the node at one address, and must return when its context ends. The drivers have one.
	Ask func(ctx context.Context, address string) (bootstrap.Report, error)
	// Self is the name, ID or address of the one who is looking, which is never the answer.
	Self string
	// ClusterID, if known, leaves out every other cluster.
	ClusterID string
	// Timeout is each candidate's deadline. Zero means 2 seconds.
	Timeout time.Duration
}

// Discover finds a cluster's leader and the addresses through which it can be joined. It needs no Store, so an init
// container can call it. The error wraps [bootstrap.ErrNoCluster] or [bootstrap.ErrSplitBrain] if the search fails.
//
// It asks all candidates at once. If the newest answer names members that were not among them, it asks those too, so
// it takes at most two timeouts.
func Discover(ctx context.Context, s Search) (bootstrap.Location, error) {
	switch {
	case s.Ask == nil:
		return bootstrap.Location{}, errors.New("quorate: Search.Ask is nil")
	case s.Timeout < 0:
		return bootstrap.Location{}, errors.New("quorate: Search.Timeout is negative")
	case len(s.Candidates) == 0 || len(s.Candidates) > MaxMembers:
		return bootstrap.Location{}, fmt.Errorf("quorate: Search.Candidates has %d entries, and must have from 1 to %d", len(s.Candidates), MaxMembers)
	}
	reports, failure := s.askAll(ctx, s.Candidates)
	at, err := bootstrap.Locate(reports, s.Self, s.ClusterID)
	var more []string
	for _, p := range append([]bootstrap.Peer{at.Leader}, at.Members...) {
		asked := slices.Contains(s.Candidates, p.Address) || slices.Contains(at.Addresses, p.Address)
		isSelf := s.Self != "" && p.Name == s.Self
		if p.Address != "" && !asked && !isSelf {
			more = append(more, p.Address)
		}
	}
	if len(more) > 0 {
		further, _ := s.askAll(ctx, more[:min(len(more), MaxMembers)])
		at, err = bootstrap.Locate(append(reports, further...), s.Self, at.ClusterID)
	}
	if err != nil {
		return bootstrap.Location{}, errors.Join(err, failure, ctx.Err())
	}
	return at, nil
}

// askAll returns the answers that come in time, and one failure as an example. It does not wait for an Ask that
// overstays its deadline.
func (s *Search) askAll(ctx context.Context, addresses []string) ([]bootstrap.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.Timeout, 2*time.Second))
	defer cancel()
	var (
		group   errgroup.Group
		mu      sync.Mutex
		reports []bootstrap.Report
	)
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		if address == s.Self {
			continue
		}
		group.Go(func() error {
			report, err := s.Ask(ctx, address)
			if err != nil {
				return fmt.Errorf("asking %s: %w", address, err)
			}
			report.From.Address = cmp.Or(report.From.Address, address)
			mu.Lock()
			defer mu.Unlock()
			reports = append(reports, report)
			return nil
		})
	}
	done := make(chan error, 1)
	go func() { done <- group.Wait() }()
	var failure error
	select {
	case failure = <-done:
	case <-ctx.Done():
		failure = fmt.Errorf("some candidates did not answer: %w", ctx.Err())
	}
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(reports), failure
}
