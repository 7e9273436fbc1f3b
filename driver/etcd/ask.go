package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/bootstrap"
)

// Ask reports what the member at a client URL says of its cluster, with or without quorum. It is an Ask for
// quorate.Discover; the addresses in the report are client URLs.
func (d *Driver) Ask(ctx context.Context, endpoint string) (bootstrap.Report, error) {
	d.clients.prune(func(e string) bool { return e == endpoint })
	// This comes first, since the client would take all of the caller's time to fail.
	if err := d.handshakeError(ctx, endpoint); err != nil {
		return bootstrap.Report{}, err
	}
	client, err := d.clients.get(ctx, endpoint)
	if err != nil {
		return bootstrap.Report{}, err
	}
	var p probe
	if p.setStatus(client.Status(ctx, endpoint)); p.err != nil {
		return bootstrap.Report{}, p.err
	}
	report := bootstrap.Report{
		From:      bootstrap.Peer{ID: hex(p.status.Header.MemberId), Address: endpoint},
		ClusterID: p.clusterID, Term: p.status.RaftTerm, Version: p.status.RaftAppliedIndex,
	}
	if p.status.Leader != 0 {
		report.Leader.ID = hex(p.status.Leader)
	}
	if p.status.IsLearner {
		return bootstrap.Report{}, errLearner
	}
	list, err := client.MemberList(ctx, clientv3.WithSerializable())
	if err != nil {
		return bootstrap.Report{}, err
	}
	for _, m := range list.Members {
		peer := bootstrap.Peer{Name: m.Name, ID: hex(m.ID)}
		if len(m.ClientURLs) > 0 {
			peer.Address = m.ClientURLs[0]
		}
		if peer.ID == report.From.ID {
			report.From = peer
		}
		if peer.ID == report.Leader.ID {
			report.Leader = peer
		}
		report.Members = append(report.Members, peer)
	}
	return report, nil
}

// Ready returns nil if the member of that name votes, and serves a linearizable read. It is a readiness probe for every version from
// 3.4 on: /readyz is missing before 3.4.29 and 3.5.11, a learner passes /health and on some versions /readyz too, and an alarm
// fails /health.
func (d *Driver) Ready(ctx context.Context, name string) error {
	endpoint := d.config.ClientURL(name)
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	client, err := d.clients.get(ctx, endpoint)
	if err != nil {
		return err
	}
	switch status, err := client.Status(ctx, endpoint); {
	case err != nil:
		return err
	case status.IsLearner:
		return errors.New(name + " is a learner")
	}
	// The right to a key is checked only after the quorum has been.
	if _, err = client.Get(ctx, "health", clientv3.WithCountOnly()); errors.Is(err, rpctypes.ErrPermissionDenied) {
		return nil
	}
	return err
}

var errLearner = errors.New("it is a learner, through which nobody can join")
