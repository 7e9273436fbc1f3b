package stores

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
)

const (
	contenders    = 64
	leaseDuration = time.Minute
	seed          = 1
)

type (
	machine = statemachine.Machine[lifecycle.State, lifecycle.Event]
	handle  = statemachine.Handle[lifecycle.State, lifecycle.Event]
)

// A resource is one key, with a clock that moves only when an owner is killed. So
// a live owner keeps its lease, unless the recoverers' clocks are skewed.
type resource struct {
	key     string
	skewed  bool
	elapsed atomic.Int64
	working atomic.Int32

	mu      sync.Mutex
	history []porcupine.Operation
}

type clock struct {
	*resource
	skew time.Duration
}

func (c clock) Now() time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(c.elapsed.Load()) + c.skew)
}

func (clock) After(time.Duration) <-chan time.Time { return nil }

func (r *resource) outliveLease() { r.elapsed.Add(int64(leaseDuration)) }

// In this table an operation can begin in every state that has none in progress.
func contendedTable(t *testing.T) *statemachine.Table[lifecycle.State, lifecycle.Event] {
	t.Helper()
	from := []lifecycle.State{lifecycle.Running, lifecycle.Alert}
	table, err := statemachine.NewTable(statemachine.Spec[lifecycle.State, lifecycle.Event]{
		Initial: lifecycle.Running,
		Operations: []statemachine.Operation[lifecycle.State, lifecycle.Event]{
			{Event: lifecycle.Scale, From: from, During: lifecycle.Scaling, Done: lifecycle.Running, Failed: lifecycle.Alert},
			{Event: lifecycle.Upgrade, From: from, During: lifecycle.Upgrading, Done: lifecycle.Running, Failed: lifecycle.Alert, MaxResumes: 1},
		},
	})
	check(t, err)
	return table
}

type contender struct {
	t      *testing.T
	name   string
	table  *statemachine.Table[lifecycle.State, lifecycle.Event]
	link   *faultyLink
	ticks  *atomic.Int64 // orders the calls of all contenders
	counts map[string]int
}

func (c *contender) machine(r *resource, skew time.Duration) *machine {
	m, err := statemachine.New(c.table, c.link, statemachine.Config{Owner: c.name, LeaseDuration: leaseDuration, Clock: clock{r, skew}})
	if err != nil {
		panic(err)
	}
	return m
}

// call holds what the Machine said against what landed, and records the outcome.
func (c *contender) call(r *resource, f func() error) error {
	c.link.reset()
	op := porcupine.Operation{Call: c.ticks.Add(1)}
	err := f()
	op.Return = c.ticks.Add(1)

	var busy *statemachine.BusyError
	landed, unknown, lost := len(c.link.landed), errors.Is(err, statemachine.ErrUnknownOutcome), errors.Is(err, statemachine.ErrLeaseLost)
	switch {
	case landed == 1:
		written := c.link.landed[0]
		e := written.History[len(written.History)-1]
		// Only a skewed recoverer can take a lease before its winner has read back.
		if err != nil && !unknown && (!lost || !r.skewed || written.Lease.IsZero()) {
			c.t.Errorf("%s on %s: %+v landed, but the call said: %v", c.name, r.key, e, err)
		}
		op.Output = outcome{e.Action, e.Token}
		c.counts[string(e.Action)]++
	case landed > 1 || err == nil:
		c.t.Errorf("%s on %s: %d writes landed, and the call said: %v", c.name, r.key, landed, err)
	case errors.As(err, &busy):
		op.Output = outcome{sawBusy, busy.Holder.Token}
		c.counts[string(sawBusy)]++
	case !unknown && !lost && !errors.Is(err, statemachine.ErrNotOrphan):
		c.t.Errorf("%s on %s: %v", c.name, r.key, err)
	}
	if unknown {
		c.counts["unknown"]++
		if landed == 1 && !c.link.landed[0].Lease.IsZero() {
			r.outliveLease() // it won a lease, and will never know
		}
	}
	if op.Output != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.history = append(r.history, op)
	}
	return err
}

func (c *contender) attempt(r *resource) {
	m, event := c.machine(r, 0), []lifecycle.Event{lifecycle.Scale, lifecycle.Upgrade}[c.link.rng.IntN(2)]
	var h *handle
	err := c.call(r, func() (err error) {
		h, err = m.Begin(c.t.Context(), r.key, event)
		return err
	})
	var busy *statemachine.BusyError
	if errors.As(err, &busy) {
		if now := (clock{r, 0}).Now(); !now.Before(busy.Holder.Expires) {
			h = c.recover(r, m)
		} else if r.skewed && c.link.rng.IntN(20) == 0 {
			h = c.recover(r, c.machine(r, leaseDuration))
		}
	}
	if h != nil {
		c.work(r, h)
	}
}

