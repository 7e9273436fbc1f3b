package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// A fault is done to a settled cluster of a, b and c. Its arguments are the leader and the two followers.
type fault struct {
	name string
	do   func(a *arena, leader, x, y string)
}

var faults = []fault{
	{"grow to five", func(a *arena, _, _, _ string) {
		a.want("a", "b", "c", "d", "e")
		a.start("d", "e")
	}},
	{"a follower dies, and another server starts 10 s later", func(a *arena, leader, x, y string) {
		a.crash(x)
		time.Sleep(10 * time.Second)
		a.want(leader, y, "d")
		a.start("d")
	}},
	{"the leader dies, and another server starts 10 s later", func(a *arena, leader, x, y string) {
		a.crash(leader)
		time.Sleep(10 * time.Second)
		a.want(x, y, "d")
		a.start("d")
	}},
	{"a follower is wiped", func(a *arena, _, x, _ string) { a.wipe(x) }},
	{"a follower is down for 8 s", func(a *arena, _, x, _ string) {
		a.crash(x)
		time.Sleep(8 * time.Second)
		a.start(x)
	}},
	{"a follower restarts at a new address", func(a *arena, _, x, _ string) {
		a.crash(x)
		a.startAt(x, "elsewhere")
	}},
	{"the leader is swapped for a new server", func(a *arena, _, x, y string) {
		a.start("d")
		a.want(x, y, "d")
	}},
	{"a follower is swapped, just as the other goes down for 60 s", func(a *arena, leader, x, y string) {
		a.crash(y)
		a.start("d")
		a.want(leader, y, "d")
		time.Sleep(time.Minute)
		a.start(y)
	}},
	{"a follower misses 3 s of writes; the other is wiped as the leader goes down for 30 s", func(a *arena, leader, x, y string) {
		a.crash(x)
		time.Sleep(3 * time.Second)
		a.crash(leader)
		a.wipe(y)
		a.start(x)
		time.Sleep(30 * time.Second)
		a.start(leader)
	}},
}

// trial delays the fault by the phase, since both managers work in rounds.
func trial(t *testing.T, m manager, f fault, phase time.Duration) (sc score) {
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithCancel(t.Context())
		defer func() { end(); time.Sleep(time.Minute) }()
		a := &arena{t: t, manager: m, ended: ctx, servers: map[string]*server{}}
		a.want("a", "b", "c")
		a.start("a", "b", "c")
		if time.Sleep(40*time.Second + phase); a.margin() != 1 {
			t.Fatal("the cluster has not formed")
		}
		leader := a.newest().name
		followers := slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return name == leader })
		go f.do(a, leader, followers[0], followers[1])
		sc = a.watch(2 * time.Minute)
		if _, goal := a.all(); a.margin() != (len(goal)-1)/2 {
			t.Errorf("%s: the margin ends at %d", f.name, a.margin())
		}
	})
	return sc
}

var rounds = flag.Int("rounds", 1, "how many trials of each fault TestSideBySide makes")

// This is the benchmark against raft-autopilot. It is a test because only a test can have a virtual clock. With -v it prints the
// table of docs/hashiraft.md.
func TestSideBySide(t *testing.T) {
	for _, f := range faults {
		row := "| " + f.name
		for i, m := range []manager{withQuorate, withAutopilot} {
			var sum score
			for round := range *rounds {
				sc := trial(t, m, f, time.Duration(round)*10*time.Second/time.Duration(*rounds))
				sum = score{sum.degraded + sc.degraded, sum.unwritable + sc.unwritable, sum.lost + sc.lost}
			}
			n := float64(*rounds)
			row += fmt.Sprintf(" | %.1f | %.1f | %.0f", sum.degraded.Seconds()/n, sum.unwritable.Seconds()/n, float64(sum.lost)/n)
			if ours := i == 0; ours && sum.lost > 0 {
				t.Errorf("%s: %d acknowledged writes are lost", f.name, sum.lost)
			}
		}
		t.Log(row + " |")
	}
}
