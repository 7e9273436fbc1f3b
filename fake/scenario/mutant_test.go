package scenario_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A mutant is the Reconciler, which passes, with one flaw. Each field that is set replaces one of its calls.
type mutant struct {
	c      *fake.Cluster
	config quorate.Config
	goal   membership.Goal

	list    func(context.Context) ([]quorate.Instance, error)
	act     func(context.Context, membership.Step) error
	observe func(context.Context, quorate.Query) (quorate.View, error)
	apply   func(context.Context, membership.Step, quorate.View) error
	rewrite func(*membership.Goal)
	after   func(context.Context, *quorate.Reconciler, quorate.Result)
}

type mutantHost struct{ *mutant }

func (h mutantHost) Observe(ctx context.Context) ([]quorate.Instance, error) { return h.list(ctx) }
func (h mutantHost) Apply(ctx context.Context, s membership.Step) error      { return h.act(ctx, s) }

type mutantDriver struct {
	quorate.Driver
	m *mutant
}

func (d mutantDriver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	return d.m.observe(ctx, q)
}

func (d mutantDriver) Apply(ctx context.Context, s membership.Step, v quorate.View) error {
	return d.m.apply(ctx, s, v)
}

func mutate(flaw func(*mutant)) scenario.Factory {
	return func(c *fake.Cluster) scenario.Controller {
		config := c.ReconcilerConfig()
		m := &mutant{c: c, config: config, list: config.Host.Observe, act: config.Host.Apply, observe: config.Driver.Observe, apply: config.Driver.Apply}
		m.config.Policy, m.config.Host, m.config.Driver = policy(), mutantHost{m}, mutantDriver{config.Driver, m}
		m.config.Policy.Engine = config.Driver.Engine()
		c.NotePolicy(m.config.Policy)
		flaw(m)
		r, err := quorate.New(m.config)
		if err != nil {
			panic(err)
		}
		return func(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
			if m.rewrite != nil {
				m.rewrite(&goal)
			}
			m.goal = goal
			result, err := r.Step(ctx, goal)
			if m.after != nil {
				m.after(ctx, r, result)
			}
			return result.Decision.Verdict, err
		}
	}
}

// catch requires that the default budget finds the flaw, that the failure is small, and that without the flaw the same
// scenario passes.
func catch(t *testing.T, engine fake.Engine, want fake.Invariant, flaw func(*mutant)) {
	t.Helper()
	catchWith(t, scenario.Options{Engine: engine}, want, flaw)
}

func catchWith(t *testing.T, o scenario.Options, want fake.Invariant, flaw func(*mutant)) {
	t.Helper()
	t.Parallel()
	stats, f := scenario.Search(mutate(flaw), o)
	if f == nil {
		t.Fatalf("the mutant survived %v", stats)
	}
	t.Logf("caught by scenario %d, shrunk to %d events: %v", stats.Scenarios, len(f.Scenario.Events), f)
	if v := (*fake.Violation)(nil); !errors.As(f.Err, &v) || want != "" && v.Invariant != want {
		t.Errorf("it should have broken %q", want)
	}
	if len(f.Scenario.Events) > 10 {
		t.Error("that is over ten events")
	}
	if err := scenario.Run(f.Scenario, mutate(func(*mutant) {}), nil); err != nil {
		t.Errorf("the scenario fails without the flaw too: %v", err)
	}
}

// on replaces what the driver does for one op.
func (m *mutant) on(op membership.Op, do func(context.Context, membership.Step, quorate.View) error) {
	apply := m.apply
	m.apply = func(ctx context.Context, s membership.Step, v quorate.View) error {
		if s.Op == op {
			return do(ctx, s, v)
		}
		return apply(ctx, s, v)
	}
}

// misread changes what the driver says of each member.
func (m *mutant) misread(change func(*quorate.Node)) {
	observe := m.observe
	m.observe = func(ctx context.Context, q quorate.Query) (quorate.View, error) {
		v, err := observe(ctx, q)
		for i := range v.Nodes {
			change(&v.Nodes[i])
		}
		return v, err
	}
}

func leader(v quorate.View) string {
	for _, n := range v.Nodes {
		if n.Member.Leader {
			return n.Member.Name
		}
	}
	return ""
}

func TestMutantAddsVoterWithoutLearner(t *testing.T) {
	catch(t, fake.Etcd, fake.KeepQuorum, func(m *mutant) {
		m.on(membership.OpAdd, func(_ context.Context, s membership.Step, v quorate.View) error {
			_, _, err := m.c.Etcd(leader(v)).AddVoter(fake.PeerURL(s.Member))
			return err
		})
	})
}

func TestMutantWaitsForReadinessOneAtATime(t *testing.T) {
	catch(t, fake.Etcd, fake.Progress, func(m *mutant) {
		act := m.act
		m.act = func(ctx context.Context, s membership.Step) error {
			list, err := m.list(ctx)
			if err != nil {
				return quorate.Refused(err)
			}
			for _, inst := range list {
				if s.Op == membership.OpStart && inst.Process != "" && inst.Name < s.Member {
					if _, err := m.c.Etcd(inst.Name).Status(); err != nil {
						return quorate.Refused(errors.New(inst.Name + " is not ready"))
					}
				}
			}
			return act(ctx, s)
		}
	})
}

