//go:build real

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// A standIn is the kubelets of one test's three nodes. Volumes are folders, which any of the nodes can mount.
type standIn struct {
	*site
	nodes map[string]*node
	// slowProbes has each readiness probe keep its last answer, as it would for a while.
	slowProbes atomic.Bool

	mu      sync.Mutex
	engines map[string]*os.Process // by pod
	spared  []int                  // for each engine that was stopped with its pod, how many others were running
}

type node struct {
	// A silent one tells the API server nothing, and hears nothing from it. Its processes run on, unless it is dead.
	silent, dead atomic.Bool
}

const siteLabel = "test.example.com/site"

// newStandIn makes the nodes. The first two are in one zone, and the last is the biggest, which the scheduler likes.
func newStandIn(s *site) *standIn {
	k := &standIn{site: s, nodes: map[string]*node{}, engines: map[string]*os.Process{}}
	for i, cpus := range []string{"2", "2", "64"} {
		name := fmt.Sprint(s.namespace, "-node-", i)
		room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus), corev1.ResourceMemory: resource.MustParse(cpus + "Gi"), corev1.ResourcePods: resource.MustParse("50")}
		o := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{siteLabel: s.namespace, corev1.LabelHostname: name, corev1.LabelTopologyZone: fmt.Sprint("zone-", i/2)}},
			Status: corev1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
		check(s.t, s.admin.Create(s.t.Context(), o))
		k.nodes[name] = &node{}
		s.t.Cleanup(func() { _ = s.admin.Delete(context.Background(), o) }) // a test may have deleted it
	}
	for i := range 12 {
		check(s.t, s.admin.Create(s.t.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(s.namespace, "-", i)}, Spec: corev1.PersistentVolumeSpec{
			Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("8Gi")}, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/unused"}}}}))
	}
	s.eventually("the nodes take pods", func() bool {
		var list corev1.NodeList
		check(s.t, s.admin.List(s.t.Context(), &list, client.MatchingLabels{siteLabel: s.namespace}))
		return len(list.Items[0].Spec.Taints)+len(list.Items[1].Spec.Taints)+len(list.Items[2].Spec.Taints) == 0
	})
	return k
}

func (s *standIn) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for name, n := range s.nodes {
		running.Go(func() { s.beat(ctx, name, n) })
	}
	workers := map[types.UID]context.CancelFunc{}
	for ; ctx.Err() == nil; pause(ctx, 50*time.Millisecond) {
		var pods corev1.PodList
		_ = s.cache.List(ctx, &pods, client.InNamespace(s.namespace)) // it is tried again
		for _, pod := range pods.Items {
			switch stop, n := workers[pod.UID], s.nodes[pod.Spec.NodeName]; {
			case n == nil || n.silent.Load():
			case stop == nil:
				life, stop := context.WithCancel(ctx)
				workers[pod.UID] = stop
				running.Go(func() { s.runPod(ctx, life, &pod) })
			case pod.DeletionTimestamp != nil:
				stop()
			}
		}
	}
}

// beat renews a node's lease, and says that it is ready again after a silence.
func (s *standIn) beat(ctx context.Context, name string, n *node) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name}}
	for wasSilent := false; ctx.Err() == nil; pause(ctx, 2*time.Second) {
		if n.silent.Load() {
			wasSilent = true
			continue
		}
		renew := func() error { lease.Spec.RenewTime = new(metav1.NowMicro()); return nil }
		if _, err := controllerutil.CreateOrUpdate(ctx, s.admin, lease, renew); err != nil && ctx.Err() == nil {
			s.t.Log("renewing the lease of", name, err)
		}
		if wasSilent {
			ready := client.RawPatch(types.StrategicMergePatchType, []byte(`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
			wasSilent = s.admin.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, ready) != nil
		}
	}
}

func (s *standIn) patchNode(name, patch string) {
	check(s.t, s.admin.Patch(s.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s *standIn) cordon(all bool) {
	for name := range s.nodes {
		s.patchNode(name, fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, all))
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

func claimOf(pod *corev1.Pod) string {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			return v.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

func (s *standIn) volumeDir(uid string) string { return filepath.Join(s.dir, "volumes", uid) }

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
