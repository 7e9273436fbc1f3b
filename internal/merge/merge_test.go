package merge_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// A world is a settled cluster of a, b and c, in which a test changes what is known of c.
type world struct {
	merge.Input
	host []merge.Instance
}

func settled(engine membership.Engine) *world {
	w := &world{Input: merge.Input{Engine: engine, Goal: membership.Goal{Members: membership.Named("a", "b", "c")}, Now: time.Unix(1e9, 0), Token: "fresh"}}
	w.Record.Bootstrap = bootstrap.Record{Phase: bootstrap.Formed, Token: "token", ClusterID: "one"}
	w.View = merge.View{Authoritative: true, ClusterID: "one", Identities: map[string]string{}}
	for _, name := range []string{"a", "b", "c"} {
		id := "id-" + name
		w.Record.Bootstrap.Seats = append(w.Record.Bootstrap.Seats, bootstrap.Seat{Name: name, ID: id, Role: membership.Voter, Stamp: name, Used: true})
		w.host = append(w.host, merge.Instance{Name: name, Process: "process-" + name, Disk: bootstrap.Disk{ID: "disk-" + name}})
		w.View.Nodes = append(w.View.Nodes, &merge.Node{Started: true,
			Member: membership.Member{Name: name, ID: id, Role: membership.Voter, Health: membership.Up, Vote: membership.VoteCounted}})
		w.View.Identities[name] = "one"
	}
	return w
}

func (w *world) seat() *bootstrap.Seat      { return &w.Record.Bootstrap.Seats[2] }
func (w *world) instance() *merge.Instance  { return &w.host[2] }
func (w *world) member() *membership.Member { return &w.View.Nodes[2].Member }

func (w *world) silence() {
	w.member().Health = membership.Down
	delete(w.View.Identities, "c")
}

func (w *world) unlist() {
	w.View.Nodes = w.View.Nodes[:2]
	delete(w.View.Identities, "c")
}

func (w *world) send(op membership.Op, id string) {
	w.Record.Memory = w.Record.Memory.Begin(membership.Step{Op: op, Member: "c", ID: id, Process: "process-c", Disk: "disk-c"})
}

