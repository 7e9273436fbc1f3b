package api

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// HasEnded reports whether the pod will never run again.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// readiness returns the pod's condition Ready if that is true, or nil.
func readiness(pod *corev1.Pod) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && pod.Status.Phase == corev1.PodRunning {
			return c
		}
	}
	return nil
}

func isHealthy(pod *corev1.Pod) bool { return readiness(pod) != nil && pod.DeletionTimestamp == nil }

// ClaimsOf returns the names of the claims that the pod mounts.
func ClaimsOf(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].PersistentVolumeClaim; source != nil {
			names = append(names, source.ClaimName)
		}
	}
	return names
}

func (s *Server) podsMatching(namespace string, selector *metav1.LabelSelector) []*corev1.Pod {
	matcher, err := metav1.LabelSelectorAsSelector(selector)
	return slices.DeleteFunc(All[*corev1.Pod](s, Pods), func(pod *corev1.Pod) bool {
		return err != nil || pod.Namespace != namespace || !matcher.Matches(labels.Set(pod.Labels))
	})
}

// MayEvict reports whether the disruption budgets let the pod go. A share is taken of the pods that exist.
func (s *Server) MayEvict(pod *corev1.Pod) bool {
	for _, budget := range All[*policyv1.PodDisruptionBudget](s, Budgets) {
		pods := s.podsMatching(budget.Namespace, budget.Spec.Selector)
		if !slices.Contains(pods, pod) {
			continue
		}
		floor, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, len(pods), true) // 0 if it is not set
		if most, err := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, len(pods), true); err == nil {
			floor = len(pods) - most
		}
		if left := slices.DeleteFunc(pods, func(p *corev1.Pod) bool { return p == pod || !isHealthy(p) }); len(left) < floor {
			return false
		}
	}
	return true
}

// Resolve returns the pods that a connection to the host may reach, from a pod in that namespace. It knows the addresses of pods and
// Services, and their names under any cluster domain.
func (s *Server) Resolve(host, from string) []*corev1.Pod {
	var found []*corev1.Pod
	for _, pod := range All[*corev1.Pod](s, Pods) {
		if pod.Status.PodIP == host && !HasEnded(pod) {
			return append(found, pod)
		}
	}
	name, _, _ := strings.Cut(strings.ToLower(host)+".", ".svc.")
	name = strings.TrimRight(name, ".")
	for _, service := range All[*corev1.Service](s, Services) {
		isNameOf := func(prefix string) bool {
			return name == prefix+"."+service.Namespace || name == prefix && from == service.Namespace
		}
		whole := isNameOf(service.Name) || service.Spec.ClusterIP == host
		for _, pod := range s.endpoints(service) {
			if whole || pod.Spec.Subdomain == service.Name && isNameOf(pod.Spec.Hostname+"."+service.Name) {
				found = append(found, pod)
			}
		}
	}
	return found
}

func (s *Server) endpoints(service *corev1.Service) []*corev1.Pod {
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	return slices.DeleteFunc(All[*corev1.Pod](s, Pods), func(pod *corev1.Pod) bool {
		selected := len(service.Spec.Selector) > 0 && pod.Namespace == service.Namespace && selector.Matches(labels.Set(pod.Labels))
		published := isHealthy(pod) || service.Spec.PublishNotReadyAddresses && pod.Status.PodIP != "" && !HasEnded(pod)
		return !selected || !published
	})
}
