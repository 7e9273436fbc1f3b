package membership_test

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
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

// The golden file has every field of the JSON form as it was released. Never edit it, except to give a new field a value.
func TestGoldenJSONFormReadsWholeAndIsWrittenTheSame(t *testing.T) {
	golden, err := os.ReadFile("testdata/form.json")
	var form struct {
		Input    jsonForm            `json:"input"`
		Decision membership.Decision `json:"decision"`
		Forecast membership.Forecast `json:"forecast"`
	}
	if err = errors.Join(err, json.Unmarshal(golden, &form)); err != nil {
		t.Fatal(err)
	}
	if _, err := membership.Plan(form.Input.Cluster, form.Input.Goal, form.Input.Policy); err != nil {
		t.Error(err)
	}
	set := map[string]bool{}
	noteSet(reflect.ValueOf(form), set)
	for field, isSet := range set {
		if !isSet {
			t.Errorf("the golden file has no %s", field)
		}
	}
	written, err := json.Marshal(form)
	var got, want any
	if err = errors.Join(err, json.Unmarshal(written, &got), json.Unmarshal(golden, &want)); err != nil || !cmp.Equal(want, got) {
		t.Error(err, cmp.Diff(want, got))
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
