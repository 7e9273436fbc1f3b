package quorate_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A frozenHost and a frozenDriver give the same answer at every call, and cost nothing.
type (
	frozenHost   []quorate.Instance
	frozenDriver struct{ view quorate.View }
)

func (h frozenHost) Observe(context.Context) ([]quorate.Instance, error) { return h, nil }
func (frozenHost) Apply(context.Context, membership.Step) error          { return nil }

func (frozenDriver) Engine() membership.Engine { return membership.Zen2() }
func (d frozenDriver) Observe(context.Context, quorate.Query) (quorate.View, error) {
	return d.view, nil
}
func (frozenDriver) Apply(context.Context, membership.Step, quorate.View) error { return nil }

// running returns the config and the goal of a healthy cluster of five managers and the rest data nodes, without a record.
// Its IDs are as long as OpenSearch's and Kubernetes's.
func running(pool string, n int) (quorate.Config, membership.Goal) {
	g := membership.Goal{Members: membership.Ordinals(pool, n), Revision: "v1"}
	var host frozenHost
	view := quorate.View{Authoritative: true, ClusterID: "cluster", Identities: map[string]string{}}
	for i := range g.Members {
		name := g.Members[i].Name
		m := membership.Member{Name: name, ID: fmt.Sprintf("%022d", i), Role: membership.Voter, Health: membership.Up, Vote: membership.VoteCounted, Leader: i == 0}
		if i >= 5 {
			m.Role, m.Vote, g.Members[i].Role = membership.DataOnly, "", membership.DataOnly
		}
		uid := fmt.Sprintf("%036d", i)
		host = append(host, quorate.Instance{Name: name, Revision: "v1", Process: uid, Disk: bootstrap.Disk{ID: uid}})
		view.Nodes = append(view.Nodes, quorate.Node{Member: m, Address: "10.100.100.100:9300", Started: true})
		view.Identities[name] = view.ClusterID
	}
	return quorate.Config{Host: host, Driver: frozenDriver{view}, Store: new(statemachine.MemoryStore), Key: "key", Owner: "owner"}, g
}

func BenchmarkSettled(b *testing.B) {
	for _, n := range []int{100, 1000} {
		config, g := running("node", n)
		r, _ := quorate.New(config)
		settled, err := r.Run(b.Context(), g)
		if err != nil || settled.Decision.Verdict != membership.Done {
			b.Fatal(settled.Decision, err)
		}
		b.Run(fmt.Sprint("Step/", n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if result, err := r.Step(b.Context(), g); err != nil || result.Decision.Verdict != membership.Done {
					b.Fatal(result.Decision, err)
				}
			}
		})
		b.Run(fmt.Sprint("Next/", n), func(b *testing.B) {
			b.ReportAllocs()
			policy := membership.Policy{Engine: membership.Zen2()}
			for b.Loop() {
				if d, err := membership.Next(settled.Cluster, g, policy); err != nil || d.Verdict != membership.Done {
					b.Fatal(d, err)
				}
			}
		})
	}
}
