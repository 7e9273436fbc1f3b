package membership_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// A scenario is a paragraph of a file in testdata:
//
//	# what it shows
//	cluster a:leader b c:down,for=10m    members, as name:field,field=value; then the cluster's own field=value
//	goal    a b d:zone=z1 revision=v2    the same for slots and the goal
//	policy  replaceAfter=5m
//	pending remove c 1m                  op, member, and time since it was sent; "refused" may follow
//	hold    c remove                     member (* for all) and ops
//	tries   c 2 10s
//	plan    remove c 0, delete c 0       the whole forecast, with each margin
//	end     done GoalReached
//	says    words of the last message
//	check   remove a: WouldLoseQuorum    or "ok"
//
// A member is by default a voter that has been up for an hour, on v1, with its name for an ID. The goal is for v1, and
// stableFor is 10s.
type scenario struct {
	cluster membership.Cluster
	goal    membership.Goal
	policy  membership.Policy
}

func setFields(object map[string]any, words []string) {
	for _, word := range words {
		key, value, hasValue := strings.Cut(word, "=")
		n, err := strconv.Atoi(value)
		switch {
		case strings.Contains(" up lagging down absent unknown ", " "+word+" "):
			object["health"] = word
		case strings.Contains(" voter learner data none ", " "+word+" "):
			object["role"] = word
		case !hasValue:
			object[key] = true
		case key == "replace", key == "from":
			object[key] = strings.Split(value, ",")
		case err == nil:
			object[key] = n
		default:
			object[key] = value
		}
	}
}

func parseList(t testing.TB, words []string, object map[string]any, defaults func(name string) map[string]any, into any) {
	var members []any
	for _, word := range words {
		name, fields, _ := strings.Cut(word, ":")
		if strings.Contains(name, "=") {
			setFields(object, []string{strings.TrimSuffix(word, "=true")})
			continue
		}
		m := defaults(name)
		setFields(m, strings.FieldsFunc(fields, func(r rune) bool { return r == ',' }))
		members = append(members, m)
	}
	if members != nil {
		object["members"] = members
	}
	data, _ := json.Marshal(object)
	dec := json.NewDecoder(strings.NewReader(string(data)))
	dec.DisallowUnknownFields()
	if err := dec.Decode(into); err != nil {
		t.Fatal(err)
	}
}

func (s *scenario) read(t testing.TB, keyword string, words []string) bool {
	switch keyword {
	case "cluster":
		parseList(t, words, map[string]any{}, func(name string) map[string]any {
			return map[string]any{"name": name, "id": name, "role": "voter", "health": "up", "for": "1h", "revision": "v1"}
		}, &s.cluster)
	case "goal":
		parseList(t, words, map[string]any{"revision": "v1"}, func(name string) map[string]any { return map[string]any{"name": name} }, &s.goal)
	case "policy":
		object := map[string]any{}
		setFields(object, words)
		parseList(t, nil, object, nil, &s.policy)
	case "pending":
		age, _ := time.ParseDuration(words[2])
		step := membership.Step{Op: membership.Op(words[0]), Member: words[1], Revision: "v2"}
		for _, m := range s.cluster.Members {
			if m.Name == step.Member {
				step.ID, step.Process, step.Disk = m.ID, m.Process, m.Disk
			}
		}
		s.cluster.Pending = append(s.cluster.Pending, membership.Pending{Step: step, Age: age, Idle: age, Refused: len(words) > 3})
	case "hold":
		hold := membership.Hold{Member: strings.Trim(words[0], "*"), Reason: "a hook"}
		for _, op := range words[1:] {
			hold.Ops = append(hold.Ops, membership.Op(op))
		}
		s.goal.Holds = append(s.goal.Holds, hold)
	case "tries":
		count, _ := strconv.Atoi(words[1])
		idle, _ := time.ParseDuration(words[2])
		s.cluster.Tries = append(s.cluster.Tries, membership.Tries{Name: words[0], Count: count, Idle: idle})
	default:
		return false
	}
	return true
}

func describePlan(f membership.Forecast) string {
	steps := make([]string, len(f.Steps))
	for i, s := range f.Steps {
		steps[i] = fmt.Sprint(s.Step, " ", s.Margin)
	}
	return strings.Join(steps, ", ")
}

func runScenario(t *testing.T, lines []string) {
	s := scenario{policy: membership.Policy{StableFor: 10 * time.Second}}
	wants := map[string]string{}
	for _, line := range lines {
		words := strings.Fields(line)
		rest := strings.Join(words[1:], " ")
		switch {
		case s.read(t, words[0], words[1:]):
		case words[0] == "check":
			got, refusal := "ok", new(membership.Refusal)
			err := membership.Check(s.cluster, membership.Step{Op: membership.Op(words[1]), Member: strings.TrimSuffix(words[2], ":")}, s.policy)
			if errors.As(err, &refusal) {
				got = string(refusal.Reason)
			}
			if got != words[3] || got == "ok" && err != nil {
				t.Errorf("%s, and got %v", line, err)
			}
		case words[0] == "plan" || words[0] == "end" || words[0] == "says":
			wants[words[0]] = strings.TrimSpace(wants[words[0]] + " " + rest)
		default:
			t.Fatalf("cannot read %q", line)
		}
	}
	if s.goal.Members == nil {
		return
	}
	f, err := membership.Plan(s.cluster, s.goal, s.policy)
	if err != nil {
		t.Fatal(err)
	}
	plan, end := describePlan(f), fmt.Sprint(f.End, " ", f.EndReason)
	if plan != wants["plan"] || !strings.HasPrefix(end, wants["end"]) || wants["end"] == "" || !strings.Contains(f.EndMessage, wants["says"]) {
		t.Errorf("\n%s\ngot:\nplan    %s\nend     %s\nsays    %s", strings.Join(lines, "\n"), plan, end, f.EndMessage)
	}
}

func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for paragraph := range strings.SplitSeq(strings.TrimSpace(strings.ReplaceAll(string(text), "\r", "")), "\n\n") {
			lines := strings.Split(paragraph, "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+strings.TrimPrefix(lines[0], "# "), func(t *testing.T) { runScenario(t, lines[1:]) })
		}
	}
}
