package quorate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// Config is what a [Reconciler] is made from. Host, Driver, Store, Key and Owner are required.
type Config struct {
	Host   Host
	Driver Driver

	// Store keeps the record, under Key. It must not live in the cluster that the Reconciler manages, unless SelfHosted is set.
	Store statemachine.Store
	Key   string
	// Owner is whose record it is: the UID of your resource. One that is deleted and created again is another owner.
	Owner string
	// SelfHosted says that the Store needs the cluster's quorum. While it cannot be reached, Step still observes, and says what is
	// wrong; it starts members that have no working process, and takes no other step. PlanRecovery works then too. Every gate needs
	// a Gate.Mark, and a [statemachine.Moving] store lets the cluster be founded. Goal.Asleep and Goal.Recover are not supported.
	SelfHosted bool

	// Policy says how cautious to be. Its Engine is the driver's, unless you set it.
	Policy membership.Policy
	// Vouched lists disks, by their Disk.ID, that a person has sworn are empty though the host cannot tell.
	Vouched []string
	// Ended lists processes, by their Instance.Process, that a person has sworn have ended though the host cannot tell. Only
	// a recovery goes by it.
	Ended []string
	// Timeout bounds each observation, and each step from the moment before it is stored. Zero means 30 seconds.
	Timeout time.Duration

	// Logger gets each step at Info, and each verdict when it changes. Nil means no logging.
	Logger *slog.Logger
	// OnResult, if set, is called with the result of each Step that has one. It is the place for metrics and events.
	OnResult func(Result)

	// Now and NewToken replace the clock and the source of random founding tokens, for tests.
	Now      func() time.Time
	NewToken func() string
}

// A Reconciler brings one cluster to a goal, one step at a time. It keeps nothing in memory that matters, starts no
// goroutine, and is cheap to make. Any number may run at once, in one process or several, on the same record.
// Make one with [New].
type Reconciler struct {
	config Config
	ledger ledger
	last   atomic.Pointer[snapshot]
	// unstored is the record as it would be, had the Store been in reach since last was read.
	unstored atomic.Pointer[snapshot]
	applied  atomic.Pointer[appliedStep]
	logged   atomic.Pointer[membership.Reason]
}

