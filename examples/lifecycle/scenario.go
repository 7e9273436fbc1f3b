package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
)

// A scenario drives the servers. It keeps its first failure, and then does no more.
type scenario struct {
	machine *statemachine.Machine[lifecycle.State, lifecycle.Event]
	cluster string
	out     io.Writer
	err     error
}

func demonstrate(ctx context.Context, db database, out io.Writer) (err error) {
	store, closeStore, err := db.open(ctx)
	if err != nil {
		return err
	}
	defer closeStore()
	s := &scenario{cluster: "cluster-" + rand.Text()[:6], out: out}
	if s.machine, err = statemachine.New(lifecycle.Table(), store, statemachine.Config{Owner: "setup"}); err != nil {
		return err
	}
	if err := s.machine.Adopt(ctx, s.cluster, lifecycle.Running); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.forget(ctx, store)) }()

	var started []*process
	defer func() {
		for _, p := range started {
			p.kill()
		}
	}()
	start := func(name string) (*process, error) {
		p, err := startProcess(ctx, serverConfig{Name: name, Cluster: s.cluster, Database: db})
		if err != nil {
			return nil, err
		}
		started = append(started, p)
		if word, line := p.answer(); word != "ready" {
			return nil, fmt.Errorf("%s did not start: %s", name, line)
		}
		return p, nil
	}
	a, errA := start("server-a")
	b, errB := start("server-b")
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	s.race(ctx, a, b)
	s.crash(ctx, a, b)
	if a, err = start(a.name); err != nil {
		return errors.Join(s.err, err)
	}
	s.staleScanner(ctx, a, b)
	return s.err
}

func (s *scenario) race(ctx context.Context, a, b *process) {
	s.print("1. %s scales while %s upgrades.", a.name, b.name)
	a.send("run Scale")
	b.send("run Upgrade")
	switch first, second := s.hear(a), s.hear(b); {
	case first == "working" && second == "busy":
		s.expectState(ctx, lifecycle.Scaling)
		s.ask(a, "proceed", "done")
	case first == "busy" && second == "working":
		s.expectState(ctx, lifecycle.Upgrading)
		s.ask(b, "proceed", "done")
	default:
		s.err = fmt.Errorf("exactly one operation should run, but the servers said %q and %q", first, second)
	}
	s.expectState(ctx, lifecycle.Running)
}

func (s *scenario) crash(ctx context.Context, victim, survivor *process) {
	s.print("2. %s is killed while scaling, and %s waits out its lease.", victim.name, survivor.name)
	s.ask(victim, "run Scale", "working")
	victim.kill()
	s.expectState(ctx, lifecycle.Scaling)
	s.ask(survivor, "recover", "recovered", "working")
	s.ask(survivor, "proceed", "done")
	s.expectState(ctx, lifecycle.Running)
}

func (s *scenario) staleScanner(ctx context.Context, scanner, upgrader *process) {
	s.print("3. %s, restarted, scans the cluster while %s upgrades it.", scanner.name, upgrader.name)
	s.ask(scanner, "scan", "probing")
	s.ask(upgrader, "run Upgrade", "working")
	s.ask(upgrader, "proceed", "done")
	s.ask(scanner, "proceed", "stale")
	s.expectState(ctx, lifecycle.Running)
}

// forget prints the history, and deletes the record.
func (s *scenario) forget(ctx context.Context, store statemachine.Store) error {
	seen, err := s.machine.Load(ctx, s.cluster)
	if err != nil {
		return err
	}
	s.print("History:")
	for _, e := range seen.History {
		s.print("   %s  %-8s  %-8s  %-7s  -> %s", e.Time.Format("15:04:05.000"), e.Owner, e.Action, e.Event, e.To)
	}
	return store.Delete(ctx, s.cluster, seen.Version())
}

func (s *scenario) ask(p *process, command string, answers ...string) {
	if s.err != nil {
		return
	}
	p.send(command)
	for _, want := range answers {
		if got := s.hear(p); got != want {
			s.err = fmt.Errorf("after %q, %s said %q instead of %q", command, p.name, got, want)
			return
		}
	}
}

func (s *scenario) hear(p *process) string {
	word, line := p.answer()
	s.print("   %s: %s", p.name, line)
	return word
}

func (s *scenario) expectState(ctx context.Context, want lifecycle.State) {
	if s.err != nil {
		return
	}
	seen, err := s.machine.Load(ctx, s.cluster)
	if s.err = err; err == nil && seen.State != want {
		s.err = fmt.Errorf("the cluster is %s instead of %s", seen.State, want)
	}
	s.print("   the cluster is %s", want)
}

func (s *scenario) print(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.out, format+"\n", args...)
	}
}