func (c *contender) recover(r *resource, m *machine) (h *handle) {
	_ = c.call(r, func() error {
		recovered, err := m.Recover(c.t.Context(), []string{r.key}, statemachine.RecoverOptions{})
		if err == nil && len(recovered) == 0 {
			return statemachine.ErrNotOrphan
		}
		if err == nil {
			h = recovered[0].Handle
		}
		return err
	})
	return h
}

func (c *contender) work(r *resource, h *handle) {
	ctx := c.t.Context()
	if r.working.Add(1) > 1 && !r.skewed {
		c.t.Errorf("%s has two holders; one is %+v", r.key, h.Lease())
	}
	c.link.reset()
	renewed := h.Renew(ctx)
	r.working.Add(-1)

	end := func() error { return h.Finish(ctx) }
	switch c.link.rng.IntN(10) {
	case 0, 1: // killed; or rather paused, since it comes back to commit
		r.outliveLease()
		c.counts["killed"]++
		if err := c.call(r, end); !errors.Is(err, statemachine.ErrLeaseLost) {
			c.t.Errorf("%s finished on %s after its lease %+v ran out: %v", c.name, r.key, h.Lease(), err)
		}
		return
	case 2:
		end = func() error { return h.Fail(ctx, errors.New("it broke")) }
	}
	ended := c.call(r, end)
	if errors.Is(ended, statemachine.ErrUnknownOutcome) && len(c.link.landed) == 0 {
		r.outliveLease()
	}
	if err := errors.Join(renewed, ended); errors.Is(err, statemachine.ErrLeaseLost) && !r.skewed {
		c.t.Errorf("%s lost a live lease: %v", c.name, err)
	}
}

func TestStoreContention(t *testing.T) {
	attempts := int64(10_000)
	if os.Getenv("QUORATE_LONG") == "1" {
		attempts *= 10
	}
	eachStore(t, func(t *testing.T, store statemachine.Store) {
		resources := []*resource{{key: "a"}, {key: "b"}, {key: "c"}, {key: "skewed", skewed: true}}
		table := contendedTable(t)
		var ticks, made atomic.Int64
		var wg sync.WaitGroup
		all := make([]*contender, contenders)
		for i := range all {
			c := &contender{
				t: t, name: fmt.Sprint("server-", i/2), // names need not be unique
				table: table, ticks: &ticks, counts: map[string]int{},
				link: &faultyLink{Store: store, rng: rand.New(rand.NewPCG(seed, uint64(i)))},
			}
			all[i] = c
			wg.Go(func() {
				for made.Add(1) <= attempts && !t.Failed() {
					c.attempt(resources[c.link.rng.IntN(len(resources))])
				}
			})
		}
		wg.Wait()

		counts := map[string]int{}
		for _, c := range all {
			check(t, c.link.broken)
			counts["faults"] += c.link.faults
			for what, n := range c.counts {
				counts[what] += n
			}
		}
		t.Logf("seed %d: %v", seed, counts)
		for _, what := range []string{"began", "busy", "finished", "killed", "orphaned", "faults"} {
			if counts[what] == 0 {
				t.Errorf("nothing counted as %q, so the run shows too little", what)
			}
		}
		for _, r := range resources {
			if result := linearizable(r.history); result != porcupine.Ok {
				t.Errorf("the %d calls on %s are not linearizable: %s", len(r.history), r.key, result)
			}
			checkNotStuck(t, table, store, r)
		}
	})
}

// checkNotStuck lets the leases run out, and sweeps once.
func checkNotStuck(t *testing.T, table *statemachine.Table[lifecycle.State, lifecycle.Event], store statemachine.Store, r *resource) {
	t.Helper()
	m, err := statemachine.New(table, store, statemachine.Config{Clock: clock{r, 2 * leaseDuration}})
	check(t, err)
	recovered, err := m.Recover(t.Context(), []string{r.key}, statemachine.RecoverOptions{})
	check(t, err)
	if len(recovered) == 1 && recovered[0].Handle != nil {
		check(t, recovered[0].Handle.Finish(t.Context()))
	}
	if _, err := m.Begin(t.Context(), r.key, lifecycle.Scale); err != nil {
		t.Errorf("stuck: %v", err)
	}
}
