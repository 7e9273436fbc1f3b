package membership_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate/membership"
)

// noteSet records, for each field of each type within v, whether any value sets it.
func noteSet(v reflect.Value, set map[string]bool) {
	switch {
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			noteSet(v.Index(i), set)
		}
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[membership.Engine]():
		for i := range v.NumField() {
			field := v.Type().Name() + "." + v.Type().Field(i).Name
			set[field] = set[field] || !v.Field(i).IsZero()
			noteSet(v.Field(i), set)
		}
	}
}

// Between them the golden files have every field of the JSON form. Never edit one. A release that adds fields adds a file.
func TestGoldenJSONFormsReadWholeAndAreWrittenTheSame(t *testing.T) {
	files, _ := filepath.Glob("testdata/form*.json")
	set := map[string]bool{}
	for _, file := range files {
		golden, err := os.ReadFile(file)
		var form struct {
			Input    jsonForm            `json:"input"`
			Decision membership.Decision `json:"decision,omitzero"`
			Forecast membership.Forecast `json:"forecast,omitzero"`
		}
		if err = errors.Join(err, json.Unmarshal(golden, &form)); err != nil {
			t.Fatal(file, err)
		}
		if _, err := membership.Plan(form.Input.Cluster, form.Input.Goal, form.Input.Policy); err != nil {
			t.Error(file, err)
		}
		noteSet(reflect.ValueOf(form), set)
		written, err := json.Marshal(form)
		var got, want any
		if err = errors.Join(err, json.Unmarshal(written, &got), json.Unmarshal(golden, &want)); err != nil || !cmp.Equal(want, got) {
			t.Error(file, err, cmp.Diff(want, got))
		}
	}
	if len(set) == 0 {
		t.Error("there is no golden file")
	}
	for field, isSet := range set {
		if !isSet {
			t.Errorf("no golden file has %s", field)
		}
	}
}

func TestJSONErrorsNameTheField(t *testing.T) {
	for text, field := range map[string]string{
		`{"pending":[{"age":5}]}`:            "cluster.pending.age",
		`{"pending":[{"idle":"soon"}]}`:      "cluster.pending.idle",
		`{"pending":[{"step":{"op":1}}]}`:    "cluster.pending.step.op",
		`{"tries":[{"idle":true}]}`:          "cluster.tries.idle",
		`{"tries":[{"count":"2"}]}`:          "cluster.tries.count",
		`{"members":[{"for":"a while"}]}`:    "cluster.members.for",
		`{"members":[{"leader":"perhaps"}]}`: "cluster.members.leader",
		`{"stale":"yes"}`:                    "cluster.stale",
		`{"stael":true}`:                     "cluster",
	} {
		var problem *membership.InputError
		if err := json.Unmarshal([]byte(text), new(membership.Cluster)); !errors.As(err, &problem) || problem.Field != field {
			t.Errorf("%s: %v, want an error for %s", text, err, field)
		}
	}
}

func TestALongJSONListIsRefusedBeforeItIsBuilt(t *testing.T) {
	list := "[" + strings.Repeat("{},", 300_000) + "{}]"
	for field, test := range map[string]struct {
		text string
		into any
	}{
		"cluster.members": {`{"members":` + list + `,"members":[]}`, new(membership.Cluster)},
		"cluster.pending": {`{"pending":` + list + `}`, new(membership.Cluster)},
		"goal.members":    {`{"members":` + list + `}`, new(membership.Goal)},
		"goal.holds.ops":  {`{"holds":[{"ops":` + list + `}]}`, new(membership.Goal)},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := json.Unmarshal([]byte(test.text), test.into)
		runtime.ReadMemStats(&after)
		var problem *membership.InputError
		if !errors.As(err, &problem) || problem.Field != field || !strings.Contains(problem.Problem, "limit") || after.TotalAlloc-before.TotalAlloc > 20<<20 {
			t.Errorf("%s: %v, after allocating %d bytes", field, err, after.TotalAlloc-before.TotalAlloc)
		}
	}
}
