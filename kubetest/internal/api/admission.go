package api

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const claimProtection = "kubernetes.io/pvc-protection"

// Address returns the n-th address for a pod or a Service. They are from the multicast range that is kept for tests, so a
// connection that the operator makes by itself fails in the kernel, and sends nothing.
func Address(n int) string { return fmt.Sprintf("233.252.%d.%d", n/250%250, n%250+1) }

// initialize gives a new object the defaults and the status that the real server would.
func (s *Server) initialize(o client.Object) {
	if status := fieldOf(o, "Status"); status.IsValid() {
		status.SetZero()
	}
	switch o := o.(type) {
	case *appsv1.StatefulSet:
		defaultStatefulSet(o)
	case *corev1.Pod:
		o.Status.Phase = corev1.PodPending
	case *corev1.Service:
		o.Spec.ClusterIP = cmp.Or(o.Spec.ClusterIP, Address(s.serial))
	case *corev1.Secret:
		moveStringData(o)
	case *corev1.PersistentVolumeClaim: // a provisioner binds it at once
		o.Finalizers, o.Spec.VolumeName = append(o.Finalizers, claimProtection), "pvc-"+string(o.UID)
		o.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: o.Spec.AccessModes, Capacity: o.Spec.Resources.Requests}
	}
}

func defaultStatefulSet(set *appsv1.StatefulSet) {
	spec := &set.Spec
	spec.Replicas, spec.PodManagementPolicy = cmp.Or(spec.Replicas, new(int32(1))), cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if spec.UpdateStrategy.Type == "" {
		spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		spec.UpdateStrategy.RollingUpdate = cmp.Or(spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		rolling.Partition = cmp.Or(rolling.Partition, new(int32(0)))
	}
}

func moveStringData(secret *corev1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

// admitUpdate sets the defaults again, and refuses a change of what cannot change.
func admitUpdate(old, o client.Object) error {
	isNew := func(finalizer string) bool { return !slices.Contains(old.GetFinalizers(), finalizer) }
	if old.GetDeletionTimestamp() != nil && slices.ContainsFunc(o.GetFinalizers(), isNew) {
		return immutable("object", o, "it is being deleted, and can get no new finalizer")
	}
	switch o := o.(type) {
	case *appsv1.StatefulSet:
		defaultStatefulSet(o)
		if was, _ := old.(*appsv1.StatefulSet); !equality.Semantic.DeepEqual(fixedPartOfSet(was), fixedPartOfSet(o)) {
			return immutable("StatefulSet", o, "its selector, serviceName, volumeClaimTemplates and podManagementPolicy cannot change")
		}
	case *corev1.Pod:
		if was, _ := old.(*corev1.Pod); !equality.Semantic.DeepEqual(fixedPartOfPod(was), fixedPartOfPod(o)) {
			return immutable("Pod", o, "only its images, tolerations, scheduling gates and deadlines can change")
		}
	case *corev1.Service:
		was, _ := old.(*corev1.Service)
		if o.Spec.ClusterIP = cmp.Or(o.Spec.ClusterIP, was.Spec.ClusterIP); o.Spec.ClusterIP != was.Spec.ClusterIP {
			return immutable("Service", o, "its clusterIP cannot change")
		}
	case *corev1.Secret:
		moveStringData(o)
	}
	return nil
}

func fixedPartOfSet(set *appsv1.StatefulSet) appsv1.StatefulSetSpec {
	return appsv1.StatefulSetSpec{Selector: set.Spec.Selector, ServiceName: set.Spec.ServiceName,
		VolumeClaimTemplates: set.Spec.VolumeClaimTemplates, PodManagementPolicy: set.Spec.PodManagementPolicy}
}

func fixedPartOfPod(pod *corev1.Pod) *corev1.PodSpec {
	spec := pod.Spec.DeepCopy()
	spec.Tolerations, spec.SchedulingGates, spec.ActiveDeadlineSeconds, spec.TerminationGracePeriodSeconds = nil, nil, nil, nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Image = ""
		}
	}
	return spec
}

func immutable(kind string, o client.Object, why string) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: kind}, o.GetName(), field.ErrorList{field.Forbidden(field.NewPath("spec"), why)})
}

func fieldOf(o client.Object, name string) reflect.Value {
	return reflect.ValueOf(o).Elem().FieldByName(name)
}

// specOf returns the zero value for an object that has no spec, and so no generation.
func specOf(o client.Object) reflect.Value {
	if u, untyped := o.(*unstructured.Unstructured); untyped {
		return reflect.ValueOf(u.Object["spec"])
	}
	return fieldOf(o, "Spec")
}

func specChanged(old, o client.Object) bool {
	before, after := specOf(old), specOf(o)
	return before.IsValid() && after.IsValid() && !equality.Semantic.DeepEqual(before.Interface(), after.Interface())
}
