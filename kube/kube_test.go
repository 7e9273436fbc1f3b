package kube_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

var set = kube.StatefulSet{Name: "db", Volume: "data", Container: "engine"}

const deleted = `, "deletionTimestamp": "2030-01-01T00:00:00Z"`

func object(name, metadata, rest string) json.RawMessage {
	return fmt.Appendf(nil, `{"metadata": {"name": %q, "uid": "uid-%s"%s}%s}`, name, name, metadata, rest)
}

func TestProcessState(t *testing.T) {
	engine := func(state string) string {
		return `"containerStatuses": [{"name": "sidecar", "state": {"terminated": {"exitCode": 9}}}, {"name": "engine", "state": {` + state + `}}]`
	}
	gate := func(state string) string {
		return `"initContainerStatuses": [{"name": "gate", "state": {` + state + `}}], ` + engine(`"waiting": {"reason": "PodInitializing"}`)
	}
	for _, c := range []struct {
		metadata, status string
		state            quorate.ProcessState
		detail           string
	}{
		{"", "", quorate.Starting, ""},
		{"", gate(`"running": {}`), quorate.Starting, ""},
		{"", gate(`"terminated": {"exitCode": 0}`), quorate.Starting, ""},
		{"", gate(`"terminated": {"exitCode": 1}`), quorate.Failed, "its container gate has exited with 1"},
		{"", gate(`"waiting": {"reason": "CrashLoopBackOff"}`), quorate.Failed, "its container gate is in CrashLoopBackOff"},
		{"", engine(`"waiting": {"reason": "ContainerCreating"}`), quorate.Starting, ""},
		{"", engine(`"waiting": {"reason": "ErrImagePull"}`), quorate.Failed, "its container engine is in ErrImagePull"},
		{"", engine(`"running": {}`), quorate.Running, ""},
		{"", engine(`"terminated": {"exitCode": 0}`), quorate.Failed, "its container engine has exited with 0"},
		{deleted, engine(`"running": {}`), quorate.Stopping, "its pod is being deleted"},
		{"", `"phase": "Failed", "reason": "Evicted", ` + engine(`"running": {}`), quorate.Ended, "its pod has ended: Evicted"},
		{deleted, `"phase": "Succeeded"`, quorate.Ended, "its pod has ended"},
		{"", `"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no node"}]`,
			quorate.Failed, "its pod cannot be scheduled: no node"},
		{"", `"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]`, quorate.Starting, ""},
	} {
		got, err := kube.Instances(set, []json.RawMessage{object("db-0", c.metadata, `, "status": {`+c.status+`}`)}, []json.RawMessage{})
		if err != nil || got[0].State != c.state || got[0].Detail != c.detail {
			t.Errorf("%s %s: got %+v, %v; want %q, %q", c.metadata, c.status, got, err, c.state, c.detail)
		}
	}
}

func TestInstancesJoinPodsAndClaims(t *testing.T) {
	const onNode = `, "spec": {"nodeName": "n"}`
	pods := []json.RawMessage{object("db-10", "", ""), object("db-2", "", ""), object("db-1", "", onNode),
		object("db-0", `, "annotations": {"`+kube.RevisionAnnotation+`": "v1"}`, onNode),
		object("db-1-0", "", ""), object("db-01", "", ""), object("db-+1", "", ""), object("db-99999999999", "", ""), object("7", "", "")}
	claims := []json.RawMessage{object("data-db-0", "", ""), object("data-db-1", deleted, ""), object("data-db-2", deleted, ""),
		object("data-db-3", deleted, ""), object("data-db-11", "", ""), object("logs-db-5", "", ""), object("db-6", "", "")}
	want := []quorate.Instance{
		{Name: "db-0", Pool: "db", Process: "uid-db-0", State: quorate.Starting, Revision: "v1", Disk: bootstrap.Disk{ID: "uid-data-db-0"}},
		{Name: "db-1", Pool: "db", Process: "uid-db-1", State: quorate.Starting, Disk: bootstrap.Disk{ID: "uid-data-db-1"}},
		{Name: "db-2", Pool: "db", Process: "uid-db-2", State: quorate.Starting, Disk: bootstrap.Disk{ID: "uid-data-db-2", Contents: bootstrap.Empty}},
		{Name: "db-3", Pool: "db", Disk: bootstrap.Disk{ID: "uid-data-db-3", Contents: bootstrap.Empty}},
		{Name: "db-10", Pool: "db", Process: "uid-db-10", State: quorate.Starting, Disk: bootstrap.Disk{Contents: bootstrap.Empty}},
		{Name: "db-11", Pool: "db", Disk: bootstrap.Disk{ID: "uid-data-db-11"}},
	}
	got, err := kube.Instances(set, pods, claims)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if n := set.InitialReplicas(got); n != 11 {
		t.Errorf("InitialReplicas is %d, and should reach the highest pod and no further", n)
	}
}

