package quorate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/stored"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// oneValue is a Store that holds whatever it is given, however large.
type oneValue struct {
	statemachine.Store
	data   []byte
	writes int
}

func (s *oneValue) Load(context.Context, string) ([]byte, statemachine.Version, error) {
	return s.data, statemachine.Version(fmt.Sprint("v", s.writes)), nil
}

func (s *oneValue) CompareAndSwap(_ context.Context, _ string, _ statemachine.Version, data []byte) (statemachine.Version, error) {
	s.data, s.writes = data, s.writes+1
	return statemachine.Version(fmt.Sprint("v", s.writes)), nil
}

func (s *oneValue) Delete(context.Context, string, statemachine.Version) error {
	s.writes++
	return nil
}

type nothing struct{}

func (nothing) Engine() membership.Engine                          { return membership.Etcd() }
func (nothing) Observe(context.Context, Query) (View, error)       { return View{}, nil }
func (nothing) Apply(context.Context, membership.Step, View) error { return nil }

type emptyHost struct{}

func (emptyHost) Observe(context.Context) ([]Instance, error)  { return nil, nil }
func (emptyHost) Apply(context.Context, membership.Step) error { return nil }

// everyEntry returns the errors of each call that reads the record.
func everyEntry(ctx context.Context, store statemachine.Store) []error {
	r, _ := New(Config{Host: emptyHost{}, Driver: nothing{}, Store: store, Key: "key", Owner: "uid"})
	_, step := r.Step(ctx, membership.Goal{Members: membership.Named("a"), Generation: 100})
	_, admit := Gate{Store: store, Key: "key", Owner: "uid"}.Admit(ctx, "a", bootstrap.Disk{Stamp: "s", Contents: bootstrap.Empty})
	_, plan := r.PlanRecovery(ctx)
	return []error{step, admit, plan, r.BeginRecovery(ctx, "x"), r.Forget(ctx)}
}

func golden(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/record-format1.json")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestStoreRecordThatCannotBeReadIsLeftUntouched(t *testing.T) {
	for text, want := range map[string]error{
		``:                           statemachine.ErrDamaged,
		`{}`:                         statemachine.ErrDamaged,
		`{"format":1}`:               statemachine.ErrDamaged,
		`{"format":1,"owner":"uid"}`: statemachine.ErrDamaged,
		`{"format":2,"owner":"uid"}`: statemachine.ErrNewerFormat,
		string(golden(t)[:200]):      statemachine.ErrDamaged,
		strings.Repeat(" ", 1<<20):   statemachine.ErrTooLarge,
		`{"format":1,"owner":"uid","bootstrap":null}`:                 statemachine.ErrDamaged,
		`{"format":1,"owner":"uid","bootstrap":{"clusterID":"x"}}`:    statemachine.ErrDamaged,
		`{"format":1,"owner":"uid","bootstrap":{"phase":"finished"}}`: statemachine.ErrDamaged,
	} {
		store := &oneValue{data: []byte(text)}
		for i, err := range everyEntry(t.Context(), store) {
			if !errors.Is(err, want) || store.writes > 0 {
				t.Errorf("%.60q, call %d: %v, and %d writes", text, i, err, store.writes)
			}
		}
	}
}

// unset returns the fields that no value in v sets.
func unset(v reflect.Value, path string, seen map[string]bool) map[string]bool {
	seen[path] = seen[path] || !v.IsZero()
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				unset(v.Field(i), path+"."+field.Name, seen)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			unset(v.Index(i), path, seen)
		}
	default:
	}
	return seen
}

// The golden record has every field that a release could store, though none would have them all at once. Never edit it,
// except to give a new field a value.
func TestStoreGoldenRecordOpensWholeAndIsWrittenTheSame(t *testing.T) {
	snap, err := ledger{&oneValue{data: golden(t)}, "key", "uid"}.load(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for path, set := range unset(reflect.ValueOf(snap.record), "record", map[string]bool{}) {
		if !set {
			t.Errorf("the golden record has no %s", path)
		}
	}
	written, err := stored.Encode(snap.record, recordFormat, stored.Unknown{})
	var got, want any
	if err = errors.Join(err, json.Unmarshal(written, &got), json.Unmarshal(golden(t), &want)); err != nil || !cmp.Equal(want, got) {
		t.Error(err, cmp.Diff(want, got))
	}
}

func TestStoreUnknownFieldsSurviveAStep(t *testing.T) {
	store := &oneValue{data: []byte(`{"format":1,"owner":"uid","later":1,"bootstrap":{"phase":"claimed","token":"t","founders":["a"],"deeper":2,` +
		`"seats":[{"name":"a","deepest":3}]}}`)}
	if errs := everyEntry(t.Context(), store); errs[0] != nil || errs[1] != nil {
		t.Fatal(errs)
	}
	for _, field := range []string{`"stamp":"s"`, `"later":1`, `"deeper":2`, `"deepest":3`} {
		if !bytes.Contains(store.data, []byte(field)) {
			t.Errorf("%s is not in %s", field, store.data)
		}
	}
}

func TestStoreRecordHasRoomForMaxMembers(t *testing.T) {
	var rec record
	for _, slot := range membership.Ordinals("production-search-data-hot", MaxMembers) {
		id, uid := strings.Repeat("i", 22), strings.Repeat("u", 36)
		rec.Bootstrap.Seats = append(rec.Bootstrap.Seats, bootstrap.Seat{Name: slot.Name, ID: id, Address: "10.100.100.100:9300", Role: "data", Stamp: uid, Used: true})
		rec.Memory.Members = append(rec.Memory.Members, membership.Sighting{Name: slot.Name, ID: id, Role: "data", Process: uid, Revision: uid, Health: "up", For: 1 << 55})
	}
	if _, err := stored.Encode(rec, recordFormat, stored.Unknown{}); err != nil {
		t.Error(err)
	}
}

func FuzzStoreRecord(f *testing.F) {
	f.Add(golden(f))
	f.Add(bytes.Replace(golden(f), []byte(`"formed"`), []byte(`"claimed"`), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		store := &oneValue{data: data}
		if errs := everyEntry(t.Context(), store); errors.Is(errs[0], statemachine.ErrDamaged) && store.writes > 0 {
			t.Errorf("a damaged record was written to")
		}
	})
}
