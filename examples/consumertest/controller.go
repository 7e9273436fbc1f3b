// Package consumertest is a small etcd controller that uses nothing of quorate, and a test that runs it through
// hundreds of failures on the fake. The test is the example: read controller_test.go first.
package consumertest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Machines runs etcd processes, each on its own disk.
type Machines interface {
	// List says, for each name with a disk, whether it has a process.
	List(ctx context.Context) (map[string]bool, error)
	// Start starts a process. On an empty disk it joins the members with those peer URLs.
	Start(ctx context.Context, name string, peerURLs []string) error
	Delete(ctx context.Context, name string) error
}

// A Controller resizes a running cluster, and replaces members that stay down. Only one may run at a time.
type Controller struct {
	Machines           Machines
	Dial               func(endpoints ...string) *clientv3.Client
	PeerURL, ClientURL func(name string) string
	Now                func() time.Time

	downSince map[uint64]time.Time
}

const replaceAfter = time.Minute

type member struct {
	*etcdserverpb.Member
	name string
	up   bool
}

// Reconcile takes at most one step toward a cluster of the wanted names.
func (c *Controller) Reconcile(ctx context.Context, want []string) error {
	machines, err := c.Machines.List(ctx)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(machines))
	client, members := c.observe(ctx, names, slices.Concat(names, want))
	if client == nil {
		// Without quorum, all that can be done is to start what has stopped. An outage says nothing about any one member.
		c.downSince = nil
		err = errors.New("there is no quorum")
		for _, name := range names {
			if !machines[name] {
				err = errors.Join(err, c.Machines.Start(ctx, name, nil))
			}
		}
		return err
	}
	var listed, peerURLs []string
	for _, m := range members {
		listed, peerURLs = append(listed, m.name), append(peerURLs, m.PeerURLs...)
	}
	if name, ok := firstNotIn(names, listed); ok {
		return c.Machines.Delete(ctx, name)
	}
	for _, m := range members {
		switch {
		case !m.up && (!slices.Contains(want, m.name) || c.Now().Sub(c.downSince[m.ID]) > replaceAfter):
			_, err = client.MemberRemove(ctx, m.ID)
			return err
		case !machines[m.name]:
			return c.Machines.Start(ctx, m.name, peerURLs)
		case m.IsLearner && m.up:
			_, err = client.MemberPromote(ctx, m.ID)
			return err
		}
	}
	if slices.ContainsFunc(members, func(m member) bool { return !m.up }) {
		return nil // take this out, and the test shows why it is here
	}
	if name, ok := firstNotIn(want, listed); ok {
		_, err = client.MemberAddAsLearner(ctx, []string{c.PeerURL(name)})
	} else if name, ok := firstNotIn(listed, want); ok {
		_, err = client.MemberRemove(ctx, members[slices.Index(listed, name)].ID)
	}
	return err
}

// observe returns the client of a member that has quorum, or nil, and the members that it lists.
func (c *Controller) observe(ctx context.Context, ask, known []string) (*clientv3.Client, []member) {
	for _, name := range ask {
		client := c.Dial(c.ClientURL(name))
		list, err := client.MemberList(ctx)
		if err != nil {
			continue
		}
		// Only a member that is in touch with the leader can have applied an entry that was made just now.
		if _, err = client.AlarmList(ctx); err != nil {
			continue
		}
		fresh, err := client.Status(ctx, c.ClientURL(name))
		if err != nil {
			continue
		}
		members, downSince := make([]member, len(list.Members)), map[uint64]time.Time{}
		for i, listed := range list.Members {
			m := &members[i]
			m.Member = listed
			if at := slices.IndexFunc(known, func(name string) bool { return slices.Contains(m.PeerURLs, c.PeerURL(name)) }); at >= 0 {
				m.name = known[at]
				status, err := c.Dial(c.ClientURL(m.name)).Status(ctx, c.ClientURL(m.name))
				m.up = err == nil && status.Header.MemberId == m.ID && status.RaftAppliedIndex >= fresh.RaftIndex
			}
			if since, was := c.downSince[m.ID]; !m.up && was {
				downSince[m.ID] = since
			} else if !m.up {
				downSince[m.ID] = c.Now()
			}
		}
		c.downSince = downSince
		return client, members
	}
	return nil, nil
}

func firstNotIn(names, others []string) (string, bool) {
	for _, name := range names {
		if !slices.Contains(others, name) {
			return name, true
		}
	}
	return "", false
}
