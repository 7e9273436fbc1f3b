package kubestore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/quorate-go/quorate/internal/stored"
	"github.com/quorate-go/quorate/statemachine"
)

// An Owner is the resource that the records belong to. All fields are required.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Config connects a [Store] to a Kubernetes client. T is corev1.ConfigMap, or
// another type with its JSON form. All fields are required.
type Config[T any] struct {
	// Namespace is where the ConfigMaps are kept: the owner's, if it has one.
	Namespace string
	Owner     Owner

	// Get reads a ConfigMap from the API server, never from a cache.
	Get func(ctx context.Context, namespace, name string, into *T) error

	// Create and Update send the object as it is. Update must not be a patch.
	Create func(ctx context.Context, object *T) error
	Update func(ctx context.Context, object *T) error

	// Reason returns the status reason of an error from the other three, such as
	// "NotFound", "AlreadyExists" or "Conflict".
	Reason func(error) string
}

// A Store keeps one resource's records. It is safe for concurrent use.
type Store struct {
	config Config[configMap]
}

var _ statemachine.Store = (*Store)(nil)

// New returns a Store. It does no I/O.
func New[T any](config Config[T]) (*Store, error) {
	switch o := config.Owner; {
	case config.Namespace == "":
		return nil, errors.New("kubestore: Namespace is empty")
	case o.APIVersion == "" || o.Kind == "" || o.Name == "" || o.UID == "":
		return nil, fmt.Errorf("kubestore: Owner needs all of its fields, and has %+v", o)
	case config.Get == nil || config.Create == nil || config.Update == nil || config.Reason == nil:
		return nil, errors.New("kubestore: Get, Create, Update and Reason are all required")
	}
	return &Store{Config[configMap]{
		Namespace: config.Namespace,
		Owner:     config.Owner,
		Get: func(ctx context.Context, namespace, name string, into *configMap) error {
			theirs := new(T)
			if err := config.Get(ctx, namespace, name, theirs); err != nil {
				return err
			}
			return convert(theirs, into)
		},
		Create: sender(config.Create),
		Update: sender(config.Update),
		Reason: config.Reason,
	}}, nil
}

func sender[T any](send func(context.Context, *T) error) func(context.Context, *configMap) error {
	return func(ctx context.Context, ours *configMap) error {
		theirs := new(T)
		if err := convert(ours, theirs); err != nil {
			return err
		}
		return send(ctx, theirs)
	}
}

// Load implements [statemachine.Store].
func (s *Store) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	if err := statemachine.CheckKey(key); err != nil {
		return nil, "", err
	}
	o, err := s.read(ctx, key)
	if err != nil {
		return nil, "", s.describe(key, err)
	}
	return o.value, o.header.Version, nil
}

// CompareAndSwap implements [statemachine.Store].
func (s *Store) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	if err := cmp.Or(statemachine.CheckKey(key), stored.CheckSize(value)); err != nil {
		return "", err
	}
	version := statemachine.Version(rand.Text())
	if err := s.write(ctx, key, old, version, value); err != nil {
		return "", s.describe(key, err)
	}
	return version, nil
}

// Delete implements [statemachine.Store].
func (s *Store) Delete(ctx context.Context, key string, old statemachine.Version) error {
	if err := statemachine.CheckKey(key); err != nil {
		return err
	}
	return s.describe(key, s.write(ctx, key, old, "", nil))
}

func (s *Store) read(ctx context.Context, key string) (object, error) {
	if err := ctx.Err(); err != nil {
		return object{}, err
	}
	var cm configMap
	switch err := s.config.Get(ctx, s.config.Namespace, objectName(s.config.Owner, key), &cm); {
	case err == nil:
		return parseObject(cm, s.config.Owner, key)
	case s.config.Reason(err) == "NotFound":
		return newObject(s.config.Namespace, s.config.Owner, key)
	default:
		return object{}, err
	}
}

const maxTries = 10

// write compares our version, and has the server compare the resourceVersion and
// the UID of the object that it was read from. If the server refuses, that may be
// over a label; so it is our version, read again, that decides.
func (s *Store) write(ctx context.Context, key string, old, version statemachine.Version, value []byte) error {
	var refusal error
	for range maxTries {
		o, err := s.read(ctx, key)
		switch {
		case err != nil:
			return err
		case o.header.Version == version && (version != "" || old == ""):
			return nil // the client sent our write twice, or there is nothing to delete
		case o.header.Version != old:
			return statemachine.ErrConflict
		case o.exists && !o.guarded():
			return errors.New("it was read without its uid or resourceVersion, so an update would be unconditional")
		}
		if err := o.set(version, value); err != nil {
			return err
		}
		send := s.config.Create
		if o.exists {
			send = s.config.Update
		}
		if refusal = send(ctx, &o.configMap); refusal == nil || !s.lostRace(o, refusal) {
			return refusal
		}
	}
	return fmt.Errorf("refused %d times with no new version to be seen (does Get read from a cache?): %w", maxTries, refusal)
}

// lostRace leaves out a NotFound from Create, which is about the namespace.
func (s *Store) lostRace(o object, err error) bool {
	reason := s.config.Reason(err)
	if o.exists {
		return reason == "Conflict" || reason == "NotFound"
	}
	return reason == "AlreadyExists"
}

func (s *Store) describe(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kubestore: ConfigMap %s/%s: %w", s.config.Namespace, objectName(s.config.Owner, key), err)
}
