//go:build real

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A standIn does, for one namespace, what envtest lacks: the StatefulSet controller, the scheduler, the protection of
// claims that are in use, and (in kubelet_test.go) the kubelet. A write that fails is tried again at the next turn.
type standIn struct {
	*site
	// mild lets a deleted claim go before its pod is recreated. Otherwise the StatefulSet wins that race once for
	// each claim, and the new pod holds on to it.
	mild atomic.Bool
	// full leaves new pods without a node.
	full atomic.Bool

	raced   map[types.UID]bool
	workers map[types.UID]context.CancelFunc

	mu      sync.Mutex
	engines map[string]*os.Process // by pod
	spared  []int                  // for each engine that was stopped with its pod, how many others were running
}

func (s *standIn) run(ctx context.Context) {
	var kubelets sync.WaitGroup
	defer kubelets.Wait()
	for ; ctx.Err() == nil; pause(ctx, 50*time.Millisecond) {
		var (
			sets   appsv1.StatefulSetList
			pods   corev1.PodList
			claims corev1.PersistentVolumeClaimList
		)
		here := client.InNamespace(s.namespace)
		if s.cache.List(ctx, &sets, here) != nil || s.cache.List(ctx, &pods, here) != nil || s.cache.List(ctx, &claims, here) != nil {
			continue
		}
		for i := range sets.Items {
			s.syncSet(ctx, &sets.Items[i], pods.Items, claims.Items)
		}
		for _, claim := range claims.Items {
			wanted := slices.ContainsFunc(sets.Items, func(set appsv1.StatefulSet) bool { return ordinal(claim.Name) < int(*set.Spec.Replicas) })
			if !wanted || s.mild.Load() || s.raced[claim.UID] {
				s.release(ctx, &claim)
			}
		}
		for _, pod := range pods.Items {
			switch stop := s.workers[pod.UID]; {
			case pod.Spec.NodeName == "":
				s.schedule(ctx, &pod)
			case stop == nil:
				life, stop := context.WithCancel(ctx)
				s.workers[pod.UID] = stop
				kubelets.Go(func() { s.runPod(ctx, life, &pod) })
			case pod.DeletionTimestamp != nil:
				stop()
			}
		}
	}
}

func named[T any, P interface {
	*T
	client.Object
}](list []T, name string) P {
	for i := range list {
		if P(&list[i]).GetName() == name {
			return &list[i]
		}
	}
	return nil
}

func (s *standIn) syncSet(ctx context.Context, set *appsv1.StatefulSet, pods []corev1.Pod, claims []corev1.PersistentVolumeClaim) {
	if set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement || set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		s.t.Errorf("the StatefulSet is %s and %s, and would roll by itself", set.Spec.PodManagementPolicy, set.Spec.UpdateStrategy.Type)
	}
	selector := labels.SelectorFromSet(set.Spec.Selector.MatchLabels)
	for _, pod := range pods {
		if selector.Matches(labels.Set(pod.Labels)) && ordinal(pod.Name) >= int(*set.Spec.Replicas) && pod.DeletionTimestamp == nil {
			_ = s.admin.Delete(ctx, &pod, client.Preconditions{UID: &pod.UID})
		}
	}
	for n := range *set.Spec.Replicas {
		name, template := fmt.Sprintf("%s-%d", set.Name, n), set.Spec.VolumeClaimTemplates[0]
		pod, claimName := named(pods, name), template.Name+"-"+name
		if pod != nil && pod.Spec.NodeName != "" {
			continue
		}
		claim := named(claims, claimName)
		switch {
		case claim == nil:
			template.ObjectMeta = metav1.ObjectMeta{Namespace: s.namespace, Name: claimName, Labels: maps.Clone(set.Spec.Selector.MatchLabels)}
			if client.IgnoreAlreadyExists(s.admin.Create(ctx, template.DeepCopy())) != nil {
				continue
			}
		case claim.DeletionTimestamp != nil && (s.mild.Load() || s.raced[claim.UID]):
			continue
		}
		if pod == nil {
			copied := set.Spec.Template.DeepCopy()
			pod = &corev1.Pod{ObjectMeta: copied.ObjectMeta, Spec: copied.Spec}
			pod.Namespace, pod.Name = s.namespace, name
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: set.Spec.VolumeClaimTemplates[0].Name,
				VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName}}})
			if s.admin.Create(ctx, pod) == nil && claim != nil && claim.DeletionTimestamp != nil {
				s.raced[claim.UID] = true
			}
		}
	}
}

func claimOf(pod *corev1.Pod) string {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			return v.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

// release takes the API server's finalizer off a deleted claim that no pod names, and destroys its folder.
func (s *standIn) release(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	var pods corev1.PodList
	if claim.DeletionTimestamp == nil || s.admin.List(ctx, &pods, client.InNamespace(s.namespace)) != nil ||
		slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return claimOf(&p) == claim.Name }) {
		return
	}
	claim.Finalizers = nil
	if s.admin.Update(ctx, claim) == nil {
		_ = os.RemoveAll(s.volumeDir(string(claim.UID)))
	}
}

func (s *standIn) volumeDir(uid string) string { return filepath.Join(s.dir, "volumes", uid) }

func (s *standIn) schedule(ctx context.Context, pod *corev1.Pod) {
	var claim corev1.PersistentVolumeClaim
	if err := s.admin.Get(ctx, s.key(claimOf(pod)), &claim); err == nil && claim.DeletionTimestamp == nil && !s.full.Load() {
		_ = s.admin.SubResource("binding").Create(ctx, pod, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: "loopback"}})
	} else if len(pod.Status.Conditions) == 0 {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Reason: corev1.PodReasonUnschedulable, Message: "there is no room, or its claim is missing or being deleted"}}
		_ = s.admin.Status().Update(ctx, pod)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
