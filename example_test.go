package quorate_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A Reconciler replaces a dead member. The fake stands in for your Host, for a Driver and for a Store; in an operator,
// the body of the loop is your Reconcile, and RetryAfter its RequeueAfter.
func Example() {
	goal := membership.Goal{Members: membership.Ordinals("etcd", 3)}
	cluster := fake.New(fake.Config{Members: goal.Members, Strict: true})
	config := cluster.ReconcilerConfig()
	config.Policy = membership.Policy{StableFor: 10 * time.Second, ReplaceAfter: 5 * time.Minute}
	reconciler, err := quorate.New(config)
	if err != nil {
		panic(err)
	}

	cluster.Kill("etcd-1")
	for {
		result, err := reconciler.Step(context.Background(), goal)
		if err != nil {
			panic(err)
		}
		d := result.Decision
		if result.Outcome == quorate.OutcomeApplied {
			fmt.Println(d.Step, "-", d.Reason)
		}
		if d.Verdict == membership.Done {
			break
		}
		cluster.Advance(d.RetryAfter)
	}
	// Output:
	// remove etcd-1 - ReplaceFailedMember
	// delete etcd-1 - DeleteRemains
	// add etcd-1 - AddMember
	// start etcd-1 - StartMember
	// promote etcd-1 - PromoteLearner
}

// Each call takes one step. A Reconciler is cheap and holds nothing that matters, so a Reconcile may make its own.
func ExampleReconciler_Step() {
	cluster := fake.New(fake.Config{Members: membership.Named("a"), Strict: true})
	reconcile := func() (requeueAfter time.Duration, _ error) {
		reconciler, err := quorate.New(cluster.ReconcilerConfig())
		if err != nil {
			return 0, err
		}
		result, err := reconciler.Step(context.Background(), membership.Goal{Members: membership.Named("a", "b")})
		fmt.Println(result.Decision.Verdict, result.Decision.Reason, "- ready:", result.Ready)
		return result.Decision.RetryAfter, err
	}
	for range 3 {
		after, err := reconcile()
		if err != nil {
			panic(err)
		}
		cluster.Advance(after)
	}
	// Output:
	// act AddMember - ready: true
	// act StartMember - ready: true
	// wait MemberJoining - ready: true
}

// A record outlives its resource unless it is forgotten, and is refused to a successor of the same name.
func ExampleReconciler_Forget() {
	ctx, goal := context.Background(), membership.Goal{Members: membership.Named("a")}
	config := fake.New(fake.Config{Members: goal.Members, Strict: true}).ReconcilerConfig()
	old, _ := quorate.New(config)
	_, _ = old.Step(ctx, goal)

	config.Owner = "the UID of the resource that was created again"
	successor, _ := quorate.New(config)
	_, err := successor.Step(ctx, goal)
	fmt.Println("refused:", errors.Is(err, quorate.ErrOtherOwner))

	_ = old.Forget(ctx)
	result, err := successor.Step(ctx, goal)
	fmt.Println(result.Decision.Verdict, err)
	// Output:
	// refused: true
	// done <nil>
}

func ExampleReconciler_Run() {
	cluster := fake.New(fake.Config{Members: membership.Ordinals("etcd", 3), Strict: true})
	reconciler, _ := quorate.New(cluster.ReconcilerConfig())
	result, err := reconciler.Run(context.Background(), membership.Goal{Members: membership.Ordinals("etcd", 2)})
	fmt.Println(result.Decision.Verdict, len(result.Cluster.Members), err)
	// Output: done 2 <nil>
}

func ExampleReconciler_PlanRecovery() {
	ctx, goal := context.Background(), membership.Goal{Members: membership.Named("a", "b", "c")}
	cluster := fake.New(fake.Config{Members: goal.Members, Strict: true})
	reconciler, _ := quorate.New(cluster.ReconcilerConfig())
	_, _ = reconciler.Run(ctx, goal)

	cluster.Wipe("a")
	cluster.Wipe("b")
	result, _ := reconciler.Run(ctx, goal)
	plan, _ := reconciler.PlanRecovery(ctx)
	fmt.Println(result.Decision.Verdict, result.Decision.Reason, "- keep", plan.Keep, "and fence", plan.Fence)
	// Output: blocked QuorumLost - keep [c] and fence [a b]
}

// An empty disk with no claim on record never starts: with its engine's defaults it would found a cluster.
func ExampleGate_Admit() {
	gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: "default/db", Owner: "the resource's UID"}
	disk := bootstrap.Disk{Contents: bootstrap.Empty, Stamp: "random"} // from the driver's StampDisk
	_, err := gate.Admit(context.Background(), "db-0", disk)
	fmt.Println(err)
	// Output: NotClaimed: the disk of db-0 is empty, and no cluster has been claimed yet.
}

func ExampleDiscover() {
	leader := bootstrap.Peer{ID: "2", Address: "db-2:2379"}
	at, err := quorate.Discover(context.Background(), quorate.Search{
		Candidates: []string{"db-0:2379", "db-1:2379"},
		// In real life, a driver's Ask.
		Ask: func(_ context.Context, address string) (bootstrap.Report, error) {
			if address == "db-0:2379" {
				return bootstrap.Report{}, fmt.Errorf("connection refused")
			}
			return bootstrap.Report{From: bootstrap.Peer{ID: address[3:4]}, ClusterID: "one", Leader: leader}, nil
		},
	})
	fmt.Println(at.Addresses, at.LeaderAlive, err)
	// Output: [db-2:2379 db-1:2379] true <nil>
}

// The start of a process, in an init container or a wrapper. The record is one that a Reconciler has just claimed.
func ExampleGate_Await() {
	ctx := context.Background()
	config := fake.New(fake.Config{}).ReconcilerConfig()
	reconciler, _ := quorate.New(config)
	_, _ = reconciler.Step(ctx, membership.Goal{Members: membership.Named("a", "b", "c")})

	dataDir, _ := os.MkdirTemp("", "data")
	defer os.RemoveAll(dataDir)
	stamp, err := quorate.Stamp(dataDir)
	if err != nil {
		panic(err)
	}
	gate := quorate.Gate{Store: config.Store, Key: config.Key, Owner: config.Owner}
	settings, err := gate.Await(ctx, "b", bootstrap.Disk{Contents: bootstrap.Empty, Stamp: stamp})
	fmt.Println(settings.Action, settings.Founders, err)
	// Output: found [a b c] <nil>
}

func ExampleReconciler_FinishRecovery() {
	ctx, goal := context.Background(), membership.Goal{Members: membership.Named("a", "b")}
	cluster := fake.New(fake.Config{Members: goal.Members, Strict: true})
	reconciler, _ := quorate.New(cluster.ReconcilerConfig())
	_, _ = reconciler.Run(ctx, goal)
	cluster.Wipe("b")

	plan, _ := reconciler.PlanRecovery(ctx)
	fmt.Println(reconciler.BeginRecovery(ctx, plan.Incident))
	// A person stops every member, and forces a cluster of one on a.
	authorization := bootstrap.Authorization{Incident: plan.Incident, Keep: plan.Keep}
	fmt.Println(reconciler.FinishRecovery(ctx, authorization))
	fmt.Println("spent:", errors.Is(reconciler.FinishRecovery(ctx, authorization), bootstrap.ErrRecovery))
	// Output:
	// <nil>
	// <nil>
	// spent: true
}
