package decide

import (
	"testing"

	"github.com/quorate-go/quorate/membership"
)

func TestOnlyAStepThatCostsNoQuorumIsASequel(t *testing.T) {
	step := func(op membership.Op, member, id string) membership.Step {
		return membership.Step{Op: op, Member: member, ID: id}
	}
	remove, del, add := step(membership.OpRemove, "b", "1"), step(membership.OpDelete, "b", "1"), step(membership.OpAdd, "b", "")
	start := step(membership.OpStart, "b", "2")
	for name, test := range map[string]struct {
		engine     membership.Engine
		last, next membership.Step
		want       bool
	}{
		"the removed member is deleted":    {membership.Etcd(), remove, del, true},
		"its successor is added":           {membership.Etcd(), del, add, true},
		"and started":                      {membership.Etcd(), add, start, true},
		"and promoted":                     {membership.Etcd(), start, step(membership.OpPromote, "b", "2"), false},
		"the successor would vote at once": {membership.AIStore(), del, add, false},
		"another name is added":            {membership.Etcd(), del, step(membership.OpAdd, "c", ""), false},
		"a namesake's disk is deleted":     {membership.Etcd(), remove, step(membership.OpDelete, "b", "0"), false},
		"the removal is sent again":        {membership.Etcd(), remove, remove, false},
	} {
		plan := Plan{Decision: membership.Decision{Verdict: membership.Act, Step: test.next}, policy: membership.Policy{Engine: test.engine}}
		if got := plan.IsSequelOf(test.last); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
