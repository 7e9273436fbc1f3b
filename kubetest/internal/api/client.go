package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// A Request is one call of a client.
type Request struct {
	Verb, Kind, Name string
}

func (r Request) String() string { return strings.TrimSpace(r.Verb + " " + r.Kind + " " + r.Name) }

// Writes reports whether it can change something.
func (r Request) Writes() bool { return r.Verb != "get" && r.Verb != "list" }

// CanConflict reports whether another writer could make it fail.
func (r Request) CanConflict() bool { return strings.HasPrefix(r.Verb, "update") }

// A Carrier takes each call to the server, by running it or not.
type Carrier func(ctx context.Context, r Request, run func() error) error

// Direct is the Carrier that just runs the call.
func Direct(_ context.Context, _ Request, run func() error) error { return run() }

// Reads says where a client's reads come from.
type Reads bool

// The sources of reads.
const (
	Live   Reads = false
	Cached Reads = true
)

// Lag freezes the cache as it is now, for those resources or, without any, for all that are in use.
func (s *Server) Lag(resources ...Resource) {
	if s.lagging = (shelf{}); len(resources) == 0 {
		s.lagging = maps.Clone(s.objects)
	}
	for _, r := range resources {
		s.lagging[r] = s.objects[r]
	}
}

// CatchUp ends [Server.Lag].
func (s *Server) CatchUp() { s.lagging = nil }

// Client returns a client whose every call goes through the carrier.
func (s *Server) Client(carry Carrier, reads Reads) client.WithWatch {
	c := caller{s, carry, reads}
	return interceptor.NewClient(s.stored, interceptor.Funcs{
		Get: c.get, List: c.list, Create: c.create, Delete: c.delete, DeleteAllOf: c.deleteAll, SubResourceCreate: c.createPart,
		Update: func(ctx context.Context, _ client.WithWatch, o client.Object, opts ...client.UpdateOption) error {
			return c.write(ctx, "update", o, func() error { return s.stored.Update(ctx, o, opts...) })
		},
		Patch: func(ctx context.Context, _ client.WithWatch, o client.Object, p client.Patch, opts ...client.PatchOption) error {
			return c.write(ctx, "patch", o, func() error { return s.stored.Patch(ctx, o, p, opts...) })
		},
		Apply: func(ctx context.Context, _ client.WithWatch, o runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return carry(ctx, Request{Verb: "apply"}, func() error { return s.stored.Apply(ctx, o, opts...) })
		},
		SubResourceGet: func(ctx context.Context, _ client.Client, part string, o, into client.Object, opts ...client.SubResourceGetOption) error {
			return c.send(ctx, "get", o, o.GetName(), func(Resource) error { return s.stored.SubResource(part).Get(ctx, o, into, opts...) })
		},
		SubResourceUpdate: func(ctx context.Context, _ client.Client, part string, o client.Object, opts ...client.SubResourceUpdateOption) error {
			return c.write(ctx, "update the "+part+" of", o, func() error {
				if part == "status" && len(opts) == 0 && s.putStatus(o) {
					return nil
				}
				return s.stored.SubResource(part).Update(ctx, o, opts...)
			})
		},
		SubResourcePatch: func(ctx context.Context, _ client.Client, part string, o client.Object, p client.Patch, opts ...client.SubResourcePatchOption) error {
			return c.write(ctx, "patch the "+part+" of", o, func() error { return s.stored.SubResource(part).Patch(ctx, o, p, opts...) })
		},
		SubResourceApply: func(ctx context.Context, _ client.Client, part string, o runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
			return carry(ctx, Request{Verb: "apply a " + part}, func() error { return s.stored.SubResource(part).Apply(ctx, o, opts...) })
		},
	})
}

type caller struct {
	server *Server
	carry  Carrier
	reads  Reads
}

func (c caller) send(ctx context.Context, verb string, o runtime.Object, name string, run func(Resource) error) error {
	r, kind, err := c.server.types.ResourceOf(o)
	if err != nil {
		return err
	}
	request := Request{Verb: verb, Kind: kind.Kind, Name: name}
	return c.carry(ctx, request, func() error {
		c.server.cached = c.reads == Cached && !request.Writes()
		defer func() { c.server.cached = false }()
		return run(r)
	})
}

// copyInto sets an object to a copy of a stored one, if they have one type. That spares the fake client's way through JSON, which
// would take most of a scenario's time.
func copyInto(o, stored client.Object) bool {
	sameType := stored != nil && reflect.TypeOf(o) == reflect.TypeOf(stored)
	if sameType {
		reflect.ValueOf(o).Elem().Set(reflect.ValueOf(stored.DeepCopyObject()).Elem())
	}
	return sameType
}

