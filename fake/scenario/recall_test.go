package scenario_test

import (
	"context"
	"iter"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/internal/recalltest"
	"github.com/quorate-go/quorate/membership"
)

// A runner gives a Reconciler's Run one Step a turn, so that faults and other controllers come between its steps.
type runner struct {
	config quorate.Config
	goal   membership.Goal
	next   func() (membership.Verdict, error, bool)
	stop   func()
}

func (r *runner) turn(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
	if r.next == nil || !reflect.DeepEqual(goal, r.goal) {
		r.stop()
		r.goal = goal
		r.next, r.stop = iter.Pull2(r.run(ctx, goal))
	}
	verdict, err, _ := r.next()
	return verdict, err
}

func (r *runner) run(ctx context.Context, goal membership.Goal) iter.Seq2[membership.Verdict, error] {
	return func(yield func(membership.Verdict, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		endTurn := func(verdict membership.Verdict, err error) {
			if ctx.Err() == nil && !yield(verdict, err) {
				cancel()
			}
		}
		config := r.config
		config.OnResult = func(result quorate.Result) { endTurn(result.Decision.Verdict, nil) }
		reconciler, err := quorate.New(config)
		if err != nil {
			panic(err)
		}
		for ctx.Err() == nil {
			if _, err := reconciler.Run(ctx, goal); err != nil {
				endTurn("", err)
			}
		}
	}
}

// The fake judges each step by the truth at the start of its turn, so it allows no step that recalled health has made unsafe.
func TestRunWithRecalledHealth(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var recalled int
		var runners []*runner
		stopAll := func() {
			for _, r := range runners {
				r.stop()
			}
			runners = nil
		}
		defer stopAll()
		var current *fake.Cluster
		start := func(c *fake.Cluster) scenario.Controller {
			if c != current {
				stopAll()
				current = c
			}
			r := &runner{config: configWithDriver(c, policy()), stop: func() {}}
			r.config.Driver = recalltest.Counter{Driver: r.config.Driver.(*etcd.Driver), Count: &recalled}
			runners = append(runners, r)
			return r.turn
		}
		scenario.Check(t, start, scenario.Options{Strict: true, Scenarios: budget(100), Without: []scenario.Kind{scenario.Expire},
			Adjust: func(s *scenario.Scenario) { s.Pace = 30 * time.Millisecond }})
		if t.Logf("%d views were recalled", recalled); recalled == 0 {
			t.Error("the search never reached a recalled view")
		}
	})
}
