package scenario_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
)

func idler(verdict membership.Verdict) scenario.Factory {
	return func(*fake.Cluster) scenario.Controller {
		return func(context.Context, membership.Goal) (membership.Verdict, error) { return verdict, nil }
	}
}

func timeline(s scenario.Scenario, start scenario.Factory) (lines []string, _ error) {
	err := scenario.Run(s, start, func(line string) { lines = append(lines, line) })
	return lines, err
}

func TestScenariosReplayExactly(t *testing.T) {
	t.Parallel()
	for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2, fake.AIStore} {
		scenarios := scenario.Scenarios(scenario.Options{Engine: engine})
		for seed := range budget(10) {
			s := scenarios.Example(seed)
			first, _ := timeline(s, strict(policy()))
			second, _ := timeline(s, strict(policy()))
			if len(first) < 2 || !slices.Equal(first, second) {
				t.Fatalf("%+v gave\n%s\nand then\n%s", s, strings.Join(first, "\n"), strings.Join(second, "\n"))
			}
		}
	}
}

func TestGeneratorsHonourTheOptions(t *testing.T) {
	t.Parallel()
	scenarios := scenario.Scenarios(scenario.Options{Without: []scenario.Kind{scenario.Resize}, Adjust: func(s *scenario.Scenario) { s.Voters = 7 }})
	rapid.Check(t, func(t *rapid.T) {
		s := scenarios.Draw(t, "scenario")
		if s.Voters != 7 || s.Others != 0 || slices.ContainsFunc(s.Events, func(e scenario.Event) bool {
			return e.Kind == scenario.Resize || e.Kind == scenario.ResizeOthers
		}) {
			t.Fatalf("%+v", s)
		}
	})
}

func TestEveryCallFaultHitsItsCall(t *testing.T) {
	t.Parallel()
	for kind, want := range map[scenario.Kind]string{
		scenario.Stale:           "FAULT stale at the call engine: observe",
		scenario.StoreFailure:    "the turn fails: writing the record",
		scenario.DropCall:        "the host cannot be observed",
		scenario.LoseReply:       "add m-3 (the reply is lost)",
		scenario.Delay:           "add m-3 (lands late)",
		scenario.Duplicate:       "add m-3 (lands late)",
		scenario.CrashController: "FAULT crash-controller at the call host: observe",
		scenario.Pause:           "the paused controller goes on",
	} {
		starts := 0
		lines, err := timeline(scenario.Scenario{Voters: 3, Founded: true, Pace: time.Second, Events: []scenario.Event{
			{Kind: scenario.Resize, N: 4}, {Kind: kind, Skip: 1, Turns: 2},
		}}, func(c *fake.Cluster) scenario.Controller { starts++; return strict(policy())(c) })
		if text := strings.Join(lines, "\n"); err != nil || !strings.Contains(text, want) {
			t.Errorf("%s: %v; want %q in\n%s", kind, err, want, text)
		}
		if second := kind == scenario.CrashController || kind == scenario.Pause; second != (starts == 2) {
			t.Errorf("%s started %d controllers", kind, starts)
		}
	}
}

func TestRunJudges(t *testing.T) {
	t.Parallel()
	with := func(events ...scenario.Event) scenario.Scenario {
		return scenario.Scenario{Voters: 3, Founded: true, Events: events}
	}
	for name, test := range map[string]struct {
		scenario scenario.Scenario
		start    scenario.Factory
		want     string
	}{
		"nothing to do":       {with(), idler(""), ""},
		"a false done":        {with(scenario.Event{Kind: scenario.Resize, N: 5}), idler(membership.Done), "m-3 is not a member"},
		"a false blocked":     {with(), idler(membership.Blocked), "should be done"},
		"dead for good":       {with(scenario.Event{Kind: scenario.Kill}, scenario.Event{Kind: scenario.Kill, Member: 1}), idler(membership.Wait), ""},
		"wild numbers":        {with(scenario.Event{Kind: scenario.Partition, Member: -4, N: 1 << 30, Turns: -1}), idler(""), ""},
		"an unknown event":    {with(scenario.Event{Kind: "flood"}), idler(""), `"flood" is not a kind of event`},
		"an unknown engine":   {scenario.Scenario{Engine: "paxos"}, idler(""), `"paxos" is not etcd`},
		"no factory":          {with(), nil, "the Factory is nil"},
		"a malformed policy":  {with(), scenario.Reconciler(membership.Policy{StableFor: -1}), "policy.stableFor"},
		"the zero scenario":   {scenario.Scenario{}, strict(policy()), ""},
		"a controller panics": {with(), func(*fake.Cluster) scenario.Controller { panic("oops") }, "panic: oops"},
	} {
		if err := scenario.Run(test.scenario, test.start, nil); (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestAMisspeltKindIsNotLeftOutInSilence(t *testing.T) {
	t.Parallel()
	_, f := scenario.Search(strict(policy()), scenario.Options{Scenarios: 1, Without: []scenario.Kind{scenario.Wait, scenario.Kill, "wpie"}})
	if !strings.Contains(f.String(), `"wpie", which is not a kind`) {
		t.Errorf("got %v", f)
	}
}

// A recorder keeps what Check says.
type recorder struct {
	testing.TB
	said string
}

func (r *recorder) Logf(format string, args ...any) { r.said = fmt.Sprintf(format, args...) }
func (r *recorder) Fatalf(format string, args ...any) {
	r.Logf(format, args...)
	runtime.Goexit()
}

func check(t *testing.T, start scenario.Factory) string {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		scenario.Check(r, start, scenario.Options{})
	}()
	<-done
	return r.said
}

func TestCheckPrintsACommandThatReplays(t *testing.T) {
	t.Setenv("QUORATE_SEED", "")
	t.Setenv("QUORATE_SCENARIOS", "")
	start := scenario.Reconciler(membership.Policy{}) // it replaces nobody
	report, command, _ := strings.Cut(check(t, start), "To replay it: ")
	var seed string
	if _, err := fmt.Sscanf(command, "QUORATE_SEED=%s QUORATE_SCENARIOS=1 go test -run '^TestCheckPrintsACommandThatReplays$'", &seed); err != nil {
		t.Fatalf("%v in %q", err, report+command)
	}
	t.Setenv("QUORATE_SEED", seed)
	t.Setenv("QUORATE_SCENARIOS", "1")
	if _, shrunk, _ := strings.Cut(report, ","); !strings.HasPrefix(check(t, start), "scenario 1,"+shrunk) {
		t.Errorf("the replay does not give\n%s", report)
	}
	t.Setenv("QUORATE_SCENARIOS", "many")
	if said := check(t, start); !strings.Contains(said, "QUORATE_SCENARIOS must be a whole number") {
		t.Error(said)
	}
}

func BenchmarkScenario(b *testing.B) {
	if _, f := scenario.Search(strict(policy()), scenario.Options{Scenarios: b.N}); f != nil {
		b.Fatal(f)
	}
}
