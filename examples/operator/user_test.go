//go:build real

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

// This file has what a user does to a cluster, and sees of it.

const clusterName = "demo"

// patience is only reached by a test that fails.
const patience = 4 * time.Minute

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) || s.t.Failed() {
			var cluster EtcdCluster
			_ = s.admin.Get(s.t.Context(), s.key(clusterName), &cluster)
			s.t.Fatalf("gave up waiting until %s; the status is %+v", what, cluster.Status)
		}
	}
}

func (s *site) create(replicas int64) {
	o := s.manifests("deploy/cluster.yaml")[0]
	check(s.t, unstructured.SetNestedField(o.Object, replicas, "spec", "replicas"))
	check(s.t, s.admin.Create(s.t.Context(), o, client.FieldValidation("Strict")))
}

// found returns a settled cluster that a client is writing to.
func (s *site) found(replicas int64) *EtcdCluster {
	s.t.Helper()
	s.create(replicas)
	s.await("it is ready", func(c *EtcdCluster) bool { return meta.IsStatusConditionTrue(c.Status.Conditions, kube.Ready) })
	s.startWriter()
	return s.settle()
}

func (s *site) cluster() *EtcdCluster {
	cluster := &EtcdCluster{}
	check(s.t, s.admin.Get(s.t.Context(), s.key(clusterName), cluster))
	return cluster
}

func (s *site) edit(change func(*Spec)) {
	cluster := s.cluster()
	patch := client.MergeFrom(cluster.clone())
	change(&cluster.Spec)
	check(s.t, s.admin.Patch(s.t.Context(), cluster, patch, client.FieldValidation("Strict")))
}

// await returns the resource once its status is of the present spec, and passes the test.
func (s *site) await(what string, holds func(*EtcdCluster) bool) (cluster *EtcdCluster) {
	s.t.Helper()
	s.eventually(what, func() bool {
		cluster = s.cluster()
		return condition(cluster, kube.Reconciling).ObservedGeneration == cluster.Generation && holds(cluster)
	})
	return cluster
}

func (s *site) awaitReason(reason membership.Reason, inMessage string) *EtcdCluster {
	s.t.Helper()
	return s.await("the reason is "+string(reason)+", with "+inMessage, func(c *EtcdCluster) bool {
		now := condition(c, kube.Reconciling)
		return now.Reason == string(reason) && strings.Contains(now.Message, inMessage)
	})
}

