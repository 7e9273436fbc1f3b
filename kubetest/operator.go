package kubetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kubetest/internal/api"
)

// An Operator is the one under test. R is the pointer type of its custom resource. The first four fields are needed.
type Operator[R client.Object] struct {
	// Scheme has the operator's own types. The built-in ones are added to it.
	Scheme *runtime.Scheme
	// New builds the reconciler, and is called again after each crash. Reads through the client may be stale, as those through a
	// manager's are; see [Uncached].
	New func(client.Client) reconcile.Reconciler
	// Resource is created at the start of each scenario. Give it the defaults that its CRD or a webhook would.
	Resource R
	// SetSize sets the number of members that the resource asks for.
	SetSize func(resource R, size int)
	// SetVersion, if set, sets etcd's version, such as "3.6.4". The tag of the image must then contain it.
	SetVersion func(resource R, version string)

	// Sizes are those that the resource accepts, from 1 to 11 by default. The small ones are tried most.
	Sizes []int
	// Versions are those that it goes through, in order: 3.6.4, 3.6.5 and 3.6.6 by default.
	Versions []string
	// Patience is how long it has to bring the cluster in order once the faults have ended, 15 minutes by default.
	Patience time.Duration
	// Objects exist before the resource does, such as a Secret that it names.
	Objects []client.Object
	// Others are the operator's other controllers, such as one for a resource that stands for a member.
	Others []Controller

	// Command is for pods that do not simply run etcd. It is called for each start of the etcd container, in place of that and of
	// the init containers, and returns the arguments that etcd would get. With an error that wraps [ErrWait] it is asked again later;
	// with any other, the container exits. It must not sleep, or call etcd.
	Command func(context.Context, Launch) (args []string, _ error)
	// Probe is for a pod whose probe cannot be read, such as a script. It names the endpoint of etcd's that the probe is to be
	// taken for: "/readyz", "/health" or "/livez".
	Probe string
	// MaxLearners must be etcd's --max-learners, if that is not 1.
	MaxLearners int
}

// A Controller reconciles the objects of one kind.
type Controller struct {
	For client.Object
	New func(client.Client) reconcile.Reconciler
}

// A Launch is one start of a pod's etcd container.
type Launch struct {
	Pod *corev1.Pod
	// Command is the container's, with its arguments, and Env its environment. Each $(NAME) in them has been replaced. What
	// [Operator.Command] does to Env reaches etcd.
	Command []string
	Env     map[string]string
	// Client reaches the API server, and meets with no fault.
	Client client.Client
	// Disk returns what is in a data directory. Its ID is the UID of the claim, and it has a stamp that a wipe changes.
	Disk func(dataDir string) bootstrap.Disk
}

// ErrWait is for an [Operator.Command] that would still be waiting.
var ErrWait = errors.New("the container waits")

// Uncached returns the twin of the client that [Operator.New] was given, whose reads are never stale. It stands for a manager's
// GetAPIReader, or a client from client.New. Any other client is returned as it is.
func Uncached(c client.Client) client.Client {
	if cached, ours := c.(cachedClient); ours {
		return cached.live
	}
	return c
}

type cachedClient struct {
	client.WithWatch
	live client.Client
}

// Unwrap lets AddIndex, of controller-runtime's package fake, add the indexes that a field selector needs.
func (c cachedClient) Unwrap() client.WithWatch { return c.WithWatch }

// A subject is an operator that has been checked, with its defaults, and without its type.
type subject struct {
	types       *api.Types
	resource    client.Object
	objects     []client.Object
	controllers []Controller // the first is for the resource
	setSize     func(client.Object, int)
	setVersion  func(client.Object, string) // nil if it has no versions
	sizes       []int
	versions    []string
	patience    time.Duration
	command     func(context.Context, Launch) ([]string, error)
	probe       string
	maxLearners int
}

const largestSize = 25

func (o *Operator[R]) validate() error {
	switch resource := reflect.ValueOf(o.Resource); {
	case o.Scheme == nil, o.New == nil, o.SetSize == nil:
		return errors.New("the Operator needs a Scheme, New and SetSize")
	case resource.Kind() != reflect.Pointer || resource.IsNil() || o.Resource.GetName() == "":
		return errors.New("the Operator needs a Resource with a name")
	case slices.ContainsFunc(o.Sizes, func(size int) bool { return size < 1 || size > largestSize }):
		return fmt.Errorf("the Operator's Sizes must be from 1 to %d", largestSize)
	case slices.Contains(o.Versions, ""), slices.Contains(o.Objects, nil):
		return errors.New("the Operator's Versions or Objects have an empty entry")
	case slices.ContainsFunc(o.Others, func(c Controller) bool { return c.For == nil || c.New == nil }):
		return errors.New("each of the Operator's Others needs For and New")
	case o.Patience < 0, o.MaxLearners < 0:
		return errors.New("the Operator's Patience or MaxLearners is negative")
	case o.Probe != "" && checkAt(o.Probe) == unknownCheck:
		return fmt.Errorf("the Operator's Probe %q is none of /health, /readyz and /livez", o.Probe)
	}
	return nil
}

func (o *Operator[R]) subject() (*subject, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	types, err := api.NewTypes(o.Scheme)
	if err != nil {
		return nil, err
	}
	s := &subject{types: types, resource: copyOf(o.Resource), objects: o.Objects, controllers: append([]Controller{{o.Resource, o.New}}, o.Others...),
		sizes: slices.Compact(slices.Sorted(slices.Values(o.Sizes))), versions: o.Versions, patience: cmp.Or(o.Patience, 15*time.Minute),
		command: o.Command, probe: o.Probe, maxLearners: cmp.Or(o.MaxLearners, 1)}
	for _, c := range s.controllers {
		if _, _, err := types.ResourceOf(c.For); err != nil {
			return nil, fmt.Errorf("the Operator's Scheme lacks %T: %w", c.For, err)
		}
	}
	s.resource.SetNamespace(cmp.Or(s.resource.GetNamespace(), "default"))
	s.setSize = func(resource client.Object, size int) { o.SetSize(as[R](resource), size) }
	if o.SetVersion != nil {
		s.setVersion = func(resource client.Object, version string) { o.SetVersion(as[R](resource), version) }
	}
	if len(s.sizes) == 0 {
		s.sizes = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	}
	if len(s.versions) == 0 {
		s.versions = []string{"3.6.4", "3.6.5", "3.6.6"}
	}
	return s, nil
}

// as is for an object that is known to have that type.
func as[T client.Object](o runtime.Object) T {
	typed, _ := o.(T)
	return typed
}

func copyOf[T client.Object](o T) T { return as[T](o.DeepCopyObject()) }
