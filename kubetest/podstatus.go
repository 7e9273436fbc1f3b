package kubetest

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-go/quorate/kubetest/internal/api"
	"github.com/quorate-go/quorate/kubetest/internal/launch"
)

// A podState is all that a pod's status is made from.
type podState struct {
	phase         corev1.PodPhase
	unschedulable string // why, if it is
	address       string
	// waiting is why the etcd container is not running, if it is not.
	waiting, message string
	ready            bool
	restarts         int32
}

// report writes the pod's status, if it has changed and the pod is still there.
func (k *kubelet) report(w *worker) {
	stored := api.Find[*corev1.Pod](k.api, api.Pods, w.pod.Namespace, w.pod.Name)
	if w.state == w.reported || stored == nil || stored.UID != w.pod.UID {
		return
	}
	pod := *stored
	if w.state.address != "" {
		pod.Spec.NodeName = cmp.Or(pod.Spec.NodeName, "node-of-"+pod.Name)
	}
	pod.Status = w.state.status(stored)
	w.pod, w.reported = &pod, w.state
	k.api.Put(api.Pods, &pod)
}

func (s *podState) status(pod *corev1.Pod) corev1.PodStatus {
	now := metav1.NewTime(time.Now().Truncate(time.Second))
	status := corev1.PodStatus{Phase: s.phase, PodIP: s.address, HostIP: s.address, StartTime: cmp.Or(pod.Status.StartTime, &now)}
	condition := func(kind corev1.PodConditionType, holds bool) corev1.PodCondition {
		c := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now}
		if holds {
			c.Status = corev1.ConditionTrue
		}
		for _, old := range pod.Status.Conditions {
			if old.Type == kind && old.Status == c.Status {
				c.LastTransitionTime = old.LastTransitionTime
			}
		}
		return c
	}
	scheduled := condition(corev1.PodScheduled, s.address != "")
	if s.address == "" {
		scheduled.Reason, scheduled.Message = corev1.PodReasonUnschedulable, s.unschedulable
		return corev1.PodStatus{Phase: s.phase, Conditions: []corev1.PodCondition{scheduled}}
	}
	status.PodIPs = []corev1.PodIP{{IP: s.address}}
	status.Conditions = []corev1.PodCondition{scheduled, condition(corev1.PodInitialized, true),
		condition(corev1.ContainersReady, s.ready), condition(corev1.PodReady, s.ready)}
	etcd := launch.EtcdContainer(pod)
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		state := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: s.ready || c != etcd && s.phase == corev1.PodRunning}
		switch {
		case s.phase == corev1.PodFailed:
			state.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: s.message}
		case s.phase == corev1.PodPending, c == etcd && s.waiting != "":
			state.State.Waiting = &corev1.ContainerStateWaiting{Reason: s.waiting, Message: s.message}
		default:
			state.State.Running, state.Started = &corev1.ContainerStateRunning{StartedAt: now}, new(true)
		}
		if c == etcd {
			state.RestartCount = s.restarts
		}
		status.ContainerStatuses = append(status.ContainerStatuses, state)
	}
	return status
}
