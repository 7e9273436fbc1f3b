//go:build real

package main

import (
	"errors"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// A controller that was paused sends steps that were decided on pods, claims and goals that have since been succeeded.
func TestOperatorLateStepsSpareSuccessors(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	old, pods := s.found(1), s.podUIDs()
	goal, err := old.goal()
	check(t, err)
	late := &host{client: s.admin, cluster: old, goal: goal, set: setOf(clusterName)}
	for _, op := range []membership.Op{membership.OpRestart, membership.OpDelete} {
		check(t, late.Apply(t.Context(), membership.Step{Op: op, Member: "demo-0", Process: "an-earlier-pod", Disk: "an-earlier-claim"}))
	}
	if s.samePods(pods); s.claims()[0].DeletionTimestamp != nil || s.pods()[0].DeletionTimestamp != nil {
		t.Fatal("a late step deleted a successor")
	}

	s.edit(func(spec *Spec) { spec.Replicas = 2 })
	s.settle()
	err = late.Apply(t.Context(), membership.Step{Op: membership.OpDelete, Member: "demo-1", Process: "an-earlier-pod", Disk: "an-earlier-claim"})
	if !errors.Is(err, quorate.ErrStaleGoal) || *s.statefulSet().Spec.Replicas != 2 {
		t.Errorf("a delete under an old goal gave %v, and left %d replicas", err, *s.statefulSet().Spec.Replicas)
	}
}
