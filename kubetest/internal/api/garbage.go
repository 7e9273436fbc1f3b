package api

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// collectGarbage deletes the objects whose owners are all gone.
func (s *Server) collectGarbage() {
	exists := map[types.UID]bool{}
	for _, r := range s.resources {
		for _, o := range s.objects[r] {
			exists[o.GetUID()] = true
		}
	}
	for _, r := range s.resources {
		for _, o := range s.objects[r] {
			owners := o.GetOwnerReferences()
			hasOwner := slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return exists[owner.UID] })
			if len(owners) > 0 && !hasOwner && o.GetDeletionTimestamp() == nil {
				s.remove(r, o)
			}
		}
	}
}

func (s *Server) orphan(owner types.UID) {
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == owner }
	for _, r := range s.resources {
		for _, o := range s.objects[r] {
			if slices.ContainsFunc(o.GetOwnerReferences(), isOwner) {
				o = clone(o)
				o.SetOwnerReferences(slices.DeleteFunc(o.GetOwnerReferences(), isOwner))
				s.Put(r, o)
			}
		}
	}
}

// releaseClaims lets a deleted claim go once no pod that has been scheduled names it.
func (s *Server) releaseClaims() {
	for _, claim := range All[*corev1.PersistentVolumeClaim](s, Claims) {
		if claim.DeletionTimestamp == nil || !slices.Contains(claim.Finalizers, claimProtection) {
			continue
		}
		inUse := slices.ContainsFunc(All[*corev1.Pod](s, Pods), func(pod *corev1.Pod) bool {
			return pod.Namespace == claim.Namespace && pod.Spec.NodeName != "" && slices.Contains(ClaimsOf(pod), claim.Name)
		})
		if !inUse {
			claim = clone(claim)
			claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(f string) bool { return f == claimProtection })
			s.Put(Claims, claim)
		}
	}
}
