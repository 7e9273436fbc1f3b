package merge_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

type change = func(*world)

// dimensions are the things that can be known of c. The search takes one from each, in every combination.
func dimensions() [][]change {
	var seats, states, disks, steps []change
	for _, s := range []bootstrap.Seat{
		{}, {Stamp: "c"}, {ID: "id-c"}, {Used: true, Adopted: true}, {ID: seat.StandInID("c"), Used: true, Adopted: true},
		{ID: "id-c", Stamp: "c", Used: true}, {ID: "id-c", Stamp: "c", Used: true, Lost: true}, {ID: "id-c", Stamp: "c", Used: true, Leaving: true},
		{ID: "id-c", Stamp: "c", Used: true, Removed: true, Disk: "disk-c"}, {Removed: true, Fenced: true, Disk: "disk-c"},
	} {
		s.Name, s.Role = "c", membership.Voter
		seats = append(seats, func(w *world) { *w.seat() = s })
	}
	for _, state := range []merge.ProcessState{merge.Running, merge.Failed, merge.Stopping, merge.Ended} {
		states = append(states, func(w *world) { w.instance().State = state })
	}
	for _, contents := range []bootstrap.Contents{bootstrap.Unknown, bootstrap.Empty, bootstrap.Data} {
		disks = append(disks, func(w *world) { w.instance().Disk.Contents = contents })
	}
	for _, op := range []membership.Op{membership.OpStop, membership.OpRemove} {
		steps = append(steps, func(w *world) { w.send(op, "id-c") })
	}
	nothing := func(*world) {}
	return [][]change{
		{nothing, func(w *world) { w.Engine = membership.Zen2() }},
		append(seats, func(w *world) { w.Record.Bootstrap.Seats = w.Record.Bootstrap.Seats[:2] }),
		disks,
		append(states, func(w *world) { w.instance().Process = "" }, func(w *world) { w.host = w.host[:2] }),
		{nothing, (*world).silence, (*world).unlist, func(w *world) { w.member().ID = "new" },
			func(w *world) { w.silence(); w.View.Nodes[2].Dropped, w.member().Vote = true, membership.VoteSpare }},
		{nothing, func(w *world) { w.View.Authoritative = false }},
		append(steps, nothing),
	}
}

func TestEveryCombinationForOneMember(t *testing.T) {
	all, total := dimensions(), 1
	for _, d := range all {
		total *= len(d)
	}
	for n := range total {
		build := func() *world {
			w, rest := settled(membership.Etcd()), n
			for _, d := range all {
				d[rest%len(d)](w)
				rest /= len(d)
			}
			return w
		}
		w, untouched := build(), build()
		out := w.merge(t)
		if rule := brokenRule(w, untouched, &out); rule != "" {
			t.Fatalf("combination %d breaks %q: it gives %s\nfrom %+v\nand %+v", n, rule, describe(&out), untouched.Record, untouched.host)
		}
		// A controller writes whatever changes, so one observation must soon change nothing more.
		for range 2 {
			w.Record = out.Record
			out = w.merge(t)
		}
		if !slices.Equal(out.Record.Bootstrap.Seats, w.Record.Bootstrap.Seats) {
			t.Fatalf("combination %d never settles: %+v, and then %+v", n, w.Record.Bootstrap.Seats, out.Record.Bootstrap.Seats)
		}
	}
	t.Log(total, " combinations")
}

func brokenRule(w, untouched *world, out *merge.Output) string {
	if !reflect.DeepEqual(w.Record, untouched.Record) || !reflect.DeepEqual(w.View, untouched.View) || !slices.Equal(w.host, untouched.host) {
		return "the input is not changed"
	}
	if _, err := membership.Margin(out.Cluster, membership.Policy{Engine: w.Engine}); err != nil {
		return fmt.Sprint("the planner takes the cluster: ", err)
	}
	staying := 0
	for _, stored := range out.Record.Bootstrap.Seats {
		s := seat.Read(seat.Stored(stored))
		if err := s.Check(); err != nil {
			return err.Error()
		}
		if s.Name == "c" && !s.IsOut() {
			staying++
		}
	}
	inCluster := func(id string) bool {
		return slices.ContainsFunc(out.Cluster.Members, func(m membership.Member) bool { return m.ID == id && m.Role != membership.None })
	}
	wasMember := slices.ContainsFunc(w.Record.Bootstrap.Seats, func(s bootstrap.Seat) bool { return s.ID == "id-c" && !s.Removed })
	switch {
	case staying > 1:
		return "a name has one seat that stays"
	case wasMember && !inCluster("id-c") && !w.View.Authoritative:
		return "only an authoritative list shows a member removed"
	case wasMember && !inCluster("id-c") && w.Engine.DropsDead && len(w.Record.Memory.Pending) == 0:
		return "a node that is merely dropped is not removed"
	case !w.View.Authoritative && !out.Cluster.Stale:
		return "a stale view makes a stale cluster"
	}
	for _, node := range w.View.Nodes {
		if w.View.Authoritative && !node.Dropped && !inCluster(node.Member.ID) {
			return "every member that the engine lists is counted"
		}
	}
	for _, m := range out.Cluster.Members {
		answered := slices.ContainsFunc(w.View.Nodes, func(n *merge.Node) bool { return n.Member.ID == m.ID && n.Member.Health == membership.Up })
		if m.Role != membership.None && m.Health == membership.Up && !answered {
			return "a member is up only if it has answered"
		}
		if m.Name == "c" && m.Wiped && len(w.host) == 3 && w.host[2].Disk.Contents == bootstrap.Data && !w.seat().Lost {
			return "a disk with data is taken for wiped only on the gate's word"
		}
	}
	return ""
}
