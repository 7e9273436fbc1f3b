package quorate_test

import (
	"context"
	"fmt"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// adoptedFake returns a fake cluster of those members on revision v1, a Reconciler that has adopted it, and its goal.
func adoptedFake(members []membership.Slot) (*fake.Cluster, *quorate.Reconciler, membership.Goal) {
	cluster := fake.New(fake.Config{Members: members, Revision: "v1", Strict: true})
	reconciler, err := quorate.New(cluster.ReconcilerConfig())
	if err != nil {
		panic(err)
	}
	goal := membership.Goal{Members: members, Revision: "v1"}
	if _, err := reconciler.Step(context.Background(), goal); err != nil {
		panic(err)
	}
	return cluster, reconciler, goal
}

// printSteps is Reconciler.Run on the fake's clock. It prints each step, and the verdict at the end.
func printSteps(cluster *fake.Cluster, reconciler *quorate.Reconciler, goal membership.Goal) quorate.Result {
	for {
		result, err := reconciler.Step(context.Background(), goal)
		if err != nil {
			panic(err)
		}
		d := result.Decision
		if result.Outcome == quorate.OutcomeApplied {
			fmt.Println(d.Step)
		}
		if d.Verdict == membership.Done || d.Verdict == membership.Blocked {
			fmt.Println(d.Verdict, d.Reason)
			return result
		}
		cluster.Advance(d.RetryAfter)
	}
}

// A job that is going to take a member down reserves it first. No other job, and no roll, then takes another.
func ExampleReconciler_Reserve() {
	ctx := context.Background()
	_, reconciler, goal := adoptedFake(membership.Named("a", "b", "c"))

	_, err := reconciler.Reserve(ctx, "b", "defrag", 5*time.Minute)
	fmt.Println("defrag:", err)
	_, err = reconciler.Reserve(ctx, "c", "backup", time.Hour)
	fmt.Println("backup:", err)
	goal.Revision = "v2"
	result, _ := reconciler.Step(ctx, goal)
	fmt.Println("roll:", result.Decision.Verdict, result.Decision.Reason)

	fmt.Println("release:", reconciler.Release(ctx, "b", "defrag"))
	result, _ = reconciler.Step(ctx, goal)
	fmt.Println("roll:", result.Decision.Step.Op)
	// Output:
	// defrag: <nil>
	// backup: Reserved: c cannot be reserved while it could not be restarted: restarting c could lose quorum, because b is reserved by defrag. That ends when it is released, or at its deadline.
	// roll: wait Reserved
	// release: <nil>
	// roll: restart
}

// A dry run shows what would become of a cluster that has never been managed, and touches nothing.
func ExampleReconciler_DryRun() {
	cluster := fake.New(fake.Config{Members: membership.Named("a", "b", "c"), Strict: true})
	reconciler, _ := quorate.New(cluster.ReconcilerConfig())

	_, forecast, err := reconciler.DryRun(context.Background(), membership.Goal{Members: membership.Named("a", "b", "c", "d")})
	if err != nil {
		panic(err)
	}
	for _, step := range forecast.Steps {
		fmt.Println(step.Step, "- margin", step.Margin)
	}
	fmt.Println(forecast.End, "-", len(cluster.Members()), "members still")
	// Output:
	// add d - margin 1
	// start d - margin 1
	// promote d - margin 1
	// done - 3 members still
}

// With a driver alone, Check can guard the steps of code that knows nothing of this library.
func ExampleInspect() {
	driver := fake.New(fake.Config{Members: membership.Named("a"), Strict: true}).Driver()

	cluster, err := quorate.Inspect(context.Background(), driver, "a")
	if err != nil {
		panic(err)
	}
	policy := membership.Policy{Engine: driver.Engine()}
	fmt.Println(membership.Check(cluster, membership.Step{Op: membership.OpAdd, Member: "b"}, policy))
	fmt.Println(membership.Check(cluster, membership.Step{Op: membership.OpAddVoter, Member: "b"}, policy))
	// Output:
	// <nil>
	// WouldLoseQuorum: adding b as a voter would leave 1 of 2 voters up until it runs. Add it as a learner, and promote it then.
}

// A cluster sleeps with its disks kept. Its old members wake before the rest of the goal counts.
func Example_sleep() {
	cluster, reconciler, goal := adoptedFake(membership.Named("a", "b"))

	goal.Asleep = true
	printSteps(cluster, reconciler, goal)
	cluster.Advance(30 * 24 * time.Hour)
	printSteps(cluster, reconciler, membership.Goal{Members: membership.Named("a")})
	// Output:
	// sleep a
	// sleep b
	// done Asleep
	// start a
	// start b
	// remove b
	// delete b
	// done GoalReached
}

// Peers move from http to https, one at a time. The new revision is what makes a member listen there.
func Example_addresses() {
	cluster, reconciler, goal := adoptedFake(membership.Named("a", "b", "c"))

	goal.Revision = "v2"
	for i, slot := range goal.Members {
		goal.Members[i].Address = "https://" + slot.Name + ":2380"
	}
	printSteps(cluster, reconciler, goal)
	// Output:
	// restart c
	// readdress c
	// restart b
	// readdress b
	// transfer b
	// restart a
	// readdress a
	// done GoalReached
}

// Voters that have ended up in one zone move to candidates in others.
func Example_zones() {
	cluster, reconciler, goal := adoptedFake([]membership.Slot{{Name: "a", Zone: "east"}, {Name: "b", Zone: "east"}, {Name: "c", Zone: "west"}})
	fmt.Println(printSteps(cluster, reconciler, goal).Warnings[0].Message)

	goal.Members, goal.Voters = append(goal.Members, membership.Slot{Name: "d", Zone: "north"}), 3
	fmt.Println(len(printSteps(cluster, reconciler, goal).Warnings), "warnings")
	// Output:
	// done GoalReached
	// the loss of the zone east would lose quorum. Give the goal candidates or slots in other zones.
	// add d
	// start d
	// promote d
	// remove b
	// delete b
	// done GoalReached
	// 0 warnings
}

// A revision that must not follow the one that runs is given to no member.
func Example_revisions() {
	cluster, reconciler, goal := adoptedFake(membership.Named("a", "b", "c"))

	goal.Revision, goal.From = "v3", []string{"v2"}
	fmt.Println(printSteps(cluster, reconciler, goal).Decision.Message)
	// Output:
	// blocked RevisionForbidden
	// revision v3 must not follow v1, which a has, so no member gets it. Go through a revision that the goal lists under From.
}

// A person approves the recovery from one outage, and the Reconciler carries it out.
func Example_recovery() {
	cluster, reconciler, goal := adoptedFake(membership.Named("a", "b", "c"))
	cluster.Wipe("b")
	cluster.Wipe("c")
	printSteps(cluster, reconciler, goal)

	plan, err := reconciler.PlanRecovery(context.Background())
	if err != nil {
		panic(err)
	}
	goal.Recover = membership.Approval{Outage: plan.Outage, Member: plan.Survivors[0].Name}
	printSteps(cluster, reconciler, goal)
	// Output:
	// blocked QuorumLost
	// sleep a
	// rebuild a
	// delete b
	// add b
	// start b
	// promote b
	// delete c
	// add c
	// start c
	// promote c
	// done GoalReached
}

// A certificate that has expired is named as the cause, and costs no member its disk.
func Example_certificates() {
	cluster, reconciler, goal := adoptedFake(membership.Named("a", "b", "c"))
	cluster.ExpireCertificates()
	cluster.Restart("c")
	fmt.Println(printSteps(cluster, reconciler, goal).Warnings[0].Message)
	// Output:
	// start c
	// blocked BadCertificate
	// members cannot connect to each other: x509: certificate has expired. Nobody is replaced for that, and no recovery is needed. Renew the certificates.
}
