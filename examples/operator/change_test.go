//go:build real

package main

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

func TestOperatorScalesFrom1To3To5To3(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(1)
	for _, replicas := range []int32{3, 5, 3} {
		s.edit(func(spec *Spec) { spec.Replicas = replicas })
		after := s.settle()
		s.sameMembers(before, after)
		before = after
	}

	var service corev1.Service
	check(t, s.admin.Get(t.Context(), s.key(clusterName), &service))
	service.Spec.PublishNotReadyAddresses = false
	check(t, s.admin.Update(t.Context(), &service))
	s.wipeStatus()
	s.eventually("the Service is repaired", func() bool {
		check(t, s.admin.Get(t.Context(), s.key(clusterName), &service))
		return service.Spec.PublishNotReadyAddresses && service.Spec.ClusterIP == corev1.ClusterIPNone
	})
	s.settle()
	s.eventually("a pod is evicted", func() bool { return s.evict("demo-1") == nil })
	s.usedEveryRight()
}

func TestOperatorCreatesAt3(t *testing.T) {
	s := newSite(t)
	o := s.startOperator()
	cluster := s.found(3)
	s.awaitEvent(corev1.EventTypeNormal, "demo-0", bootstrap.ReasonFounding)
	// The first two may have formed the cluster by the time that the third is started.
	s.awaitEvent(corev1.EventTypeNormal, "starting demo-2", bootstrap.ReasonFounding, membership.ReasonStartMember)
	s.awaitEvent(corev1.EventTypeNormal, "", membership.ReasonGoalReached)
	s.awaitMetric(o, `quorate_margin{cluster="demo"} 1`)
	s.awaitMetric(o, `quorate_verdict{cluster="demo",verdict="done"} 1`)
	s.awaitMetric(o, `quorate_verdict{cluster="demo",verdict="act"} 0`)
	s.awaitMetric(o, `quorate_steps_total{cluster="demo",op="start",outcome="applied"}`)
	if records := s.records(); len(records) != 1 || records[0].OwnerReferences[0].UID != cluster.UID {
		t.Errorf("want one record, owned by %s; got %+v", cluster.UID, records)
	}
	if spec := s.statefulSet().String(); strings.Contains(spec, "initial-cluster") {
		t.Errorf("the StatefulSet has founding settings: %s", spec)
	}
	s.delete(&EtcdCluster{}, clusterName)
	s.eventually("its metrics are gone", func() bool { text := o.scrape(); return text != "" && !strings.Contains(text, `cluster="demo"`) })
}

func TestOperatorRollsAnUpdate(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before, pods := s.found(3), s.podUIDs()

	s.edit(func(spec *Spec) { spec.Version, spec.Paused = newVersion, true })
	s.awaitReason(membership.ReasonPaused, "spec.paused")
	s.samePods(pods)
	if image := s.statefulSet().Spec.Template.Spec.Containers[0].Image; image != "etcd:v"+oldVersion {
		t.Fatalf("while paused, the template has moved to %s", image)
	}

	s.edit(func(spec *Spec) { spec.Paused = false })
	s.sameMembers(before, s.settle())
	s.neverBelow(2)
	s.awaitEvent(corev1.EventTypeNormal, "demo-0", membership.ReasonUpdateMember)
}

func TestOperatorRollsABadVersionBack(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(3)
	for _, bad := range []struct{ version, symptom string }{{missingVersion, "ImagePullBackOff"}, {crashingVersion, "has exited"}} {
		pods := s.podUIDs()
		s.edit(func(spec *Spec) { spec.Version = bad.version })
		s.awaitReason(membership.ReasonWouldLoseQuorum, bad.symptom)
		written := len(s.writer.acknowledged())
		s.eventually("writes go on for longer than members need to be stable", func() bool { return len(s.writer.acknowledged()) > written+60 })

		s.edit(func(spec *Spec) { spec.Version = oldVersion })
		s.sameMembers(before, s.settle())
		if spared := slices.DeleteFunc(s.podUIDs(), func(uid string) bool { return !slices.Contains(pods, uid) }); len(spared) != 2 {
			t.Fatalf("%s reached %d of 3 pods, and should have stopped at the first", bad.version, 3-len(spared))
		}
	}
}

