package aistore_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/aistore"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A site is a Reconciler and its host, on the test server. A node's ID is not its name, and is new on each disk.
type site struct {
	*rig
	config quorate.Config
	pods   map[string]*pod
	now    time.Time
	serial int
	steps  []string
}

type pod struct {
	quorate.Instance
	stamp string
}

func newSite(t *testing.T) *site {
	s := &site{rig: newRig(t, nil), pods: map[string]*pod{}, now: time.Unix(1e9, 0)}
	s.config = quorate.Config{Host: s, Driver: s.driver, Store: new(statemachine.MemoryStore), Key: "ais", Owner: "test",
		Timeout: time.Hour, Now: func() time.Time { return s.now }}
	return s
}

func (s *site) fresh(kind string) string {
	s.serial++
	return fmt.Sprint(kind, s.serial)
}

func (s *site) Observe(context.Context) ([]quorate.Instance, error) {
	var list []quorate.Instance
	for name, p := range s.pods {
		if p.Process != "" && p.State == quorate.Running && !s.daemons[name].alive {
			p.State = quorate.Failed
		}
		list = append(list, p.Instance)
	}
	return list, nil
}

func (s *site) Apply(_ context.Context, step membership.Step) error {
	name, p := step.Member, s.pods[step.Member]
	switch {
	case step.Op == membership.OpDelete:
		delete(s.pods, name)
		delete(s.daemons, name)
		return nil
	case p == nil:
		p = &pod{Instance: quorate.Instance{Name: name, Disk: bootstrap.Disk{ID: s.fresh("disk")}}}
		s.pods[name] = p
		s.wipe(name)
	}
	s.kill(name)
	p.Process, p.Revision, p.State = s.fresh("process"), step.Revision, quorate.Starting
	return nil
}

func (s *site) wipe(name string) {
	s.daemons[name], s.pods[name].stamp = &daemon{self: newNode(name, s.fresh("id"))}, s.fresh("stamp")
}

// runInitContainers gives each starting pod one try at the gate, at finding the primary and at joining.
func (s *site) runInitContainers() {
	gate := quorate.Gate{Store: s.config.Store, Key: s.config.Key, Owner: s.config.Owner}
	for _, name := range slices.Sorted(maps.Keys(s.pods)) {
		p, d := s.pods[name], s.daemons[name]
		if p.State != quorate.Starting {
			continue
		}
		disk := bootstrap.Disk{Contents: bootstrap.Empty, Stamp: p.stamp}
		if d.smap != nil {
			disk.Contents = bootstrap.Data
		}
		admitted, err := gate.Admit(s.t.Context(), name, disk)
		if refusal := new(membership.Refusal); errors.As(err, &refusal) {
			continue
		}
		must(s.t, err)
		if initial, err := aistore.NewInitial(s.t.Context(), admitted, aistore.Config{URL: url, Client: s.client, Timeout: time.Minute}); err == nil && s.boot(d, initial) == nil {
			p.State = quorate.Running
		}
	}
}

func goal(names ...string) membership.Goal {
	g := membership.Goal{Members: membership.Named(names...), Revision: "v1"}
	for i, name := range names {
		if strings.HasPrefix(name, "target") {
			g.Members[i].Role = membership.DataOnly
		}
	}
	return g
}

// step takes one, and lets no time pass.
func (s *site) step(g membership.Goal) quorate.Result {
	s.t.Helper()
	r, err := quorate.New(s.config)
	must(s.t, err)
	result, err := r.Step(s.t.Context(), g)
	must(s.t, err)
	if result.Decision.Verdict == membership.Act {
		if s.steps = append(s.steps, result.Decision.Step.String()); result.Outcome != quorate.OutcomeApplied {
			s.t.Fatalf("after %q: %s: %v", s.steps, result.Outcome, result.Cause)
		}
	}
	return result
}

// settle steps until nothing has happened for a while, and checks the reason and the steps. Time passes only when the
// Reconciler has nothing to do, so it meets every rebalance and every dead node that is still in the map.
func (s *site) settle(g membership.Goal, want membership.Reason, steps ...string) quorate.Result {
	s.t.Helper()
	var result quorate.Result
	for quiet := 0; quiet < 3 && len(s.steps) < 40; quiet++ {
		if result = s.step(g); result.Decision.Verdict == membership.Act {
			quiet = -1
			continue
		}
		if s.now = s.now.Add(200 * time.Millisecond); !s.running {
			s.runInitContainers()
			if s.running {
				continue
			}
		}
		s.pass()
	}
	if result.Decision.Reason != want || !slices.Equal(s.steps, steps) {
		seen, _ := json.Marshal(result.Cluster)
		s.t.Fatalf("want %s after %q\n got %s after %q: %s\n%s", want, steps, result.Decision.Reason, s.steps, result.Decision.Message, seen)
	}
	if s.steps = nil; s.founded != 1 || strings.Contains(strings.Join(s.writes, " "), "frc") {
		s.t.Fatalf("%d clusters were founded, and the calls were %q", s.founded, s.writes)
	}
	return result
}

// found returns a site with a cluster of the names, proxies first, and ten objects on each target.
func found(t *testing.T, names ...string) *site {
	t.Helper()
	s := newSite(t)
	var starts []string
	for _, name := range names {
		starts = append(starts, "start "+name)
	}
	s.settle(goal(names...), membership.ReasonGoalReached, starts...)
	for _, d := range s.daemons {
		if d.self.Type == "target" {
			d.objects = 10
		}
	}
	return s
}

func (s *site) wantPrimary(name string) {
	s.t.Helper()
	if got := hostName(s.newest().Primary.Public["direct_url"]); got != name {
		s.t.Fatalf("the primary is %s, want %s", got, name)
	}
}

func (s *site) wantObjects(want int) {
	s.t.Helper()
	got := 0
	for _, n := range s.newest().Targets {
		if d := s.of(n); d != nil && n.active() {
			got += d.objects
		}
	}
	if got != want {
		s.t.Fatalf("the cluster serves %d objects, want %d", got, want)
	}
}