// putStatus is the same short cut for an update of the status that is sure to succeed. It reports whether it has made it.
func (s *Server) putStatus(sent client.Object) bool {
	r, _, _ := s.types.ResourceOf(sent) // the caller has checked it
	old := s.objects.get(r, sent.GetNamespace(), sent.GetName())
	isCurrent := reflect.TypeOf(old) == reflect.TypeOf(sent) && old.GetResourceVersion() == sent.GetResourceVersion()
	if !isCurrent || !fieldOf(sent, "Status").IsValid() {
		return false
	}
	o := clone(old)
	fieldOf(o, "Status").Set(fieldOf(clone(sent), "Status"))
	s.putIfChanged(r, old, o)
	return true
}

func (c caller) get(ctx context.Context, _ client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
	return c.send(ctx, "get", o, key.Name, func(r Resource) error { return c.server.read(ctx, r, key, o) })
}

func (s *Server) read(ctx context.Context, r Resource, key client.ObjectKey, into client.Object) error {
	if copyInto(into, s.visible(r).get(r, key.Namespace, key.Name)) {
		return nil
	}
	return s.stored.Get(ctx, key, into)
}

func (c caller) list(ctx context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
	return c.send(ctx, "list", list, "", func(r Resource) error {
		options := new(client.ListOptions).ApplyOptions(opts)
		_, untyped := list.(runtime.Unstructured)
		if _, partial := list.(*metav1.PartialObjectMetadataList); untyped || partial || options.FieldSelector != nil {
			return c.server.stored.List(ctx, list, opts...)
		}
		return meta.SetList(list, c.server.copies(r, options))
	})
}

func (s *Server) copies(r Resource, options *client.ListOptions) []runtime.Object {
	var copies []runtime.Object
	for _, o := range s.visible(r)[r] {
		inNamespace := options.Namespace == "" || o.GetNamespace() == options.Namespace
		if inNamespace && (options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(o.GetLabels()))) {
			copies = append(copies, o.DeepCopyObject())
		}
	}
	return copies
}

// write gives the caller's object what the server has made of it.
func (c caller) write(ctx context.Context, verb string, o client.Object, run func() error) error {
	return c.send(ctx, verb, o, o.GetName(), func(r Resource) error {
		version := o.GetResourceVersion()
		if err := run(); err != nil {
			o.SetResourceVersion(version)
			return err
		}
		return client.IgnoreNotFound(c.server.read(ctx, r, client.ObjectKeyFromObject(o), o))
	})
}

func (c caller) create(ctx context.Context, _ client.WithWatch, o client.Object, opts ...client.CreateOption) error {
	return c.write(ctx, "create", o, func() error {
		if o.GetName() == "" && o.GetGenerateName() != "" { // the fake client's would be random
			o.SetName(fmt.Sprintf("%s%05x", o.GetGenerateName(), c.server.serial*40503%(1<<20)))
		}
		return c.server.stored.Create(ctx, o, opts...)
	})
}

func (c caller) delete(ctx context.Context, _ client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
	return c.send(ctx, "delete", o, o.GetName(), func(r Resource) error {
		return c.server.Delete(r, o.GetNamespace(), o.GetName(), new(client.DeleteOptions).ApplyOptions(opts).AsDeleteOptions())
	})
}

func (c caller) deleteAll(ctx context.Context, _ client.WithWatch, o client.Object, opts ...client.DeleteAllOfOption) error {
	return c.send(ctx, "delete every", o, "", func(r Resource) (err error) {
		options := new(client.DeleteAllOfOptions).ApplyOptions(opts)
		for _, found := range c.server.copies(r, &options.ListOptions) {
			victim, _ := found.(client.Object)
			err = errors.Join(err, c.server.Delete(r, victim.GetNamespace(), victim.GetName(), options.AsDeleteOptions()))
		}
		return err
	})
}

func (c caller) createPart(ctx context.Context, _ client.Client, part string, o, body client.Object, opts ...client.SubResourceCreateOption) error {
	return c.send(ctx, "create the "+part+" of", o, o.GetName(), func(r Resource) error {
		pod := Find[*corev1.Pod](c.server, r, o.GetNamespace(), o.GetName())
		switch {
		case part != "eviction" || pod == nil:
			return c.server.stored.SubResource(part).Create(ctx, o, body, opts...)
		case !c.server.MayEvict(pod):
			return apierrors.NewTooManyRequests("the eviction would break the pod's disruption budget", 0)
		}
		return c.server.Delete(r, pod.Namespace, pod.Name, &metav1.DeleteOptions{})
	})
}
