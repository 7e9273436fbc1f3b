package kubetest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-go/quorate/kubetest/internal/api"
)

const (
	watchDelay   = time.Second // changes that come within it wake the operator once
	resync       = time.Minute
	restartDelay = 2 * time.Second
	// longestUnwinding is how long a crashed operator's Reconcile may take to return. The next cannot start before, since nothing
	// tells their calls to etcd apart.
	longestUnwinding = 5 * time.Minute
)

// A manager runs the operator's reconcilers as controller-runtime would, one call at a time.
type manager struct {
	*world
	ctx         context.Context
	cancel      context.CancelFunc
	reconcilers []reconcile.Reconciler
	queue       []*work
	building    atomic.Bool // Operator.New is running, on the world's own goroutine
	crashedAt   time.Time   // zero while the operator runs
	busySince   time.Time   // zero unless a Reconcile is running
}

// A work is one object that a controller reconciles.
type work struct {
	controller int
	key        client.ObjectKey
	at         time.Time
	failures   int
}

func (m *manager) start() {
	m.board.setDown(false)
	m.api.CatchUp()
	m.ctx, m.cancel = context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	m.reconcilers, m.queue, m.crashedAt = nil, nil, time.Time{}
	c := cachedClient{m.api.Client(m.carryAPI, api.Cached), m.api.Client(m.carryAPI, api.Live)}
	m.building.Store(true)
	defer m.building.Store(false)
	for _, controller := range m.controllers {
		m.reconcilers = append(m.reconcilers, controller.New(c))
	}
	if slices.Contains(m.reconcilers, nil) {
		m.giveUp(errors.New("the Operator's New has returned nil"))
	}
}

func (m *manager) stop() {
	if m.cancel != nil {
		m.cancel()
	}
	m.board.setDown(true)
	m.crashedAt = time.Now()
}

// notBefore keeps an operator that polls a cluster in which nothing happens from taking all of a scenario's time. A real one's queue
// can be as slow.
func (m *manager) notBefore(wait time.Duration) time.Time {
	return time.Now().Add(max(wait, watchDelay, min(time.Since(m.stirred), resync)))
}

// wake has every object reconciled soon, as a watch on everything would.
func (m *manager) wake() {
	soon := m.notBefore(0)
	for _, item := range m.queue {
		if soon.Before(item.at) {
			item.at = soon
		}
	}
}

// next returns the work that has been due longest.
func (m *manager) next() (_ *work, due bool) {
	if !m.crashedAt.IsZero() {
		if !m.due(m.crashedAt.Add(restartDelay)) {
			return nil, false
		}
		m.network.Close()
		m.log("the operator runs again")
		m.start()
	}
	for i, controller := range m.controllers {
		r, _, _ := m.types.ResourceOf(controller.For) // the subject has checked it
		for _, o := range m.api.Objects(r) {
			key := client.ObjectKeyFromObject(o)
			if !slices.ContainsFunc(m.queue, func(item *work) bool { return item.controller == i && item.key == key }) {
				m.queue = append(m.queue, &work{controller: i, key: key, at: time.Now()})
			}
		}
	}
	if len(m.queue) == 0 {
		return nil, false
	}
	first := slices.MinFunc(m.queue, func(a, b *work) int { return a.at.Compare(b.at) })
	return first, m.due(first.at)
}

// An answer is what came of a Reconcile.
type answer struct {
	result   reconcile.Result
	err      error
	panicked string // the function, if any did
}

// reconcile calls the operator, and keeps the world going until it has returned.
func (w *world) reconcile(item *work) {
	m, answers := &w.manager, make(chan answer, 1)
	reconciler, ctx := m.reconcilers[item.controller], m.ctx
	item.at, m.busySince = time.Now().Add(longestWait), time.Now()
	w.reconciles++
	go func() {
		var a answer
		defer func() {
			if cause := recover(); cause != nil {
				a = answer{err: fmt.Errorf("%v", cause), panicked: panickingFunction()}
			}
			answers <- a
			w.board.ring()
		}()
		a.result, a.err = reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: item.key})
	}()
	for w.attend(); !w.over && len(answers) == 0; w.attend() {
		if !m.crashedAt.IsZero() && w.due(m.crashedAt.Add(longestUnwinding)) {
			break
		}
		w.rest()
	}
	if w.over {
		return
	}
	if m.busySince = (time.Time{}); m.crashedAt.IsZero() {
		m.requeue(item, <-answers)
	}
	// The first write is large, so that a learner has something to catch up on.
	if !w.script.written {
		w.script.written = w.etcd.Write(1000)
	}
	w.etcd.Write(1)
}

func (m *manager) requeue(item *work, a answer) {
	wait := resync
	m.lastError = a.err
	switch asksAgain := a.result.RequeueAfter <= 0 && !a.result.IsZero(); {
	case a.panicked != "":
		m.log("Reconcile panics in %s", a.panicked)
		m.fail(rulePanic+"/"+a.panicked, "Reconcile panicked: "+a.err.Error())
	case errors.Is(a.err, reconcile.TerminalError(nil)):
	case a.err != nil || asksAgain:
		item.failures++
		wait = min(watchDelay<<min(item.failures-1, 6), resync)
	case a.result.RequeueAfter > 0:
		wait, item.failures = min(a.result.RequeueAfter, resync), 0
	default:
		item.failures = 0
	}
	if a.err != nil && a.panicked == "" {
		m.log("Reconcile fails: %v", a.err)
	}
	if at := m.notBefore(wait); at.Before(item.at) {
		item.at = at
	}
}

// panickingFunction must be called by the deferred function that recovers. It returns the name without its package's path.
func panickingFunction() string {
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return path.Base(frame.Function)
		}
	}
}
