//go:build real

package main

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

// These cases need Kubernetes' own controllers.

func (s *site) awaitStall(reason membership.Reason, words ...string) {
	s.t.Helper()
	s.await("it is stalled with "+string(reason), func(c *EtcdCluster) bool {
		stalled := condition(c, kube.Stalled)
		lacks := func(word string) bool { return !strings.Contains(stalled.Message, word) }
		return stalled.Status == metav1.ConditionTrue && stalled.Reason == string(reason) && !slices.ContainsFunc(words, lacks)
	})
}

func TestOperatorNamesAHeldClaim(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(3)
	setFinalizers := func(list string) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`))
		check(t, s.admin.Patch(t.Context(), named(s.claims(), "data-demo-1"), patch))
	}
	setFinalizers(`["kubernetes.io/pvc-protection", "example.com/backup"]`)
	s.edit(func(spec *Spec) { spec.Replace = []string{before.Status.Members[1].ID} })
	s.awaitStall(kube.ReasonClaimHeld, "data-demo-1", "example.com/backup")
	setFinalizers("null")
	s.sameMembers(before, s.settle(before.Status.Members[1].ID), 1)
}

func TestOperatorNamesADeadNodeAndGoesOnOnceItIsGivenUp(t *testing.T) {
	t.Parallel()
	for name, giveUp := range map[string]func(*site, string){
		"deleted": func(s *site, node string) {
			check(s.t, s.admin.Delete(s.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}))
		},
		"out of service": func(s *site, node string) {
			s.node.patchNode(node, `{"spec":{"taints":[{"key":"node.kubernetes.io/out-of-service","effect":"NoExecute"}]}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.startOperator()
			before, node := s.found(3), named(s.pods(), "demo-1").Spec.NodeName
			s.node.nodes[node].silent.Store(true)
			s.node.nodes[node].dead.Store(true)
			check(t, s.engine("demo-1").Kill())
			s.awaitStall(kube.ReasonNodeUnreachable, node, "out-of-service")
			s.awaitEvent(corev1.EventTypeWarning, "demo-1", membership.Reason(membership.WarnMemberNotUp))
			giveUp(s, node)
			s.sameMembers(before, s.settle())
		})
	}
}

// The stand-in fails the test if a member ever has two processes.
func TestOperatorKeepsTheMemberOfASilentKubelet(t *testing.T) {
	s := newSite(t)
	s.flags = []string{"-replace-after=20s"}
	s.startOperator()
	before, node := s.found(3), named(s.pods(), "demo-1").Spec.NodeName
	engine := s.engine("demo-1")
	s.node.nodes[node].silent.Store(true)
	s.awaitStall(kube.ReasonNodeUnreachable, node, "may still run")
	if s.verify(before); s.engine("demo-1") != engine || named(s.claims(), "data-demo-1").DeletionTimestamp != nil {
		t.Fatal("its process or its claim has been given up")
	}
	s.node.nodes[node].silent.Store(false)
	s.sameMembers(before, s.settle())
}

func (s *site) evict(name string) error {
	pod := metav1.ObjectMeta{Namespace: s.namespace, Name: name}
	return s.admin.SubResource("eviction").Create(s.t.Context(), &corev1.Pod{ObjectMeta: pod}, &policyv1.Eviction{ObjectMeta: pod})
}

func (s *site) awaitBudget(healthy, allowed int32) {
	s.t.Helper()
	s.eventually("the budget has caught up", func() bool {
		var b policyv1.PodDisruptionBudget
		check(s.t, s.admin.Get(s.t.Context(), s.key(clusterName), &b))
		return b.Status.ObservedGeneration == b.Generation && b.Status.CurrentHealthy == healthy && b.Status.DisruptionsAllowed == allowed
	})
}

func TestOperatorRefusesAnEvictionThatTheBudgetWouldGrant(t *testing.T) {
	s := newSite(t)
	o := s.startOperator()
	before := s.found(3)
	s.awaitBudget(3, 1)
	s.node.slowProbes.Store(true)
	frozen := s.engine("demo-2")
	check(t, frozen.Signal(syscall.SIGSTOP))
	if err := s.evict("demo-1"); !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "eviction.quorate.example.com") {
		t.Fatalf("with demo-2 frozen, the eviction of demo-1 gave %v", err)
	}
	check(t, frozen.Signal(syscall.SIGCONT))
	s.node.slowProbes.Store(false)

	t.Log("with every member up, even the leader may go, and then no other")
	leader := s.leader().Name
	s.eventually("it is evicted", func() bool { return s.evict(leader) == nil })
	other := map[bool]string{true: "demo-1", false: "demo-0"}[leader == "demo-0"]
	if err := s.evict(other); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("a second eviction gave %v", err)
	}
	s.awaitReason(membership.ReasonReserved, leader)
	s.sameMembers(before, s.settle())

	t.Log("without the operator, the budget decides")
	o.stop()
	s.awaitBudget(3, 1)
	if first, second := s.evict("demo-0"), s.evict("demo-1"); first != nil || !apierrors.IsTooManyRequests(second) {
		t.Fatal(errors.Join(errors.New("want one eviction of two"), first, second))
	}
}

func TestOperatorCountsNoLearnerTowardTheBudget(t *testing.T) {
	s := newSite(t)
	s.flags = []string{"-stable-for=1h"}
	s.startOperator()
	s.found(3)
	s.edit(func(spec *Spec) { spec.Replicas = 4 })
	s.awaitReason(membership.ReasonMemberNotStable, "demo-3")
	time.Sleep(5 * time.Second) // for its probe to run
	s.awaitBudget(3, 0)
}

func TestOperatorSpreadsItsPods(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	s.found(3)
	nodes := map[string]bool{}
	for _, pod := range s.pods() {
		nodes[pod.Spec.NodeName] = true
	}
	if len(nodes) != 3 {
		t.Error("three pods are on", nodes)
	}
}

func TestOperatorSleepsAndWakes(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(3)
	s.edit(func(spec *Spec) { spec.Asleep = true })
	s.awaitReason(membership.ReasonAsleep, "")
	if len(s.pods()) != 0 || len(s.claims()) != 3 {
		t.Fatalf("it sleeps with %d pods and %d claims", len(s.pods()), len(s.claims()))
	}
	s.edit(func(spec *Spec) { spec.Asleep = false })
	s.sameMembers(before, s.settle())
}

func TestOperatorRecoversOnceApproved(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(3)
	s.writer.paused.Store(true) // a write that the survivor lacks would rightly be lost
	time.Sleep(3 * time.Second)
	for _, name := range []string{"demo-0", "demo-2"} {
		s.delete(&corev1.PersistentVolumeClaim{}, "data-"+name)
		s.delete(&corev1.Pod{}, name)
	}
	plan := s.await("there is a plan", func(c *EtcdCluster) bool {
		return meta.IsStatusConditionTrue(c.Status.Conditions, kube.Stalled) && c.Status.Recovery.Outage != ""
	}).Status.Recovery
	if plan.Member != "demo-1" || plan.AtRisk == "" {
		t.Fatalf("%+v", plan)
	}
	s.edit(func(spec *Spec) { spec.Recover = plan.Approval })
	s.writer.paused.Store(false)
	after := s.settle(before.Status.Members[0].ID, before.Status.Members[2].ID)
	if s.sameMembers(before, after, 0, 2); after.Status.Recovery != (Recovery{}) {
		t.Errorf("the plan is still there: %+v", after.Status.Recovery)
	}
}
