// Machines keeps three voters on machines that someone else creates under random names, and deletes at will. It uses
// only package membership: candidates, holds and Track.
//
//	go run ./examples/machines
//
// controller.go is the part to copy. world.go simulates the machines and the cluster.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/quorate-go/quorate/membership"
)

func main() {
	w := newWorld(1, "a", "b", "c")
	c := &controller{env: w, voters: 3, policy: membership.Policy{StableFor: 10 * time.Second}}
	now := time.Now()
	story := func(event string) {
		fmt.Println(event)
		steps, last, err := settle(c, &now)
		if err != nil {
			log.Fatal(err)
		}
		for _, d := range steps {
			fmt.Printf("  %s (margin %d)\n", d.Step, d.Margin)
		}
		fmt.Printf("  %s, %s: %s\n", last.Verdict, last.Reason, last.Message)
	}
	healthy, dead := w.machines[0].name, w.machines[1].name

	w.machine(healthy).deleted, w.machine(healthy).hooks = true, []string{ourHook, "backup"}
	story(healthy + " is deleted while it is healthy, and the leader.")
	next := w.create("a")
	story(next + " is created.")
	w.machine(next).booted = true
	story(next + " has booted.")
	w.machine(healthy).hooks = []string{ourHook}
	story("The backup of " + healthy + " is done.")

	w.crash(dead)
	w.machine(dead).deleted = true
	story(dead + " dies, and is deleted.")
	next = w.create("b")
	w.machine(next).booted = true
	story(next + " is created, and boots.")
}

// settle reconciles for a simulated minute, and returns the decisions to act and the last decision.
func settle(c *controller, now *time.Time) (steps []membership.Decision, last membership.Decision, err error) {
	for end := now.Add(time.Minute); now.Before(end); *now = now.Add(time.Second) {
		if last, err = c.reconcile(*now); err != nil {
			break
		}
		if last.Verdict == membership.Act {
			steps = append(steps, last)
		}
	}
	return steps, last, err
}
