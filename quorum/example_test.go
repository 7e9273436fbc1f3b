package quorum_test

import (
	"fmt"

	"github.com/quorate-go/quorate/quorum"
)

func ExampleMajority() {
	majority, _ := quorum.Majority(4)
	tolerance, _ := quorum.Tolerance(4)
	fmt.Println(majority, tolerance)
	// Output: 3 1
}

func ExampleRule_Margin() {
	members := []quorum.Member{{State: quorum.Up}, {State: quorum.Unknown}, {State: quorum.Down}}
	rule := quorum.MajorityOf(0, 1, 2)
	fmt.Println(rule.Margin(members), rule.BestMargin(members), rule.Status(members))
	// Output: -1 0 uncertain
}

// A joint configuration needs a majority of the old voters and of the new.
func ExampleAll() {
	members := []quorum.Member{{State: quorum.Up}, {State: quorum.Up}, {State: quorum.Up}, {State: quorum.Down}}
	joint := quorum.All(quorum.MajorityOf(0, 1, 2), quorum.MajorityOf(1, 2, 3))
	fmt.Println(joint.Margin(members))
	// Output: 0
}

// A primary alone is enough, and so are both of its standbys.
func ExampleAny() {
	members := []quorum.Member{{State: quorum.Up}, {State: quorum.Up}, {State: quorum.Up}}
	fmt.Println(quorum.Any(quorum.AtLeast(1, 0), quorum.AtLeast(2, 1, 2)).Margin(members))
	// Output: 1
}

func ExampleRule_WeakestZone() {
	members := []quorum.Member{{State: quorum.Up, Zone: "east"}, {State: quorum.Up, Zone: "west"}, {State: quorum.Up, Zone: "west"}}
	weak := quorum.MajorityOf(0, 1, 2).WeakestZone(members)
	fmt.Println(weak.Zone, weak.Survives())
	// Output: west false
}

// While one of five voters is being replaced, the budget still keeps three.
func ExampleDisruptionFloor() {
	fmt.Println(quorum.DisruptionFloor(4, 5))
	// Output: 3 <nil>
}

func ExampleRule_MarginFunc() {
	ready := []bool{true, true, false, true, true}
	fmt.Println(quorum.MajorityOf(0, 1, 2, 3, 4).MarginFunc(func(i int) bool { return ready[i] }))
	// Output: 1
}

func ExampleRule_Status() {
	rule := quorum.MajorityOf(0, 1, 2)
	fmt.Println(rule.Status([]quorum.Member{{State: quorum.Up}, {State: quorum.Down}, {State: quorum.Unknown}}))
	fmt.Println(rule.Status([]quorum.Member{{State: quorum.Up}, {State: quorum.Down}, {State: quorum.Down}}))
	// Output:
	// uncertain
	// lost
}
