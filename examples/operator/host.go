package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

// A host is one cluster's StatefulSet, with its pods and claims.
type host struct {
	client  client.Client // has no cache
	cluster *EtcdCluster
	goal    membership.Goal
	set     kube.StatefulSet
	// obstacles are those of the last Observe.
	obstacles []kube.Obstacle
}

// Observe lists claims whatever their labels: one that was restored by hand has none, and still holds data.
func (h *host) Observe(ctx context.Context) ([]quorate.Instance, error) {
	pods, claims, here := &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}, client.InNamespace(h.cluster.Namespace)
	if err := h.client.List(ctx, pods, here, client.MatchingLabels(labelsOf(h.cluster))); err != nil {
		return nil, err
	}
	if err := h.client.List(ctx, claims, here); err != nil {
		return nil, err
	}
	var err error
	if h.obstacles, err = kube.Obstacles(h.set, pods.Items, claims.Items, time.Now()); err != nil {
		return nil, err
	}
	return kube.Instances(h.set, pods.Items, claims.Items)
}

// Handles allows sleep and recovery.
func (h *host) Handles(op membership.Op) bool {
	return op == membership.OpSleep || op == membership.OpRebuild
}

// Apply leaves the creation of pods and claims to the StatefulSet.
func (h *host) Apply(ctx context.Context, step membership.Step) error {
	switch step.Op {
	case membership.OpStart, membership.OpRebuild:
		return h.prepare(ctx, step)
	case membership.OpSleep, membership.OpRestart:
		if err := h.prepare(ctx, step); err != nil {
			return err
		}
		return h.delete(ctx, &corev1.Pod{}, step.Member, step.Process)
	case membership.OpDelete:
		if err := h.prepare(ctx, step); err != nil {
			return err
		}
		// The claim first, or the next pod could mount it. It stays until no pod has it; if the StatefulSet makes one
		// too soon, the step stays pending and is sent again for that pod.
		if err := h.delete(ctx, &corev1.PersistentVolumeClaim{}, h.set.Claim(step.Member), step.Disk); err != nil {
			return err
		}
		return h.delete(ctx, &corev1.Pod{}, step.Member, step.Process)
	}
	return quorate.Refused(fmt.Errorf("a StatefulSet has no step %q", step.Op))
}

// prepare gives the StatefulSet the replica count and the revision that the step implies.
func (h *host) prepare(ctx context.Context, step membership.Step) error {
	set := &appsv1.StatefulSet{}
	if err := h.client.Get(ctx, client.ObjectKeyFromObject(h.cluster), set); err != nil {
		return quorate.Refused(err)
	}
	if !metav1.IsControlledBy(set, h.cluster) || h.superseded(set) {
		return quorate.Refused(quorate.ErrStaleGoal)
	}
	replicas := h.set.Replicas(*set.Spec.Replicas, step, h.goal)
	revision := h.set.Revision(revisionOf(set), step, h.goal)
	if replicas == *set.Spec.Replicas && revision == revisionOf(set) {
		return nil
	}
	set.Spec.Replicas = &replicas
	setVersion(&set.Spec.Template, revision)
	return h.client.Update(ctx, set)
}

// superseded reports whether another controller has seen a newer spec. It marks the StatefulSet before it takes a step,
// so with the resourceVersion this fences off a controller that is late.
func (h *host) superseded(set *appsv1.StatefulSet) bool {
	seen, _ := strconv.ParseInt(set.Annotations[generationAnnotation], 10, 64)
	return metav1.IsControlledBy(set, h.cluster) && seen > h.cluster.Generation
}

// delete spares any object but the one with that UID.
func (h *host) delete(ctx context.Context, o client.Object, name, uid string) error {
	if uid == "" {
		return nil
	}
	o.SetNamespace(h.cluster.Namespace)
	o.SetName(name)
	if err := h.client.Delete(ctx, o, client.Preconditions{UID: new(types.UID(uid))}); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
