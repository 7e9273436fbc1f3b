package membership_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/membership"
)

func TestBadInputNamesItsField(t *testing.T) {
	const good = `{"cluster":{"members":[{"name":"a","id":"1","role":"voter","health":"up","for":"1h","leader":true},` +
		`{"name":"b","id":"2","role":"voter","health":"down"}]},"goal":{"members":[{"name":"a"},{"name":"x"}]},"policy":{"engine":"etcd"}}`
	for _, test := range []struct{ old, new, want string }{
		{`[{"name":"a"},{"name":"x"}]`, `[]`, "goal.members: is empty"},
		{`{"name":"a"},{"name":"x"}`, `{"name":"a","role":"learner"}`, "goal.members: has no voter"},
		{`{"name":"x"}`, `{"name":"a"}`, "goal.members[1].name"},
		{`"x"`, `"x,y"`, "goal.members[1].name"},
		{`"x"`, `"x=y"`, "goal.members[1].name"},
		{`"x"`, `"x y"`, "goal.members[1].name"},
		{`"x"`, `"x\u2028"`, "goal.members[1].name"},
		{`"x"`, `""`, "goal.members[1].name"},
		{`"x"`, `"` + strings.Repeat("x", 254) + `"`, "limit is 253"},
		{`"x"`, `"x","role":"data"`, "goal.members[1].role: the engine etcd has no"},
		{`"x"`, `"x","role":"none"`, "goal.members[1].role"},
		{`"x"`, `"x","holdsData":true`, "goal.members[1].holdsData"},
		{`"goal":{`, `"goal":{"voters":-1,`, "goal.voters"},
		{`"goal":{`, `"goal":{"replace":[""],`, "goal.replace[0]"},
		{`"goal":{`, `"goal":{"holds":[{"ops":["reboot"]}],`, "goal.holds[0].ops"},
		{`"goal":{`, `"goal":{"hold":[{}],`, `goal: unknown field "hold"`},
		{`"goal":{`, `"goal":{"holds":[{"membr":"a"}],`, `goal: unknown field "membr"`},
		{`"x"`, `"x","rol":"learner"`, `goal: unknown field "rol"`},
		{`"x"`, `7`, "goal.members.name: cannot be a JSON number"},
		{`"id":"2"`, `"id":"1"`, "cluster.members[1].id"},
		{`"id":"2",`, ``, "cluster.members[1].id"},
		{`"name":"b"`, `"name":"b\n"`, "cluster.members[1].name"},
		{`"down"`, `"down","leader":true`, "cluster.members[1].leader"},
		{`"down"`, `"dead"`, "cluster.members[1].health"},
		{`"down"`, `"down","drain":"yes"`, "cluster.members[1].drain"},
		{`"down"`, `"down","wipd":true`, `"wipd"`},
		{`"down"`, `"down","wiped":"yes"`, "cluster.members.wiped"},
		{`"1h"`, `"-1h"`, "cluster.members[0].for"},
		{`"1h"`, `3600`, "cluster.members.for"},
		{`"voter","health":"down"`, `"boss"`, "cluster.members[1].role"},
		{`"voter","health":"up"`, `"learner"`, "cluster.members[0].leader"},
		{`"cluster":{`, `"cluster":{"pending":[{"step":{"op":"x"}}],`, "cluster.pending[0].step.op"},
		{`"etcd"`, `"consul"`, "policy.engine"},
		{`"etcd"`, `"etcd","stableFor":"-1s"`, "policy.stableFor"},
		{`"etcd"`, `"etcd","replaceAfter":"5 minutes"`, "policy.replaceAfter"},
		{`"etcd"`, `"etcd","joinTimeout":"-1s"`, "policy.joinTimeout"},
		{`"etcd"`, `"etcd","replaceAftr":"5m"`, `"replaceAftr"`},
	} {
		var in jsonForm
		err := json.Unmarshal([]byte(strings.Replace(good, test.old, test.new, 1)), &in)
		if err == nil {
			_, err = membership.Next(in.Cluster, in.Goal, in.Policy)
		}
		if bad := new(membership.InputError); !errors.As(err, &bad) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %s", test.new, err, test.want)
		}
	}
}

func TestLimits(t *testing.T) {
	c, g, p := large(membership.MaxMembers)
	if _, err := membership.Next(c, g, p); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	c.Members = append(c.Members, membership.Member{})
	if _, err := membership.Next(c, g, p); err == nil || !strings.Contains(err.Error(), "cluster.members: has 20001 entries, and the limit is 20000") {
		t.Errorf("past the limit: %v", err)
	}
	for _, n := range []int{-1, 0, 1 << 40} {
		if err := (membership.Goal{Members: membership.Ordinals("e", n)}).Validate(membership.Engine{}); err == nil {
			t.Errorf("%d ordinals make a goal", n)
		}
	}
}

func TestBadStepsAndEngines(t *testing.T) {
	for field, err := range map[string]error{
		"step.op":       membership.Check(membership.Cluster{}, membership.Step{Member: "a"}, membership.Policy{}),
		"step.member":   membership.Check(membership.Cluster{}, membership.Step{Op: membership.OpAdd, Member: "a,b"}, membership.Policy{}),
		"step.role":     membership.Check(membership.Cluster{}, membership.Step{Op: membership.OpAdd, Member: "a", Role: "boss"}, membership.Policy{}),
		"policy.engine": membership.Policy{Engine: membership.Engine{Name: "half"}}.Validate(),
	} {
		if bad := new(membership.InputError); !errors.As(err, &bad) || bad.Field != field {
			t.Errorf("%s: %v", field, err)
		}
	}
}

func TestAStepSparesASuccessor(t *testing.T) {
	c, _, p := midReplacement()
	c.Members[1].Process, c.Members[1].Disk = "p2", "d2"
	for _, step := range []membership.Step{{Process: "p1"}, {Disk: "d1"}, {ID: "older"}} {
		step.Op, step.Member = membership.OpRestart, c.Members[1].Name
		if refusal := new(membership.Refusal); !errors.As(membership.Check(c, step, p), &refusal) || refusal.Reason != membership.ReasonNotApplicable {
			t.Errorf("%+v: %v", step, refusal)
		}
	}
}

func TestCompareNames(t *testing.T) {
	names := []string{"", "a", "e-1", "e-02", "e-2", "e-9", "e-10", "e-99999999999999999999998", "e-99999999999999999999999", "f-0"}
	for i, a := range names {
		for j, b := range names {
			if got := membership.CompareNames(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("CompareNames(%q, %q) = %d", a, b, got)
			}
		}
	}
}
