package etcd

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// Each pair of goals is one where the two first steps are safe alone, and together leave no quorum or no spare.
func TestTwoControllersWithOnePaused(t *testing.T) {
	t.Parallel()
	update, shrink := goal("a", "b", "c"), goal("a", "c")
	update.Members[2].Revision, shrink.Revision = "v2", ""
	for name, test := range map[string]struct {
		first, second membership.Goal
		paused        string
		then          []string
	}{
		"a restart against a removal": {update, shrink, "restart c", []string{"restart c", "remove b"}},
		"two removals":                {goal("a", "b"), shrink, "remove c", []string{"remove c", "promote c", "remove b"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := found(t, "a", "b", "c")
			c.lead("a")
			time.Sleep(5 * time.Second) // until then etcd refuses any removal by itself
			keepsQuorum := func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
				if step.Op == membership.OpRestart && c.margin() < 1 {
					t.Errorf("%s with the voters %v", step, c.voters())
				}
				err := apply(ctx)
				if margin := c.margin(); margin < 0 {
					t.Errorf("the margin is %d after %s", margin, step)
				}
				return err
			}

			stored, resume := make(chan struct{}), make(chan struct{})
			var first sync.WaitGroup
			wake := sync.OnceFunc(func() { close(resume); first.Wait() })
			defer wake()
			r := c.reconciler(interpose(func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
				if step.String() != test.paused {
					return apply(ctx)
				}
				close(stored)
				<-resume
				late, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute) // the call is on the wire: no deadline stops it
				defer cancel()
				return apply(late)
			}))
			first.Go(func() {
				for t.Context().Err() == nil {
					select {
					case <-resume:
						return
					case <-time.After(20 * time.Millisecond):
						_, _ = r.Step(t.Context(), test.first)
					}
				}
			})
			select {
			case <-stored:
			case <-time.After(patience):
				t.Fatalf("the first controller never came to %s", test.paused)
			}

			c.reach(test.second, interpose(keepsQuorum))
			c.tookInOrder(test.then...)
			id, process := c.id("c"), c.process("c")
			wake()
			if c.id("c") != id || c.process("c") != process || c.margin() < 0 {
				t.Errorf("the late step hit c's successor, or cost quorum")
			}
			c.writesGoOn()
			c.reach(test.second)
		})
	}
}

func (c *cluster) process(name string) string {
	list, err := c.host.Observe(context.Background())
	c.must(err)
	for _, inst := range list {
		if inst.Name == name {
			return inst.Process
		}
	}
	return ""
}

var errKilled = errors.New("killed")

// dyingStore is the store of a process that dies at a chosen point, after which nothing that it does has any effect.
type dyingStore struct {
	statemachine.Store
	dead *bool
}

func (s dyingStore) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	if *s.dead {
		return "", errKilled
	}
	return s.Store.CompareAndSwap(ctx, key, old, value)
}

// Every step of a replacement is stored by one Reconciler, which dies; applied by a second, which dies; and seen done
// by a third. One that dies before it stores has done nothing.
func TestTwoControllersKilledAtEveryPointOfAReplacement(t *testing.T) {
	t.Parallel()
	c := found(t, "a", "b", "c")
	c.lead("c")
	g := goal("a", "b", "c")
	g.Replace = []string{c.id("c")}
	deaths := map[membership.Op]int{}
	c.eventually("the replacement is done", func() bool {
		dead := false
		r := c.reconciler(
			func(config *quorate.Config) { config.Store = dyingStore{config.Store, &dead} },
			interpose(func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
				if deaths[step.Op]++; deaths[step.Op] > 1 {
					_ = apply(ctx)
				}
				dead = true
				return errKilled
			}))
		result, err := r.Step(t.Context(), g)
		c.must(err)
		time.Sleep(100 * time.Millisecond)
		return result.Decision.Verdict == membership.Done
	})
	for _, op := range []membership.Op{"transfer", "remove", "delete", "add", "start", "promote"} {
		if deaths[op] < 2 {
			t.Errorf("%d controllers died at %s, want one before it and one after", deaths[op], op)
		}
	}
	c.reach(g)
	if c.id("c") == g.Replace[0] {
		t.Error("c was not replaced")
	}
}
