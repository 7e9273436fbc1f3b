package decide_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
)

func TestWhoseVerdictCounts(t *testing.T) {
	claimed := bootstrap.Record{Phase: bootstrap.Claimed, Token: "t", Founders: []string{"a"}, Seats: []bootstrap.Seat{{Name: "a", Role: "voter", Stamp: "s"}}}
	formed := bootstrap.Record{Phase: bootstrap.Formed, ClusterID: "one", Seats: []bootstrap.Seat{{Name: "a", ID: "1", Role: "voter", Used: true}}}
	abandoned := bootstrap.Record{Phase: bootstrap.Abandoned, Seats: []bootstrap.Seat{{Name: "a", Stamp: "s", Disk: "disk"}}}
	running := []merge.Instance{{Name: "a", Process: "process", Disk: bootstrap.Disk{ID: "disk"}}}
	shutOut, pause := merge.View{Err: errors.New("denied")}, []membership.Hold{{}}
	for name, test := range map[string]struct {
		record bootstrap.Record
		host   []merge.Instance
		view   merge.View
		holds  []membership.Hold
		want   string
	}{
		"the planner starts a founder":           {want: "act Founding start a"},
		"unless it is paused":                    {holds: pause, want: "wait Paused "},
		"the founders have yet to form":          {record: claimed, host: running, want: "wait Founding "},
		"a disk may hold data":                   {host: running, want: "wait DisksUnknown "},
		"an abandoned founder's disk is deleted": {record: abandoned, host: running, want: "act Abandoning delete a"},
		"but not during a pause":                 {record: abandoned, host: running, holds: pause, want: "wait Abandoning "},
		"two clusters":                           {record: formed, host: running, view: merge.View{Identities: map[string]string{"a": "two"}}, want: "blocked SplitBrain "},
		"nobody answers":                         {record: formed, host: running, want: "wait NoQuorum "},
		"the driver is shut out":                 {record: formed, host: running, view: shutOut, want: "wait EngineUnreachable "},
	} {
		in := decide.Input{Goal: membership.Goal{Members: membership.Named("a"), Holds: test.holds}, Now: time.Unix(1e9, 0)}
		host, _ := merge.NewInventory(test.host, &in.Goal, &test.record)
		merged, err := merge.Merge(merge.Input{Record: merge.Record{Bootstrap: test.record}, Goal: in.Goal, Engine: membership.Etcd(),
			Host: host, View: test.view, Token: "fresh", Now: in.Now})
		if err != nil {
			t.Fatal(name, err)
		}
		plan, err := decide.Next(&merged, in)
		d := plan.Decision
		if got := fmt.Sprint(d.Verdict, " ", d.Reason, " ", d.Step); err != nil || got != test.want || d.RetryAfter <= 0 {
			t.Errorf("%s: got %q after %v, %v; want %q", name, got, d.RetryAfter, err, test.want)
		}
		if plan.Record.Memory.MayLand(d.Step) != plan.Acts() {
			t.Errorf("%s: the record to store has the pending steps %+v", name, plan.Record.Memory.Pending)
		}
	}
}
