package etcd

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// A still member answers a probe, and applies nothing new. It is one of a voter a, with the ID 1, and a learner b.
type still struct {
	clientv3.KV
	clientv3.Cluster
	clientv3.Maintenance

	status *clientv3.StatusResponse

	entries, reads, quorumLists atomic.Int32
}

func (s *still) Status(context.Context, string) (*clientv3.StatusResponse, error) {
	return &clientv3.StatusResponse{Header: s.status.Header, Leader: s.status.Leader, IsLearner: s.status.IsLearner, RaftTerm: s.status.RaftTerm,
		RaftIndex: s.status.RaftIndex + 10*uint64(s.entries.Load()), RaftAppliedIndex: s.status.RaftIndex, Version: s.status.Version}, nil
}

func (s *still) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	s.reads.Add(1)
	return &clientv3.GetResponse{Header: s.status.Header}, nil
}

func (s *still) AlarmList(context.Context) (*clientv3.AlarmResponse, error) {
	s.entries.Add(1)
	return &clientv3.AlarmResponse{}, nil
}

func (s *still) MemberList(_ context.Context, how ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	if !clientv3.OpGet("", how...).IsSerializable() {
		s.quorumLists.Add(1)
	}
	return &clientv3.MemberListResponse{Header: s.status.Header, Members: []*pb.Member{
		{ID: 1, Name: "a", PeerURLs: []string{peerURL("a")}},
		{ID: 2, Name: "b", PeerURLs: []string{peerURL("b")}, IsLearner: true},
	}}, nil
}

func stillMember(id, leader, term, index uint64) *still {
	return &still{status: &clientv3.StatusResponse{Header: &pb.ResponseHeader{ClusterId: 7, MemberId: id},
		IsLearner: id == 2, Leader: leader, RaftTerm: term, RaftIndex: index}}
}

func observeStill(t *testing.T, a, b *still) quorate.View {
	d, err := New(Config{PeerURL: peerURL, ClientURL: func(name string) string { return name }, Timeout: 40 * time.Millisecond,
		Dial: func(_ context.Context, name string) (*clientv3.Client, error) {
			client, member := clientv3.NewCtxClient(context.Background()), map[string]*still{"a": a, "b": b}[name]
			client.KV, client.Cluster, client.Maintenance = member, member, member
			return client, nil
		}})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	for _, name := range []string{"a", "b"} { // so that no dial has to beat the short timeout
		if _, err := d.clients.get(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
	view, err := d.Observe(t.Context(), quorate.Query{Ask: []string{"a", "b"}, Known: []bootstrap.Peer{{Name: "a"}, {Name: "b"}}})
	if err != nil || !view.Authoritative {
		t.Fatal(view, err)
	}
	return view
}

func TestALearnerThatIsAheadOfTheLeadersStatusNeedsNoNewEntry(t *testing.T) {
	for name, test := range map[string]struct {
		voter, learner *still
		up             bool
	}{
		"it is ahead":                   {stillMember(1, 1, 5, 100), stillMember(2, 1, 5, 101), true},
		"it is level":                   {stillMember(1, 1, 5, 100), stillMember(2, 1, 5, 100), false},
		"it is ahead in an older term":  {stillMember(1, 1, 5, 100), stillMember(2, 3, 4, 101), false},
		"the leader has been succeeded": {stillMember(1, 1, 5, 100), stillMember(2, 3, 6, 101), false},
		"it is ahead of a follower":     {stillMember(1, 3, 5, 100), stillMember(2, 3, 5, 101), false},
	} {
		health := observeStill(t, test.voter, test.learner).Nodes[1].Member.Health
		if entries := test.voter.entries.Load(); (health == membership.Up) != test.up || (entries == 0) != test.up {
			t.Errorf("%s: it is %s, after %d new entries", name, health, entries)
		}
	}
}

func TestOnlyAServerThatMayListFromItsOwnStateIsReadFirst(t *testing.T) {
	for version, want := range map[string]int32{"3.4.37": 1, "": 1, "unheard-of": 1, "3.5.0": 0, "3.6.0": 0, "3.7.4": 0} {
		voter := stillMember(1, 1, 5, 100)
		voter.status.Version = version
		observeStill(t, voter, stillMember(2, 1, 5, 101))
		if reads, lists := voter.reads.Load(), voter.quorumLists.Load(); reads != want || lists != 1 {
			t.Errorf("version %q got %d reads, and %d lists that ask for a quorum", version, reads, lists)
		}
	}
}
