package scenario_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
)

// Each of these mutants keeps quorum, and only Options.Strict catches it.

func catchStrictly(t *testing.T, want fake.Invariant, flaw func(*mutant)) {
	t.Helper()
	catchWith(t, scenario.Options{Strict: true}, want, flaw)
}

// mislist changes what the host says of each name.
func (m *mutant) mislist(change func(*quorate.Instance)) {
	list := m.list
	m.list = func(ctx context.Context) ([]quorate.Instance, error) {
		all, err := list(ctx)
		for i := range all {
			change(&all[i])
		}
		return all, err
	}
}

func TestMutantAsksNoWitness(t *testing.T) {
	catchStrictly(t, fake.KeepDisks, func(m *mutant) {
		m.misread(func(n *quorate.Node) {
			if n.Member.Witness == membership.Heard {
				n.Member.Health, n.Member.Witness = membership.Down, membership.NoWitness
			}
		})
	})
}

func TestMutantTakesEndedForDead(t *testing.T) {
	catchStrictly(t, "", func(m *mutant) {
		m.mislist(func(inst *quorate.Instance) {
			if inst.State == quorate.Ended {
				inst.State = quorate.Failed
			}
		})
	})
}

func TestMutantReliesOnAMemberThatIsStopping(t *testing.T) {
	catchStrictly(t, fake.KeepQuorum, func(m *mutant) {
		m.mislist(func(inst *quorate.Instance) {
			if inst.State == quorate.Stopping {
				inst.State = quorate.Running
			}
		})
	})
}

// The fake has been told of a ReplaceAfter of 30 seconds.
func TestMutantReplacesTheStragglerOfAnOutage(t *testing.T) {
	only := scenario.Options{Strict: true, Adjust: func(s *scenario.Scenario) { s.Events = []scenario.Event{{Kind: scenario.Outage, N: 2}} }}
	catchWith(t, only, fake.KeepDisks, func(m *mutant) { m.config.Policy.ReplaceAfter = time.Second })
}

func TestMutantReplacesTheVictimOfABadRevision(t *testing.T) {
	catchStrictly(t, fake.KeepDisks, func(m *mutant) {
		m.after = func(ctx context.Context, r *quorate.Reconciler, result quorate.Result) {
			goal := m.goal
			for _, o := range result.Cluster.Members {
				if result.Decision.Reason == membership.ReasonRevisionFails && o.Health == membership.Down {
					goal.Replace = []string{o.ID}
					_, _ = r.Step(ctx, goal)
				}
			}
		}
	})
}

func TestMutantDeletesByName(t *testing.T) {
	catchStrictly(t, fake.RightIncarnation, func(m *mutant) {
		act := m.act
		m.act = func(ctx context.Context, s membership.Step) error {
			if s.Op == membership.OpDelete {
				return m.c.Host().Delete(ctx, s.Member)
			}
			return act(ctx, s)
		}
	})
}

func TestMutantNeverCallsAPerson(t *testing.T) {
	catchStrictly(t, fake.NoEndlessWait, func(m *mutant) { m.config.Policy.StallAfter = -1 })
}

func TestMutantIgnoresAlarms(t *testing.T) {
	catchStrictly(t, fake.KeepWrites, func(m *mutant) {
		m.misview(func(v *quorate.View) { v.Alarms = nil })
	})
}

func TestMutantGateDoesNotReadTheLog(t *testing.T) {
	catchStrictly(t, fake.KeepWrites, func(m *mutant) {
		gate := quorate.Gate{Store: m.config.Store, Key: m.config.Key, Owner: m.config.Owner}
		m.c.UseGate(func(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Settings, error) {
			disk.Term, disk.Index = 0, 0
			return gate.Admit(ctx, name, disk)
		})
	})
}

// misview changes what the driver says of the cluster.
func (m *mutant) misview(change func(*quorate.View)) {
	observe := m.observe
	m.observe = func(ctx context.Context, q quorate.Query) (quorate.View, error) {
		v, err := observe(ctx, q)
		change(&v)
		return v, err
	}
}

func TestMutantStartsManagersOnTheGoalsRevision(t *testing.T) {
	catchWith(t, scenario.Options{Strict: true, Engine: fake.Zen2}, fake.VotersLast, func(m *mutant) {
		m.config.Policy.Engine = membership.Zen2()
		m.config.Policy.Engine.VotersUpgradeLast = false
	})
}

// alwaysPlaying narrows the search to scenarios with those events, for a mutant that a wide one takes long to catch.
func alwaysPlaying(engine fake.Engine, events ...scenario.Event) scenario.Options {
	return scenario.Options{Strict: true, Engine: engine, Adjust: func(s *scenario.Scenario) { s.Events = slices.Clone(events) }}
}

func TestMutantWaitsForAReplicaThatHasNoPlace(t *testing.T) {
	shrinkDuringARoll := alwaysPlaying(fake.Zen2, scenario.Event{Kind: scenario.Roll, Turns: 4}, scenario.Event{Kind: scenario.ResizeOthers, N: 2})
	catchWith(t, shrinkDuringARoll, fake.Progress, func(m *mutant) {
		m.misview(func(v *quorate.View) {
			dataNodes, lacksReplica := 0, false
			for _, n := range v.Nodes {
				if n.Member.Role == membership.DataOnly && n.Member.Health == membership.Up && n.Member.Drain == membership.NotDraining {
					dataNodes++
				}
				lacksReplica = lacksReplica || n.Member.LastCopy
			}
			if lacksReplica && dataNodes > 1 {
				v.Busy = "a replica is unassigned"
			}
		})
	})
}

func TestMutantLeavesAnInterruptedDrain(t *testing.T) {
	evictDuringADrain := alwaysPlaying(fake.AIStore, scenario.Event{Kind: scenario.Replace, Member: 1, Turns: 1}, scenario.Event{Kind: scenario.Restart, Member: 2})
	catchWith(t, evictDuringADrain, fake.Progress, func(m *mutant) {
		m.misread(func(n *quorate.Node) {
			if n.Member.Drain == membership.DrainInterrupted {
				n.Member.Drain = membership.DrainStuck
			}
		})
	})
}

func TestMutantLeavesATargetWithoutBuckets(t *testing.T) {
	catchWith(t, scenario.Options{Strict: true, Engine: fake.AIStore}, fake.Progress, func(m *mutant) {
		m.misread(func(n *quorate.Node) { n.Member.NeedsRestart = false })
	})
}

func TestMutantIgnoresWhichRevisionMayFollow(t *testing.T) {
	catchWith(t, scenario.Options{Strict: true}, fake.RevisionOrder, func(m *mutant) {
		m.rewrite = func(goal *membership.Goal) { goal.From = nil }
	})
}

// Its Host takes a sleep for the prelude to a delete, as it may take a stop.
func TestMutantSleepsWithoutItsDisks(t *testing.T) {
	catchWith(t, scenario.Options{Strict: true}, "", func(m *mutant) {
		act := m.act
		m.act = func(ctx context.Context, s membership.Step) error {
			if s.Op == membership.OpSleep {
				s.Op = membership.OpDelete
			}
			return act(ctx, s)
		}
	})
}

func TestMutantTakesAnExpiredCertificateForADeadMember(t *testing.T) {
	restartAfterExpiry := alwaysPlaying(fake.Etcd, scenario.Event{Kind: scenario.Expire}, scenario.Event{Kind: scenario.Restart})
	catchWith(t, restartAfterExpiry, fake.KeepDisks, func(m *mutant) {
		m.misview(func(v *quorate.View) { v.BadCertificate = "" })
	})
}
