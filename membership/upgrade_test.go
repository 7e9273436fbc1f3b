package membership_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// Each case is a Zen2 cluster on its way from v1 to v2. A name that begins with d is a data node, and any other a manager.
func TestVotersUpgradeLast(t *testing.T) {
	for _, test := range []struct {
		name, cluster, goal, want string
	}{
		{"an evicted manager", "a:leader b c:absent,revision= d1:data d2:data d3:data", "a b c d1 d2 d3",
			"start c v1, restart d3 v2, restart d2 v2, restart d1 v2, restart c v2, restart b v2, restart a v2"},
		{"one manager grows to three", "a:leader d1:data d2:data", "a b c d1 d2",
			"start b v1, start c v1, restart d2 v2, restart d1 v2, restart c v2, restart b v2, restart a v2"},
		{"a manager that is down", "a:leader b c:down d1:data", "a b c d1", "restart d1 v2, restart c v2, restart b v2, restart a v2"},
		{"the only manager is evicted", "a:absent,revision= d1:data,lagging", "a d1", "start a v1"},
		{"a manager that is ahead already is not taken back", "a:leader b c:revision=v2 d1:data", "a b c d1", "restart d1 v2, restart b v2, restart a v2"},
		{"a data node fails on the new revision", "a:leader b c:absent,revision= d1:data,down,revision=v2", "a b c d1", "start c v1"},
		{"managers fail on a revision that has never run", "a:down,revision=bad d1:data,unknown", "a d1", "restart a v2"},
		{"the roll comes before a shrink to one", "a:leader b c d1:data", "a d1", "restart d1 v2, restart a v2"},
		{"a full stop has no old process", "a:absent,revision= d1:data,absent,revision=", "a d1", "start a v2, start d1 v2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := zen2Upgrade(t, test.cluster, test.goal)
			forecast, err := membership.Plan(s.cluster, s.goal, s.policy)
			var got []string
			for _, d := range forecast.Steps {
				if d.Revision != "" {
					got = append(got, d.String()+" "+d.Revision)
				}
			}
			want := strings.Split(test.want, ", ")
			if err != nil || len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
				t.Errorf("got %q, %v; want it to begin with %q", got, err, want)
			}
		})
	}
}

// With pools of their own, no other member's revision is of any use to the only manager.
func TestEvictedVoterComesBackOnItsOwnRevision(t *testing.T) {
	s := zen2Upgrade(t, "a:leader,revision=managers-1,process=p1 d1:data,revision=data-1", "a d1")
	s.goal.Members[0].Revision, s.goal.Members[1].Revision = "managers-2", "data-2"
	now := time.Unix(1e9, 0)
	memory, _ := membership.Track(membership.Memory{}, s.cluster, now)
	a := &s.cluster.Members[0]
	a.Health, a.Process, a.Revision, a.Leader = membership.Absent, "", "", false
	memory, _ = membership.Track(memory, s.cluster, now.Add(time.Second))
	_, c := membership.Track(memory, s.cluster, now.Add(2*time.Second))
	if d, err := membership.Next(c, s.goal, s.policy); err != nil || d.Step.Op != membership.OpStart || d.Step.Revision != "managers-1" {
		t.Errorf("got %+v, %v", d, err)
	}
}

func zen2Upgrade(t *testing.T, cluster, goal string) scenario {
	slots := strings.Fields(goal)
	for i, name := range slots {
		if name[0] == 'd' {
			slots[i] += ":data"
		}
	}
	s := scenario{policy: membership.Policy{Engine: membership.Zen2()}}
	s.read(t, "cluster", strings.Fields(cluster))
	s.read(t, "goal", append(slots, "revision=v2"))
	return s
}
