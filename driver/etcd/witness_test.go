package etcd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

func TestAVoterThatIsSentASnapshotIsNotTakenForFailed(t *testing.T) {
	flowing := membership.Snapshot{Sending: true, Failures: 2, Heard: 1_500_000}
	for name, test := range map[string]struct {
		seen, want membership.Health
		noMetrics  bool
		snapshot   membership.Snapshot
		detail     string
	}{
		"it is silent":         {membership.Down, membership.Lagging, false, flowing, "snapshot"},
		"it answers":           {membership.Lagging, membership.Lagging, false, flowing, "snapshot"},
		"there are no metrics": {membership.Down, membership.Unknown, true, membership.Snapshot{}, "404"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/debug/vars":
				fmt.Fprint(w, `{"raft.status":{"id":"1","raftState":"StateLeader","progress":{"c":{"match":9,"state":"StateSnapshot"}}}}`)
			case test.noMetrics:
				http.NotFound(w, r)
			default:
				fmt.Fprint(w, "etcd_network_peer_received_bytes_total{From=\"c\"} 1.5e+06\netcd_network_snapshot_send_failures{To=\"c\"} 2\n")
			}
		}))
		d, _ := New(Config{PeerURL: peerURL, ClientURL: peerURL})
		leader := &probe{endpoint: server.URL, serves: true,
			status: &clientv3.StatusResponse{Header: &pb.ResponseHeader{MemberId: 1}, Leader: 1, RaftIndex: 90_000}}
		nodes := []quorate.Node{{Started: true, Member: membership.Member{ID: "c", Role: membership.Voter, Health: test.seen, Progress: 9}}}
		d.askWitness(t.Context(), nodes, []*probe{leader}, leader)
		server.Close()
		if m := nodes[0].Member; m.Health != test.want || m.Snapshot != test.snapshot || !strings.Contains(m.Detail, test.detail) {
			t.Errorf("%s: %+v", name, m)
		}
	}
}
