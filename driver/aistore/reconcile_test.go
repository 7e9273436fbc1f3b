package aistore_test

import (
	"strings"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

const (
	p0, p1, p2, t0, t1 = "proxy-0", "proxy-1", "proxy-2", "target-0", "target-1"
	done               = membership.ReasonGoalReached
)

func TestAIStoreGrowsWhileTheFirstProxyIsDead(t *testing.T) {
	s := found(t, p0, p1, t0, t1)
	s.kill(p0) // and it is never scheduled again
	result := s.settle(goal(p0, p1, p2, t0, t1), membership.ReasonMemberNotUp, "start proxy-2")
	s.wantPrimary(p1)
	if d := s.daemons[p2]; !d.alive || d.smap != s.newest() || !result.Ready || result.Decision.Margin != 1 || !strings.Contains(result.Decision.Message, p0) {
		t.Fatalf("proxy-2 is %+v, and the result %+v", d, result)
	}
}

func TestAIStoreWaitsWhereNoElectionCanSucceed(t *testing.T) {
	s := found(t, p0, p1, t0)
	s.kill(p0)
	if result := s.settle(goal(p0, p1, p2, t0), membership.ReasonNoQuorum); result.Ready || result.Decision.Margin >= 0 {
		t.Fatalf("got %+v", result)
	}
	s.pods[p0].Process = ""
	s.settle(goal(p0, p1, p2, t0), done, "start proxy-0", "start proxy-2")
}

func TestAIStoreHandsOverBeforeARemoval(t *testing.T) {
	s := found(t, p0, p1, t0)
	s.settle(goal(p1, t0), done, "transfer proxy-1", "remove proxy-0", "delete proxy-0")
	if !strings.Contains(s.writes[1], `"keep_initial_config":true`) {
		t.Fatalf("got %q", s.writes)
	}
}

func TestAIStoreHandsOverBeforeARestart(t *testing.T) {
	s := found(t, p0, p1, t0, t1)
	g := goal(p0, p1, t0, t1)
	g.Revision = "v2"
	s.settle(g, done, "restart target-1", "restart target-0", "restart proxy-1", "transfer proxy-1", "restart proxy-0")
	s.wantPrimary(p1)
}

func TestAIStoreWaitsForTheRebalance(t *testing.T) {
	s := found(t, p0, t0, t1)
	s.step(goal(p0, t0))
	for range 3 {
		if d := s.step(goal(p0, t0)).Decision; d.Verdict != membership.Wait || d.Reason != membership.ReasonDraining {
			t.Fatalf("during the rebalance: %+v", d)
		}
	}
	s.settle(goal(p0, t0), done, "drain target-1", "remove target-1", "delete target-1")
	s.wantObjects(20)
}

func TestAIStoreUndoesADrain(t *testing.T) {
	s := found(t, p0, t0, t1)
	s.step(goal(p0, t0))
	s.settle(goal(p0, t0, t1), done, "drain target-1", "undrain target-1")
	s.wantObjects(20)
}

func TestAIStoreKeepsTheLastTarget(t *testing.T) {
	s := found(t, p0, t0, t1)
	s.settle(goal(p0), membership.ReasonLastMember, "drain target-1", "remove target-1", "delete target-1")
	s.wantObjects(20)
	s.settle(goal(p0, t1), done, "start target-1", "drain target-0", "remove target-0", "delete target-0")
	s.wantObjects(20)
}

func TestAIStoreDrainThatCannotFinish(t *testing.T) {
	for why, spoil := range map[string]func(*site){
		"aborted":                func(s *site) { s.running, s.aborted = false, true },
		"rebalancing may be off": func(s *site) { s.running, s.rebalances, s.noRebalance = false, 0, true },
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			s := found(t, p0, t0, t1)
			s.step(goal(p0, t0))
			spoil(s)
			if d := s.step(goal(p0, t0)).Decision; d.Verdict != membership.Blocked || d.Reason != membership.ReasonDrainStuck || !strings.Contains(d.Message, why) {
				t.Fatalf("got %+v", d)
			}
			s.settle(goal(p0, t0, t1), done, "drain target-1", "undrain target-1")
			s.wantObjects(20)
		})
	}
}

