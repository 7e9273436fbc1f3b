// Package kubestore is a [statemachine.Store] on Kubernetes. It keeps each value
// in a ConfigMap of its own, which belongs to your resource and is collected with
// it. It imports nothing from k8s.io, so it does not move your versions of those.
//
// # Wiring
//
// In a controller-runtime Reconcile, where db is your resource, gvk is its kind,
// c is the manager's client and reader is its GetAPIReader():
//
//	store, err := kubestore.New(kubestore.Config[corev1.ConfigMap]{
//		Namespace: db.Namespace,
//		Owner:     kubestore.Owner{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: db.Name, UID: string(db.UID)},
//		Get: func(ctx context.Context, namespace, name string, cm *corev1.ConfigMap) error {
//			return reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, cm)
//		},
//		Create: func(ctx context.Context, cm *corev1.ConfigMap) error { return c.Create(ctx, cm) },
//		Update: func(ctx context.Context, cm *corev1.ConfigMap) error { return c.Update(ctx, cm) },
//		Reason: func(err error) string { return string(apierrors.ReasonForError(err)) },
//	})
//
// Get must not read from a cache, and the manager's client does. The operator
// needs the verbs get, create and update on configmaps. A Store holds no state,
// so make one in each Reconcile.
//
// # What is stored
//
// The ConfigMap's name is made from the owner's name, its UID and the key. So a
// resource that is deleted and created again starts with no records, and a
// controller that still has the old one cannot touch the new one's. The UID is
// checked on every read too.
//
// The version is kept beside the value. A resourceVersion would not do: it moves
// when anyone adds a label, and stands still when a write changes nothing. Labels,
// annotations and finalizers that others add are kept.
//
// Delete empties the ConfigMap, and leaves the object to the garbage collector.
// Foreground deletion of the owner collects it before the owner's finalizers have
// run, so a finalizer must be ready to find no record.
package kubestore
