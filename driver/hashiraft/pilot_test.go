package hashiraft_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/hashiraft"
	"github.com/quorate-go/quorate/membership"
)

const (
	done  = membership.ReasonGoalReached
	while = 30 * time.Second
)

// withThree runs a test on a cluster of a, b and c that manages itself.
func withThree(t *testing.T, test func(t *testing.T, s *site, leader string, followers []string)) {
	synctest.Test(t, func(t *testing.T) {
		s := piloted(t, "a", "b", "c")
		s.start("a", "b", "c")
		s.settle(while, done, "add b", "add c", "promote b", "promote c")
		leader, followers := s.byRole("a", "b", "c")
		test(t, s, leader, followers)
	})
}

func TestALeaderThatIsToGoHandsOverAndAnotherRemovesIt(t *testing.T) {
	withThree(t, func(t *testing.T, s *site, leader string, followers []string) {
		s.want(append(followers, "d")...)
		s.settle(while, membership.ReasonMemberJoining)
		s.start("d")
		s.settle(while, done, "add d", "promote d", "remove "+leader)
		if state := s.machine(leader).node.Raft().State(); state == raft.Shutdown {
			t.Error("it was removed while it led")
		}
	})
}

func TestADeadMemberIsRemovedAndComesBackOnItsOwnDisk(t *testing.T) {
	withThree(t, func(_ *testing.T, s *site, leader string, _ []string) {
		s.stop(leader)
		s.settle(while, membership.ReasonMemberNotUp)
		s.settle(time.Minute, membership.ReasonMemberJoining, "remove "+leader)
		s.start(leader)
		s.settle(while, done, "add "+leader, "promote "+leader)
	})
}

func TestAMemberThatOnlyTheLeaderHearsIsKept(t *testing.T) {
	withThree(t, func(_ *testing.T, s *site, _ string, followers []string) {
		s.change(followers[0], func(m *machine) { m.hidden = true })
		s.settle(3*time.Minute, membership.ReasonMemberUnreachable)
	})
}

func TestAWipedMemberIsReplacedThroughASnapshot(t *testing.T) {
	withThree(t, func(t *testing.T, s *site, leader string, followers []string) {
		r := s.machine(leader).node.Raft()
		if r.Apply(nil, 0).Error() != nil || r.Snapshot().Error() != nil || r.LeadershipTransferToServer(raft.ServerID(followers[1]), raft.ServerAddress(followers[1])).Error() != nil {
			t.Fatal("no snapshot")
		}
		time.Sleep(time.Second)
		if err := s.machine(followers[1]).node.Raft().Snapshot().Error(); err != nil {
			t.Fatal(err)
		}
		s.destroy(followers[0])
		s.start(followers[0])
		s.settle(while, done, "remove "+followers[0], "add "+followers[0], "promote "+followers[0])
	})
}

// With its vote, the member that missed the write would be elected, and the write lost.
func TestAWipedMemberDoesNotVote(t *testing.T) {
	withThree(t, func(t *testing.T, s *site, leader string, followers []string) {
		s.stop(followers[0])
		if err := s.machine(leader).node.Raft().Apply(nil, 0).Error(); err != nil {
			t.Fatal(err)
		}
		s.stop(leader)
		s.destroy(followers[1])
		s.start(followers...)
		s.settle(while, membership.ReasonNoQuorum)
		s.start(leader)
		s.settle(while, done, "remove "+followers[1], "add "+followers[1], "promote "+followers[1])
	})
}

func TestAChangedAddressIsListed(t *testing.T) {
	withThree(t, func(_ *testing.T, s *site, _ string, _ []string) {
		for _, name := range []string{"a", "b", "c"} {
			s.stop(name)
			time.Sleep(10 * time.Second) // for another to lead
			s.change(name, func(m *machine) { m.address = "new-" + name })
			s.start(name)
			s.settle(20*time.Second, done, "readdress "+name)
		}
	})
}

func TestAClusterIsFoundedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := piloted(t, "a")
		s.pilot.Founders, s.pilot.Policy.StallAfter = []string{"a", "b"}, time.Minute
		s.start("a")
		s.settle(while, membership.ReasonTooFewCandidates)
		s.want("a", "b")
		s.settle(while, bootstrap.ReasonDisksUnknown)
		s.start("b")
		for !s.view("a").Authoritative && len(s.view("a").Nodes) == 0 {
			time.Sleep(10 * time.Millisecond)
		}
		s.destroy("a") // before it has added b
		s.start("a")
		time.Sleep(2 * time.Minute)
		s.mu.Lock()
		last := s.decisions[len(s.decisions)-1]
		s.mu.Unlock()
		if last.Verdict != membership.Blocked || last.Reason != bootstrap.ReasonFoundersLost {
			t.Error(last)
		}
	})
	withThree(t, func(_ *testing.T, s *site, _ string, _ []string) {
		for _, name := range []string{"a", "b"} {
			s.destroy(name)
		}
		s.stop("c")
		s.start("a", "b")
		s.settle(while, bootstrap.ReasonDisksUnknown)
	})
}

