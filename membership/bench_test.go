package membership_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// midReplacement is four voters, and the learner that takes the place of a fifth, ready for its vote.
func midReplacement() (c membership.Cluster, g membership.Goal, p membership.Policy) {
	g = membership.Goal{Members: membership.Ordinals("etcd", 5), Revision: "v1"}
	for i, slot := range g.Members {
		c.Members = append(c.Members, membership.Member{Name: slot.Name, ID: fmt.Sprintf("%x", uint64(i+1)*0x9e3779b97f4a7c15), Role: membership.Voter,
			Health: membership.Up, For: time.Hour, Leader: i == 0, Revision: "v1"})
	}
	c.Members[4].Role = membership.Learner
	return c, g, membership.Policy{Engine: membership.Etcd(), StableFor: 10 * time.Second, ReplaceAfter: 5 * time.Minute}
}

// large is five managers and many data nodes, at the start of a rolling update.
func large(n int) (c membership.Cluster, g membership.Goal, p membership.Policy) {
	g = membership.Goal{Members: membership.Ordinals("node", n), Revision: "v2"}
	for i := range g.Members {
		m := membership.Member{Name: g.Members[i].Name, ID: fmt.Sprint("id-", i), Role: membership.Voter, Vote: membership.VoteCounted,
			Health: membership.Up, For: time.Hour, Leader: i == 0, Revision: "v1", Zone: fmt.Sprint("z", i%3)}
		if i >= 5 {
			m.Role, m.Vote, g.Members[i].Role = membership.DataOnly, "", membership.DataOnly
		}
		c.Members = append(c.Members, m)
	}
	return c, g, membership.Policy{Engine: membership.Zen2(), StableFor: 10 * time.Second}
}

func benchNext(c membership.Cluster, g membership.Goal, p membership.Policy, want membership.Op) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if d, err := membership.Next(c, g, p); err != nil || d.Step.Op != want {
				b.Fatal(d, err)
			}
		}
	}
}

func BenchmarkNext(b *testing.B) {
	c, g, p := midReplacement()
	benchNext(c, g, p, membership.OpPromote)(b)
}

func BenchmarkScale(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		c, g, p := large(n)
		b.Run(fmt.Sprint("Next/", n), benchNext(c, g, p, membership.OpRestart))
		b.Run(fmt.Sprint("Check/", n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := membership.Check(c, membership.Step{Op: membership.OpRestart, Member: "node-7"}, p); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