func condition(c *EtcdCluster, kind string) metav1.Condition {
	if found := meta.FindStatusCondition(c.Status.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// settle waits until the goal is reached, with no member of those IDs, and Kubernetes has exactly what it asks for.
// Then it verifies the cluster.
func (s *site) settle(without ...string) *EtcdCluster {
	s.t.Helper()
	cluster := s.await("the goal is reached", func(c *EtcdCluster) bool {
		if condition(c, kube.Reconciling).Reason != string(membership.ReasonGoalReached) ||
			slices.ContainsFunc(ids(c), func(id string) bool { return slices.Contains(without, id) }) {
			return false
		}
		n, pods := int(c.Spec.Replicas), s.pods()
		return len(c.Status.Members) == n && len(pods) == n && len(s.claims()) == n && int(*s.statefulSet().Spec.Replicas) == n && s.floor() == n/2+1 &&
			!slices.ContainsFunc(pods, func(p corev1.Pod) bool {
				return p.DeletionTimestamp != nil || p.Spec.Containers[0].Image != "etcd:v"+c.Spec.Version
			})
	})
	if all := cluster.Status.Conditions; !meta.IsStatusConditionTrue(all, kube.Ready) ||
		!meta.IsStatusConditionFalse(all, kube.Reconciling) || !meta.IsStatusConditionFalse(all, kube.Stalled) {
		s.t.Fatalf("the goal is reached, and the conditions are %+v", all)
	}
	s.verify(cluster)
	return cluster
}

func ids(c *EtcdCluster) (all []string) {
	for _, m := range c.Status.Members {
		all = append(all, m.ID)
	}
	return all
}

// sameMembers checks that the cluster is the same one, and so are its members and their volumes, but for those ordinals.
func (s *site) sameMembers(before, after *EtcdCluster, replaced ...int) {
	s.t.Helper()
	if before.Status.ClusterID != after.Status.ClusterID {
		s.t.Fatalf("cluster %s has become %s", before.Status.ClusterID, after.Status.ClusterID)
	}
	for i := range min(len(before.Status.Members), len(after.Status.Members)) {
		was, is, kept := before.Status.Members[i], after.Status.Members[i], !slices.Contains(replaced, i)
		if (was.ID == is.ID) != kept || (was.Volume == is.Volume) != kept {
			s.t.Fatalf("%+v has become %+v, and the replaced ordinals should be %v", was, is, replaced)
		}
	}
}

func (s *site) pods() []corev1.Pod {
	var list corev1.PodList
	check(s.t, s.admin.List(s.t.Context(), &list, client.InNamespace(s.namespace)))
	return list.Items
}

func (s *site) podUIDs() (uids []string) {
	for _, pod := range s.pods() {
		uids = append(uids, string(pod.UID))
	}
	return uids
}

func (s *site) samePods(before []string) {
	s.t.Helper()
	if now := s.podUIDs(); len(now) < len(before) || !slices.Equal(now[:len(before)], before) {
		s.t.Fatalf("the pods were %v, and are %v", before, now)
	}
}

func (s *site) claims() []corev1.PersistentVolumeClaim {
	var list corev1.PersistentVolumeClaimList
	check(s.t, s.admin.List(s.t.Context(), &list, client.InNamespace(s.namespace)))
	return list.Items
}

func (s *site) statefulSet() *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{}
	check(s.t, s.admin.Get(s.t.Context(), s.key(clusterName), set))
	return set
}

func (s *site) floor() int {
	var budget policyv1.PodDisruptionBudget
	check(s.t, s.admin.Get(s.t.Context(), s.key(clusterName), &budget))
	return budget.Spec.MinAvailable.IntValue()
}

func (s *site) delete(o client.Object, name string) {
	o.SetNamespace(s.namespace)
	o.SetName(name)
	check(s.t, s.admin.Delete(s.t.Context(), o))
}

// deletePods returns when each has a successor, and the status cannot be from before.
func (s *site) deletePods(names ...string) {
	s.t.Helper()
	old := s.podUIDs()
	for _, name := range names {
		s.delete(&corev1.Pod{}, name)
	}
	s.eventually("the pods are recreated", func() bool {
		pods := s.pods()
		return !slices.ContainsFunc(names, func(name string) bool {
			pod := named(pods, name)
			return pod == nil || slices.Contains(old, string(pod.UID))
		})
	})
	s.wipeStatus()
}

func (s *site) wipeStatus() {
	check(s.t, s.admin.Status().Patch(s.t.Context(), s.cluster(), client.RawPatch("application/merge-patch+json", []byte(`{"status": null}`))))
}

func (s *site) engine(pod string) *os.Process {
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	return s.node.engines[pod]
}

// stops returns, for each member that was stopped with its pod, how many others were running.
func (s *site) stops() []int {
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	return slices.Clone(s.node.spared)
}

func (s *site) neverBelow(others int) {
	s.t.Helper()
	if stops := s.stops(); len(stops) == 0 || slices.Min(stops) < others {
		s.t.Fatalf("pods were stopped with %v other members running; want at least %d each time", stops, others)
	}
}

func (s *site) awaitEvent(kind, inNote string, reasons ...membership.Reason) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("there is an event %v with %q", reasons, inNote), func() bool {
		var list eventsv1.EventList
		check(s.t, s.admin.List(s.t.Context(), &list, client.InNamespace(s.namespace)))
		return slices.ContainsFunc(list.Items, func(e eventsv1.Event) bool {
			return e.Regarding.Name == clusterName && e.Type == kind && slices.Contains(reasons, membership.Reason(e.Reason)) &&
				strings.Contains(e.Note, inNote)
		})
	})
}

// scrape returns nothing while the operator is not listening.
func (o *operator) scrape() string {
	resp, err := (&http.Client{Timeout: time.Minute}).Get("http://" + o.metrics + "/metrics")
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return string(text)
}

func (s *site) awaitMetric(o *operator, line string) {
	s.t.Helper()
	s.eventually("the metrics have "+line, func() bool { return strings.Contains(o.scrape(), "\n"+line) })
}