func TestAnExistingClusterIsAdopted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := piloted(t, "a", "b", "c")
		servers := []raft.Server{{ID: "a", Address: "a"}, {ID: "b", Address: "b"}}
		for _, name := range []string{"a", "b"} {
			s.change(name, func(m *machine) {
				_, transport := raft.NewInmemTransport("")
				if err := raft.BootstrapCluster(raftConfig(name), m.store, m.store, m.snapshots, transport, raft.Configuration{Servers: servers}); err != nil {
					t.Fatal(err)
				}
			})
		}
		s.start("a", "b", "c")
		s.settle(while, done, "add c", "promote c")
	})
}

func TestMembersWithoutAVoteDoNotConfirmALeader(t *testing.T) {
	withThree(t, func(t *testing.T, s *site, leader string, followers []string) {
		s.mu.Lock()
		s.goal.Members = append(s.goal.Members, membership.Slot{Name: "d", Role: membership.Learner})
		s.mu.Unlock()
		s.start("d")
		s.settle(while, done, "add d")
		s.cut(leader, followers[0])
		s.cut(leader, followers[1])
		if err := s.machine(leader).node.Raft().VerifyLeader().Error(); err != nil {
			t.Log("raft itself is no longer fooled:", err)
		}
		if s.view(leader, "d").Authoritative {
			t.Error("the view is authoritative")
		}
	})
}

func TestBadInputNamesItsCause(t *testing.T) {
	withThree(t, func(t *testing.T, s *site, leader string, _ []string) {
		node, store := s.machine(leader).node, raft.NewInmemStore()
		_, transport := raft.NewInmemTransport("")
		_, empty := hashiraft.NewNode(t.Context(), hashiraft.Config{})
		_, unfit := hashiraft.NewNode(t.Context(), hashiraft.Config{Raft: raftConfig("a b"), FSM: nothing{}, Logs: store, Stable: store,
			Snapshots: raft.NewInmemSnapshotStore(), Transport: transport})
		_, noURL := hashiraft.Driver{}.Observe(t.Context(), quorate.Query{})
		unversioned := s.driver().Apply(t.Context(), membership.Step{Op: membership.OpRemove, ID: "b"}, s.view("a", "b", "c"))
		for want, err := range map[string]error{"Raft": empty, "LocalID": unfit, "URL": noURL, "Goal": node.Run(t.Context(), hashiraft.Pilot{}), "ConfigVersion": unversioned} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a word of %s", err, want)
			}
		}
		for _, body := range []string{"", "{", `{"op":"remove"}`, `{"op":"remove","member":"b","cluster":"other"}`, strings.Repeat(" ", 1<<20) + "{}"} {
			w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
			req.Header.Set("Content-Type", "application/json")
			if node.ServeHTTP(w, req); w.Code/100 != 4 {
				t.Errorf("%.20q got %d", body, w.Code)
			}
		}
		s.mu.Lock()
		s.goal.Revision = "v2"
		s.mu.Unlock()
		s.settle(while, quorate.ReasonNotSupported)
	})
}

func TestAMoveToNewNamesFoundsNothing(t *testing.T) {
	withThree(t, func(_ *testing.T, s *site, _ string, _ []string) {
		s.want("d", "e", "f")
		s.start("d", "e", "f")
		s.settle(time.Minute, done, "add d", "add e", "add f", "promote d", "promote e", "promote f", "remove a", "remove b", "remove c")
	})
}

func TestAMemberThatIsListedByNameIsNotMovedToItsIP(t *testing.T) {
	withThree(t, func(_ *testing.T, s *site, _ string, followers []string) {
		s.stop(followers[0])
		s.change(followers[0], func(m *machine) { m.address = "192.0.2.1:7000" })
		s.start(followers[0])
		s.settle(while, membership.ReasonMemberNotUp)
	})
}

func TestALogThatEndsInASnapshotHasItsPosition(t *testing.T) {
	withThree(t, func(t *testing.T, s *site, leader string, _ []string) {
		r := s.machine(leader).node.Raft()
		if r.Apply(nil, 0).Error() != nil || r.Snapshot().Error() != nil {
			t.Fatal("no snapshot")
		}
		for _, n := range s.view(leader).Nodes {
			if n.Member.Leader && n.Index != r.LastIndex() {
				t.Errorf("%+v", n)
			}
		}
	})
}
