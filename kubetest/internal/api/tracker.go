package api

import (
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// A tracker is the storage under controller-runtime's fake client, which checks resource versions, applies patches and keeps the
// status apart.
type tracker struct{ *Server }

func (s *Server) fakeClient() client.WithWatch {
	return fake.NewClientBuilder().WithScheme(s.types.scheme).WithRESTMapper(s.types.mapper).WithObjectTracker(tracker{s}).
		WithStatusSubresource(s.types.withStatus...).Build()
}

// visible returns the shelf that the present read sees.
func (s *Server) visible(r Resource) shelf {
	if _, lags := s.lagging[r]; lags && s.cached {
		return s.lagging
	}
	return s.objects
}

// own returns the server's copy of what a client has sent. As after a real client's read, a typed object does not name its kind.
func own(sent runtime.Object) client.Object {
	o, _ := sent.DeepCopyObject().(client.Object)
	if _, untyped := o.(runtime.Unstructured); !untyped {
		o.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return o
}

func (t tracker) Add(o runtime.Object) error {
	r, _, err := t.types.ResourceOf(o)
	if err != nil {
		return err
	}
	return t.create(r, own(o))
}

func (t tracker) Get(r schema.GroupVersionResource, namespace, name string, _ ...metav1.GetOptions) (runtime.Object, error) {
	if o := t.visible(r.GroupResource()).get(r.GroupResource(), namespace, name); o != nil {
		return o.DeepCopyObject(), nil
	}
	return nil, apierrors.NewNotFound(r.GroupResource(), name)
}

func (t tracker) Create(r schema.GroupVersionResource, o runtime.Object, _ string, _ ...metav1.CreateOptions) error {
	return t.create(r.GroupResource(), own(o))
}

func (t tracker) Update(r schema.GroupVersionResource, o runtime.Object, _ string, _ ...metav1.UpdateOptions) error {
	return t.update(r.GroupResource(), own(o))
}

func (t tracker) Patch(r schema.GroupVersionResource, o runtime.Object, _ string, _ ...metav1.PatchOptions) error {
	return t.update(r.GroupResource(), own(o))
}

// Apply merges the fields that are sent into the object. There are no field managers, so a field that is left out stays.
func (t tracker) Apply(r schema.GroupVersionResource, sent runtime.Object, namespace string, _ ...metav1.PatchOptions) error {
	name := own(sent).GetName()
	before, store := []byte("{}"), t.create
	patch, err := json.Marshal(sent)
	if old := t.objects.get(r.GroupResource(), namespace, name); old != nil && err == nil {
		before, err = json.Marshal(old)
		store = t.update
	}
	if err != nil {
		return err
	}
	after, err := jsonpatch.MergePatch(before, patch)
	if err != nil {
		return err
	}
	kind, err := t.types.mapper.KindFor(r)
	var merged runtime.Object = &unstructured.Unstructured{}
	if err == nil {
		merged, err = t.types.scheme.New(kind)
	}
	if merged == nil {
		return err
	}
	if err := json.Unmarshal(after, merged); err != nil {
		return err
	}
	return store(r.GroupResource(), own(merged))
}

func (t tracker) List(r schema.GroupVersionResource, kind schema.GroupVersionKind, namespace string, _ ...metav1.ListOptions) (runtime.Object, error) {
	list, err := t.types.scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return nil, err
	}
	return list, meta.SetList(list, t.copies(r.GroupResource(), &client.ListOptions{Namespace: namespace}))
}

// Delete is called only when an update has left a deleted object without finalizers.
func (t tracker) Delete(r schema.GroupVersionResource, namespace, name string, _ ...metav1.DeleteOptions) error {
	old := t.objects.get(r.GroupResource(), namespace, name)
	if old == nil {
		return apierrors.NewNotFound(r.GroupResource(), name)
	}
	o := clone(old)
	o.SetFinalizers(nil)
	t.putIfChanged(r.GroupResource(), old, o)
	return nil
}

func (tracker) Watch(r schema.GroupVersionResource, _ string, _ ...metav1.ListOptions) (watch.Interface, error) {
	return nil, fmt.Errorf("kubetest: a watch of %s: %w", r.Resource, errors.ErrUnsupported)
}
