package kubetest

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/kubetest/internal/api"
	"github.com/quorate-go/quorate/kubetest/internal/reroute"
)

// A world is one scenario being played. One goroutine owns it. The operator's goroutines only leave their calls with the switchboard,
// and each is served when all of them are at rest, so a scenario always goes the same way.
type world struct {
	*subject
	scenario Scenario

	api     *api.Server
	direct  client.Client // meets with no fault
	etcd    *fake.Cluster
	front   *etcdfront.Front
	network *reroute.Network

	board   switchboard
	manager manager
	kubelet kubelet
	disks   disks
	names   names
	truth   truth
	script  script
	round   round
	conns   map[*reroute.Conn]*connection

	size, version int // what the resource asks for; the version is a position in the subject's
	began         time.Time
	etcdBegan     time.Time
	stirred       time.Time // when a pod, a claim, a member or the resource last changed, or a fault came
	wakeAt        time.Time
	lastChange    string                // what the operator last did to etcd or its processes
	lastError     error                 // of the last Reconcile
	lacked        atomic.Pointer[error] // the refusal of a call that the fake does not have
	timeline      timeline
	outcome
}

// An outcome is how a scenario has ended.
type outcome struct {
	over       bool
	failure    *Failure
	hopeless   bool
	err        error // it could not be judged
	reconciles int
}

func (s *subject) play(t *testing.T, scenario Scenario) (end outcome) {
	w := &world{subject: s, scenario: scenario, conns: map[*reroute.Conn]*connection{}}
	w.network = &reroute.Network{GRPC: w.carryGRPC, Stream: w.refuseMethod, HTTP: w.carryHTTP}
	release, err := reroute.Take(w.network)
	if err != nil {
		return outcome{err: err}
	}
	defer release()
	finished := false
	defer func() {
		if finished {
			_ = recover() // synctest panics if goroutines are left, and an operator's need not end before its process does
			end = w.outcome
		}
	}()
	synctest.Test(t, func(*testing.T) {
		defer func() {
			// A panic here is in one of the user's functions, or ours. It must not take the other tests with it.
			if cause := recover(); cause != nil {
				w.err = fmt.Errorf("a panic outside Reconcile, in %s: %v", panickingFunction(), cause)
			}
			w.shutDown()
			finished = true
		}()
		w.run()
	})
	return w.outcome
}

func (w *world) run() {
	if w.setUp(); w.over {
		return
	}
	for w.attend(); !w.over; w.attend() {
		if request, due := w.manager.next(); due {
			w.round = round{}
			w.etcd.Turn(func() { w.reconcile(request) })
		} else {
			w.rest()
		}
	}
}

func (w *world) setUp() {
	w.timeline.said, w.truth.served, w.board.arrived = map[string]int{}, map[string]bool{}, make(chan struct{}, 1)
	w.etcd = fake.New(fake.Config{Strict: true, AllowDowntime: true, Seed: w.scenario.Seed, MaxLearners: w.maxLearners, Log: w.timeline.add})
	w.front, w.began, w.etcdBegan, w.stirred = etcdfront.New(w.etcd), time.Now(), w.etcd.Now(), time.Now()
	w.api = api.New(w.types)
	w.api.OnChange, w.direct = w.objectChanged, w.api.Client(api.Direct, api.Live)
	w.manager.world, w.kubelet.world, w.disks.world, w.script.world, w.names = w, w, w, w, names{}
	w.manager.start()

	resource := copyOf(w.resource)
	w.size = w.scenario.Size
	if w.setSize(resource, w.size); w.setVersion != nil {
		w.setVersion(resource, w.versions[0])
	}
	for _, o := range w.objects {
		w.giveUp(w.direct.Create(context.Background(), copyOf(o)))
	}
	w.giveUp(w.direct.Create(context.Background(), resource))
	w.log("RESOURCE is created with size %d", w.size)
	w.script.begin()
}

// attend does all that is due now: it lets Kubernetes and etcd catch up, and serves the operator's calls one by one.
func (w *world) attend() {
	w.wakeAt = time.Time{}
	w.etcd.Advance(time.Since(w.began) - w.etcd.Now().Sub(w.etcdBegan))
	w.board.retryAll()
	for w.settle(); !w.over; {
		synctest.Wait()
		if w.script.advance() {
			w.settle()
			continue
		}
		served := w.board.serveOne()
		if served == nil {
			return
		}
		if served.writes {
			w.settle()
		}
	}
}

// settle lets the controllers and the kubelet act on what has changed, and then judges.
func (w *world) settle() {
	for before := -1; before != w.api.Revision() && !w.over; {
		before = w.api.Revision()
		w.api.Settle()
		w.kubelet.sync()
		w.disks.sync()
	}
	w.takeStock()
	w.judge()
}

// rest lets time pass until something may happen. The fake does not say when it next acts by itself, which is always within seconds
// of a change. So it is looked at often after one, and then ever less.
func (w *world) rest() {
	pause := min(max(time.Since(w.stirred)/2, 250*time.Millisecond), 30*time.Second)
	if !w.wakeAt.IsZero() {
		pause = min(pause, time.Until(w.wakeAt))
	}
	timer := time.NewTimer(max(pause, time.Millisecond))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-w.board.arrived:
	}
}

// due reports whether a moment has come, and otherwise has the world wake for it.
func (w *world) due(at time.Time) bool {
	if !at.After(time.Now()) {
		return true
	}
	if w.wakeAt.IsZero() || at.Before(w.wakeAt) {
		w.wakeAt = at
	}
	return false
}

func (w *world) objectChanged(r api.Resource, before, after client.Object) {
	if r == api.Pods || r == api.Claims || r == api.StatefulSets {
		w.stirred = time.Now()
	}
	if r == api.Claims {
		w.disks.claimChanged(before, after)
	}
	w.manager.wake()
}

func (w *world) log(format string, args ...any) { w.etcd.Log(fmt.Sprintf(format, args...)) }

func (w *world) quietly(do func()) {
	w.timeline.muted = true
	do()
	w.timeline.muted = false
}

// giveUp ends a scenario that cannot be judged, if there is an error.
func (w *world) giveUp(err error) {
	if err != nil && !w.over {
		w.over, w.err = true, cmp.Or(w.err, err)
	}
}

// shutDown gives the operator's goroutines what they need to end.
func (w *world) shutDown() {
	if w.over = true; w.failure != nil {
		w.failure.Timeline = w.timeline.lines
	}
	w.manager.stop()
	time.Sleep(time.Minute)
	w.network.Close()
}
