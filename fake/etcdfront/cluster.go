package etcdfront

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/fake"
)

type cluster struct{ *conn }

func header(list fake.EtcdList) *pb.ResponseHeader {
	return &pb.ResponseHeader{ClusterId: list.ClusterID, MemberId: list.MemberID, RaftTerm: list.Term}
}

func member(m fake.EtcdMember) *pb.Member {
	out := &pb.Member{ID: m.ID, Name: m.Name, PeerURLs: []string{m.PeerURL}, IsLearner: m.IsLearner}
	if m.ClientURL != "" {
		out.ClientURLs = []string{m.ClientURL}
	}
	return out
}

func members(list fake.EtcdList) []*pb.Member {
	out := make([]*pb.Member, len(list.Members))
	for i, m := range list.Members {
		out[i] = member(m)
	}
	return out
}

func unsupported(what string) error {
	return fmt.Errorf("etcdfront: %s: %w", what, errors.ErrUnsupported)
}

func consistency(op clientv3.Op) fake.Consistency {
	if op.IsSerializable() {
		return fake.Serializable
	}
	return fake.Linearizable
}

// list sends a call that is answered with the list of members.
func (c cluster) list(ctx context.Context, call func(fake.Endpoint) (fake.EtcdList, error)) (list fake.EtcdList, err error) {
	err = c.send(ctx, func(e fake.Endpoint) (err error) {
		list, err = call(e)
		return err
	})
	return list, err
}

func (c cluster) MemberList(ctx context.Context, opts ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	list, err := c.list(ctx, func(e fake.Endpoint) (fake.EtcdList, error) { return e.List(consistency(clientv3.OpGet("", opts...))) })
	if err != nil {
		return nil, err
	}
	return &clientv3.MemberListResponse{Header: header(list), Members: members(list)}, nil
}

func (c cluster) MemberAdd(ctx context.Context, peerURLs []string) (*clientv3.MemberAddResponse, error) {
	return c.add(ctx, peerURLs, fake.Endpoint.AddVoter)
}

func (c cluster) MemberAddAsLearner(ctx context.Context, peerURLs []string) (*clientv3.MemberAddResponse, error) {
	return c.add(ctx, peerURLs, fake.Endpoint.AddLearner)
}

func (c cluster) add(ctx context.Context, peerURLs []string,
	add func(fake.Endpoint, string) (fake.EtcdMember, fake.EtcdList, error),
) (*clientv3.MemberAddResponse, error) {
	if len(peerURLs) != 1 {
		return nil, unsupported("a member with other than one peer URL")
	}
	var added fake.EtcdMember
	list, err := c.list(ctx, func(e fake.Endpoint) (list fake.EtcdList, err error) {
		added, list, err = add(e, peerURLs[0])
		return list, err
	})
	if err != nil {
		return nil, err
	}
	return &clientv3.MemberAddResponse{Header: header(list), Member: member(added), Members: members(list)}, nil
}

func (c cluster) MemberRemove(ctx context.Context, id uint64) (*clientv3.MemberRemoveResponse, error) {
	list, err := c.list(ctx, func(e fake.Endpoint) (fake.EtcdList, error) { return e.Remove(id) })
	if err != nil {
		return nil, err
	}
	return &clientv3.MemberRemoveResponse{Header: header(list), Members: members(list)}, nil
}

func (c cluster) MemberUpdate(ctx context.Context, id uint64, peerURLs []string) (*clientv3.MemberUpdateResponse, error) {
	if len(peerURLs) != 1 {
		return nil, unsupported("a member with other than one peer URL")
	}
	list, err := c.list(ctx, func(e fake.Endpoint) (fake.EtcdList, error) { return e.Update(id, peerURLs[0]) })
	if err != nil {
		return nil, err
	}
	return &clientv3.MemberUpdateResponse{Header: header(list), Members: members(list)}, nil
}

func (c cluster) MemberPromote(ctx context.Context, id uint64) (*clientv3.MemberPromoteResponse, error) {
	list, err := c.list(ctx, func(e fake.Endpoint) (fake.EtcdList, error) { return e.Promote(id) })
	if err != nil {
		return nil, err
	}
	return &clientv3.MemberPromoteResponse{Header: header(list), Members: members(list)}, nil
}
