package api

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Types is what a server knows of a scheme. It takes long to work out, so many servers share one.
type Types struct {
	scheme     *runtime.Scheme
	mapper     meta.RESTMapper
	withStatus []client.Object
}

// NewTypes adds the built-in types to the scheme. Every other type that has a field Status gets the status subresource.
func NewTypes(scheme *runtime.Scheme) (*Types, error) {
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return nil, err
	}
	t := &Types{scheme: scheme, mapper: testrestmapper.TestOnlyStaticRESTMapper(scheme)}
	for kind, goType := range scheme.AllKnownTypes() {
		o, isObject := reflect.New(goType).Interface().(client.Object)
		if isObject && !clientgoscheme.Scheme.Recognizes(kind) && fieldOf(o, "Status").IsValid() {
			t.withStatus = append(t.withStatus, o)
		}
	}
	return t, nil
}

// ResourceOf returns the resource and the kind of an object, or of the items of a list.
func (t *Types) ResourceOf(o runtime.Object) (Resource, schema.GroupVersionKind, error) {
	kind, err := apiutil.GVKForObject(o, t.scheme)
	if _, isList := o.(client.ObjectList); isList {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural.GroupResource(), kind, err
}
