package kube_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

func TestAnObstacleIsNamedOnceItIsOverdue(t *testing.T) {
	set, deadline := kube.StatefulSet{Name: "db", Volume: "data", Container: "etcd"}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	terminating := func(name, finalizers string) json.RawMessage {
		return json.RawMessage(`{"metadata":{"name":"` + name + `","uid":"u","deletionTimestamp":"2030-01-01T00:00:00Z","finalizers":[` + finalizers + `]},"spec":{"nodeName":"rack-7"}}`)
	}
	pods := []json.RawMessage{terminating("db-0", ""), terminating("other-0", "")}
	claims := []json.RawMessage{terminating("data-db-0", `"kubernetes.io/pvc-protection"`), terminating("data-db-1", `"kubernetes.io/pvc-protection","example.com/backup"`)}
	if early, err := kube.Obstacles(set, pods, claims, deadline.Add(time.Second)); err != nil || early != nil {
		t.Error(early, err)
	}
	all, err := kube.Obstacles(set, pods, claims, deadline.Add(time.Minute))
	if err != nil || len(all) != 2 {
		t.Fatal(all, err)
	}
	for _, test := range []struct {
		decision membership.Decision
		want     membership.Reason
	}{
		{membership.Decision{Verdict: membership.Wait, Reason: "Own"}, kube.ReasonNodeUnreachable},
		{membership.Decision{Verdict: membership.Act, Reason: "Own", Step: membership.Step{Op: membership.OpDelete}}, kube.ReasonNodeUnreachable},
		{membership.Decision{Verdict: membership.Blocked, Reason: "Own"}, "Own"},
	} {
		stalled := kube.Conditions(kube.Explain(quorate.Result{Decision: test.decision}, all))[2]
		for _, word := range []string{"rack-7", "out-of-service", "data-db-1", "example.com/backup"} {
			if stalled.Status != "True" || stalled.Reason != string(test.want) || !strings.Contains(stalled.Message, word) {
				t.Errorf("%+v gives %+v, want a word of %s", test.decision, stalled, word)
			}
		}
	}
}

func TestAWarningIsAnnouncedOnceEachTimeThatItComes(t *testing.T) {
	warned := quorate.Result{Warnings: []membership.Warning{{Kind: membership.WarnNoSpace, Member: "a"}}}
	var announced []string
	for i, test := range []struct {
		result quorate.Result
		want   int
	}{{warned, 1}, {warned, 0}, {quorate.Result{Cluster: membership.Cluster{Stale: true}}, 0}, {warned, 0}, {quorate.Result{}, 0}, {warned, 1}} {
		var events []kube.Event
		if events, announced = kube.WarningEvents(test.result, announced); len(events) != test.want {
			t.Error(i, events)
		}
	}
}

func TestSpreadKeepsLabelsAsText(t *testing.T) {
	got, err := kube.Spread[json.RawMessage](map[string]string{"app": `a"}%s`})
	if err != nil || strings.Count(string(*got), `{"app":"a\"}%s"}`) != 2 {
		t.Error(got, err)
	}
	if _, err = kube.Spread[string](nil); err == nil {
		t.Error("a string has passed for an affinity")
	}
}

func TestTheEvictionWebhook(t *testing.T) {
	const allowed, denied = `"uid":"7","allowed":true`, `"allowed":false,"status":{"code":429`
	review := func(pod, more string) string {
		return `{"request":{"uid":"7","namespace":"ns","subResource":"eviction","name":"` + pod + `"` + more + `}}`
	}
	hook := kube.EvictionWebhook(func(ctx context.Context, _, pod, _ string, _ time.Duration) error {
		if pod == "slow" {
			<-ctx.Done()
		}
		return map[string]error{"needed": &membership.Refusal{Reason: membership.ReasonWouldLoseQuorum}, "slow": ctx.Err(),
			"blank": &membership.Refusal{Reason: membership.ReasonNotApplicable}, "broken": errors.New("no record")}[pod]
	})
	for body, want := range map[string]string{
		review("spare", ""): allowed, review("blank", ""): allowed, review("needed", ""): denied, review("slow", ""): denied,
		review("needed", `,"dryRun":true`): allowed, review("needed", `,"object":{"deleteOptions":{"dryRun":["All"]}}`): allowed,
		review("broken", ""): "no record", "{}": "only for pods/eviction", "": "no AdmissionReview",
	} {
		synctest.Test(t, func(t *testing.T) {
			w := httptest.NewRecorder()
			hook.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
			if isAnswer := want == allowed || want == denied; !strings.Contains(w.Body.String(), want) || isAnswer != (w.Code == http.StatusOK) {
				t.Errorf("%s: %d %s", body, w.Code, w.Body)
			}
		})
	}
}
