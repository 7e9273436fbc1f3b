package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/statemachine/kubestore"
)

const recordKey = "membership"

// openStore returns the store that the controller and the gates share. The client must have no cache.
func openStore(c client.Client, cluster *EtcdCluster) (*kubestore.Store, error) {
	return kubestore.New(kubestore.Config[corev1.ConfigMap]{
		Namespace: cluster.Namespace,
		Owner:     kubestore.Owner{APIVersion: groupVersion.String(), Kind: "EtcdCluster", Name: cluster.Name, UID: string(cluster.UID)},
		Get: func(ctx context.Context, namespace, name string, cm *corev1.ConfigMap) error {
			return c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, cm)
		},
		Create: func(ctx context.Context, cm *corev1.ConfigMap) error { return c.Create(ctx, cm) },
		Update: func(ctx context.Context, cm *corev1.ConfigMap) error { return c.Update(ctx, cm) },
		Reason: func(err error) string { return string(apierrors.ReasonForError(err)) },
	})
}
