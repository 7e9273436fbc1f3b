package statemachine_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	sm "github.com/quorate-go/quorate/statemachine"
)

type (
	spec       = sm.Spec[string, string]
	operation  = sm.Operation[string, string]
	transition = sm.Transition[string, string]
	record     = sm.Record[string, string]
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func testSpec() spec {
	return spec{
		Initial: "up",
		Operations: []operation{
			{Event: "scale", From: []string{"up"}, During: "scaling", Done: "up", Failed: "alert"},
			{Event: "repair", From: []string{"up", "alert"}, During: "repairing", Done: "up", Failed: "alert", MaxResumes: 2},
		},
		Transitions: []transition{
			{Event: "fault", From: []string{"up"}, To: "alert"},
			{Event: "clear", From: []string{"alert"}, To: "up"},
		},
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got error %v, want %v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

var table = must(sm.NewTable(testSpec()))

func TestBadTableNamesStateAndEvent(t *testing.T) {
	for want, spoil := range map[string]func(*spec){
		`Initial is empty`: func(s *spec) { *s = spec{} },
		`Initial is "scaling", which only event "scale"`:                   func(s *spec) { s.Initial = "scaling" },
		`event "scale", state "scaling": Failed (the`:                      func(s *spec) { s.Operations[0].Failed = "" },
		`event "scale", state "scaling": Done is empty`:                    func(s *spec) { s.Operations[0].Done = "" },
		`event "scale", state "": During is empty`:                         func(s *spec) { s.Operations[0].During = "" },
		`dies) is "repairing", which only event "repair"`:                  func(s *spec) { s.Operations[0].Failed = "repairing" },
		`"scaling" is the During of both event "scale" and event "repair"`: func(s *spec) { s.Operations[1].During = "scaling" },
		`event "scale", state "scaling": MaxResumes is negative`:           func(s *spec) { s.Operations[0].MaxResumes = -1 },
		`event "fault": From is "scaling"`:                                 func(s *spec) { s.Transitions[0].From = []string{"scaling"} },
		`event "fault" in states ["up"]: To is "scaling"`:                  func(s *spec) { s.Transitions[0].To = "scaling" },
		`event "fault", which leads to state "alert", has no From`:         func(s *spec) { s.Transitions[0].From = nil },
		`event "scale" is listed twice for state "up"`:                     func(s *spec) { s.Transitions[0].Event = "scale" },
		`Event that leads to state "alert" is empty`:                       func(s *spec) { s.Transitions[0].Event = "" },
		`is not UTF-8`: func(s *spec) { s.Transitions[0].To = "\xff" },
		`state "alret" cannot be reached from "up", so its event "clear"`: func(s *spec) { s.Transitions[1].From[0] = "alret" },
	} {
		s := testSpec()
		spoil(&s)
		if _, err := sm.NewTable(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMermaidKeepsNamesAsText(t *testing.T) {
	line := regexp.MustCompile(`^(stateDiagram-v2|    (state "[\pL\d#;]+" as s\d|(s\d|\[\*\]) --> (s\d|\[\*\])(: [\pL\d#;]+)?))$`)
	for _, name := range []string{"a\"\n s0 --> s1", "%%{init}%%", "direction LR", "direction", "<b>é;:`"} {
		diagram := must(sm.NewTable(spec{Initial: name, Transitions: []transition{{Event: name, From: []string{name}, To: "end"}}})).Mermaid()
		lines := strings.Split(strings.TrimSuffix(diagram, "\n"), "\n")
		for _, l := range lines {
			if len(lines) != 6 || !line.MatchString(l) || strings.HasSuffix(l, "direction") {
				t.Fatalf("name %q shows as syntax in %q:\n%s", name, l, diagram)
			}
		}
	}
}

func TestLeaseChecksOwnerExpiryAndToken(t *testing.T) {
	a := sm.Call{Owner: "a", Now: epoch, LeaseDuration: time.Minute, ID: "x"}
	r := must(table.Begin(record{State: "up"}, "scale", a))
	for name, spoil := range map[string]func(*sm.Lease, *sm.Call){
		"another caller": func(_ *sm.Lease, c *sm.Call) { c.Owner = "b" },
		"another owner":  func(l *sm.Lease, c *sm.Call) { l.Owner, c.Owner = "b", "b" },
		"another token":  func(l *sm.Lease, _ *sm.Call) { l.Token++ },
		"another ID":     func(l *sm.Lease, _ *sm.Call) { l.ID = "y" },
		"no lease":       func(l *sm.Lease, _ *sm.Call) { *l = sm.Lease{} },
		"run out":        func(l *sm.Lease, c *sm.Call) { c.Now, l.Expires = l.Expires, l.Expires.Add(time.Hour) },
	} {
		held, c := r.Lease, a
		spoil(&held, &c)
		expect(t, name+": Renew", errOf(table.Renew(r, held, c)), sm.ErrLeaseLost)
		expect(t, name+": Finish", errOf(table.Finish(r, held, c)), sm.ErrLeaseLost)
		expect(t, name+": Fail", errOf(table.Fail(r, held, nil, c)), sm.ErrLeaseLost)
	}
	a.Now = epoch.Add(-time.Hour)
	if got := must(table.Renew(r, r.Lease, a)).Lease; got != r.Lease {
		t.Errorf("a clock that went back shortened the lease: %+v", got)
	}
}

func TestRefusals(t *testing.T) {
	c := sm.Call{Owner: "a", Now: epoch}
	expect(t, "not in this state", errOf(table.Begin(record{State: "alert"}, "scale", c)), sm.ErrNoTransition)
	expect(t, "firing an operation", errOf(table.Fire(record{State: "up"}, "scale", c)), sm.ErrNoTransition)
	expect(t, "beginning a transition", errOf(table.Begin(record{State: "up"}, "fault", c)), sm.ErrNoTransition)
	expect(t, "an orphan", errOf(table.Fire(record{State: "scaling"}, "fault", c)), sm.ErrBusy)
	expect(t, "a newer state", errOf(table.Begin(record{State: "new"}, "scale", c)), sm.ErrUnknownState)
	expect(t, "no state", errOf(table.Begin(record{}, "scale", c)), sm.ErrDamaged)
	expect(t, "a token that would wrap", errOf(table.Begin(record{State: "up", Token: 1<<64 - 1}, "scale", c)), sm.ErrDamaged)

	lease := sm.Lease{Owner: "b", Token: 1}
	expect(t, "a newer operation", errOf(table.Recover(record{State: "new", Token: 1, Lease: lease}, sm.RecoverOptions{}, c)), sm.ErrUnknownState)
	if r := must(table.Recover(record{State: "up", Token: 1, Lease: lease}, sm.RecoverOptions{}, c)); r.State != "up" || !r.Lease.IsZero() {
		t.Errorf("a stray lease was not dropped: %+v", r)
	}
	for _, bad := range []sm.Call{{Now: epoch}, {Owner: "a"}, {Owner: "\xff", Now: epoch}, {Owner: "a", Now: epoch, LeaseDuration: -1}} {
		if _, err := table.Begin(record{State: "up"}, "scale", bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

// Callers with skewed clocks and old leases do anything at all to one record.
func TestTransitionsKeepTheirInvariants(t *testing.T) {
	seeds := uint64(20)
	if os.Getenv("QUORATE_LONG") == "1" {
		seeds = 5000
	}
	for seed := range seeds {
		rng := rand.New(rand.NewPCG(seed, 0))
		r, leases := record{State: "up"}, []sm.Lease{{}}
		for step := range 200 {
			c := sm.Call{Owner: string(rune('a' + rng.IntN(2))), Now: epoch.Add(time.Duration(step*3+rng.IntN(40)) * time.Second)}
			held := leases[max(0, len(leases)-1-rng.IntN(2))]
			event := []string{"scale", "repair", "fault", "clear"}[rng.IntN(4)]
			before, kind := string(must(json.Marshal(r))), rng.IntN(7)
			next, err := []func() (record, error){
				func() (record, error) { return table.Renew(r, held, c) },
				func() (record, error) { return table.Finish(r, held, c) },
				func() (record, error) { return table.Fail(r, held, errors.New(strings.Repeat("€", 999)), c) },
				func() (record, error) { return table.TakeUp(r, held, c) },
				func() (record, error) { return table.Begin(r, event, c) },
				func() (record, error) { return table.Fire(r, event, c) },
				func() (record, error) { return table.Recover(r, sm.RecoverOptions{}, c) },
			}[kind]()
			after := string(must(json.Marshal(next)))
			for rule, broken := range map[string]bool{
				"the argument is unchanged":     string(must(json.Marshal(r))) != before,
				"a refusal changes nothing":     err != nil && after != before,
				"the token only rises":          next.Token < r.Token,
				"only the newest lease counts":  err == nil && kind < 4 && held.Token != r.Token,
				"one operation at a time":       err == nil && (kind == 4 || kind == 5) && !r.Lease.IsZero(),
				"an operation has a lease":      strings.HasSuffix(next.State, "ing") == next.Lease.IsZero(),
				"resumes are capped":            next.Lease.Resumes > 2,
				"the record is small and sound": len(next.History) > 10 || len(after) > 4096 || strings.Contains(after, `\ufffd`),
			} {
				if broken {
					t.Fatalf("seed %d, step %d, call %d by %+v broke %q:\n%s\n%s", seed, step, kind, c, rule, before, after)
				}
			}
			if next.Token > r.Token {
				leases = append(leases, next.Lease)
			}
			r = next
		}
	}
}
