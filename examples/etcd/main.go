// Etcd takes a real etcd cluster through its life while a client keeps writing, and checks that no write is lost.
//
//	go run ./examples/etcd
//
// The servers are subprocesses of this program, on loopback, in a temporary folder.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/examples/etcd/local"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

func main() {
	local.ServeIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted; the servers are stopped and their folder is removed")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "quorate-etcd-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// The record lives as long as this demonstration. An operator would keep it in kubestore or sqlstore.
	gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: "demo", Owner: "demo"}
	host := &local.Host{Dir: dir, Gate: gate, Program: self, Revisions: map[string][]string{"v3": {"--no-such-flag"}}}
	defer host.Close()
	driver, err := etcd.New(etcd.Config{PeerURL: host.PeerURL, ClientURL: host.ClientURL})
	if err != nil {
		return err
	}
	defer driver.Close()
	t := &tour{host: host, began: time.Now()}
	t.reconciler, err = quorate.New(quorate.Config{
		Host: host, Driver: driver, Store: gate.Store, Key: gate.Key, Owner: gate.Owner,
		Policy:   membership.Policy{StableFor: 500 * time.Millisecond, ReplaceAfter: 5 * time.Second},
		OnResult: t.print,
	})
	if err != nil {
		return err
	}

	if err := t.reach(ctx, "Found one member", membership.Ordinals("etcd", 1), "v1"); err != nil {
		return err
	}
	writer := local.NewWriter(host, clientv3.Config{}, 10*time.Millisecond)
	defer writer.Close()
	if err := t.live(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	report, err := writer.Finish(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nacknowledged writes: %d\nlost writes: %d\nlongest write stall: %v\n",
		report.Acknowledged, report.Lost, report.LongestStall.Round(time.Millisecond))
	if report.Lost > 0 {
		return fmt.Errorf("%d acknowledged writes were lost", report.Lost)
	}
	return nil
}

type tour struct {
	host       *local.Host
	reconciler *quorate.Reconciler
	began      time.Time
	last       quorate.Result
	printed    string
}

// live is everything that happens to the cluster once it is founded.
func (t *tour) live(ctx context.Context) error {
	three, five := membership.Ordinals("etcd", 3), membership.Ordinals("etcd", 5)
	if err := t.reach(ctx, "Grow to 3", three, "v1"); err != nil {
		return err
	}
	if err := t.host.Kill("etcd-1"); err != nil {
		return err
	}
	if err := t.reach(ctx, "Kill etcd-1, and replace it", three, "v1"); err != nil {
		return err
	}
	if err := t.reach(ctx, "Grow to 5", five, "v1"); err != nil {
		return err
	}
	if err := t.reach(ctx, "Restart all", five, "v2"); err != nil {
		return err
	}
	if err := t.takeBackBadRevision(ctx, five); err != nil {
		return err
	}
	leader := "nobody"
	for _, m := range t.last.Cluster.Members {
		if m.Leader {
			leader = m.Name
		}
	}
	others := slices.DeleteFunc(five, func(s membership.Slot) bool { return s.Name == leader })
	return t.reach(ctx, "Shrink to 3, without the leader "+leader, others[:3], "v2")
}

// takeBackBadRevision rolls out a revision that cannot run. Its one victim stays down for longer than ReplaceAfter, and
// keeps its disk all the same.
func (t *tour) takeBackBadRevision(ctx context.Context, members []membership.Slot) error {
	before := t.disks()
	if err := t.run(ctx, "Roll out v3, which cannot run", members, "v3", membership.ReasonRevisionFails); err != nil {
		return err
	}
	if err := t.reach(ctx, "Take it back", members, "v2"); err != nil {
		return err
	}
	if !maps.Equal(before, t.disks()) {
		return errors.New("a disk was deleted for a bad revision")
	}
	fmt.Println("every member has the disk that it had")
	return nil
}

func (t *tour) disks() map[string]string {
	disks := map[string]string{}
	for _, m := range t.last.Cluster.Members {
		disks[m.Name] = m.Disk
	}
	return disks
}

func (t *tour) reach(ctx context.Context, title string, members []membership.Slot, revision string) error {
	return t.run(ctx, title, members, revision, membership.ReasonGoalReached)
}

// run runs the Reconciler until it is done or blocked, which must be for that reason.
func (t *tour) run(ctx context.Context, title string, members []membership.Slot, revision string, want membership.Reason) error {
	fmt.Printf("\n== %s\n", title)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	var err error
	t.last, err = t.reconciler.Run(ctx, membership.Goal{Members: members, Revision: revision})
	if d := t.last.Decision; err == nil && d.Reason != want {
		return fmt.Errorf("%s: %s", d.Reason, d.Message)
	}
	return err
}

// print writes a line for each step, and for each wait unless it only repeats the last.
func (t *tour) print(r quorate.Result) {
	d := r.Decision
	what, detail := string(d.Verdict), d.Message
	switch {
	case r.Cause != nil && d.Verdict == membership.Act:
		what, detail = d.Step.String(), string(r.Outcome)+": "+r.Cause.Error()
	case d.Verdict == membership.Act:
		what = d.Step.String()
	case d.Reason == membership.ReasonStepRefused || d.Reason == quorate.ReasonObserveAgain:
		return
	}
	if line := what + string(d.Reason) + string(r.Outcome); line != t.printed {
		t.printed = line
		fmt.Printf("%5.1fs  %-15s  margin %2d  %-19s  %s\n", time.Since(t.began).Seconds(), what, d.Margin, d.Reason, detail)
	}
}
