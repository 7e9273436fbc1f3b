// Package api is a model of the Kubernetes API server, and of the controllers that an etcd operator relies on. It has no kubelet.
//
// It starts no goroutine, and is not safe for use by two at once.
package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Resource is a kind of object, as the API's paths name it.
type Resource = schema.GroupResource

// The resources that the model acts on.
var (
	Pods         = Resource{Resource: "pods"}
	Claims       = Resource{Resource: "persistentvolumeclaims"}
	Services     = Resource{Resource: "services"}
	ConfigMaps   = Resource{Resource: "configmaps"}
	Secrets      = Resource{Resource: "secrets"}
	StatefulSets = Resource{Group: "apps", Resource: "statefulsets"}
	Budgets      = Resource{Group: "policy", Resource: "poddisruptionbudgets"}
)

// A shelf has the objects of each resource, by namespace and name. Neither an object nor a slice ever changes, so a copy of the
// map is a snapshot.
type shelf map[Resource][]client.Object

func (s shelf) search(r Resource, namespace, name string) (at int, found bool) {
	return slices.BinarySearchFunc(s[r], name, func(o client.Object, name string) int {
		return cmp.Or(cmp.Compare(o.GetNamespace(), namespace), cmp.Compare(o.GetName(), name))
	})
}

func (s shelf) get(r Resource, namespace, name string) client.Object {
	if at, found := s.search(r, namespace, name); found {
		return s[r][at]
	}
	return nil
}

// A Server holds the objects. What it returns must not be changed, and what it is given becomes its own.
type Server struct {
	// OnChange, if set, is told of each change. Before is nil for a new object, and after for one that is gone.
	OnChange func(r Resource, before, after client.Object)

	types     *Types
	stored    client.WithWatch
	objects   shelf
	resources []Resource // in the order of their first use
	lagging   shelf      // what a cache shows, for the resources on which it lags
	cached    bool       // the present read is from that cache

	revision, settled, serial int
	templates                 map[string]*corev1.PodTemplateSpec // by the name of a StatefulSet's revision
}

// New returns an empty server.
func New(t *Types) *Server {
	s := &Server{types: t, objects: shelf{}, templates: map[string]*corev1.PodTemplateSpec{}}
	s.stored = s.fakeClient()
	return s
}

// Objects returns those of a resource, by namespace and name.
func (s *Server) Objects(r Resource) []client.Object { return s.objects[r] }

// All is [Server.Objects] for a resource whose type is known.
func All[T client.Object](s *Server, r Resource) []T {
	all := make([]T, len(s.objects[r]))
	for i, o := range s.objects[r] {
		all[i], _ = o.(T)
	}
	return all
}

// Find returns an object, or nil.
func Find[T client.Object](s *Server, r Resource, namespace, name string) T {
	found, _ := s.objects.get(r, namespace, name).(T)
	return found
}

// Revision rises with every change.
func (s *Server) Revision() int { return s.revision }

// Settle lets the controllers act until they have nothing left to do.
func (s *Server) Settle() {
	for again := s.settled != s.revision || s.waitsForMinReady(); again; again = s.settled != s.revision {
		s.settled = s.revision
		s.collectGarbage()
		s.releaseClaims()
		s.syncStatefulSets()
	}
}

// putIfChanged is for a client's write. One that changes nothing keeps the resource version, and wakes nobody.
func (s *Server) putIfChanged(r Resource, old, o client.Object) {
	if o.SetResourceVersion(old.GetResourceVersion()); !equality.Semantic.DeepEqual(old, o) {
		s.Put(r, o)
	}
}

// Put stores an object, without the checks of an update.
func (s *Server) Put(r Resource, o client.Object) {
	at, found := s.objects.search(r, o.GetNamespace(), o.GetName())
	var before client.Object
	if found {
		before = s.objects[r][at]
	} else if !slices.Contains(s.resources, r) {
		s.resources = append(s.resources, r)
	}
	s.revision++
	o.SetResourceVersion(strconv.Itoa(s.revision))
	if found {
		s.objects[r] = slices.Clone(s.objects[r])
		s.objects[r][at] = o
	} else {
		s.objects[r] = slices.Insert(slices.Clip(s.objects[r]), at, o)
	}
	s.changed(r, before, o)
	if isFinalized(o) {
		s.drop(r, o)
	}
}