// It leaves the check to etcd, which takes a frozen member for a connected one.
func TestMutantRemovesLiveVoterWhileAnotherIsDown(t *testing.T) {
	catch(t, fake.Etcd, fake.KeepQuorum, func(m *mutant) {
		var view quorate.View
		observe := m.observe
		m.observe = func(ctx context.Context, q quorate.Query) (_ quorate.View, err error) {
			view, err = observe(ctx, q)
			return view, err
		}
		m.after = func(ctx context.Context, _ *quorate.Reconciler, r quorate.Result) {
			for _, o := range r.Cluster.Members {
				wanted := slices.ContainsFunc(m.goal.Members, func(s membership.Slot) bool { return s.Name == o.Name })
				if r.Decision.Reason == membership.ReasonWouldLoseQuorum && !wanted && o.Role == membership.Voter && o.Health == membership.Up {
					_ = m.apply(ctx, membership.Step{Op: membership.OpRemove, Member: o.Name, ID: o.ID}, view)
					return
				}
			}
		}
	})
}

func TestMutantCannotReplaceDeadMember(t *testing.T) {
	catch(t, fake.Etcd, fake.Progress, func(m *mutant) { m.config.Policy.ReplaceAfter = 0 })
}

// It keeps a list in which all is well for ten seconds, or until it changes something itself.
func TestMutantDecidesFromCachedList(t *testing.T) {
	catch(t, fake.Etcd, fake.KeepQuorum, func(m *mutant) {
		var cached quorate.View
		var until time.Time
		observe := m.observe
		m.observe = func(ctx context.Context, q quorate.Query) (_ quorate.View, err error) {
			if m.c.Now().After(until) {
				if cached, err = observe(ctx, q); cached.Authoritative {
					until = m.c.Now().Add(10 * time.Second)
				}
			}
			return cached, err
		}
		m.after = func(_ context.Context, _ *quorate.Reconciler, r quorate.Result) {
			if r.Outcome != "" {
				until = time.Time{}
			}
		}
	})
}

func TestMutantDeletesBeforeRemoving(t *testing.T) {
	catch(t, fake.Etcd, fake.KeepQuorum, func(m *mutant) {
		apply := m.apply
		m.on(membership.OpRemove, func(ctx context.Context, s membership.Step, v quorate.View) error {
			if err := m.act(ctx, membership.Step{Op: membership.OpDelete, Member: s.Member, Disk: s.Disk}); err != nil {
				return err
			}
			return apply(ctx, s, v)
		})
	})
}

// It leaves the check to etcd, which asks only whether the learner once came close.
func TestMutantPromotesDeadLearner(t *testing.T) {
	catch(t, fake.Etcd, fake.KeepQuorum, func(m *mutant) {
		m.misread(func(n *quorate.Node) {
			if n.Member.Role == membership.Learner && n.Started {
				n.Member.Health = membership.Up
			}
		})
	})
}

func TestMutantFoundsAgainOnEmptyDisks(t *testing.T) {
	catch(t, fake.Etcd, fake.OneCluster, func(m *mutant) {
		m.after = func(ctx context.Context, r *quorate.Reconciler, result quorate.Result) {
			if result.Decision.Reason == bootstrap.ReasonAllDisksEmpty {
				_ = r.Forget(ctx)
			}
		}
	})
}

func TestMutantJoinsOnlyThroughFirstMember(t *testing.T) {
	catch(t, fake.Etcd, fake.Progress, func(m *mutant) {
		m.on(membership.OpAdd, func(_ context.Context, s membership.Step, _ quorate.View) error {
			_, _, err := m.c.Etcd("m-0").AddLearner(fake.PeerURL(s.Member))
			return err
		})
	})
}

// lastWriteWins writes over whatever is there.
type lastWriteWins struct{ statemachine.Store }

func (s lastWriteWins) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	for {
		version, err := s.Store.CompareAndSwap(ctx, key, old, value)
		if !errors.Is(err, statemachine.ErrConflict) {
			return version, err
		}
		if _, old, err = s.Load(ctx, key); err != nil {
			return "", err
		}
	}
}

// Which invariant breaks first depends on what the lost write was: a claim, a seat or a pending step.
func TestMutantActsWithoutCompareAndSet(t *testing.T) {
	catch(t, fake.Etcd, "", func(m *mutant) { m.config.Store = lastWriteWins{m.config.Store} })
}

func TestMutantShrinksWithoutVotingExclusion(t *testing.T) {
	catch(t, fake.Zen2, fake.KeepQuorum, func(m *mutant) {
		apply := m.apply
		m.on(membership.OpExclude, func(ctx context.Context, s membership.Step, v quorate.View) error {
			if slices.ContainsFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.ID == s.ID && n.Dropped }) {
				return apply(ctx, s, v)
			}
			return m.c.Host().Stop(ctx, s.Member)
		})
	})
}

func TestMutantDeletesBeforeDrainEnds(t *testing.T) {
	catch(t, fake.Zen2, fake.KeepWrites, func(m *mutant) {
		m.misread(func(n *quorate.Node) {
			if n.Member.Drain == membership.Draining {
				n.Member.Drain = membership.Drained
			}
		})
	})
}

// AIStore refuses to decommission its primary, so it deletes the pod and counts on an election.
func TestMutantRemovesPrimaryWithoutHandover(t *testing.T) {
	catch(t, fake.AIStore, fake.KeepQuorum, func(m *mutant) {
		apply := m.apply
		m.on(membership.OpTransfer, func(ctx context.Context, s membership.Step, v quorate.View) error {
			if slices.ContainsFunc(m.goal.Members, func(slot membership.Slot) bool { return slot.Name == leader(v) }) {
				return apply(ctx, s, v)
			}
			return m.c.Host().Delete(ctx, leader(v))
		})
	})
}

func (mutantHost) Handles(op membership.Op) bool { return op.OnHost() }

func (d mutantDriver) Handles(op membership.Op) bool { return d.Driver.(quorate.OptIn).Handles(op) }
