package quorate_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

var errDenied = errors.New("permission denied")

// A refusingDriver refuses every step, and counts the tries.
type refusingDriver struct {
	quorate.Driver
	tries *int
}

func (d refusingDriver) Apply(context.Context, membership.Step, quorate.View) error {
	*d.tries++
	return quorate.Refused(errDenied)
}

// paced steps whenever the last result says to, for so long.
func (r *rig) paced(g membership.Goal, d time.Duration, check func(quorate.Result)) {
	r.Helper()
	for end := r.Now().Add(d); r.Now().Before(end); {
		result := r.step(g)
		check(result)
		r.Advance(result.Decision.RetryAfter)
	}
}

func TestAStepThatIsAlwaysRefusedBacksOffAndEndsBlocked(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	allowed := r.config.Driver
	tries := new(int)
	r.config.Driver = refusingDriver{allowed, tries}
	g.Members = voters(4)
	notBlocked := func(result quorate.Result) {
		if result.Decision.Verdict == membership.Blocked {
			t.Fatalf("too soon: %+v", result.Decision)
		}
	}
	for _, most := range []int{10, 2, 2} {
		*tries = 0
		if r.paced(g, 5*time.Second, notBlocked); *tries == 0 && most == 10 || *tries > most {
			t.Fatalf("%d tries in 5 s, want at most %d", *tries, most)
		}
	}
	r.paced(g, 29*time.Minute, notBlocked)
	r.paced(g, 2*time.Minute, func(quorate.Result) {})
	r.paced(g, 2*time.Hour, func(result quorate.Result) {
		r.says(result, membership.Blocked, membership.ReasonStepRefused, "add m-3", "permission denied")
	})
	r.config.Driver = allowed
	r.reach(g)
}

func TestADeleteThatNeverLandsEndsBlocked(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3), SelfStarting: true, OpaqueDisks: true})
	r.Linger("m-1")
	r.Kill("m-1")
	r.paced(g, 40*time.Minute, func(quorate.Result) {})
	r.paced(g, 3*time.Hour, func(result quorate.Result) {
		r.says(result, membership.Blocked, membership.ReasonStepPending, "delete m-1", "host")
	})
	r.Heal()
	r.reach(g)
}

func TestStallAfterIsOffIfNegativeAndSparesHolds(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	held := g
	held.Revision, held.Holds = "v2", []membership.Hold{{Reason: "a backup"}}
	r.says(r.during(held, 2*time.Hour), membership.Wait, membership.ReasonPaused)
	r.config.Policy = membership.Policy{StallAfter: -1}
	r.Crash("m-1")
	r.says(r.during(g, 2*time.Hour), membership.Wait, membership.ReasonMemberNotUp)
}

func TestAWaitWithADeadlineOfItsOwnIsNotBlockedBeforeIt(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	r.config.Policy.ReplaceAfter = 2 * time.Hour
	r.Kill("m-1")
	r.paced(g, 2*time.Hour+time.Minute, func(result quorate.Result) {
		if result.Decision.Verdict == membership.Blocked {
			t.Fatalf("%+v", result.Decision)
		}
	})
	r.reach(g)
}

func TestALongDrainWarnsAndIsNotBlocked(t *testing.T) {
	r, g := healing(t, fake.Config{Engine: fake.Zen2, Members: withData(voters(3), 2)})
	r.config.Driver = driverFunc{Driver: r.config.Driver, observe: func(v quorate.View) (quorate.View, error) {
		for i := range v.Nodes {
			if m := &v.Nodes[i].Member; m.Drain == membership.Drained {
				m.Drain = membership.Draining
			}
		}
		return v, nil
	}}
	g.Members = withData(voters(3), 1)
	result := r.during(g, time.Hour)
	if r.says(result, membership.Wait, membership.ReasonDraining, "d-1"); !warned(result, membership.WarnLongDrain) {
		t.Errorf("the warnings are %+v", result.Warnings)
	}
}

func TestAHostThatCannotBeObservedEndsBlocked(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	r.Intercept(func(call fake.Call) fake.Fate {
		if call.To == fake.ToHost {
			return fake.Drop
		}
		return fake.Deliver
	})
	r.says(r.during(g, 31*time.Minute), membership.Blocked, quorate.ReasonHostUnreachable, fake.ErrHang.Error())
	r.Intercept(nil)
	r.says(r.step(g), membership.Done, membership.ReasonGoalReached)
}

// A saboteur fails one call of the Host, the Driver or the Store, counting from the first.
type saboteur struct {
	left   int
	failed bool
}

var errSabotage = errors.New("sabotage")

func (s *saboteur) next() error {
	if s.left--; s.left == -1 {
		s.failed = true
		return errSabotage
	}
	return nil
}

type sabotagedHost struct {
	quorate.Host
	*saboteur
}

func (h sabotagedHost) Observe(ctx context.Context) ([]quorate.Instance, error) {
	if err := h.next(); err != nil {
		return nil, err
	}
	return h.Host.Observe(ctx)
}

func (h sabotagedHost) Apply(ctx context.Context, step membership.Step) error {
	if err := h.next(); err != nil {
		return err
	}
	return h.Host.Apply(ctx, step)
}

type sabotagedDriver struct {
	quorate.Driver
	*saboteur
}

func (d sabotagedDriver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	if err := d.next(); err != nil {
		return quorate.View{}, err
	}
	return d.Driver.Observe(ctx, q)
}

func (d sabotagedDriver) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	if err := d.next(); err != nil {
		return err
	}
	return d.Driver.Apply(ctx, step, v)
}

type sabotagedStore struct {
	statemachine.Store
	*saboteur
}

func (s sabotagedStore) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	if err := s.next(); err != nil {
		return nil, "", err
	}
	return s.Store.Load(ctx, key)
}

func (s sabotagedStore) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	if err := s.next(); err != nil {
		return "", err
	}
	return s.Store.CompareAndSwap(ctx, key, old, value)
}

// Each call of a founding, a roll and a shrink fails in turn. etcd refuses some of those steps by itself.
func TestNoErrorIsDroppedOnItsWayToTheResult(t *testing.T) {
	t.Parallel()
	goals := []membership.Goal{{Members: voters(2), Revision: "v1"}, {Members: voters(3), Revision: "v2"}, {Members: voters(2), Revision: "v2"}}
	for call, reached := 0, true; reached; call++ {
		r, s := rigOf(t, fake.Config{}), &saboteur{left: call}
		r.config.Host, r.config.Driver = sabotagedHost{r.config.Host, s}, sabotagedDriver{r.config.Driver, s}
		r.config.Store = sabotagedStore{r.config.Store, s}
		for _, g := range goals {
			for done := false; !done && !s.failed; r.Advance(2 * time.Second) {
				onHost, _ := r.Host().Observe(t.Context())
				result, err := r.reconciler().Step(t.Context(), g)
				nobodyCouldAnswer := len(onHost) == 0 && result.Outcome == quorate.OutcomeApplied
				if s.failed && !nobodyCouldAnswer && !errors.Is(errors.Join(err, result.Cause), errSabotage) {
					t.Errorf("the error of call %d is lost: %+v, %v", call, result.Decision, err)
				}
				done = result.Decision.Verdict == membership.Done
			}
		}
		reached = s.failed
	}
}
