package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// A Rig is a host with nothing on it, and the means to hurt it. Config and Crash are required. Each check needs its own, and
// leaves the members for you to clean up.
type Rig struct {
	// Config is that of a Reconciler, with a Store that the host's gates use too.
	Config quorate.Config
	// Crash ends the process of that name behind the host's back, and keeps it from coming up again. Nothing is asked of that
	// name afterwards.
	Crash func(name string) error

	// Goal returns the goal for two voters or three, of which the last is the one that goes. By default they are m-0, m-1 and m-2.
	Goal func(voters int) membership.Goal
	// Revisions are two that the host can run, v1 and v2 by default. The goals get the first.
	Revisions [2]string

	// BreakHost, if set, makes the host unable to see some or all of what it runs, until mend is called. Without it, partial
	// lists and caches go unchecked.
	BreakHost func() (mend func())
	// LoseReply, if set, makes the next change that the Host or the Driver sends take effect and get no answer. Without it, a
	// false refusal is caught only if one happens by itself.
	LoseReply func()

	// Sleep replaces [time.Sleep], for a virtual clock.
	Sleep func(time.Duration)
	// Patience bounds each wait, and is two minutes by default.
	Patience time.Duration
}

// A rule is one sentence of a contract.
type rule string

func (r rule) broken(seen string) error { return fmt.Errorf("broke %q: %s", string(r), seen) }

// A trial is a rig in use. It keeps its first failure, and then does no more.
type trial struct {
	Rig
	ctx        context.Context
	reconciler *quorate.Reconciler
	query      quorate.Query // the Reconciler's last
	// quiet is how long to watch for something that must not happen.
	quiet time.Duration
	err   error
}

const poll = 50 * time.Millisecond

func newTrial(ctx context.Context, rig Rig) (*trial, error) {
	if rig.Crash == nil {
		return nil, errors.New("the Rig needs Crash")
	}
	if _, err := quorate.New(rig.Config); err != nil {
		return nil, err
	}
	if rig.Goal == nil {
		rig.Goal = func(n int) membership.Goal { return membership.Goal{Members: membership.Ordinals("m", n)} }
	}
	if rig.Sleep == nil {
		rig.Sleep = time.Sleep
	}
	rig.Revisions, rig.Patience = cmp.Or(rig.Revisions, [2]string{"v1", "v2"}), cmp.Or(rig.Patience, 2*time.Minute)
	t := &trial{Rig: rig, ctx: ctx, quiet: 500 * time.Millisecond}
	if t.victim().Name == "" {
		return nil, errors.New("the Rig's Goal for three voters must have one that its goal for two lacks")
	}
	return t, nil
}

// run makes the Reconciler on the spies, and then goes through the stages.
func (t *trial) run(host quorate.Host, driver quorate.Driver, stages ...func()) error {
	config := t.Config
	config.Host, config.Driver = host, querySpy{driver, &t.query}
	t.reconciler, t.err = quorate.New(config)
	for _, stage := range stages {
		if t.err == nil {
			stage()
		}
	}
	return t.err
}

type querySpy struct {
	quorate.Driver
	last *quorate.Query
}

func (s querySpy) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	*s.last = q
	return s.Driver.Observe(ctx, q)
}

func (t *trial) fail(err error) { t.err = cmp.Or(t.err, err) }

func (t *trial) expect(holds bool, r rule, seen string) {
	if !holds {
		t.fail(r.broken(seen))
	}
}

func (t *trial) goal(voters int) membership.Goal {
	g := t.Goal(voters)
	g.Revision = t.Revisions[0]
	return g
}

// victim returns the voter that a goal of two lacks.
func (t *trial) victim() membership.Slot {
	smaller := t.Goal(2).Members
	for _, s := range t.Goal(3).Members {
		if !slices.Contains(smaller, s) {
			return s
		}
	}
	return membership.Slot{}
}

// await reports whether the condition came to hold within the limit.
func (t *trial) await(limit time.Duration, holds func() bool) bool {
	began := t.now()
	for slept := time.Duration(0); ; slept += poll {
		t.fail(t.ctx.Err())
		took := max(slept, t.now().Sub(began))
		if t.err == nil && holds() {
			return true
		}
		if t.err != nil || took >= limit {
			return false
		}
		t.Sleep(poll)
	}
}

func (t *trial) now() time.Time {
	if t.Config.Now != nil {
		return t.Config.Now()
	}
	return time.Now()
}

func (t *trial) soon(holds func() bool) bool {
	return t.await(t.Patience, holds)
}

// never reports whether nothing of the kind happens while the trial watches.
func (t *trial) never(happens func() bool) bool {
	return !t.await(t.quiet, happens)
}

func (t *trial) reach(voters int) {
	var last quorate.Result
	done := t.soon(func() bool {
		var err error
		last, err = t.reconciler.Step(t.ctx, t.goal(voters))
		t.fail(err)
		return last.Decision.Verdict == membership.Done
	})
	if !done {
		t.fail(errors.Join(fmt.Errorf("a goal of %d voters was not reached: %s", voters, last.Decision.Message), last.Cause))
		if t.err != nil && last.Phase == bootstrap.Claimed {
			t.err = fmt.Errorf("%w; do the gates have the Store, Key and Owner of the Config?", t.err)
		}
	}
}

func (t *trial) reaching(voters int) func() { return func() { t.reach(voters) } }

func (t *trial) view() (quorate.View, error) {
	ctx, cancel := t.call()
	defer cancel()
	return t.Config.Driver.Observe(ctx, t.query)
}

// call bounds one call, as a Reconciler does.
func (t *trial) call() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.ctx, cmp.Or(t.Config.Timeout, 30*time.Second))
}

func (t *trial) isUp(name string) bool {
	v, _ := t.view() // without an answer it is not
	return slices.ContainsFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.Name == name && n.Member.Health == membership.Up })
}

func (t *trial) crash(name string) {
	if err := t.Crash(name); err != nil {
		t.fail(fmt.Errorf("crashing %s: %w", name, err))
	}
}

func isRefusal(err error) bool { return errors.As(err, new(*quorate.RefusedError)) }
