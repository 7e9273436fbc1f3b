package bootstrap_test

import (
	"fmt"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

func ExampleMayFound() {
	evidence := []bootstrap.Evidence{
		{Name: "a", Disk: bootstrap.Disk{Contents: bootstrap.Empty}},
		{Name: "b"}, // it has a volume, and nobody has looked inside
	}
	fmt.Println(bootstrap.MayFound(bootstrap.Record{}, []string{"a", "b"}, evidence))
	// Output: DisksUnknown: nothing is founded, because the disks of b may hold data. Let them start and show it, delete them, or vouch that they are empty.
}

func ExampleDecide() {
	d, err := bootstrap.Decide(bootstrap.Record{}, bootstrap.Request{
		Founders: []string{"a"},
		Token:    "random",
		Evidence: []bootstrap.Evidence{{Name: "a", Disk: bootstrap.Disk{Contents: bootstrap.Empty}}},
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Action, "- store", d.Record.Phase, "and start", d.Start)
	// Output: found - store claimed and start [a]
}

// Founding settings work on one disk only.
func ExampleAdmit() {
	record := bootstrap.Record{Phase: bootstrap.Claimed, Token: "random", Founders: []string{"a"}, Seats: []bootstrap.Seat{{Name: "a"}}}
	for _, stamp := range []string{"the first disk", "the disk after a wipe"} {
		d, err := bootstrap.Admit(record, "a", bootstrap.Disk{Contents: bootstrap.Empty, Stamp: stamp})
		if err != nil {
			panic(err)
		}
		if d.Record != nil {
			record = *d.Record // store it by compare-and-set
		}
		fmt.Println(d.Action, d.Reason)
	}
	// Output:
	// found Founding
	// refuse DiskLost
}

func ExampleCheckFounders() {
	check, _ := bootstrap.CheckFounders([]string{"db-0", "db-1", "db-2"}, []string{"db-0", "db-x7k", "db-q2m"})
	fmt.Println(check.Missing, check.CanForm)
	// Output: [db-1 db-2] false
}

// A deposed leader still names itself; the newer report wins.
func ExampleLocate() {
	a, b := bootstrap.Peer{ID: "a", Address: "a:2379"}, bootstrap.Peer{ID: "b", Address: "b:2379"}
	at, _ := bootstrap.Locate([]bootstrap.Report{
		{From: a, ClusterID: "one", Term: 4, Leader: a},
		{From: b, ClusterID: "one", Term: 5, Leader: b},
	}, "c", "")
	fmt.Println(at.Leader.ID, at.LeaderAlive, at.Addresses)
	// Output: b true [b:2379 a:2379]
}

func ExamplePlanRecovery() {
	record := bootstrap.Record{Phase: bootstrap.Formed, Token: "random", Seats: []bootstrap.Seat{
		{Name: "a", Role: membership.Voter, Used: true, Lost: true},
		{Name: "b", Role: membership.Voter, Used: true, Lost: true},
		{Name: "c", Role: membership.Voter, Used: true},
	}}
	evidence := []bootstrap.Evidence{{Name: "c", Disk: bootstrap.Disk{Contents: bootstrap.Data, Term: 2, Index: 812}}}
	plan, _ := bootstrap.PlanRecovery(record, evidence)
	fmt.Println("keep", plan.Keep, "and fence", plan.Fence)

	record, _ = bootstrap.BeginRecovery(record, plan.Incident, evidence)
	// A person forces a cluster of one on c.
	record, _ = bootstrap.FinishRecovery(record, bootstrap.Authorization{Incident: plan.Incident, Keep: plan.Keep}, evidence)
	fmt.Println(record.Phase)
	// Output:
	// keep [c] and fence [a b]
	// formed
}