func TestAIStoreKeepsADeadTargetUntilItHasSentItsObjects(t *testing.T) {
	s := found(t, p0, t0, t1)
	s.kill(t1)
	s.settle(goal(p0, t0), membership.ReasonDrainStuck)
	s.pods[t1].Process = ""
	s.settle(goal(p0, t0), done, "start target-1", "drain target-1", "remove target-1", "delete target-1")
	s.wantObjects(20)
}

func TestAIStoreReplacesAWipedTarget(t *testing.T) {
	s := found(t, p0, t0, t1)
	s.wipe(t1)
	s.pods[t1].State = quorate.Starting
	s.settle(goal(p0, t0, t1), done, "remove target-1", "delete target-1", "start target-1")
}

func TestAIStoreWipedFirstProxyFoundsNothing(t *testing.T) {
	s := found(t, p0, p1, t0, t1)
	s.wipe(p0)
	s.pods[p0].State = quorate.Starting
	s.settle(goal(p0, p1, t0, t1, "target-2"), done, "remove proxy-0", "delete proxy-0", "start proxy-0", "start target-2")
	s.wantPrimary(p1)
	s.wantObjects(20)
}

func TestAIStoreWipedOnlyProxyFoundsNothing(t *testing.T) {
	s := found(t, p0, t0)
	s.wipe(p0)
	s.pods[p0].State = quorate.Starting
	s.settle(goal(p0, t0, t1), membership.ReasonQuorumLost)
}

func TestAIStoreComesBackFromAFullStop(t *testing.T) {
	s := found(t, p0, p1, t0)
	for name, p := range s.pods {
		s.kill(name)
		p.Process = ""
	}
	s.settle(goal(p0, p1, t0), done, "start proxy-0", "start proxy-1", "start target-0")
	s.wantObjects(10)
}

func TestAIStoreAdoptsAClusterWithADeadProxy(t *testing.T) {
	s := found(t, p0, p1, p2, t0)
	s.kill(p2)
	s.pass()
	s.config.Store = new(statemachine.MemoryStore)
	s.pods[p2].Disk.Contents = bootstrap.Data
	s.settle(goal(p0, p1, p2, t0), membership.ReasonMemberNotUp)
	s.settle(goal(p0, p1, t0), done, "remove proxy-2", "delete proxy-2")
}

func TestAIStoreAddsNoTargetUntilThePrimaryIsReady(t *testing.T) {
	s := found(t, p0, t0)
	s.unready = true
	if result := s.settle(goal(p0, t0, t1), membership.ReasonEngineBusy); result.Ready {
		t.Fatalf("got %+v", result)
	}
	s.unready = false
	s.settle(goal(p0, t0, t1), done, "start target-1")
}

func TestAIStoreRestartsATargetWithoutBuckets(t *testing.T) {
	s := found(t, p0, t0, t1)
	s.daemons[t1].bucketless = true
	if result := s.step(goal(p0, t0, t1)); result.Ready || result.Decision.Reason != membership.ReasonRestartStuckMember {
		t.Fatalf("got %+v", result)
	}
	s.settle(goal(p0, t0, t1), done, "restart target-1")
}

func TestAIStoreSwapJoinsBeforeItDrains(t *testing.T) {
	s := found(t, p0, t0, t1)
	g := goal(p0, t0, "target-2")
	s.step(g)
	if d := s.step(g).Decision; d.Reason != membership.ReasonMemberJoining {
		t.Fatalf("while the newcomer starts: %+v", d)
	}
	s.runInitContainers()
	if d := s.step(g).Decision; d.Reason != membership.ReasonEngineBusy {
		t.Fatalf("while it is sent its objects: %+v", d)
	}
	s.settle(g, done, "start target-2", "drain target-1", "remove target-1", "delete target-1")
	s.wantObjects(20)
}

func TestAIStoreBeginsAnInterruptedDrainAgain(t *testing.T) {
	s := found(t, p0, t0, t1)
	s.step(goal(p0, t0))
	s.running, s.rebalances = false, s.rebalances+1 // another has taken its place, and has ended
	s.settle(goal(p0, t0), done, "drain target-1", "undrain target-1", "drain target-1", "remove target-1", "delete target-1")
	s.wantObjects(20)
}
