package membership_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/membership"
)

// sketch builds a cluster from members such as "a leads, b votes down, x data". Each is a voter that is up,
// with its name for an ID, unless a word says otherwise.
func sketch(text string) (c membership.Cluster) {
	for entry := range strings.SplitSeq(text, ",") {
		words := strings.Fields(entry)
		m := membership.Member{Name: words[0], ID: words[0], Role: membership.Voter, Health: membership.Up, Revision: "v1"}
		for _, word := range words[1:] {
			switch word {
			case "leads":
				m.Leader, m.Vote = true, membership.VoteCounted
			case "votes":
				m.Vote = membership.VoteCounted
			case "spare":
				m.Vote = membership.VoteSpare
			case "data":
				m.Role = membership.DataOnly
			case "holds":
				m.HoldsData = true
			case "excluded":
				m.Excluded = true
			case "wiped":
				m.Wiped, m.Health = true, membership.Down
			case "down", "lagging":
				m.Health = membership.Health(word)
			case "draining", "drained", "stuck":
				m.Drain = membership.Drain(word)
			case "old":
				m.Revision = "v0"
			case "unelectable":
				m.Rank = membership.Unelectable
			default:
				if _, err := fmt.Sscanf(word, "rank%d", &m.Rank); err != nil {
					panic("sketch: what is " + word + "?")
				}
			}
		}
		c.Members = append(c.Members, m)
	}
	return c
}

// A planCase gives the plan as its steps, each with the margin after it, and the reason where it ends.
type planCase struct{ name, cluster, goal, want string }

func checkPlans(t *testing.T, engine membership.Engine, cases []planCase) {
	t.Helper()
	for _, test := range cases {
		g := membership.Goal{Revision: "v1"}
		for _, m := range sketch(test.goal).Members {
			g.Members = append(g.Members, membership.Slot{Name: m.Name, Role: m.Role, HoldsData: m.HoldsData})
		}
		f, err := membership.Plan(sketch(test.cluster), g, membership.Policy{Engine: engine})
		var got []string
		for _, s := range f.Steps {
			got = append(got, fmt.Sprint(s.Step, " ", s.Margin))
		}
		if text := strings.Join(append(got, string(f.End)+" "+string(f.EndReason)), ", "); err != nil || text != test.want {
			t.Errorf("%s: %v\n got %s\nwant %s", test.name, err, text, test.want)
		}
	}
}

// A guardCase gives the reason why Check refuses a step, or "" if it does not.
type guardCase struct {
	cluster, step string
	want          membership.Reason
}

func checkGuards(t *testing.T, engine membership.Engine, cases []guardCase) {
	t.Helper()
	for _, test := range cases {
		op, name, _ := strings.Cut(test.step, " ")
		err := membership.Check(sketch(test.cluster), membership.Step{Op: membership.Op(op), Member: name}, membership.Policy{Engine: engine, AllowDegraded: true})
		refusal := new(membership.Refusal)
		if err != nil && !errors.As(err, &refusal) || refusal.Reason != test.want {
			t.Errorf("%s in %q: got %v, want %q", test.step, test.cluster, err, test.want)
		}
	}
}

