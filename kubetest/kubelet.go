package kubetest

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kubetest/internal/api"
	"github.com/quorate-go/quorate/kubetest/internal/launch"
	"github.com/quorate-go/quorate/membership"
)

const (
	podStartTime = time.Second
	podEndTime   = time.Second
	relistPeriod = time.Second
	firstBackoff = 10 * time.Second
	lastBackoff  = 5 * time.Minute
)

// A kubelet schedules every pod, and runs its etcd as a process of the fake.
type kubelet struct {
	*world
	workers   []*worker
	instances []quorate.Instance // as last seen
	addresses int
}

// A worker is the kubelet's state for one pod.
type worker struct {
	pod *corev1.Pod // as last seen
	// member is the fake's name for it, once it has been started. While hasProcess, the fake's process of that name is its own.
	member     string
	hasProcess bool
	image      string // of that process
	startAt    time.Time
	askedAt    int // the API server's revision when it last had to wait for an object
	backoff    time.Duration
	stoppedAt  time.Time // when it was asked to end for good
	stoppedBy  cause

	runningSince, exitedAt time.Time
	readiness, life        prober
	state, reported        podState
}

// look refreshes what is known of the fake's processes and disks.
func (k *kubelet) look() {
	k.instances, _ = k.etcd.Host().Observe(context.Background()) // only an interceptor could make it fail
}

func (k *kubelet) instance(member string) *quorate.Instance {
	if at := slices.IndexFunc(k.instances, func(i quorate.Instance) bool { return i.Name == member }); at >= 0 {
		return &k.instances[at]
	}
	return nil
}

// process returns the worker's own, or nil.
func (k *kubelet) process(w *worker) *quorate.Instance {
	if inst := k.instance(w.member); w.hasProcess && inst != nil && inst.Process != "" {
		return inst
	}
	return nil
}

func (k *kubelet) worker(pod types.UID) *worker {
	if at := slices.IndexFunc(k.workers, func(w *worker) bool { return w.pod.UID == pod }); at >= 0 {
		return k.workers[at]
	}
	return nil
}

// memberOf returns the member that a pod has been started as, or "".
func (k *kubelet) memberOf(pod *corev1.Pod) string {
	if w := k.worker(pod.UID); w != nil {
		return w.member
	}
	return ""
}

// hasOthersData reports whether the disk under a member's name is that of another ID.
func (k *kubelet) hasOthersData(m *membership.Member) bool {
	inst := k.instance(m.Name)
	return inst != nil && inst.Disk.Contents == bootstrap.Data && inst.Disk.MemberID != m.ID
}

func (k *kubelet) sync() {
	k.look()
	for _, pod := range api.All[*corev1.Pod](k.api, api.Pods) {
		if k.worker(pod.UID) == nil {
			k.workers = append(k.workers, &worker{pod: pod, askedAt: -1})
		}
	}
	members := k.etcd.Members()
	for _, w := range slices.Clone(k.workers) {
		pod := api.Find[*corev1.Pod](k.api, api.Pods, w.pod.Namespace, w.pod.Name)
		exists := pod != nil && pod.UID == w.pod.UID
		if exists {
			w.pod = pod
		}
		switch {
		case !exists || pod.DeletionTimestamp != nil:
			k.terminate(w, exists)
		case w.state.phase == corev1.PodFailed:
		case w.state.address != "" || k.schedule(w):
			k.keepRunning(w, members)
		}
		k.report(w)
	}
}

// schedule gives a pod its node, once all its claims can be mounted.
func (k *kubelet) schedule(w *worker) bool {
	for _, name := range api.ClaimsOf(w.pod) {
		if claim := api.Find[*corev1.PersistentVolumeClaim](k.api, api.Claims, w.pod.Namespace, name); claim == nil || claim.DeletionTimestamp != nil {
			w.state = podState{phase: corev1.PodPending, unschedulable: "the claim " + name + " does not exist, or is being deleted"}
			return false
		}
	}
	k.addresses++
	w.state = podState{phase: corev1.PodPending, address: api.Address(5000 + k.addresses), waiting: "ContainerCreating"}
	w.startAt = time.Now().Add(podStartTime)
	return true
}

