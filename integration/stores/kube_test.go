//go:build real

package stores

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/integration/internal/kubeserver"
	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/kubestore"
)

var kubeClient = shared(func() (client.Client, func() error, error) {
	config, stop, err := kubeserver.Start()
	if err != nil {
		return nil, nil, err
	}
	c, err := client.New(config, client.Options{})
	if err != nil {
		return nil, nil, errors.Join(err, stop())
	}
	return c, stop, nil
})

// newOwner stands in for an operator's resource: any kind will do.
func newOwner(t testing.TB, name string) *corev1.Secret {
	t.Helper()
	db := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	check(t, kubeClient(t).Create(t.Context(), db))
	return db
}

func openKube(t testing.TB, c client.Client, db *corev1.Secret) statemachine.Store {
	t.Helper()
	reader, gvk := client.Reader(c), corev1.SchemeGroupVersion.WithKind("Secret")
	store, err := kubestore.New(kubestore.Config[corev1.ConfigMap]{
		Namespace: db.Namespace,
		Owner:     kubestore.Owner{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: db.Name, UID: string(db.UID)},
		Get: func(ctx context.Context, namespace, name string, cm *corev1.ConfigMap) error {
			return reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, cm)
		},
		Create: func(ctx context.Context, cm *corev1.ConfigMap) error { return c.Create(ctx, cm) },
		Update: func(ctx context.Context, cm *corev1.ConfigMap) error { return c.Update(ctx, cm) },
		Reason: func(err error) string { return string(apierrors.ReasonForError(err)) },
	})
	check(t, err)
	return store
}

func TestStoreKubeWiringIsTheDocumentedOne(t *testing.T) {
	wiring := func(path string) string {
		source, err := os.ReadFile(path)
		check(t, err)
		code := strings.ReplaceAll(string(source), "\n//", "\n")
		return regexp.MustCompile(`(?s)\tstore, err := kubestore\.New.*?\n\t}\)\n`).FindString(code)
	}
	documented, tested := wiring("../../statemachine/kubestore/doc.go"), wiring("kube_test.go")
	if lines := strings.Count(tested, "\n"); documented != tested || lines == 0 || lines > 10 {
		t.Errorf("want the same ten lines at most; documented:\n%s\ntested:\n%s", documented, tested)
	}
}

func ownedBy(t *testing.T, db *corev1.Secret) *corev1.ConfigMap {
	t.Helper()
	var list corev1.ConfigMapList
	check(t, kubeClient(t).List(t.Context(), &list, client.InNamespace(db.Namespace)))
	for _, cm := range list.Items {
		if len(cm.OwnerReferences) == 1 && cm.OwnerReferences[0].UID == db.UID {
			return &cm
		}
	}
	t.Fatalf("no ConfigMap is owned by %s", db.UID)
	return nil
}

// meddler acts once between a store's read and its update.
type meddler struct {
	client.Client
	meddle func()
}

func (m *meddler) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	if meddle := m.meddle; meddle != nil {
		m.meddle = nil
		meddle()
	}
	return m.Client.Update(ctx, obj, opts...)
}

func TestStoreKubeWithOtherWriters(t *testing.T) {
	ctx, c, db := t.Context(), kubeClient(t), newOwner(t, freshName())
	m := &meddler{Client: c}
	store, rival := openKube(t, m, db), openKube(t, c, db)
	version, err := store.CompareAndSwap(ctx, "k", "", []byte("a"))
	check(t, err)

	m.meddle = func() {
		cm := ownedBy(t, db)
		cm.Labels = map[string]string{"backup": "yes"}
		check(t, c.Update(ctx, cm))
	}
	version, err = store.CompareAndSwap(ctx, "k", version, []byte("b"))
	if cm := ownedBy(t, db); err != nil || cm.Labels["backup"] != "yes" || cm.Data["value"] != "b" {
		t.Fatalf("a label must neither conflict nor be lost: %v, %v, %v", err, cm.Labels, cm.Data)
	}

	m.meddle = func() {
		check(t, c.Delete(ctx, ownedBy(t, db)))
		_, err := rival.CompareAndSwap(ctx, "k", "", []byte("b"))
		check(t, err)
	}
	if _, err := store.CompareAndSwap(ctx, "k", version, []byte("c")); !errors.Is(err, statemachine.ErrConflict) {
		t.Errorf("after the ConfigMap was made again: %v, want a conflict", err)
	}

	_, version, err = store.Load(ctx, "k")
	check(t, err)
	m.meddle = func() { check(t, c.Delete(ctx, ownedBy(t, db))) }
	if _, err := store.CompareAndSwap(ctx, "k", version, []byte("c")); !errors.Is(err, statemachine.ErrConflict) {
		t.Errorf("after the ConfigMap was deleted: %v, want a conflict", err)
	}
}

func TestStoreKubeRecordBelongsToOneUID(t *testing.T) {
	ctx, c := t.Context(), kubeClient(t)
	name := strings.Repeat("n", 253-27) + freshName() // the longest there is
	first := newOwner(t, name)
	_, err := openKube(t, c, first).CompareAndSwap(ctx, "k", "", []byte("first"))
	check(t, err)
	check(t, c.Delete(ctx, first))

	second := newOwner(t, name)
	store := openKube(t, c, second)
	_, err = store.CompareAndSwap(ctx, "k", "", []byte("second"))
	check(t, err)
	if got := ownedBy(t, first).Data["value"]; got != "first" {
		t.Errorf("the first owner's value is %q", got)
	}

	cm := ownedBy(t, second)
	cm.Data = ownedBy(t, first).Data
	check(t, c.Update(ctx, cm))
	checkRefusedBy(t, store, "k", statemachine.ErrDamaged)
	if after := ownedBy(t, second); after.ResourceVersion != cm.ResourceVersion {
		t.Errorf("the other owner's record was rewritten: %v", after.Data)
	}
}

func TestStoreKubeMissingNamespaceIsNotAConflict(t *testing.T) {
	db := newOwner(t, freshName())
	db.Namespace = "missing"
	if _, err := openKube(t, kubeClient(t), db).CompareAndSwap(t.Context(), "k", "", nil); !apierrors.IsNotFound(err) {
		t.Errorf("got %v, want the server's NotFound", err)
	}
}
