package consumertest

import (
	"context"
	"slices"
	"testing"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
)

// unhandled is what the controller does not claim to handle.
var unhandled = []scenario.Kind{
	scenario.Roll, scenario.BadRoll, scenario.BlindRoll, scenario.Replace, // it has no revisions
	scenario.Pause, scenario.Delay, scenario.Duplicate, // nor a guard against a rival, or its own late calls
	scenario.Wipe, scenario.Rewind, scenario.Corrupt, // it does not look at a disk
	scenario.Hide, scenario.Linger, scenario.End, scenario.Wedge, // and takes whatever does not answer for dead
	scenario.Reserve, scenario.Sleep, scenario.Readdress, scenario.ForbiddenRoll, scenario.Approve, scenario.Expire, // nor does it do these jobs
}

func TestController(t *testing.T) {
	scenario.Check(t, start, scenario.Options{Strict: true, Scenarios: 400, Without: unhandled, Adjust: runningOnMachines})
}

func start(c *fake.Cluster) scenario.Controller {
	controller := &Controller{Machines: machines{c.Host()}, Dial: etcdfront.New(c).Client, PeerURL: fake.PeerURL, ClientURL: fake.ClientURL, Now: c.Now}
	return func(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
		var names []string
		for _, slot := range goal.Members {
			names = append(names, slot.Name)
		}
		return "", controller.Reconcile(ctx, names)
	}
}

func runningOnMachines(s *scenario.Scenario) { s.Founded, s.SelfStarting = true, false }

// Let a fault back in, and the search shows what the controller lacks. Run with -v to read the timeline.
func TestWhatTheControllerLacks(t *testing.T) {
	for _, kind := range []scenario.Kind{scenario.Wipe, scenario.Hide} {
		others := slices.DeleteFunc(slices.Clone(unhandled), func(k scenario.Kind) bool { return k == kind })
		_, failure := scenario.Search(start, scenario.Options{Strict: true, Without: others, Adjust: runningOnMachines})
		if failure == nil {
			t.Fatalf("no scenario with %s broke it", kind)
		}
		t.Log(failure)
	}
}

// machines is the controller's own interface, on the fake's host.
type machines struct{ fake.Host }

func (m machines) List(ctx context.Context) (map[string]bool, error) {
	instances, err := m.Observe(ctx)
	list := map[string]bool{}
	for _, instance := range instances {
		list[instance.Name] = instance.Process != ""
	}
	return list, err
}

func (m machines) Start(ctx context.Context, name string, peerURLs []string) error {
	settings := bootstrap.Settings{Action: bootstrap.Join}
	for _, url := range peerURLs {
		settings.Peers = append(settings.Peers, bootstrap.Peer{Address: url})
	}
	return m.Host.Start(ctx, membership.Slot{Name: name}, settings)
}
