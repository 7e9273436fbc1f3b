//go:build real

package main

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/conformance"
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

// steered gives the host the goal that each step would have been taken toward, as the controller does.
type steered struct {
	*site
	controller *controller
	blind      bool
}

func (s *steered) open(ctx context.Context, change func(*Spec)) (*host, error) {
	cluster := s.cluster()
	if s.blind {
		cluster.Namespace = "not/a/namespace"
	}
	change(&cluster.Spec)
	goal, err := cluster.goal()
	return &host{client: s.admin, cluster: cluster, goal: goal, set: setOf(clusterName)}, errors.Join(err, ctx.Err())
}

func (s *steered) Handles(op membership.Op) bool { return new(host).Handles(op) }

func (s *steered) Observe(ctx context.Context) ([]quorate.Instance, error) {
	h, err := s.open(ctx, func(*Spec) {})
	if err != nil {
		return nil, err
	}
	return h.Observe(ctx)
}

func (s *steered) Apply(ctx context.Context, step membership.Step) error {
	h, err := s.open(ctx, func(spec *Spec) {
		spec.Asleep = step.Op == membership.OpSleep && step.Process != "an-earlier-process"
		if step.Op == membership.OpDelete && s.claimHas(step.Disk) {
			spec.Replicas = 2
		}
	})
	if err == nil {
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return s.controller.ensureWorkload(ctx, h) })
	}
	if err != nil {
		return err
	}
	return h.Apply(ctx, step)
}

func (s *site) claimHas(uid string) bool {
	return slices.ContainsFunc(s.claims(), func(c corev1.PersistentVolumeClaim) bool { return string(c.UID) == uid })
}

func TestOperatorsHostConforms(t *testing.T) {
	s := newSite(t)
	s.create(3)
	cluster := s.cluster()
	h := &steered{site: s, controller: &controller{client: s.admin, gateImage: images[0], etcdImage: "etcd"}}
	store, err := openStore(s.admin, cluster)
	check(t, err)
	driver, err := locator(loopbackURL).driver(cluster)
	check(t, err)
	defer driver.Close()
	check(t, conformance.CheckHost(t.Context(), conformance.Rig{
		Config: quorate.Config{Host: h, Driver: driver, Store: store, Key: recordKey, Owner: string(cluster.UID)},
		Goal: func(n int) membership.Goal {
			return membership.Goal{Members: membership.Ordinals(clusterName, n), Ordered: true}
		},
		Revisions: [2]string{oldVersion, newVersion}, Patience: patience,
		Crash:     func(name string) error { return s.engine(name).Kill() },
		BreakHost: func() func() { h.blind = true; return func() { h.blind = false } },
	}))
}