func (k *kubelet) keepRunning(w *worker, members []membership.Member) {
	container := launch.EtcdContainer(w.pod)
	if container == nil {
		w.state.phase, w.state.waiting, w.state.ready = corev1.PodRunning, "", true
		return
	}
	switch process := k.process(w); {
	case !w.hasProcess:
		if w.reported.address != "" && k.due(w.startAt) {
			k.start(w, container)
		}
	case process == nil:
		k.exited(w, "its process has gone", byFault)
	case process.State == quorate.Ended && !k.hasNoticedExit(w):
	case process.State == quorate.Ended:
		k.quietly(func() { k.stop(w) })
		k.exited(w, process.Detail, byFault)
	case w.image != container.Image:
		k.stop(w)
		if k.process(w) == nil {
			k.exited(w, "its image has changed", byOperator)
			w.startAt, w.backoff = time.Now(), 0
		}
	case process.State == quorate.Failed:
		w.state.waiting, w.state.message, w.state.ready = "CreateContainerError", process.Detail, false
	case process.State != quorate.Starting:
		k.running(w, container, members)
	}
}

// hasNoticedExit reports whether the kubelet has looked since the process ended. Until then the pod stays ready, and a StatefulSet
// goes on as if it ran.
func (k *kubelet) hasNoticedExit(w *worker) bool {
	if w.exitedAt.IsZero() {
		w.exitedAt = time.Now()
	}
	return k.due(w.exitedAt.Add(relistPeriod))
}

func (k *kubelet) running(w *worker, container *corev1.Container, members []membership.Member) {
	if w.runningSince.IsZero() {
		w.runningSince, w.readiness, w.life = time.Now(), prober{}, prober{passing: true}
	}
	if time.Since(w.runningSince) > 2*lastBackoff {
		w.backoff = 0
	}
	w.state.phase, w.state.waiting, w.state.message = corev1.PodRunning, "", ""
	w.state.ready = k.runProbe(w, container.ReadinessProbe, &w.readiness, members)
	if k.runProbe(w, container.LivenessProbe, &w.life, members) || k.process(w).State == quorate.Stopping {
		return
	}
	k.log("%s fails its liveness probe", w.pod.Name)
	k.etcd.Restart(w.member)
	k.look()
}

// stop asks the worker's process to end. If that loses quorum, the operator is blamed.
func (k *kubelet) stop(w *worker) {
	if process := k.process(w); process != nil && process.State != quorate.Stopping {
		k.lastChange = "stop"
		k.giveUp(k.etcd.Host().Stop(context.Background(), w.member))
		k.look()
	}
}

// exited has the container started again after a pause, if the pod's policy allows that.
func (k *kubelet) exited(w *worker, why string, by cause) {
	k.disks.expire(w.pod.UID, withContainer, by)
	w.hasProcess, w.runningSince, w.exitedAt = false, time.Time{}, time.Time{}
	w.startAt, w.backoff = time.Now().Add(max(w.backoff, podStartTime)), min(max(2*w.backoff, firstBackoff), lastBackoff)
	w.state.phase, w.state.waiting, w.state.message, w.state.ready = corev1.PodRunning, "CrashLoopBackOff", why, false
	if w.state.restarts++; w.pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		w.state.phase = corev1.PodFailed
	}
	k.due(w.startAt)
}

// interrupt ends a pod's process as a fault, for which the operator is not blamed.
func (k *kubelet) interrupt(pod *corev1.Pod) {
	w := k.worker(pod.UID)
	if !w.stoppedAt.IsZero() {
		return
	}
	if w.stoppedAt, w.stoppedBy = time.Now(), byFault; w.hasProcess {
		k.etcd.Restart(w.member)
	} else {
		k.log("FAULT %s is evicted", pod.Name)
	}
}

// failPod ends a pod for good, and leaves its object. A kubelet that has gone silent cannot.
func (k *kubelet) failPod(pod *corev1.Pod) {
	w := k.worker(pod.UID)
	if process := k.process(w); process == nil || process.State != quorate.Running {
		return
	}
	k.etcd.Restart(w.member)
	if k.look(); k.process(w) == nil {
		k.log("its pod has failed, and is not restarted")
		k.exited(w, "its node was shut down", byFault)
		k.disks.expire(w.pod.UID, withPod, byFault)
		w.state.phase = corev1.PodFailed
	}
}

// terminate ends a pod that has been deleted. Its process may outlast it, if that was by force.
func (k *kubelet) terminate(w *worker, exists bool) {
	if w.stoppedAt.IsZero() {
		w.stoppedAt, w.stoppedBy = time.Now(), byOperator
		k.stop(w)
	}
	if k.process(w) != nil {
		return
	}
	w.hasProcess, w.state.ready = false, false
	k.disks.expire(w.pod.UID, withPod, w.stoppedBy)
	switch {
	case !exists:
		k.workers = slices.DeleteFunc(k.workers, func(o *worker) bool { return o == w })
	case k.due(w.stoppedAt.Add(podEndTime)):
		k.giveUp(k.api.Delete(api.Pods, w.pod.Namespace, w.pod.Name, &metav1.DeleteOptions{GracePeriodSeconds: new(int64)}))
	}
}
