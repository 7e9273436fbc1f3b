package api

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A setSync is one pass of the StatefulSet controller over one set.
type setSync struct {
	*Server
	set             *appsv1.StatefulSet
	pods            map[int]*corev1.Pod // by ordinal
	first, end      int                 // the ordinals that it is to have
	current, update string              // revisions
}

func (s *Server) syncStatefulSets() {
	for _, set := range All[*appsv1.StatefulSet](s, StatefulSets) {
		y := &setSync{Server: s, set: set, update: s.revisionOf(set)}
		if y.current = cmp.Or(set.Status.CurrentRevision, y.update); set.Spec.Ordinals != nil {
			y.first = int(set.Spec.Ordinals.Start)
		}
		y.end = y.first + int(*set.Spec.Replicas)
		y.claimPods()
		if set.DeletionTimestamp == nil && y.scaleUp() && y.scaleDown() {
			y.roll()
		}
		y.writeStatus()
	}
}

func (s *Server) waitsForMinReady() bool {
	return slices.ContainsFunc(All[*appsv1.StatefulSet](s, StatefulSets), func(set *appsv1.StatefulSet) bool {
		return set.Status.AvailableReplicas < set.Status.ReadyReplicas
	})
}

// revisionOf names the set's template. One that it has had before gets its old name.
func (s *Server) revisionOf(set *appsv1.StatefulSet) string {
	if set.Status.ObservedGeneration == set.Generation {
		return set.Status.UpdateRevision
	}
	for n := 1; ; n++ {
		name := set.Name + "-" + strconv.Itoa(n)
		if s.templates[name] == nil {
			s.templates[name] = &set.Spec.Template
		}
		if equality.Semantic.DeepEqual(s.templates[name], &set.Spec.Template) {
			return name
		}
	}
}

func (y *setSync) ownerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(y.set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
}

// claimPods finds the set's pods, and adopts those that have no controller.
func (y *setSync) claimPods() {
	y.pods = map[int]*corev1.Pod{}
	for _, pod := range y.podsMatching(y.set.Namespace, y.set.Spec.Selector) {
		suffix, named := strings.CutPrefix(pod.Name, y.set.Name+"-")
		ordinal, err := strconv.Atoi(suffix)
		if !named || err != nil {
			continue
		}
		if metav1.GetControllerOfNoCopy(pod) == nil && pod.DeletionTimestamp == nil {
			pod = clone(pod)
			pod.OwnerReferences = append(pod.OwnerReferences, y.ownerReference())
			y.Put(Pods, pod)
		}
		if metav1.IsControlledBy(pod, y.set) {
			y.pods[ordinal] = pod
		}
	}
}

func (y *setSync) ordered() bool {
	return y.set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func (y *setSync) isAvailable(pod *corev1.Pod) bool {
	ready := readiness(pod)
	return ready != nil && time.Since(ready.LastTransitionTime.Time) >= time.Duration(y.set.Spec.MinReadySeconds)*time.Second
}

func (y *setSync) isUp(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && y.isAvailable(pod)
}

// scaleUp makes the pods that are missing, and reports whether the pass goes on. A parallel set works in batches of 1, 2, 4 and so
// on, and ends its pass after one in which a pod could not be made.
func (y *setSync) scaleUp() bool {
	failed, batch, batchEnd := false, 1, y.first+1
	for ordinal := y.first; ordinal < y.end; ordinal++ {
		switch pod := y.pods[ordinal]; {
		case pod == nil:
			failed = !y.createPod(ordinal) || failed
		case HasEnded(pod):
			y.remove(Pods, pod)
		case pod.Status.Phase == corev1.PodPending:
			failed = !y.createClaims(pod.Name) || failed
		}
		if y.ordered() && !y.isUp(y.pods[ordinal]) {
			return false
		}
		if ordinal+1 == batchEnd && !failed {
			batch *= 2
			batchEnd += batch
		} else if ordinal+1 == batchEnd {
			return false
		}
	}
	return !failed
}

func (y *setSync) createPod(ordinal int) bool {
	name, revision := y.set.Name+"-"+strconv.Itoa(ordinal), y.update
	if y.keepsOldRevision(ordinal) {
		revision = y.current
	}
	template := y.templates[revision].DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: y.set.Namespace, Labels: map[string]string{},
		Annotations: template.Annotations, Finalizers: template.Finalizers, OwnerReferences: []metav1.OwnerReference{y.ownerReference()}}}
	maps.Copy(pod.Labels, template.Labels)
	pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = name, strconv.Itoa(ordinal)
	pod.Labels[appsv1.StatefulSetRevisionLabel] = revision
	pod.Spec.Hostname, pod.Spec.Subdomain = name, y.set.Spec.ServiceName
	for i := range y.set.Spec.VolumeClaimTemplates {
		volume := y.set.Spec.VolumeClaimTemplates[i].Name
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume }), corev1.Volume{Name: volume,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume + "-" + name}}})
	}
	return y.createClaims(name) && y.create(Pods, pod) == nil
}

