package kubetest

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/kubetest/internal/reroute"
)

// An etcdMethod is one of etcd's gRPC calls, as a call to package etcdfront.
type etcdMethod struct {
	change          string // what it is called in a failure's name, if it changes anything
	servedByLearner bool
	send            func(c *clientv3.Client, member string) (reroute.Message, error)
}

func (w *world) methodFor(name string, request reroute.Message) etcdMethod {
	ctx := context.Background()
	switch r := request.(type) {
	case *pb.RangeRequest:
		return etcdMethod{servedByLearner: r.Serializable, send: func(c *clientv3.Client, _ string) (reroute.Message, error) { return get(c, r) }}
	case *pb.PutRequest:
		return etcdMethod{change: "put", send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
			response, err := c.Put(ctx, string(r.Key), string(r.Value))
			return (*pb.PutResponse)(response), err
		}}
	case *pb.StatusRequest:
		return etcdMethod{servedByLearner: true, send: func(c *clientv3.Client, member string) (reroute.Message, error) {
			response, err := c.Status(ctx, fake.ClientURL(member))
			if err == nil {
				response.Version = w.kubelet.instance(member).Revision
			}
			return (*pb.StatusResponse)(response), err
		}}
	case *pb.AlarmRequest:
		if r.Action != pb.AlarmRequest_ACTIVATE {
			return alarmMethod(r)
		}
	case *pb.DefragmentRequest:
		return etcdMethod{send: func(c *clientv3.Client, member string) (reroute.Message, error) {
			response, err := c.Defragment(ctx, fake.ClientURL(member))
			return (*pb.DefragmentResponse)(response), err
		}}
	case *pb.MoveLeaderRequest:
		return etcdMethod{change: "move-leader", send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
			response, err := c.MoveLeader(ctx, r.TargetID)
			return (*pb.MoveLeaderResponse)(response), err
		}}
	case *pb.AuthenticateRequest:
		return etcdMethod{send: func(*clientv3.Client, string) (reroute.Message, error) { return nil, rpctypes.ErrAuthNotEnabled }}
	}
	return w.membershipMethod(name, request)
}

func get(c *clientv3.Client, r *pb.RangeRequest) (reroute.Message, error) {
	options := []clientv3.OpOption{clientv3.WithRange(string(r.RangeEnd)), clientv3.WithRev(r.Revision)}
	if r.Serializable {
		options = append(options, clientv3.WithSerializable())
	}
	if r.KeysOnly {
		options = append(options, clientv3.WithKeysOnly())
	}
	if r.CountOnly {
		options = append(options, clientv3.WithCountOnly())
	}
	response, err := c.Get(context.Background(), string(r.Key), options...)
	if err == nil && r.Limit > 0 && int64(len(response.Kvs)) > r.Limit {
		response.Kvs, response.More = response.Kvs[:r.Limit], true
	}
	return (*pb.RangeResponse)(response), err
}

func alarmMethod(r *pb.AlarmRequest) etcdMethod {
	if r.Action == pb.AlarmRequest_GET {
		return etcdMethod{send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
			response, err := c.AlarmList(context.Background())
			return (*pb.AlarmResponse)(response), err
		}}
	}
	return etcdMethod{change: "disarm", send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
		response, err := c.AlarmDisarm(context.Background(), &clientv3.AlarmMember{MemberID: r.MemberID, Alarm: r.Alarm})
		return (*pb.AlarmResponse)(response), err
	}}
}

func (w *world) membershipMethod(name string, request reroute.Message) etcdMethod {
	ctx := context.Background()
	switch r := request.(type) {
	case *pb.MemberListRequest:
		return etcdMethod{send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
			var options []clientv3.OpOption
			if !r.Linearizable {
				options = append(options, clientv3.WithSerializable())
			}
			response, err := c.MemberList(ctx, options...)
			return w.translated((*pb.MemberListResponse)(response)), err
		}}
	case *pb.MemberAddRequest:
		return etcdMethod{change: "add", send: func(c *clientv3.Client, _ string) (reroute.Message, error) { return w.add(c, r) }}
	case *pb.MemberRemoveRequest:
		return etcdMethod{change: "remove", send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
			response, err := c.MemberRemove(ctx, r.ID)
			return w.translated((*pb.MemberRemoveResponse)(response)), err
		}}
	case *pb.MemberPromoteRequest:
		return etcdMethod{change: "promote", send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
			response, err := c.MemberPromote(ctx, r.ID)
			return w.translated((*pb.MemberPromoteResponse)(response)), err
		}}
	case *pb.MemberUpdateRequest:
		return etcdMethod{change: "update", send: func(c *clientv3.Client, _ string) (reroute.Message, error) {
			response, err := c.MemberUpdate(ctx, r.ID, toFake(r.PeerURLs))
			w.noteURLs(r.PeerURLs, err)
			return w.translated((*pb.MemberUpdateResponse)(response)), err
		}}
	}
	return etcdMethod{servedByLearner: true, send: func(*clientv3.Client, string) (reroute.Message, error) {
		return nil, fmt.Errorf("%s: %w", name, errors.ErrUnsupported)
	}}
}

func (w *world) add(c *clientv3.Client, r *pb.MemberAddRequest) (reroute.Message, error) {
	add := c.MemberAdd
	if r.IsLearner {
		add = c.MemberAddAsLearner
	}
	response, err := add(context.Background(), toFake(r.PeerURLs))
	if w.noteURLs(r.PeerURLs, err); err == nil {
		w.names.fromFake(response.Member)
	}
	return w.translated((*pb.MemberAddResponse)(response)), err
}

// noteURLs keeps those of a change that has landed, or may yet.
func (w *world) noteURLs(peerURLs []string, outcome error) {
	if outcome == nil || errors.Is(outcome, context.DeadlineExceeded) {
		w.names.of(memberAt(peerURLs[0])).peerURLs = peerURLs
	}
}

// A memberList is any reply that has the list of members. One that is nil has none.
type memberList interface {
	reroute.Message
	GetMembers() []*pb.Member
}

func (w *world) translated(response memberList) reroute.Message {
	w.names.fromFake(response.GetMembers()...)
	return response
}
