package fake_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// A Reconciler replaces a member whose disk is wiped.
func Example() {
	goal := membership.Goal{Members: membership.Ordinals("etcd", 3)}
	c := fake.New(fake.Config{Members: goal.Members, Strict: true})
	r, err := quorate.New(c.ReconcilerConfig())
	if err != nil {
		log.Fatal(err)
	}

	c.Wipe("etcd-1")
	for range 20 {
		result, err := r.Step(context.Background(), goal)
		if err != nil {
			log.Fatal(err)
		}
		if result.Outcome == quorate.OutcomeApplied {
			fmt.Println(result.Decision.Step)
		}
		c.Advance(time.Second)
	}
	fmt.Println(c.Reached(goal), c.Err())
	// Output:
	// remove etcd-1
	// delete etcd-1
	// add etcd-1
	// start etcd-1
	// promote etcd-1
	// true <nil>
}

// etcd takes a voter that has yet to start, and the fake says what that did.
func ExampleCluster_Etcd() {
	c := fake.New(fake.Config{Members: membership.Named("a"), Strict: true})
	_, _, err := c.Etcd("a").AddVoter(fake.PeerURL("b"))
	fmt.Println(err)
	fmt.Println(c.Err())
	// Output:
	// <nil>
	// broke "no quorum lost by a step": add-voter b lost quorum, and left a (voter, down), b (voter, absent)
}

// A call that timed out lands later.
func ExampleCluster_Intercept() {
	c := fake.New(fake.Config{Members: membership.Named("a"), Strict: true})
	c.Intercept(func(fake.Call) fake.Fate { return fake.Delay })
	_, _, err := c.Etcd("a").AddLearner(fake.PeerURL("b"))
	fmt.Println(err, "- members:", len(c.Members()))
	c.LandDelayed()
	fmt.Println("members:", len(c.Members()))
	// Output:
	// fake: no answer before the deadline - members: 1
	// members: 2
}