func (y *setSync) keepsOldRevision(ordinal int) bool {
	switch strategy := y.set.Spec.UpdateStrategy; {
	case strategy.Type != appsv1.RollingUpdateStatefulSetStrategyType:
		return false
	case strategy.RollingUpdate == nil:
		return ordinal < y.first+int(y.set.Status.CurrentReplicas)
	default:
		return ordinal < y.first+int(*strategy.RollingUpdate.Partition)
	}
}

func (y *setSync) retention() appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return *cmp.Or(y.set.Spec.PersistentVolumeClaimRetentionPolicy, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
}

// createClaims makes those that a pod lacks, and reports false if one is being deleted.
func (y *setSync) createClaims(pod string) (usable bool) {
	usable = true
	for i := range y.set.Spec.VolumeClaimTemplates {
		template := &y.set.Spec.VolumeClaimTemplates[i]
		if old := y.objects.get(Claims, y.set.Namespace, template.Name+"-"+pod); old != nil {
			usable = usable && old.GetDeletionTimestamp() == nil
			continue
		}
		claim := template.DeepCopy()
		claim.Name, claim.Namespace = template.Name+"-"+pod, y.set.Namespace
		if y.set.Spec.Selector != nil {
			for key, value := range y.set.Spec.Selector.MatchLabels {
				metav1.SetMetaDataLabel(&claim.ObjectMeta, key, value)
			}
		}
		if y.retention().WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
			claim.OwnerReferences = append(claim.OwnerReferences, y.ownerReference())
		}
		usable = y.create(Claims, claim) == nil && usable
	}
	return usable
}

// scaleDown deletes the pods that are too many, the highest first, and reports whether the pass goes on.
func (y *setSync) scaleDown() bool {
	ordinals := slices.Sorted(maps.Keys(y.pods))
	firstDown := slices.IndexFunc(ordinals, func(ordinal int) bool { return !y.isUp(y.pods[ordinal]) })
	for at, ordinal := range slices.Backward(ordinals) {
		pod := y.pods[ordinal]
		if y.first <= ordinal && ordinal < y.end {
			continue
		}
		y.tieClaimsTo(pod)
		if waitsForALowerOne := y.ordered() && !y.isUp(pod) && at != firstDown; !waitsForALowerOne {
			y.remove(Pods, pod)
		}
		if y.ordered() {
			return false
		}
	}
	return true
}

// tieClaimsTo has the claims of a pod that is too many go with it, if the set's policy says so.
func (y *setSync) tieClaimsTo(pod *corev1.Pod) {
	if y.retention().WhenScaled != appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		return
	}
	for i := range y.set.Spec.VolumeClaimTemplates {
		if claim := y.objects.get(Claims, pod.Namespace, y.set.Spec.VolumeClaimTemplates[i].Name+"-"+pod.Name); claim != nil && !metav1.IsControlledBy(claim, pod) {
			claim = clone(claim)
			claim.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))})
			y.Put(Claims, claim)
		}
	}
}

// roll deletes the highest pod that is outdated, once all above it are up.
func (y *setSync) roll() {
	strategy, lowest := y.set.Spec.UpdateStrategy, y.first
	if strategy.RollingUpdate != nil {
		lowest += int(*strategy.RollingUpdate.Partition)
	}
	for ordinal := y.end - 1; ordinal >= lowest && strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType; ordinal-- {
		pod := y.pods[ordinal]
		if pod != nil && pod.Labels[appsv1.StatefulSetRevisionLabel] != y.update {
			y.remove(Pods, pod)
			return
		}
		if !y.isUp(pod) {
			return
		}
	}
}

func (y *setSync) writeStatus() {
	y.claimPods()
	status := appsv1.StatefulSetStatus{ObservedGeneration: y.set.Generation, Replicas: int32(len(y.pods)), CurrentRevision: y.current, UpdateRevision: y.update}
	count := func(counter *int32, counts bool) {
		if counts {
			*counter++
		}
	}
	for _, pod := range y.pods {
		revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
		count(&status.ReadyReplicas, readiness(pod) != nil)
		count(&status.AvailableReplicas, y.isAvailable(pod))
		count(&status.CurrentReplicas, pod.DeletionTimestamp == nil && revision == y.current)
		count(&status.UpdatedReplicas, pod.DeletionTimestamp == nil && revision == y.update)
	}
	rolledOut := min(status.UpdatedReplicas, status.ReadyReplicas) >= *y.set.Spec.Replicas
	if rolledOut && y.set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType {
		status.CurrentRevision, status.CurrentReplicas = y.update, status.UpdatedReplicas
	}
	if !equality.Semantic.DeepEqual(status, y.set.Status) {
		set := *y.set
		set.Status = status
		y.Put(StatefulSets, &set)
	}
}