func TestInstancesRefuseBadInput(t *testing.T) {
	none := []json.RawMessage{}
	for want, pods := range map[string][]json.RawMessage{
		"listed twice": {object("db-0", "", ""), object("db-0", "", "")},
		"metadata.uid": {json.RawMessage(`{"metadata": {"name": "db-0"}}`)},
		"lacks":        {json.RawMessage(`null`)},
		"item 0":       {json.RawMessage(`"db-0"`)},
	} {
		if got, err := kube.Instances(set, pods, none); err == nil || got != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want an error with %q", got, err, want)
		}
	}
	if _, err := kube.Instances(kube.StatefulSet{Name: "db"}, none, none); err == nil {
		t.Error("a StatefulSet without its volume was accepted, and would show every disk as empty")
	}
}

func TestReplicas(t *testing.T) {
	goal := membership.Goal{Members: membership.Ordinals("db", 3)}
	for _, c := range []struct {
		present int32
		op      membership.Op
		member  string
		want    int32
	}{
		{0, membership.OpStart, "db-0", 1}, {0, membership.OpStart, "db-2", 3}, {3, membership.OpStart, "db-0", 3},
		{3, membership.OpStart, "other-7", 3}, {5, membership.OpRestart, "db-4", 5},
		{5, membership.OpDelete, "db-4", 4}, {5, membership.OpDelete, "db-3", 5}, {3, membership.OpDelete, "db-4", 3},
		{3, membership.OpDelete, "db-2", 3},
	} {
		if got := set.Replicas(c.present, membership.Step{Op: c.op, Member: c.member}, goal); got != c.want {
			t.Errorf("%s %s at %d gives %d; want %d", c.op, c.member, c.present, got, c.want)
		}
	}
}

func TestReplicasFallOnlyForAClusterThatIsToSleep(t *testing.T) {
	awake := membership.Goal{Members: membership.Ordinals("db", 3)}
	asleep := awake
	asleep.Asleep = true
	sleep := membership.Step{Op: membership.OpSleep, Member: "db-2"}
	if got := set.Replicas(3, sleep, asleep); got != 2 {
		t.Errorf("a sleep leaves %d replicas", got)
	}
	if got := set.Replicas(3, sleep, awake); got != 3 {
		t.Errorf("the sleep of a recovery leaves %d replicas, and the survivor may be above them", got)
	}
}

