package kubestore_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/kubestore"
	"github.com/quorate-go/quorate/statemachine/storetest"
)

// configMap stands in for corev1.ConfigMap.
type configMap struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace       string              `json:"namespace"`
		Name            string              `json:"name"`
		UID             string              `json:"uid"`
		ResourceVersion string              `json:"resourceVersion"`
		OwnerReferences []map[string]string `json:"ownerReferences"`
	} `json:"metadata"`
	Data       map[string]string `json:"data"`
	BinaryData map[string][]byte `json:"binaryData"`
}

// apiServer stands in for a client. Its errors are their own reasons.
type apiServer struct {
	mu      sync.Mutex
	objects map[string]configMap
	writes  int
}

func (s *apiServer) get(_ context.Context, _, name string, into *configMap) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ok bool
	if *into, ok = s.objects[name]; !ok {
		return errors.New("NotFound")
	}
	return nil
}

func (s *apiServer) put(_ context.Context, cm *configMap) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch old, exists := s.objects[cm.Metadata.Name]; {
	case exists && cm.Metadata.UID == "":
		return errors.New("AlreadyExists")
	case old.Metadata.ResourceVersion != cm.Metadata.ResourceVersion:
		return errors.New("Conflict")
	}
	s.writes++
	cm.Metadata.UID, cm.Metadata.ResourceVersion = "object-uid", strconv.Itoa(s.writes)
	s.objects[cm.Metadata.Name] = *cm
	return nil
}

// The package's documentation has the wiring for controller-runtime.
func ExampleNew() {
	api := &apiServer{objects: map[string]configMap{}}
	store, err := kubestore.New(kubestore.Config[configMap]{
		Namespace: "default",
		Owner:     kubestore.Owner{APIVersion: "example.com/v1", Kind: "Database", Name: "db", UID: "uid-1"},
		Get:       api.get, Create: api.put, Update: api.put, Reason: error.Error,
	})
	if err != nil {
		panic(err)
	}
	_, _ = store.CompareAndSwap(context.Background(), "default/db", "", []byte("hello"))
	for name, cm := range api.objects {
		fmt.Println(name, cm.Data["value"])
	}
	// Output: db-quorate-6fe75274908b686fb213e1a4 hello
}

const key = "default/db"

func open(t *testing.T, adjust func(*kubestore.Config[configMap]), objects ...configMap) (*kubestore.Store, *apiServer) {
	t.Helper()
	api := &apiServer{objects: map[string]configMap{}}
	for _, cm := range objects {
		api.objects[cm.Metadata.Name] = cm
	}
	opts := kubestore.Config[configMap]{
		Namespace: "default",
		Owner:     kubestore.Owner{APIVersion: "example.com/v1", Kind: "Database", Name: "db", UID: "uid-1"},
		Get:       api.get, Create: api.put, Update: api.put, Reason: error.Error,
	}
	if adjust != nil {
		adjust(&opts)
	}
	store, err := kubestore.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return store, api
}

// The golden object is as a release stored it. Never edit it: add another.
func golden(t *testing.T) (cm configMap) {
	t.Helper()
	data, err := os.ReadFile("testdata/configmap-format1.json")
	if err := errors.Join(err, json.Unmarshal(data, &cm)); err != nil {
		t.Fatal(err)
	}
	return cm
}

func TestStoreConformance(t *testing.T) {
	store, _ := open(t, nil)
	if err := storetest.Check(t.Context(), store); err != nil {
		t.Error(err)
	}
}

func TestGoldenConfigMap(t *testing.T) {
	want := golden(t)
	store, _ := open(t, nil, want)
	if value, version, err := store.Load(t.Context(), key); string(value) != "hello" || version != "GOLDEN" || err != nil {
		t.Errorf("it opens as %q at %q, %v", value, version, err)
	}
	store, api := open(t, nil)
	version, err := store.CompareAndSwap(t.Context(), key, "", []byte("hello"))
	want.Data["header"] = strings.Replace(want.Data["header"], "GOLDEN", string(version), 1)
	if diff := cmp.Diff(want, api.objects[want.Metadata.Name]); diff != "" || err != nil {
		t.Errorf("%v; -golden +written:\n%s", err, diff)
	}
}

func TestStoreLeavesBadObjectsAlone(t *testing.T) {
	header := func(from, to string) func(*configMap) {
		return func(cm *configMap) { cm.Data["header"] = strings.Replace(cm.Data["header"], from, to, 1) }
	}
	for _, c := range []struct {
		want  string
		spoil func(*configMap)
	}{
		{"damaged", func(cm *configMap) { cm.Data = nil }},
		{"damaged", func(cm *configMap) { delete(cm.Data, "value") }},
		{"damaged", header("GOLDEN", "")},
		{"damaged", header("default/db", "other")},
		{`UID "uid-2"`, header("uid-1", "uid-2")},
		{"newer format", header(":1", ":2")},
		{"unconditional", func(cm *configMap) { cm.Metadata.ResourceVersion = "0" }},
		{"unconditional", func(cm *configMap) { cm.Metadata.ResourceVersion = "" }},
		{"unconditional", func(cm *configMap) { cm.Metadata.UID = "" }},
	} {
		cm := golden(t)
		c.spoil(&cm)
		store, api := open(t, nil, cm)
		_, err := store.CompareAndSwap(t.Context(), key, "GOLDEN", nil)
		for _, err := range []error{err, store.Delete(t.Context(), key, "GOLDEN")} {
			if err == nil || !strings.Contains(err.Error(), c.want) || api.writes > 0 {
				t.Errorf("%+v: got %v and %d writes, want %q", cm, err, api.writes, c.want)
			}
		}
	}
}

func TestStoreWriteSentTwiceIsNotAConflict(t *testing.T) {
	store, _ := open(t, func(o *kubestore.Config[configMap]) {
		put := o.Update
		o.Update = func(ctx context.Context, cm *configMap) error {
			first := *cm
			return errors.Join(put(ctx, &first), put(ctx, cm))
		}
	}, golden(t))
	if _, err := store.CompareAndSwap(t.Context(), key, "GOLDEN", nil); err != nil {
		t.Error(err)
	}
}

func TestStoreNamesACachedGet(t *testing.T) {
	store, _ := open(t, func(o *kubestore.Config[configMap]) {
		o.Get = func(context.Context, string, string, *configMap) error { return errors.New("NotFound") }
	}, golden(t))
	if _, err := store.CompareAndSwap(t.Context(), key, "", nil); err == nil || errors.Is(err, statemachine.ErrConflict) || !strings.Contains(err.Error(), "cache") {
		t.Errorf("got %v", err)
	}
}

func TestStoreRefusesIncompleteOptions(t *testing.T) {
	owner := kubestore.Owner{APIVersion: "v1", Kind: "Pod", Name: "db", UID: "1"}
	for want, opts := range map[string]kubestore.Config[configMap]{
		"Namespace": {Owner: owner},
		"Owner":     {Namespace: "default", Owner: kubestore.Owner{Name: "db", UID: "1"}},
		"Get":       {Namespace: "default", Owner: owner},
	} {
		if _, err := kubestore.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a word on %s", err, want)
		}
	}
}