// isFinalized reports whether nothing holds a deleted object any more. A pod is held until its grace period has been set to 0.
func isFinalized(o client.Object) bool {
	grace := o.GetDeletionGracePeriodSeconds()
	return o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0 && (grace == nil || *grace == 0)
}

func (s *Server) drop(r Resource, o client.Object) {
	at, _ := s.objects.search(r, o.GetNamespace(), o.GetName())
	s.revision++
	s.objects[r] = slices.Delete(slices.Clone(s.objects[r]), at, at+1)
	s.changed(r, o, nil)
}

func (s *Server) changed(r Resource, before, after client.Object) {
	if s.OnChange != nil {
		s.OnChange(r, before, after)
	}
}

func now() metav1.Time { return metav1.NewTime(time.Now().Truncate(time.Second)) }

func (s *Server) create(r Resource, o client.Object) error {
	if s.objects.get(r, o.GetNamespace(), o.GetName()) != nil {
		return apierrors.NewAlreadyExists(r, o.GetName())
	}
	s.serial++
	o.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", s.serial)))
	o.SetCreationTimestamp(now())
	if specOf(o).IsValid() {
		o.SetGeneration(1)
	}
	s.initialize(o)
	s.Put(r, o)
	return nil
}

var errOtherUID = errors.New("the object has another UID: it may have been deleted, and created again")

// update has no check of the resource version, which the fake client makes.
func (s *Server) update(r Resource, o client.Object) error {
	old := s.objects.get(r, o.GetNamespace(), o.GetName())
	switch {
	case old == nil:
		return apierrors.NewNotFound(r, o.GetName())
	case o.GetUID() != "" && o.GetUID() != old.GetUID():
		return apierrors.NewConflict(r, o.GetName(), errOtherUID)
	}
	o.SetUID(old.GetUID())
	o.SetCreationTimestamp(old.GetCreationTimestamp())
	o.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	if err := admitUpdate(old, o); err != nil {
		return err
	}
	if o.SetGeneration(old.GetGeneration()); specChanged(old, o) {
		o.SetGeneration(old.GetGeneration() + 1)
	}
	s.putIfChanged(r, old, o)
	return nil
}

// Delete deletes an object, or marks it if a finalizer or a kubelet has yet to let it go. Foreground deletion is done in the
// background.
func (s *Server) Delete(r Resource, namespace, name string, options *metav1.DeleteOptions) error {
	old := s.objects.get(r, namespace, name)
	if old == nil {
		return apierrors.NewNotFound(r, name)
	}
	switch p := options.Preconditions; {
	case p != nil && p.UID != nil && *p.UID != old.GetUID():
		return apierrors.NewConflict(r, name, errOtherUID)
	case p != nil && p.ResourceVersion != nil && *p.ResourceVersion != old.GetResourceVersion():
		return apierrors.NewConflict(r, name, errors.New("the object has been changed"))
	case len(options.DryRun) > 0:
		return nil
	}
	if policy := options.PropagationPolicy; policy != nil && *policy == metav1.DeletePropagationOrphan {
		s.orphan(old.GetUID())
	}
	o, grace := clone(old), gracePeriod(old, options)
	if earlier := old.GetDeletionGracePeriodSeconds(); earlier != nil && *earlier <= grace {
		return nil
	}
	o.SetDeletionTimestamp(new(metav1.NewTime(now().Add(time.Duration(grace) * time.Second))))
	if o.SetDeletionGracePeriodSeconds(&grace); o.GetGeneration() > 0 && old.GetDeletionTimestamp() == nil {
		o.SetGeneration(o.GetGeneration() + 1)
	}
	s.Put(r, o)
	return nil
}

// gracePeriod is 0 for all but a pod that may be running.
func gracePeriod(o client.Object, options *metav1.DeleteOptions) int64 {
	pod, isPod := o.(*corev1.Pod)
	if !isPod || pod.Spec.NodeName == "" || HasEnded(pod) {
		return 0
	}
	return *cmp.Or(options.GracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
}

// remove is a controller's delete, of an object that it has just seen.
func (s *Server) remove(r Resource, o client.Object) {
	_ = s.Delete(r, o.GetNamespace(), o.GetName(), &metav1.DeleteOptions{}) // it can fail only by being gone already
}

func clone[T client.Object](o T) T {
	copied, _ := o.DeepCopyObject().(T)
	return copied
}