// An operator that follows Revision has no evicted manager come back ahead of its data nodes.
func TestRevisionKeepsTheManagersTemplateUntilTheirTurn(t *testing.T) {
	managers, data := kube.StatefulSet{Name: "m"}, kube.StatefulSet{Name: "d"}
	goal := membership.Goal{Members: append(membership.Ordinals("m", 3), membership.Ordinals("d", 2)...), Revision: "v2", Ordered: true}
	var c membership.Cluster
	for i := range goal.Members {
		slot := &goal.Members[i]
		if slot.Role = membership.Voter; slot.Pool == "d" {
			slot.Role = membership.DataOnly
		}
		if slot.Name != "m-2" {
			c.Members = append(c.Members, membership.Member{Name: slot.Name, ID: slot.Name, Role: slot.Role, Health: membership.Up, Leader: i == 0, Revision: "v1"})
		}
	}
	forecast, err := membership.Plan(c, goal, membership.Policy{Engine: membership.Zen2()})
	var got []string
	m, d := "v1", "v1"
	for _, next := range forecast.Steps {
		m, d = managers.Revision(m, next.Step, goal), data.Revision(d, next.Step, goal)
		got = append(got, next.String()+": "+m+" "+d)
	}
	want := []string{"start m-2: v1 v1", "restart d-1: v1 v2", "restart d-0: v1 v2", "restart m-2: v2 v2", "restart m-1: v2 v2", "restart m-0: v2 v2"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func result(v membership.Verdict, reason membership.Reason, ready bool, outcome quorate.Outcome) quorate.Result {
	r := quorate.Result{Decision: membership.Decision{Verdict: v, Reason: reason, Message: "m."}, Ready: ready, Outcome: outcome}
	if v == membership.Act {
		r.Decision.Step.Op = membership.OpAdd
	}
	return r
}

func summary(conditions []kube.Condition) string {
	var parts []string
	for _, c := range conditions {
		parts = append(parts, c.Status+"/"+c.Reason)
	}
	return strings.Join(parts, " ")
}

func TestConditionsAndEvents(t *testing.T) {
	for _, c := range []struct {
		result                  quorate.Result
		last, conditions, event string
	}{
		{result(membership.Done, "R", true, ""), "", "True/HasQuorum False/R False/R", "Normal R done"},
		{result(membership.Wait, "R", true, ""), "R", "True/HasQuorum True/R False/R", ""},
		{result(membership.Blocked, "R", false, ""), "", "False/R False/R True/R", "Warning R blocked"},
		{result(membership.Act, "R", false, quorate.OutcomeApplied), "R", "False/R True/R False/R", "Normal R add"},
		{result(membership.Act, "R", true, quorate.OutcomeUnknown), "R", "True/HasQuorum True/R False/R", "Warning R add"},
		{result(membership.Act, "R", true, quorate.OutcomeRefused), "StepRefused", "True/HasQuorum True/StepRefused False/StepRefused", ""},
		{result(membership.Wait, quorate.ReasonObserveAgain, true, ""), "R", "", ""},
		{result(membership.Wait, quorate.ReasonHostUnreachable, false, ""), "",
			"Unknown/HostUnreachable True/HostUnreachable False/HostUnreachable", "Warning HostUnreachable wait"},
	} {
		e, ok := kube.EventFor(c.result, c.last)
		event := strings.TrimSpace(e.Type + " " + e.Reason + " " + e.Action)
		if got := summary(kube.Conditions(c.result)); got != c.conditions || event != c.event || ok != (c.event != "") {
			t.Errorf("%+v after %q: got %q and %q; want %q and %q", c.result.Decision, c.last, got, event, c.conditions, c.event)
		}
	}
	if got := summary(kube.ErrorConditions(errors.New("e"))); got != "Unknown/ReconcileError True/ReconcileError False/ReconcileError" {
		t.Errorf("an error gives %s", got)
	}
	if got := kube.ErrorConditions(nil); got != nil {
		t.Errorf("no error gives %v", got)
	}
}

func TestMessagesFitTheAPIServer(t *testing.T) {
	r := result(membership.Act, "R", true, quorate.OutcomeUnknown)
	r.Cause = errors.New(strings.Repeat("€", 20000))
	e, _ := kube.EventFor(r, "")
	for most, text := range map[int]string{1024: e.Message, 32768: kube.Conditions(r)[1].Message} {
		if len(text) > most || len(text) < most-3 || !utf8.ValidString(text) {
			t.Errorf("a message of %d bytes, for a limit of %d; valid: %t", len(text), most, utf8.ValidString(text))
		}
	}
}

func TestWarningsFeedTheDegradedCondition(t *testing.T) {
	r := result(membership.Done, "R", true, "")
	r.Cluster.Members = []membership.Member{{Name: "a"}}
	check := func(status, reason, message string) {
		t.Helper()
		if got := kube.Conditions(r)[3]; got.Type != kube.Degraded || got.Status != status || got.Reason != reason || !strings.Contains(got.Message, message) {
			t.Errorf("got %+v, want %s, %s, %q", got, status, reason, message)
		}
	}
	check("False", "NoWarnings", "")
	r.Cluster.Stale = true
	check("Unknown", "R", "")
	r.Warnings = []membership.Warning{{Kind: membership.WarnNoSpace, Message: "full."}, {Kind: membership.WarnMemberNotUp, Message: "down."}}
	check("True", "NoSpace", "full. down.")
}