func (w *world) merge(t *testing.T) merge.Output {
	t.Helper()
	var err error
	if w.Host, err = merge.NewInventory(w.host, &w.Goal, &w.Record.Bootstrap); err != nil {
		t.Fatal(err)
	}
	out, err := merge.Merge(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// describe returns the seats and the members that are not a's or b's.
func describe(out *merge.Output) string {
	var parts []string
	for _, stored := range out.Record.Bootstrap.Seats {
		if s := seat.Read(seat.Stored(stored)); s.Name != "a" && s.Name != "b" {
			parts = append(parts, fmt.Sprintf("seat %s %s", s.MemberID(), s.Stage()))
		}
	}
	for _, m := range out.Cluster.Members {
		if m.Name != "a" && m.Name != "b" {
			text := fmt.Sprintf("%s %s %s", m.Role, cmp.Or(m.ID, "blank"), m.Health)
			if m.Wiped {
				text += " wiped"
			}
			if m.Unplaced {
				text += " unplaced"
			}
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "; ")
}

func TestWhatBecomesOfOneMember(t *testing.T) {
	etcd, zen2 := membership.Etcd(), membership.Zen2()
	for name, test := range map[string]struct {
		engine membership.Engine
		change func(*world)
		want   string
	}{
		"nothing has changed":          {etcd, func(*world) {}, "seat id-c Active; voter id-c up"},
		"it has no process":            {etcd, func(w *world) { w.silence(); w.instance().Process = "" }, "seat id-c Active; voter id-c absent"},
		"it answers, and has failed":   {etcd, func(w *world) { w.instance().State = merge.Failed }, "seat id-c Active; voter id-c down"},
		"it answers, and is starting":  {etcd, func(w *world) { w.instance().State = merge.Starting }, "seat id-c Active; voter id-c unknown"},
		"only the leader hears it":     {etcd, func(w *world) { w.silence(); w.member().Witness = membership.Heard }, "seat id-c Active; voter id-c unknown"},
		"the host sees an empty disk":  {etcd, func(w *world) { w.silence(); w.instance().Disk.Contents = bootstrap.Empty }, "seat id-c Active; voter id-c down wiped"},
		"the gate has seen a wipe":     {etcd, func(w *world) { w.silence(); w.seat().Lost = true }, "seat id-c Active; voter id-c down wiped"},
		"the gate has seen other data": {zen2, func(w *world) { w.silence(); w.seat().Unplaced = true }, "seat id-c Active; voter id-c down unplaced"},
		"the host has nothing of it":   {etcd, func(w *world) { w.silence(); w.host = w.host[:2] }, "seat id-c Active; voter id-c absent wiped"},
		"it runs unseen by the host":   {etcd, func(w *world) { w.host = w.host[:2] }, "seat id-c Active; voter id-c up"},
		"its disk was read just before it first wrote": {etcd, func(w *world) {
			w.seat().Used, w.instance().Disk.Contents = false, bootstrap.Empty
		}, "seat id-c Active; voter id-c up"},
		"quorum needs it, though it is silent": {etcd, func(w *world) {
			w.silence()
			w.View.Nodes[1].Member.Health, w.host[1].State = membership.Down, merge.Failed
		}, "seat id-c Active; voter id-c unknown"},

		"etcd no longer lists it":     {etcd, (*world).unlist, "seat id-c Removed; none id-c down"},
		"and its disk is gone":        {etcd, func(w *world) { w.unlist(); w.host = w.host[:2] }, ""},
		"a stale list lacks it":       {etcd, func(w *world) { w.unlist(); w.View.Authoritative = false }, "seat id-c Active; voter id-c unknown"},
		"a list with an error":        {etcd, func(w *world) { w.unlist(); w.View.Err = errors.New("e") }, "seat id-c Active; voter id-c unknown"},
		"another cluster's list":      {etcd, func(w *world) { w.View.ClusterID = "two" }, "seat id-c Active; voter id-c unknown"},
		"Zen2 has dropped it as dead": {zen2, (*world).unlist, "seat id-c Active; voter id-c down"},
		"its stop is pending":         {zen2, func(w *world) { w.send(membership.OpStop, "id-c") }, "seat id-c Leaving; voter id-c up"},
		"its stop has landed": {zen2, func(w *world) {
			w.send(membership.OpStop, "id-c")
			w.unlist()
			w.instance().Process = ""
		}, "seat id-c Removed; none id-c absent"},
		"it was asked to stop, and may run on": {zen2, func(w *world) {
			w.send(membership.OpStop, "id-c")
			w.unlist()
			w.instance().State = merge.Stopping
		}, "seat id-c Leaving; voter id-c down"},
		"it was removed and added again, unseen": {etcd, func(w *world) {
			w.silence()
			w.member().ID, w.member().Role, w.View.Nodes[2].Started = "new", membership.Learner, false
		}, "seat id-c Removed; seat new Reserved; none id-c down; learner new absent"},
		"its process answers under another ID": {zen2, func(w *world) { w.member().ID = "new" },
			"seat id-c Active; seat new Active; voter id-c down wiped; voter new up"},
		"it is back, after its stand-in was removed": {zen2, func(w *world) {
			*w.seat() = bootstrap.Seat{Name: "c", ID: seat.StandInID("c"), Used: true, Adopted: true, Removed: true, Disk: "disk-c"}
		}, "seat id-c Active; voter id-c up"},

		"a newcomer has yet to join": {zen2, func(w *world) {
			w.unlist()
			*w.seat() = bootstrap.Seat{Name: "c", Role: membership.Voter, Stamp: "c"}
		}, "seat unknown:c Bound; none blank lagging"},
		"a process waits at the gate": {etcd, func(w *world) { w.unlist(); w.Record.Bootstrap.Seats = w.Record.Bootstrap.Seats[:2] }, "none blank absent"},
		"data that no list has had": {zen2, func(w *world) {
			w.unlist()
			w.Record.Bootstrap.Seats, w.instance().Disk.Contents = w.Record.Bootstrap.Seats[:2], bootstrap.Data
		}, "seat unknown:c Adopted; data unknown:c down"},
		"the record is lost": {etcd, func(w *world) { w.Record = merge.Record{} }, "seat id-c Active; voter id-c up"},
	} {
		w := settled(test.engine)
		test.change(w)
		if out := w.merge(t); describe(&out) != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, describe(&out), test.want)
		}
	}
}

func TestAPendingDeleteFollowsItsMemberToItsRealID(t *testing.T) {
	w, standIn := settled(membership.AIStore()), seat.StandInID("c")
	*w.seat() = bootstrap.Seat{Name: "c", ID: standIn, Used: true, Adopted: true, Removed: true, Disk: "disk-c"}
	w.send(membership.OpDelete, standIn)
	if pending := w.merge(t).Cluster.Pending; len(pending) != 1 || pending[0].Step.ID != "id-c" {
		t.Errorf("the pending steps are %+v", pending)
	}
}

func TestAHostsListMustBeWellFormed(t *testing.T) {
	for want, list := range map[string][]merge.Instance{"twice": {{Name: "a"}, {Name: "a"}}, "is empty": {{}}} {
		if _, err := merge.NewInventory(list, &membership.Goal{}, &bootstrap.Record{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
