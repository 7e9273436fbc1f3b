package scenario

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// A Controller takes one turn: it observes the cluster, and acts toward the goal, which it must not change. It may
// return a verdict, which is then checked too, or "". An error is no failure, since calls are made to fail.
type Controller func(ctx context.Context, goal membership.Goal) (membership.Verdict, error)

// A Factory starts a controller, with nothing in its memory. It is called again after a crash, and for a second
// controller. What must outlive one belongs in the cluster's Store.
type Factory func(c *fake.Cluster) Controller

// Reconciler returns the factory of a [quorate.Reconciler]. To pass, its policy needs a ReplaceAfter. It panics if the
// policy is malformed, which [Run] reports as an error.
func Reconciler(policy membership.Policy) Factory {
	return func(c *fake.Cluster) Controller {
		config := c.ReconcilerConfig()
		config.Policy = policy
		c.NotePolicy(policy)
		r, err := quorate.New(config)
		if err != nil {
			panic(err)
		}
		var last membership.Reason
		return func(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
			result, err := r.Step(ctx, goal)
			d := &result.Decision
			if err == nil && d.Verdict != membership.Act && d.Reason != last {
				c.Log("  " + string(d.Verdict) + ": " + d.Message)
			}
			last = d.Reason
			return d.Verdict, err
		}
	}
}

// Run plays one scenario. It returns nil, or a [*fake.Violation], or an error for a controller that panics or a
// scenario that is malformed. If log is not nil, it gets the timeline.
func Run(s Scenario, start Factory, log func(line string)) error {
	return play(s, start, log, &Stats{})
}

const (
	moment    = 10 * time.Millisecond
	firstIdle = 2 * time.Second
	lastIdle  = 100 * time.Second // below the two minutes after which membership.Track stops counting
)

// A run is one scenario being played.
type run struct {
	Scenario
	cluster *fake.Cluster
	stats   *Stats
	log     bool

	goal      membership.Goal
	revisions int
	bad       bool // the goal's revision cannot run
	moves     int
	scheme    string // of the slots' addresses, once they have any

	start   Factory
	rivals  []*rival
	current *rival
	traps   []*trap
	recent  [4]fake.Call // the last changes that were asked for
	acted   bool         // this turn has asked for a change
	novel   bool         // for one that is not among those
	hurried bool
	idle    time.Duration
	wake    time.Time // no wait goes past this moment
	wrote   bool

	verdict membership.Verdict
	err     error // of the last turn
	invalid error
}

// A rival is one of the controllers.
type rival struct {
	turn          Controller
	busy, crashed bool
}

func play(s Scenario, start Factory, log func(string), stats *Stats) (err error) {
	if start == nil {
		return errors.New("scenario: the Factory is nil")
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	r := &run{Scenario: s, start: start, stats: stats, log: log != nil}
	r.Spares = min(max(s.Spares, 0), mostMembers)
	r.goal = membership.Goal{Revision: r.newRevision(), Ordered: s.SelfStarting, Generation: 1}
	r.resize(voterPool, max(s.Voters, 1))
	r.resize(otherPool, s.Others)
	config := fake.Config{Engine: s.Engine, Seed: s.Seed, Revision: r.goal.Revision, Log: log, Strict: s.Strict, SelfHosted: s.SelfHosted,
		SelfStarting: s.SelfStarting, OpaqueDisks: s.OpaqueDisks, EphemeralDisks: s.EphemeralDisks, AllowDowntime: s.AllowDowntime}
	if s.Founded {
		config.Members = r.goal.Members
		if n := r.goal.Voters; n > 0 {
			config.Members = slices.Delete(slices.Clone(config.Members), n, n+r.Spares)
		}
	}
	if r.otherRole() == membership.Learner {
		config.MaxLearners = r.mostLearners() + 1
	}
	r.cluster = fake.New(config)
	r.cluster.Intercept(r.intercept)
	r.announce()
	if s.Founded && !s.Unseen {
		r.turns(1)
	}
	for len(r.Events) > 0 && r.sound() {
		r.nextEvent()
	}
	return r.finish()
}

func (r *run) sound() bool { return r.cluster.Err() == nil && r.invalid == nil }

func (r *run) turns(n int) {
	for ; n > 0 && r.sound(); n-- {
		r.turn()
	}
}

// turn gives a turn to the controller that has waited longest, and then lets a client write and time pass.
func (r *run) turn() {
	at := slices.IndexFunc(r.rivals, func(v *rival) bool { return !v.busy })
	if at < 0 {
		at, r.rivals = len(r.rivals), append(r.rivals, &rival{})
	}
	v, outer := r.rivals[at], r.current
	r.rivals = append(slices.Delete(r.rivals, at, at+1), v)
	r.current, v.busy, r.acted, r.novel = v, true, false, false
	if v.turn == nil || v.crashed {
		v.crashed = false
		v.turn = r.start(r.cluster)
	}
	before := r.err
	r.cluster.NoteGoal(r.goal)
	r.cluster.Turn(func() { r.verdict, r.err = v.turn(context.Background(), r.goal) })
	r.current, v.busy = outer, false
	r.stats.Turns++
	if r.log && r.err != nil && (before == nil || before.Error() != r.err.Error()) {
		r.cluster.Log("  the turn fails: " + r.err.Error())
	}
	// A long log is what lets etcd take a learner that has just died for one that has caught up.
	if r.wrote {
		r.cluster.Write(1)
	} else {
		r.wrote = r.cluster.Write(1000)
	}
	r.hurried = r.acted && !r.novel && !r.hurried
	switch {
	case r.novel:
		r.idle = 0
		r.cluster.Advance(r.Pace)
	case r.hurried:
		// A controller that repeats a step may have another to take while that one rests.
		r.cluster.Advance(moment)
	default:
		r.idle = min(max(4*r.idle, firstIdle), lastIdle)
		if left := r.wake.Sub(r.cluster.Now()); left > 0 {
			r.idle = min(r.idle, left)
		}
		r.cluster.Advance(r.idle)
	}
}
