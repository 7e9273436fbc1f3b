package quorate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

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

// noteSet records, for each field within v, whether any value sets it.
func noteSet(v reflect.Value, path string, seen map[string]bool) {
	seen[path] = seen[path] || !v.IsZero()
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				noteSet(v.Field(i), path+"."+field.Name, seen)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			noteSet(v.Index(i), path, seen)
		}
	default:
	}
}

// Between them the golden records have every field that a release could store, though none would have them all at once.
// Never edit one. A release that adds fields adds a file.
func TestStoreGoldenRecordsOpenWholeAndAreWrittenTheSame(t *testing.T) {
	files, _ := filepath.Glob("testdata/record-format1*.json")
	fields := map[string]bool{}
	for _, file := range files {
		data, _ := os.ReadFile(file)
		snap, err := ledger{&oneValue{data: data}, "key", "uid"}.load(t.Context(), nil)
		if err != nil {
			t.Fatal(file, err)
		}
		noteSet(reflect.ValueOf(snap.record), "record", fields)
		written, err := stored.Encode(snap.record, recordFormat, stored.Unknown{})
		var got, want any
		if err = errors.Join(err, json.Unmarshal(written, &got), json.Unmarshal(data, &want)); err != nil || !cmp.Equal(want, got) {
			t.Error(file, err, cmp.Diff(want, got))
		}
	}
	if len(fields) == 0 {
		t.Error("there is no golden record")
	}
	for path, set := range fields {
		if !set {
			t.Errorf("no golden record has %s", path)
		}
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

// The record is largest when every member has just been restarted after an outage.
func TestStoreRecordHasRoomForMaxMembers(t *testing.T) {
	const voters = 9
	var rec record
	var cluster membership.Cluster
	uid := strings.Repeat("u", 36)
	for i, slot := range membership.Ordinals("production-search-data-hot", MaxMembers) {
		id, role := fmt.Sprintf("%022d", i), membership.DataOnly
		if i < voters {
			role = membership.Voter
		}
		rec.Bootstrap.Seats = append(rec.Bootstrap.Seats, bootstrap.Seat{Name: slot.Name, ID: id, Address: "10.100.100.100:9300", Role: role, Stamp: uid, Used: true})
		cluster.Members = append(cluster.Members, membership.Member{Name: slot.Name, ID: id, Role: role, Revision: uid})
	}
	now := time.Unix(1<<31, 1)
	for turn, health := range []membership.Health{membership.Up, membership.Down, membership.Down, membership.Down} {
		for i := range cluster.Members {
			cluster.Members[i].Health, cluster.Members[i].Process = health, fmt.Sprintf("%036d", min(turn, 2))
		}
		now = now.Add(time.Minute)
		rec.Memory, _ = membership.Track(rec.Memory, cluster, now)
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