func TestOperatorReversesHalfway(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before, pods := s.found(3), s.podUIDs()

	s.edit(func(spec *Spec) { spec.Replicas = 5 })
	s.await("a fourth member has been added", func(c *EtcdCluster) bool { return len(c.Status.Members) > 3 })
	s.edit(func(spec *Spec) { spec.Replicas = 3 })
	s.sameMembers(before, s.settle())
	s.samePods(pods)

	s.edit(func(spec *Spec) { spec.Replicas = 1 })
	var removed []string
	s.await("a member has been removed", func(c *EtcdCluster) bool {
		removed = slices.DeleteFunc(ids(before), func(id string) bool {
			return slices.ContainsFunc(c.Status.Members, func(m Member) bool { return m.ID == id && m.Role == string(membership.Voter) })
		})
		return len(removed) > 0
	})
	s.edit(func(spec *Spec) { spec.Replicas = 3 })
	if after := s.settle(removed...); after.Status.Members[0].ID != before.Status.Members[0].ID {
		t.Fatalf("demo-0 was in every goal, and has been replaced: %+v", after.Status)
	}
}

func TestOperatorRefusesAnInvalidSpec(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before, pods := s.found(3), s.podUIDs()
	for field, spoil := range map[string]func(*Spec){
		"spec.replicas: is 0":          func(spec *Spec) { spec.Replicas = 0 },
		"spec.replicas: is -1":         func(spec *Spec) { spec.Replicas = -1 },
		"spec.replicas: is 2147483647": func(spec *Spec) { spec.Replicas = 1<<31 - 1 },
		`spec.version: "%s latest"`:    func(spec *Spec) { spec.Version = "%s latest" },
		`spec.version: "3.3.27"`:       func(spec *Spec) { spec.Version = "3.3.27" },
		`spec.replace: "demo-1"`:       func(spec *Spec) { spec.Replace = []string{"demo-1"} },
	} {
		s.edit(func(spec *Spec) { *spec = Spec{Replicas: 5, Version: newVersion}; spoil(spec) })
		cluster := s.awaitReason(kube.ReasonInvalidSpec, field)
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, kube.Stalled) {
			t.Errorf("%s: it is not stalled: %+v", field, cluster.Status.Conditions)
		}
		if set := s.statefulSet(); *set.Spec.Replicas != 3 || set.Annotations[generationAnnotation] != "1" || s.floor() != 2 ||
			set.Spec.Template.Annotations[kube.RevisionAnnotation] != oldVersion {
			t.Fatalf("%s: the StatefulSet or the budget has changed: %v", field, set)
		}
	}
	s.edit(func(spec *Spec) { *spec = before.Spec })
	s.sameMembers(before, s.settle())
	s.samePods(pods)

	// A name can be at fault too: no Service could have it, or a stranger's has it already.
	stranger := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "taken"}, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}
	check(t, s.admin.Create(t.Context(), stranger))
	for name, why := range map[string]string{"with.dot": "metadata.name", "taken": "belongs to someone else"} {
		other := &EtcdCluster{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}, Spec: before.Spec}
		check(t, s.admin.Create(t.Context(), other))
		s.eventually(name+" is refused", func() bool {
			check(t, s.admin.Get(t.Context(), s.key(name), other))
			return strings.Contains(condition(other, kube.Reconciling).Message, why)
		})
	}
	version := stranger.ResourceVersion
	if check(t, s.admin.Get(t.Context(), s.key("taken"), stranger)); stranger.ResourceVersion != version {
		t.Errorf("a stranger's Service was changed: %v", stranger)
	}
}
