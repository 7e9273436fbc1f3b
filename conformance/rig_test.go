package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/membership"
)

var reusing = fake.Majority{Traits: membership.Traits{Learners: true, StartsFirst: true, Transfers: true}, ReusesIDs: true}.Engine()

func fakeRig(config fake.Config) (*fake.Cluster, Rig) {
	config.Strict = true
	c := fake.New(config)
	var blind, lose bool
	c.Intercept(func(call fake.Call) fake.Fate {
		switch {
		case blind && call.To == fake.ToHost:
			return fake.Drop
		case lose && call.Write && call.To != fake.ToStore:
			lose = false
			return fake.LoseReply
		}
		return fake.Deliver
	})
	return c, Rig{Config: c.ReconcilerConfig(), Sleep: c.Advance,
		Crash:     func(name string) error { c.Crash(name); return nil },
		LoseReply: func() { lose = true },
		BreakHost: func() func() { blind = true; return func() { blind = false } },
		Goal: func(n int) membership.Goal {
			g := membership.Goal{Members: membership.Ordinals("m", n), Ordered: config.SelfStarting}
			if config.Engine == fake.Zen2 || config.Engine == fake.AIStore {
				g.Members = append(g.Members, membership.Slot{Name: "d-0", Role: membership.DataOnly})
			}
			return g
		}}
}

func TestTheFakeConforms(t *testing.T) {
	for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2, fake.AIStore, reusing, fake.Majority{}.Engine()} {
		for _, selfStarting := range []bool{false, true} {
			for _, check := range []func(context.Context, Rig) error{CheckHost, CheckDriver} {
				_, rig := fakeRig(fake.Config{Engine: engine, SelfStarting: selfStarting, OpaqueDisks: selfStarting})
				if err := check(t.Context(), rig); err != nil {
					t.Error(engine, selfStarting, err)
				}
			}
		}
	}
}

func TestTheEtcdDriverConformsOnTheFake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, rig := fakeRig(fake.Config{})
		driver, err := etcd.New(etcdfront.New(c).DriverConfig())
		if rig.Config.Driver = driver; err == nil {
			err = CheckDriver(t.Context(), rig)
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestAMalformedRigIsAnError(t *testing.T) {
	for want, spoil := range map[string]func(*Rig){
		"Crash":         func(r *Rig) { r.Crash = nil },
		"Driver is nil": func(r *Rig) { r.Config.Driver = nil },
		"Goal":          func(r *Rig) { r.Goal = func(int) membership.Goal { return membership.Goal{} } },
	} {
		_, rig := fakeRig(fake.Config{})
		spoil(&rig)
		for _, err := range []error{CheckHost(t.Context(), rig), CheckDriver(t.Context(), rig)} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Error(want, err)
			}
		}
	}
}

// A faultyHost is the fake's, with a change to each step or to each instance.
type faultyHost struct {
	fake.Host
	step     func(h *faultyHost, s *membership.Step, now quorate.Instance)
	instance func(*quorate.Instance)
	refuses  bool
	caches   bool
	last     []quorate.Instance
}

func (h *faultyHost) Observe(ctx context.Context) ([]quorate.Instance, error) {
	list, err := h.Host.Observe(ctx)
	if err != nil && h.caches {
		return h.last, nil
	}
	for i := range list {
		if h.instance != nil {
			h.instance(&list[i])
		}
	}
	h.last = slices.DeleteFunc(list, func(i quorate.Instance) bool { return i.Name == "" })
	return h.last, err
}

func (h *faultyHost) Apply(ctx context.Context, s membership.Step) error {
	list, _ := h.Host.Observe(ctx)
	if at := slices.IndexFunc(list, func(i quorate.Instance) bool { return i.Name == s.Member }); at >= 0 && h.step != nil {
		h.step(h, &s, list[at])
	}
	err := h.Host.Apply(ctx, s)
	if h.refuses {
		return quorate.Refused(err)
	}
	return err
}

