package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
)

// leaseDuration is short so that the example is. Keep the default in production.
const leaseDuration = 4 * time.Second

// A server manages one cluster. It reads a command from each line of its input,
// and answers with a word and an explanation.
type server struct {
	machine *statemachine.Machine[lifecycle.State, lifecycle.Event]
	cluster string
	in      *bufio.Scanner
	out     io.Writer
}

func (s *server) serve(ctx context.Context) error {
	s.say("ready")
	for s.in.Scan() {
		var err error
		switch command, event, _ := strings.Cut(s.in.Text(), " "); command {
		case "run":
			err = s.machine.Run(ctx, s.cluster, lifecycle.Event(event), s.work)
		case "recover":
			err = s.recover(ctx)
		case "scan":
			err = s.scan(ctx)
		default:
			err = fmt.Errorf("unknown command %q", command)
		}
		switch {
		case err == nil:
			s.say("done")
		case errors.Is(err, statemachine.ErrBusy):
			s.say("busy (%v)", err)
		case errors.Is(err, statemachine.ErrConflict):
			s.say("stale (%v)", err)
		default:
			s.say("error (%q)", err)
		}
	}
	return s.in.Err()
}

// work stands for the scaling or the upgrade. Real work would stop when its
// context is cancelled, and pass the token to whatever it changes.
func (s *server) work(ctx context.Context, lease statemachine.Lease) error {
	s.say("working (fencing token %d)", lease.Token)
	return s.awaitProceed(ctx)
}

// recover sweeps until it has found an orphan. A real server sweeps all of its
// clusters, for as long as it runs.
func (s *server) recover(ctx context.Context) error {
	for {
		recovered, err := s.machine.Recover(ctx, []string{s.cluster}, statemachine.RecoverOptions{})
		if err != nil {
			return err
		}
		if len(recovered) == 0 {
			time.Sleep(leaseDuration / 20)
			continue
		}
		r := recovered[0]
		s.say("recovered (the %s of %s; the cluster is in %s)", r.Event, r.Orphan.Owner, r.State)
		if r.Handle != nil {
			return r.Handle.Run(ctx, s.work)
		}
		return s.machine.Run(ctx, s.cluster, lifecycle.Recover, s.work)
	}
}

// scan reads the record first and probes second, so that its verdict is refused
// if an operation ran at any time during the probe.
func (s *server) scan(ctx context.Context) error {
	seen, err := s.machine.Load(ctx, s.cluster)
	if err != nil {
		return err
	}
	s.say("probing (the cluster is %s, and a node does not answer)", seen.State)
	if err := s.awaitProceed(ctx); err != nil {
		return err
	}
	_, err = s.machine.FireAt(ctx, seen, lifecycle.FaultDetected)
	return err
}

// awaitProceed lets the scenario choose how long something takes.
func (s *server) awaitProceed(ctx context.Context) error {
	if !s.in.Scan() {
		return io.ErrUnexpectedEOF
	}
	return context.Cause(ctx)
}

func (s *server) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format+"\n", args...) // if nobody listens, the input ends too
}
