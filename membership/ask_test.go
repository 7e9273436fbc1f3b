package membership_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/quorum"
)

func TestAnEngineWithAnyFieldIsNotTakenForTheDefault(t *testing.T) {
	for i := range reflect.TypeFor[membership.Engine]().NumField() {
		var p membership.Policy
		switch field := reflect.ValueOf(&p.Engine).Elem().Field(i); field.Kind() {
		case reflect.Func:
			field.Set(reflect.MakeFunc(field.Type(), nil))
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Int:
			field.SetInt(1)
		default:
			field.SetString("x")
		}
		if err := p.Validate(); err == nil || !strings.Contains(err.Error(), "policy.engine") {
			t.Errorf("only %s: got %v", reflect.TypeFor[membership.Engine]().Field(i).Name, err)
		}
	}
}

func TestAnEnginesBadAnswerIsAnError(t *testing.T) {
	type engine = membership.Engine
	rule := func(r quorum.Rule) func(*engine) {
		return func(e *engine) { e.Quorum = func(membership.Cluster) quorum.Rule { return r } }
	}
	refusal := func(r membership.Refusal) func(*engine) {
		return func(e *engine) {
			e.Refuse = func(membership.Cluster, membership.Op, int) *membership.Refusal { return &r }
		}
	}
	var c membership.Cluster
	for _, name := range []string{"a", "b", "c"} {
		c.Members = append(c.Members, membership.Member{Name: name, ID: name, Role: membership.Voter, Health: membership.Up, For: time.Hour, Leader: name == "c"})
	}
	shrink, grow := membership.Named("a", "b"), membership.Named("a", "b", "c", "d")
	remove, add := membership.Step{Op: membership.OpRemove, Member: "c"}, membership.Step{Op: membership.OpAdd, Member: "d"}
	for _, test := range []struct {
		want  string
		spoil func(*engine)
		goal  []membership.Slot
		step  membership.Step
	}{
		{"zero Rule", rule(quorum.Rule{}), shrink, remove},
		{"given twice", rule(quorum.MajorityOf(0, 0, 1)), shrink, remove},
		{"position 7", rule(quorum.MajorityOf(0, 1, 7)), shrink, remove},
		{`Join returned "join"`, func(e *engine) { e.Join = func(membership.Member, membership.Role) membership.Op { return "join" } }, grow, add},
		{`Leave returned ""`, func(e *engine) { e.Leave = func(membership.Member) membership.Op { return "" } }, shrink, remove},
		{`HandOver returned "delete"`, func(e *engine) { e.HandOver = func(membership.Member) membership.Op { return membership.OpDelete } }, shrink, remove},
		{"React returned 0 members", func(e *engine) {
			e.React = func(membership.Cluster) []membership.Cluster { return []membership.Cluster{{}} }
		}, shrink, remove},
		{"Refuse", refusal(membership.Refusal{Verdict: membership.Wait}), grow, add},
		{"Refuse", refusal(membership.Refusal{Verdict: membership.Act, Reason: "No"}), grow, add},
	} {
		p, g := membership.Policy{Engine: membership.Etcd()}, membership.Goal{Members: test.goal}
		test.spoil(&p.Engine)
		d, next := membership.Next(c, g, p)
		_, plan := membership.Plan(c, g, p)
		for call, err := range map[string]error{"Next": next, "Plan": plan, "Check": membership.Check(c, test.step, p)} {
			if bad := new(membership.InputError); !errors.As(err, &bad) || bad.Field != "policy.engine" || !strings.Contains(bad.Problem, test.want) {
				t.Errorf("%s: got %v, want %s", call, err, test.want)
			}
		}
		if d != (membership.Decision{}) {
			t.Errorf("%s: the error came with %v", test.want, d)
		}
	}
	p := membership.Policy{Engine: membership.Etcd()}
	rule(quorum.MajorityOf(0, 1, 7))(&p.Engine)
	if _, err := membership.Margin(c, p); err == nil {
		t.Error("Margin accepts a position that the cluster lacks")
	}
}