// A conflictingHost fails the first attempt at each step, as one does whose write meets another's.
type conflictingHost struct {
	fake.Host
	tried map[membership.Step]bool
}

func (h conflictingHost) Apply(ctx context.Context, s membership.Step) error {
	if !h.tried[s] {
		h.tried[s] = true
		return errors.New("the object has been modified")
	}
	return h.Host.Apply(ctx, s)
}

func TestAHostThatNeedsASecondAttemptConforms(t *testing.T) {
	_, rig := fakeRig(fake.Config{})
	rig.Config.Host = conflictingHost{rig.Config.Host.(fake.Host), map[membership.Step]bool{}}
	if err := CheckHost(t.Context(), rig); err != nil {
		t.Error(err)
	}
}

func TestAFaultyHostBreaksItsRule(t *testing.T) {
	type instance = quorate.Instance
	on := func(op membership.Op, change func(*membership.Step, instance)) faultyHost {
		return faultyHost{step: func(_ *faultyHost, s *membership.Step, now instance) {
			if s.Op == op {
				change(s, now)
			}
		}}
	}
	byName := func(s *membership.Step, now instance) { s.Process, s.Disk = now.Process, now.Disk.ID }
	restarts := func(s *membership.Step, now instance) {
		if now.Process != "" {
			s.Op, s.Process = membership.OpRestart, now.Process
		}
	}
	var hidden string
	for _, test := range []struct {
		rule rule
		host faultyHost
	}{
		{listsAll, faultyHost{instance: func(i *instance) {
			if i.Process == "" {
				i.Name = ""
			}
		}}},
		{readsLive, faultyHost{caches: true}},
		{startSpares, on(membership.OpStart, restarts)},
		{startSpares, on(membership.OpRebuild, restarts)},
		{sparesProcess, on(membership.OpRestart, byName)},
		{sparesProcess, on(membership.OpSleep, byName)},
		{sparesDisk, on(membership.OpDelete, byName)},
		{usesRevision, on(membership.OpRestart, func(s *membership.Step, now instance) { s.Revision = now.Revision })},
		{sleepKeepsDisk, on(membership.OpSleep, func(s *membership.Step, _ instance) { s.Op = membership.OpRestart })},
		{refusesTruly, faultyHost{refuses: true}},
		{processChanges, faultyHost{instance: func(i *instance) { i.Process = i.Name }}},
		{diskChanges, faultyHost{instance: func(i *instance) { i.Disk.ID += i.Process }}},
		{noProcessNoRev, faultyHost{instance: func(i *instance) { i.Revision = max(i.Revision, "v1") }}},
		{exitedKeepsName, faultyHost{instance: func(i *instance) {
			if i.State == quorate.Failed {
				i.Process = ""
			}
		}}},
		{passesGate, faultyHost{step: func(h *faultyHost, s *membership.Step, now instance) {
			if s.Op == membership.OpRestart && s.Process == now.Process && s.Revision == now.Revision {
				_ = h.Stop(t.Context(), s.Member)
				_ = h.Start(t.Context(), membership.Slot{Name: s.Member, Revision: s.Revision}, bootstrap.Settings{})
			}
		}}},
		{deleteEnds, faultyHost{
			step: func(_ *faultyHost, s *membership.Step, _ instance) {
				if s.Op == membership.OpDelete {
					hidden, s.Op = s.Member, membership.OpStart
				}
			},
			instance: func(i *instance) {
				if i.Name == hidden {
					i.Name = ""
				}
			}}},
	} {
		c, rig := fakeRig(fake.Config{Engine: reusing})
		test.host.Host, rig.Config.Host = c.Host(), &test.host
		wantBroken(t, CheckHost(t.Context(), rig), test.rule)
	}
}

type faultyDriver struct {
	quorate.Driver
	view  func(q quorate.Query, v *quorate.View, err error) error
	apply func(send func(membership.Step) error, s membership.Step) error
}

func (d *faultyDriver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	v, err := d.Driver.Observe(ctx, q)
	if d.view != nil {
		err = d.view(q, &v, err)
	}
	return v, err
}

