//go:build real

package main

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

func (s *site) records() []corev1.ConfigMap {
	var list corev1.ConfigMapList
	check(s.t, s.admin.List(s.t.Context(), &list, client.InNamespace(s.namespace)))
	return list.Items
}

func (s *site) orphan(owner client.Object) {
	check(s.t, s.admin.Delete(s.t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
}

func TestOperatorAdoptsAfterDeleteAndCreate(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(3)

	t.Log("the volumes outlive the resource, and the next one adopts them")
	s.delete(&EtcdCluster{}, clusterName)
	s.create(3)
	s.sameMembers(before, s.settle())

	t.Log("a StatefulSet that is deleted without its pods is made again without stopping them")
	pods := s.podUIDs()
	old := s.statefulSet()
	s.orphan(old)
	s.eventually("there is a StatefulSet again", func() bool {
		var set appsv1.StatefulSet
		return s.admin.Get(t.Context(), s.key(clusterName), &set) == nil && set.UID != old.UID
	})
	s.samePods(pods)

	t.Log("a resource that is deleted without its dependents leaves a live cluster, which the next one adopts")
	s.orphan(s.cluster())
	s.eventually("it is gone", func() bool { return s.admin.Get(t.Context(), s.key(clusterName), &EtcdCluster{}) != nil })
	s.create(3)
	s.sameMembers(before, s.settle())
	s.samePods(pods)

	t.Log("and can go on to replace a member")
	s.edit(func(spec *Spec) { spec.Replace = []string{before.Status.Members[1].ID} })
	s.sameMembers(before, s.settle(before.Status.Members[1].ID), 1)
}

func (s *site) provision(member string) (uid string) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "data-" + member},
		Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}}}}
	check(s.t, s.admin.Create(s.t.Context(), claim))
	return string(claim.UID)
}

func TestOperatorFoundsOnVolumesThatTheirGatesFindBlank(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	uid := s.provision("demo-1")
	if cluster := s.found(3); cluster.Status.Members[1].Volume != uid {
		t.Fatalf("the claim %s was not used: %+v", uid, cluster.Status)
	}
}

func TestOperatorFoundsOnAnUnseenVolumeOnlyIfVouchedFor(t *testing.T) {
	s := newSite(t)
	s.node.cordon(true)
	s.startOperator()
	uid := s.provision("demo-0")
	s.create(1)
	cluster := s.awaitReason(bootstrap.ReasonDisksUnknown, "demo-0")
	if condition(cluster, kube.Ready).Status != metav1.ConditionFalse || cluster.Status.Members[0].Volume != uid {
		t.Fatalf("want it not ready, and the claim's UID in the status; got %+v", cluster.Status)
	}

	s.edit(func(spec *Spec) { spec.EmptyVolumes = []string{uid} })
	s.awaitReason(bootstrap.ReasonFounding, "demo-0")
	s.node.cordon(false)
	s.awaitReason(membership.ReasonGoalReached, "")
	s.startWriter()
	before := s.settle()

	t.Log("one member is updated only if downtime is allowed")
	s.edit(func(spec *Spec) { spec.Version = newVersion })
	s.awaitReason(membership.ReasonDowntimeRequired, "")
	s.awaitEvent(corev1.EventTypeWarning, "", membership.ReasonDowntimeRequired)
	s.edit(func(spec *Spec) { spec.AllowDowntime = true })
	s.sameMembers(before, s.settle())
}
