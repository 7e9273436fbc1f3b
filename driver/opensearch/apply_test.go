package opensearch_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall/httpcalltest"
	"github.com/quorate-go/quorate/membership"
)

func outcome(err error) quorate.Outcome {
	var refused *quorate.RefusedError
	switch {
	case err == nil:
		return quorate.OutcomeApplied
	case errors.As(err, &refused):
		return quorate.OutcomeRefused
	}
	return quorate.OutcomeUnknown
}

func TestOtherPeoplesEntriesOutliveADrain(t *testing.T) {
	for _, theirs := range []string{"", `"x"`, `"c"`, `"c,x*,b"`, `"quorate=,quorate"`} {
		r := newRig(t)
		if theirs != "" {
			r.set("persistent", theirs)
		}
		for _, name := range []string{"c", "b", "c"} {
			r.must(r.apply(membership.OpDrain, name))
		}
		r.must(r.apply(membership.OpUndrain, "b"))
		if v := r.observe(); member(v, "C").Drain != membership.Drained || member(v, "B").Drain != membership.NotDraining {
			t.Errorf("beside %s: %s", theirs, describe(v))
		}
		r.must(r.apply(membership.OpUndrain, "c"))
		r.must(r.apply(membership.OpUndrain, "c"))
		if got := string(r.settings["persistent"][filterKey]); got != theirs {
			t.Errorf("the setting was %s, and is now %s", theirs, got)
		}
	}
}

func TestClearSparesTheDrainsOfMembers(t *testing.T) {
	r := newRig(t)
	r.kill("b")
	r.set("persistent", `"x,b,quorate=OLD=b,b,quorate=B=b,c,quorate=C=c"`)
	r.must(r.apply(membership.OpClear, ""))
	want := []string{"DELETE /_cluster/voting_config_exclusions?wait_for_removal=false",
		`PUT /_cluster/settings {"persistent":{"` + filterKey + `":"x,b,quorate=B=b,c,quorate=C=c"}}`}
	if !slices.Equal(r.writes, want) || r.observe().Leftovers {
		t.Errorf("got %q", r.writes)
	}
}

func TestADeadNodesDrainSparesItsSuccessor(t *testing.T) {
	r := newRig(t)
	r.query.Known[2].ID = "OLD"
	r.must(r.driver.Apply(t.Context(), membership.Step{Op: membership.OpDrain, Member: "c", ID: "OLD"}, r.observe()))
	if got := string(r.settings["persistent"][filterKey]); got != `"quorate=OLD="` || member(r.observe(), "OLD").Drain != membership.Drained {
		t.Errorf("the setting is %s, and the view %s", got, describe(r.observe()))
	}
}

func TestStepsThatAreNeverSent(t *testing.T) {
	r := newRig(t)
	v := r.observe()
	twins := v
	twins.Nodes = append(slices.Clone(v.Nodes), quorate.Node{Member: membership.Member{ID: "C2", Name: "c"}})
	stale := v
	stale.Authoritative = false
	drain := func(name, id string) membership.Step {
		return membership.Step{Op: membership.OpDrain, Member: name, ID: id}
	}
	for _, test := range []struct {
		step membership.Step
		view quorate.View
	}{
		{drain("n*", "N"), v}, {drain("a,b", "N"), v}, {drain("${X}", "N"), v}, {drain("n", ""), v}, {drain("c", "C"), twins}, {drain("c", "C"), stale},
		{membership.Step{Op: membership.OpExclude, ID: "A,B"}, v}, {membership.Step{Op: membership.OpTransfer, ID: "B"}, v}, {drain("c", "C"), quorate.View{}},
	} {
		if err := r.driver.Apply(t.Context(), test.step, test.view); outcome(err) != quorate.OutcomeRefused || len(r.writes) > 0 {
			t.Fatalf("%+v: %v, after %q", test.step, err, r.writes)
		}
	}
}

func TestExcludeGoesByID(t *testing.T) {
	r := newRig(t)
	r.must(r.driver.Apply(t.Context(), membership.Step{Op: membership.OpExclude, Member: "c", ID: "{x}&node_names=a"}, r.observe()))
	if !strings.HasPrefix(r.writes[0], "POST /_cluster/voting_config_exclusions?node_ids=%7Bx%7D%26node_names%3Da&timeout=") {
		t.Errorf("got %q", r.writes)
	}
}

func TestOutcomes(t *testing.T) {
	reply := httpcalltest.Reply
	for _, test := range []struct {
		name   string
		op     membership.Op
		call   string
		reply  http.HandlerFunc
		stored bool
		want   quorate.Outcome
	}{
		{"a 200 that stored nothing", membership.OpExclude, "POST", reply(200, ""), false, quorate.OutcomeUnknown},
		{"a timeout that stored it", membership.OpExclude, "POST", reply(500, ""), true, quorate.OutcomeApplied},
		{"no manager", membership.OpExclude, "POST", reply(503, ""), false, quorate.OutcomeUnknown},
		{"the eleventh exclusion", membership.OpExclude, "POST", reply(400, ""), false, quorate.OutcomeRefused},
		{"not acknowledged", membership.OpDrain, "PUT", reply(200, `{"acknowledged":false}`), false, quorate.OutcomeUnknown},
		{"no right to write", membership.OpDrain, "PUT", reply(403, ""), false, quorate.OutcomeRefused},
		{"a setting that cannot be read", membership.OpDrain, "GET /_cluster/settings", reply(503, ""), false, quorate.OutcomeRefused},
		{"half a clear", membership.OpClear, "GET /_cluster/settings", reply(401, ""), false, quorate.OutcomeUnknown},
	} {
		r := newRig(t)
		v := r.observe()
		if r.broken["a "+test.call] = test.reply; test.stored {
			r.exclusions = []string{`{"node_id":"C","node_name":"c"}`}
		}
		if err := r.driver.Apply(t.Context(), membership.Step{Op: test.op, Member: "c", ID: "C"}, v); outcome(err) != test.want {
			t.Errorf("%s: got %s (%v), want %s", test.name, outcome(err), err, test.want)
		}
	}
}