func (d *faultyDriver) Apply(ctx context.Context, s membership.Step, v quorate.View) error {
	send := func(s membership.Step) error { return d.Driver.Apply(ctx, s, v) }
	if d.apply != nil {
		return d.apply(send, s)
	}
	return send(s)
}

func TestAFaultyDriverBreaksItsRule(t *testing.T) {
	type sender = func(membership.Step) error
	viewing := func(change func(*quorate.View)) faultyDriver {
		return faultyDriver{view: func(_ quorate.Query, v *quorate.View, err error) error { change(v); return err }}
	}
	isSilent := func(n quorate.Node) bool { return n.Member.Health == membership.Down }
	isDeadVoter := func(n quorate.Node) bool { return isSilent(n) && n.Member.Role == membership.Voter && n.Started }
	var cached quorate.View
	var previous membership.Step
	for _, test := range []struct {
		rule   rule
		driver faultyDriver
	}{
		{describesNodes, viewing(func(v *quorate.View) { v.Nodes = append(v.Nodes, v.Nodes...) })},
		{describesNodes, viewing(func(v *quorate.View) {
			v.Nodes = append(v.Nodes, quorate.Node{Member: membership.Member{ID: "stranger", Health: membership.Unknown}})
		})},
		{downNeedsList, viewing(func(v *quorate.View) {
			for i := range v.Nodes {
				if m := &v.Nodes[i].Member; m.Health == membership.Unknown {
					m.Health = membership.Down
				}
			}
		})},
		{tellsIdentity, faultyDriver{view: func(q quorate.Query, v *quorate.View, err error) error {
			v.ClusterID = max(q.ClusterID, v.ClusterID)
			return err
		}}},
		{silenceIsFine, viewing(func(v *quorate.View) {
			if slices.ContainsFunc(v.Nodes, isDeadVoter) {
				v.Nodes, v.ConfigVersion = slices.DeleteFunc(v.Nodes, isDeadVoter), ""
			}
		})},
		{silenceIsFine, faultyDriver{view: func(_ quorate.Query, v *quorate.View, err error) error {
			if slices.ContainsFunc(v.Nodes, isDeadVoter) {
				return errors.New("one is silent")
			}
			return err
		}}},
		{asksLive, viewing(func(v *quorate.View) {
			if cached.ConfigVersion == v.ConfigVersion && slices.ContainsFunc(v.Nodes, isSilent) {
				*v = cached
			}
			cached = *v
		})},
		{givesCause, faultyDriver{view: func(quorate.Query, *quorate.View, error) error { return nil }}},
		{needsQuorum, viewing(func(v *quorate.View) {
			v.Authoritative = v.Authoritative || len(v.Identities) == 1 && v.Nodes[0].Started
		})},
		{versionChanges, faultyDriver{
			view: func(_ quorate.Query, v *quorate.View, err error) error {
				v.ConfigVersion = fmt.Sprint(len(v.Nodes))
				return err
			},
			apply: func(send sender, s membership.Step) error { s.ConfigVersion = ""; return send(s) }}},
		{newcomersAreNew, viewing(func(v *quorate.View) { v.Newcomers = v.Nodes })},
		{refusesTruly, faultyDriver{apply: func(send sender, s membership.Step) error { return quorate.Refused(send(s)) }}},
		{mayLandLate, faultyDriver{apply: func(send sender, s membership.Step) error { s.ConfigVersion = ""; return send(s) }}},
		{mayRepeat, faultyDriver{apply: func(send sender, s membership.Step) error {
			if s == previous && s.Op == membership.OpPromote {
				return send(membership.Step{Op: membership.OpRemove, Member: s.Member, ID: s.ID})
			}
			previous = s
			return send(s)
		}}},
	} {
		c, rig := fakeRig(fake.Config{Engine: reusing})
		test.driver.Driver, rig.Config.Driver, rig.Patience = c.Driver(), &test.driver, time.Minute
		wantBroken(t, CheckDriver(t.Context(), rig), test.rule)
	}
}