// New returns a Reconciler, or an error that names what is wrong with the config.
func New(c Config) (*Reconciler, error) {
	l := ledger{store: c.Store, key: c.Key, owner: c.Owner}
	switch {
	case c.Host == nil:
		return nil, errors.New("quorate: Host is nil")
	case c.Driver == nil:
		return nil, errors.New("quorate: Driver is nil")
	case c.Timeout < 0:
		return nil, errors.New("quorate: Timeout is negative")
	}
	if err := errors.Join(l.validate(), c.Policy.Validate()); err != nil {
		return nil, err
	}
	if c.Timeout == 0 {
		c.Timeout = 30 * time.Second
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.NewToken == nil {
		c.NewToken = rand.Text
	}
	c.Vouched, c.Ended = slices.Clone(c.Vouched), slices.Clone(c.Ended)
	return &Reconciler{config: c, ledger: l}, nil
}

// ErrStaleGoal is wrapped by the error for a goal whose generation is lower than one already seen.
var ErrStaleGoal = errors.New("the goal is older than one already seen")

// Step reads the record, observes, decides, and takes at most one step, which it stores before it applies it.
//
// An error of the Host or the Driver is a Result, with that Cause. An error of Step's own means that no step was sent:
//
//   - the goal, the rule set, or what the Host or the Driver reported is malformed ([*membership.InputError]);
//   - the goal is old ([ErrStaleGoal]), or the record is another's ([ErrOtherOwner]);
//   - the record is unreadable ([statemachine.ErrDamaged], [statemachine.ErrNewerFormat]) or too large
//     ([statemachine.ErrTooLarge]);
//   - the context has ended, or the Store has failed. A write that failed may have landed, and then the next Step finds
//     its step pending.
//
// A goal that would outgrow the record is refused before any step toward it, with an error that is both of the first and
// the third kind. The record has 500,000 bytes for the members of the goal and those that are to leave. Each takes 330, and
// its revision, and three times its name: there is room for 1,000 with names of 40 bytes, or 450 with names of 253.
func (r *Reconciler) Step(ctx context.Context, goal membership.Goal) (Result, error) {
	return r.stepAlong(ctx, goal, new(trail))
}

// stepAlong is a Step that may recall what the last one on the trail has seen.
func (r *Reconciler) stepAlong(ctx context.Context, goal membership.Goal, trail *trail) (Result, error) {
	var result Result
	switch stored, err := r.read(ctx, &goal); {
	case r.doesWithout(ctx, err):
		if result, err = r.stepWithoutStore(ctx, goal, err); err != nil {
			return Result{}, err
		}
	case err != nil:
		return Result{}, err
	default:
		if result, err = r.step(ctx, goal, stored, trail); err != nil {
			if result, err = r.asWait(ctx, goal, stored, result, err); err != nil {
				return Result{}, err
			}
		}
	}
	r.log(ctx, &result)
	if r.config.OnResult != nil {
		r.config.OnResult(result)
	}
	return result, nil
}

// read checks the goal, and reads the record.
func (r *Reconciler) read(ctx context.Context, goal *membership.Goal) (*snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := goal.Validate(r.policy().Engine); err != nil {
		return nil, err
	}
	if len(goal.Members) > MaxMembers {
		return nil, &membership.InputError{Field: "goal.members",
			Problem: fmt.Sprintf("has %d entries, and a Reconciler's record has room for %d", len(goal.Members), MaxMembers)}
	}
	snap, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	if goal.Generation < snap.Generation {
		return nil, fmt.Errorf("%w: generation %d, after %d", ErrStaleGoal, goal.Generation, snap.Generation)
	}
	return snap, nil
}

func (r *Reconciler) policy() membership.Policy {
	p := r.config.Policy
	if p.Engine.Name == "" {
		p.Engine = r.config.Driver.Engine()
	}
	return p
}

// Run calls Step until the verdict is Done or Blocked, and returns that result. If the context ends or Step fails, it
// returns the last result with the error; it is safe to call again.
//
// Between two it pauses for the decision's RetryAfter, but goes on at once after a step, and gives a learner 20 ms to start. With a
// Driver that is a [Recaller] it probes less than Step would.
func (r *Reconciler) Run(ctx context.Context, goal membership.Goal) (Result, error) {
	var last Result
	var trail trail
	for {
		result, err := r.stepAlong(ctx, goal, &trail)
		if err != nil {
			return last, err
		}
		if last = result; last.Decision.Verdict == membership.Done || last.Decision.Verdict == membership.Blocked {
			return last, nil
		}
		pause := pauseAfter(&last)
		if pause == 0 && ctx.Err() == nil {
			continue
		}
		if err := sleep(ctx, pause); err != nil {
			return last, fmt.Errorf("%w; the last verdict was %s: %s", err, last.Decision.Reason, last.Decision.Message)
		}
	}
}

// learnerHeadStart is less than a server needs to start and catch up. An observation in that time would only compete with it.
const learnerHeadStart = 20 * time.Millisecond

// pauseAfter returns how long Run waits for its next Step.
func pauseAfter(last *Result) time.Duration {
	d := &last.Decision
	isTheLearner := func(m membership.Member) bool { return m.ID == d.Step.ID && m.Role == membership.Learner }
	switch {
	case last.Outcome != OutcomeApplied || d.RetryAfter > time.Millisecond:
		return d.RetryAfter
	case d.Step.Op == membership.OpStart && slices.ContainsFunc(last.Cluster.Members, isTheLearner):
		return learnerHeadStart
	default:
		return 0 // the planner paces a step that is sent again
	}
}

// Forget deletes the record, if it is this owner's. Call it when the owner is deleted. Any disks that are left will be
// adopted by the next owner; if none are, it founds a new cluster.
func (r *Reconciler) Forget(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		snap, err := r.ledger.load(ctx, nil)
		if err != nil || snap.version == "" {
			return err
		}
		err = r.config.Store.Delete(ctx, r.config.Key, snap.version)
		if !errors.Is(err, statemachine.ErrConflict) || attempt == mostConflicts {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
