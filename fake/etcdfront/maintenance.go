package etcdfront

import (
	"context"
	"io"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// version is that of the etcd which the fake was compared with.
const version = "3.7.4"

type maintenance struct{ *conn }

func (m maintenance) Status(ctx context.Context, endpoint string) (*clientv3.StatusResponse, error) {
	var s fake.EtcdStatus
	var alarms []*pb.AlarmMember
	if err := (&conn{m.front, []string{endpoint}}).send(ctx, func(e fake.Endpoint) (err error) {
		s, err = e.Status()
		alarms = m.alarms()
		return err
	}); err != nil {
		return nil, err
	}
	resp := &clientv3.StatusResponse{
		Header: statusHeader(s), Version: version,
		Leader: s.Leader, RaftTerm: s.Term, RaftIndex: s.CommitIndex, RaftAppliedIndex: s.AppliedIndex, IsLearner: s.IsLearner,
	}
	if s.Leader == 0 {
		resp.Errors = []string{rpctypes.ErrNoLeader.Error()}
	}
	for _, alarm := range alarms {
		resp.Errors = append(resp.Errors, alarm.String())
	}
	return resp, nil
}

func (m maintenance) MoveLeader(ctx context.Context, id uint64) (*clientv3.MoveLeaderResponse, error) {
	if err := m.send(ctx, func(e fake.Endpoint) error { return e.MoveLeader(id) }); err != nil {
		return nil, err
	}
	return &clientv3.MoveLeaderResponse{}, nil
}

func (m maintenance) AlarmList(ctx context.Context) (*clientv3.AlarmResponse, error) {
	resp := &clientv3.AlarmResponse{Header: &pb.ResponseHeader{}}
	if err := m.send(ctx, func(e fake.Endpoint) error {
		resp.Alarms = m.alarms()
		return e.Barrier()
	}); err != nil {
		return nil, err
	}
	return resp, nil
}

// alarms must be called inside send.
func (m maintenance) alarms() []*pb.AlarmMember {
	var all []*pb.AlarmMember
	for _, a := range m.front.cluster.Alarms() {
		alarm := &pb.AlarmMember{Alarm: pb.AlarmType_NOSPACE}
		if a.Kind == membership.AlarmCorrupt {
			alarm.Alarm = pb.AlarmType_CORRUPT
		}
		alarm.MemberID, _ = strconv.ParseUint(a.ID, 16, 64) // the fake's IDs are in hex
		all = append(all, alarm)
	}
	return all
}

// AlarmDisarm clears every alarm if it is given none, as clientv3 does.
func (m maintenance) AlarmDisarm(ctx context.Context, which *clientv3.AlarmMember) (*clientv3.AlarmResponse, error) {
	resp := &clientv3.AlarmResponse{Header: &pb.ResponseHeader{}}
	all := which == nil || which.MemberID == 0 && which.Alarm == pb.AlarmType_NONE
	if err := m.send(ctx, func(e fake.Endpoint) error {
		raised := m.front.cluster.Alarms()
		for i, alarm := range m.alarms() {
			if named := all || alarm.MemberID == which.MemberID && alarm.Alarm == which.Alarm; !named {
				continue
			}
			if _, err := e.Disarm(raised[i]); err != nil {
				return err
			}
			resp.Alarms = append(resp.Alarms, alarm)
		}
		return e.Barrier()
	}); err != nil {
		return nil, err
	}
	return resp, nil
}

// Defragment takes no time. It needs only a member that answers.
func (m maintenance) Defragment(ctx context.Context, endpoint string) (*clientv3.DefragmentResponse, error) {
	status, err := m.Status(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	return &clientv3.DefragmentResponse{Header: status.Header}, nil
}

func (maintenance) HashKV(context.Context, string, int64) (*clientv3.HashKVResponse, error) {
	return nil, unsupported("HashKV")
}

func (maintenance) SnapshotWithVersion(context.Context) (*clientv3.SnapshotResponse, error) {
	return nil, unsupported("SnapshotWithVersion")
}

func (maintenance) Snapshot(context.Context) (io.ReadCloser, error) {
	return nil, unsupported("Snapshot")
}

func (maintenance) Downgrade(context.Context, clientv3.DowngradeAction, string) (*clientv3.DowngradeResponse, error) {
	return nil, unsupported("Downgrade")
}
