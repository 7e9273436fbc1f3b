//go:build real

package main

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

// A controller that was paused sends steps that were decided on pods, claims and goals that have since been succeeded.
func TestOperatorLateStepsSpareSuccessors(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	old := s.found(1)
	goal, err := old.goal()
	check(t, err)
	late := &host{client: s.admin, cluster: old, goal: goal, set: kube.StatefulSet{Name: clusterName, Volume: "data", Container: "etcd"}}
	for _, op := range []membership.Op{membership.OpRestart, membership.OpDelete} {
		check(t, late.Apply(t.Context(), membership.Step{Op: op, Member: "demo-0", Process: "an-earlier-pod", Disk: "an-earlier-claim"}))
	}

	s.edit(func(spec *Spec) { spec.Replicas = 2 })
	s.settle()
	err = late.Apply(t.Context(), membership.Step{Op: membership.OpDelete, Member: "demo-1", Process: "an-earlier-pod", Disk: "an-earlier-claim"})
	if !errors.Is(err, quorate.ErrStaleGoal) || *s.statefulSet().Spec.Replicas != 2 {
		t.Errorf("a delete under an old goal gave %v, and left %d replicas", err, *s.statefulSet().Spec.Replicas)
	}
	var claim corev1.PersistentVolumeClaim
	check(t, s.admin.Get(t.Context(), s.key("data-demo-0"), &claim))
	if pod := s.pods()[0]; claim.DeletionTimestamp != nil || pod.DeletionTimestamp != nil || len(s.stops()) > 0 {
		t.Error("a late step deleted a successor")
	}
}