// The expected configurations are those that OpenSearch 3.5.0 settled on.
func TestZen2PicksVotersAsTheEngineDoes(t *testing.T) {
	for cluster, want := range map[string]string{
		"a leads":                                              "a",
		"b leads, a spare":                                     "b",
		"a leads, b spare, c spare":                            "a b c",
		"b leads, c votes, d votes, a spare":                   "b c d",
		"a leads, b votes, c votes, d spare, e spare":          "a b c d e",
		"e leads, a votes, b votes, c votes, d votes down":     "a b e",
		"a leads, b votes, c votes down":                       "a b c",
		"a leads, b votes, c votes down, d spare":              "a b d",
		"a leads, b votes, c votes excluded":                   "a",
		"a leads, b votes, c votes down excluded":              "a",
		"a leads excluded, b spare":                            "b",
		"a leads, b votes, c votes excluded, d spare":          "a b d",
		"a leads, b spare, c spare excluded":                   "a",
		"a leads excluded, b votes excluded, c votes excluded": "a b c",
		"a leads, b votes down, c votes down, d spare":         "a b c",
		"a leads down, b spare":                                "a",
	} {
		c := sketch(cluster)
		for _, next := range membership.Zen2().React(c) {
			c = next
		}
		var got []string
		for _, m := range c.Members {
			if m.Vote == membership.VoteCounted {
				got = append(got, m.Name)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s: the voters are %v, want %s", cluster, got, want)
		}
	}
}

func TestZen2MarginComesFromTheVotingConfiguration(t *testing.T) {
	for cluster, want := range map[string]int{
		"a leads, b votes, c votes":               1,
		"a leads, b spare, c spare":               0,
		"a leads down, b spare, c spare":          -1,
		"a leads, b votes, c votes down, d spare": 0,
		"a leads, x data, y data":                 0,
		"a, b":                                    0, // with no votes reported
		"a, b, c, d":                              1,
		"a, b, c, d, e":                           2,
	} {
		if got, err := membership.Margin(sketch(cluster), membership.Policy{Engine: membership.Zen2()}); err != nil || got != want {
			t.Errorf("%s: got %d, %v; want %d", cluster, got, err, want)
		}
	}
}

func TestZen2Plans(t *testing.T) {
	const three = "a leads, b votes, c votes"
	checkPlans(t, membership.Zen2(), []planCase{
		{"1 to 3", "a leads", "a, b, c", "start b 0, start c 0, done GoalReached"},
		{"3 to 1, the elected one last", three, "c", "exclude b 0, stop b 0, clear 0, delete b 0, exclude a 0, stop a 0, clear 0, delete a 0, done GoalReached"},
		{"a spare is excluded too", three + ", d spare", "a, b, c", "exclude d 1, stop d 1, clear 1, delete d 1, done GoalReached"},
		{"a mixed node", "a leads holds, b spare holds", "b holds", "drain a 0, exclude a 0, stop a 0, clear 0, delete a 0, done GoalReached"},
		{"a data node", "a leads, x data, y data", "a, x data", "drain y 0, stop y 0, clear 0, delete y 0, done GoalReached"},
		{"the last data node", "a leads, x data", "a", "blocked LastMember"},
		{"a stuck drain", "a leads, x data, y data stuck", "a, x data", "blocked DrainStuck"},
		{"a name that is a wildcard", "a leads, x data, y* data", "a, x data", "blocked EngineWouldRefuse"},
		{"called off", "a leads, b spare, c spare holds drained excluded", "a, b, c holds", "clear 0, undrain c 1, done GoalReached"},
		{"a wiped voter", "a leads, b votes, c votes holds wiped", "a, b, c", "exclude c 0, stop c 0, clear 0, delete c 0, start c 0, done GoalReached"},
		{"two wiped", "a leads, b votes wiped, c votes wiped", "a, b, c", "blocked QuorumLost"},
		{"an update", "a leads old, b votes old, c votes old, x data old", "a, b, c, x data", "restart x 1, restart c 0, restart b 0, restart a 0, done GoalReached"},
		{"an update of two", "a leads old, b spare old", "a, b", "restart b 0, blocked DowntimeRequired"},
	})
}

func TestZen2Guards(t *testing.T) {
	checkGuards(t, membership.Zen2(), []guardCase{
		{"a leads, b votes, c votes", "stop c", membership.ReasonNotApplicable},
		{"a leads, b votes, c votes excluded", "stop c", membership.ReasonEngineBusy},
		{"a leads, b spare, c spare excluded", "stop c", ""},
		{"a leads, b spare excluded", "exclude a", membership.ReasonLastMember},
		{"a leads, b votes, c votes holds, x data", "exclude c", membership.ReasonDraining},
		{"a leads, x data down, y data drained", "stop y", membership.ReasonMemberNotUp},
		{"a leads, b votes, c votes down", "restart b", membership.ReasonWouldLoseQuorum},
		{"a leads, b votes, c votes", "transfer b", membership.ReasonNotApplicable},
	})
}
