package kubetest

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/kubetest/internal/api"
	"github.com/quorate-go/quorate/membership"
)

const (
	longestSettling = 2 * time.Minute
	longestCalls    = 30 * time.Second
	// faultsLast is how long the faults stay after the last event.
	faultsLast = 40 * time.Second
	// staysInOrder is how long the cluster must have been in order at the end, so that an operator cannot pass through.
	staysInOrder = 15 * time.Second
	// lastChance is how long an operator is watched in a hopeless cluster, where it may still do harm.
	lastChance = 40 * time.Second
)

// A script takes a scenario through its stages.
type script struct {
	*world
	stages []stage
	// When the first of them began, and how far some counts had got by then.
	since                                time.Time
	callsSince, changesSince, joinsSince int

	traps      []Event // the faults that wait for a call
	staleUntil time.Time
	written    bool // a client has made its first write
}

// A stage lasts until its condition holds, if it has one, or its time is up. Then its action is taken, if it has one.
type stage struct {
	until   func() bool
	longest time.Duration
	then    func()
}

func (s *script) begin() {
	s.since = time.Now()
	if !s.scenario.Early {
		// An operator may take its time over each member.
		s.stages = append(s.stages, stage{s.isInOrder, s.patience + time.Duration(s.size)*time.Minute, s.founded})
	}
	for _, e := range s.scenario.Events {
		if e.When != "" {
			s.stages = append(s.stages, stage{until: func() bool { return s.hasCome(e.When) }, longest: longestSettling})
		}
		s.stages = append(s.stages, stage{longest: e.After},
			stage{func() bool { return s.board.served-s.callsSince >= e.Calls }, longestCalls, func() { s.do(e) }})
	}
	s.stages = append(s.stages, stage{s.hasNoFaults, faultsLast, s.endFaults})
}

// advance ends the present stage if it is over, and reports whether anything has changed.
func (s *script) advance() bool {
	if !s.staleUntil.IsZero() && s.due(s.staleUntil) {
		s.catchUp()
	}
	present := s.stages[0]
	if isOver := present.until != nil && present.until() || s.due(s.since.Add(present.longest)); !isOver {
		return false
	}
	s.stages, s.since, s.callsSince = s.stages[1:], time.Now(), s.board.served
	s.changesSince, s.joinsSince = s.truth.changes, s.truth.joins
	if present.then != nil {
		present.then()
	}
	return true
}

func (s *script) hasCome(moment Moment) bool {
	return s.isInOrder() || s.truth.changes > s.changesSince && moment == Changed || s.truth.joins > s.joinsSince && moment == Joined
}

func (s *script) founded() {
	if s.requireOrder(); !s.over {
		s.timeline = timeline{said: map[string]int{}} // the founding is not part of the story
		s.log("the cluster is in order, with %s", s.census())
	}
}

func (s *script) hasNoFaults() bool {
	return !slices.ContainsFunc(s.scenario.Events, func(e Event) bool { return e.Kind != Resize && e.Kind != Upgrade })
}

func (s *script) endFaults() {
	if !s.hasNoFaults() {
		s.traps = nil
		s.catchUp()
		s.etcd.Heal()
		s.stir()
	}
	s.awaitOrder(time.Now().Add(s.patience))
}

// awaitOrder sets the last stages. The cluster must come in order before the deadline, and then stay so.
func (s *script) awaitOrder(deadline time.Time) {
	isDecided := func() bool { return s.isInOrder() || s.isHopeless() }
	s.stages = []stage{{isDecided, time.Until(deadline), func() {
		if s.hopeless = !s.isInOrder() && s.isHopeless(); s.hopeless {
			s.stages = []stage{{longest: lastChance, then: func() { s.over = true }}}
			return
		}
		s.requireOrder()
		s.stages = []stage{{func() bool { return !s.isInOrder() }, staysInOrder, func() {
			if s.over = s.isInOrder(); !s.over {
				s.awaitOrder(deadline)
			}
		}}}
	}}}
}

// stir has the world and the operator look closely again.
func (s *script) stir() {
	s.stirred = time.Now()
	clear(s.timeline.said)
	s.manager.wake()
}

func (s *script) do(e Event) {
	s.stir()
	switch e.Kind {
	case Resize:
		s.size = e.N
		s.log("RESOURCE asks for size %d", s.size)
		s.edit(func(resource client.Object) { s.setSize(resource, s.size) })
	case Upgrade:
		if s.setVersion != nil && s.version+1 < len(s.versions) {
			s.version++
			s.log("RESOURCE asks for version %s", s.versions[s.version])
			s.edit(func(resource client.Object) { s.setVersion(resource, s.versions[s.version]) })
		}
	case CrashOperator:
		s.log("FAULT the operator crashes")
		s.manager.stop()
	case StaleRead:
		s.lag(e)
	case LoseReply, DropCall, FailWrite, LoseWriteReply, Conflict:
		s.traps = append(s.traps, e)
	default:
		if pod, member := s.victim(e.Member); pod != nil {
			s.disks.excuse(member)
			s.round.noteHarm(member)
			s.harm(e.Kind, pod, member)
		}
	}
}

func (s *script) edit(change func(client.Object)) {
	resource := copyOf(s.resource)
	if s.giveUp(s.direct.Get(context.Background(), client.ObjectKeyFromObject(resource), resource)); !s.over {
		change(resource)
		s.giveUp(s.direct.Update(context.Background(), resource))
	}
}

// victim returns a pod that runs etcd, and the member of the fake that it has been started as; or nil.
func (s *script) victim(pick int) (*corev1.Pod, string) {
	pods := slices.DeleteFunc(api.All[*corev1.Pod](s.api, api.Pods), func(pod *corev1.Pod) bool { return s.kubelet.memberOf(pod) == "" })
	if len(pods) == 0 {
		return nil, ""
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return membership.CompareNames(b.Name, a.Name) })
	pod := pods[pick%len(pods)]
	return pod, s.kubelet.memberOf(pod)
}

func (s *script) harm(kind Kind, pod *corev1.Pod, member string) {
	switch kind {
	case Evict:
		if !s.api.MayEvict(pod) {
			s.log("a budget keeps %s from being evicted", pod.Name)
			return
		}
		s.kubelet.interrupt(pod)
		s.giveUp(s.api.Delete(api.Pods, pod.Namespace, pod.Name, &metav1.DeleteOptions{}))
	case EndPod:
		s.kubelet.failPod(pod)
	case Wipe:
		s.disks.wipe(member)
	case Kill:
		s.disks.kill(member)
	case Partition:
		s.etcd.Partition(member)
	default:
		fault := map[Kind]func(string) bool{Crash: s.etcd.Crash, Freeze: s.etcd.Freeze, Hide: s.etcd.Hide, Linger: s.etcd.Linger,
			Wedge: s.etcd.Wedge, FillUp: s.etcd.FillUp, Recover: s.etcd.Recover}
		fault[kind](member)
	}
}

func (s *script) lag(e Event) {
	own, _, _ := s.types.ResourceOf(s.resource) // the subject has checked it
	s.staleUntil = time.Now().Add(time.Duration(min(e.N, 3600)) * time.Second)
	if kinds := []api.Resource{api.Pods, own, api.StatefulSets, api.Claims}; e.Member > 0 {
		kind := kinds[(e.Member-1)%len(kinds)]
		s.log("FAULT the operator's cache of %s stands still for %ds", kind.Resource, e.N)
		s.api.Lag(kind)
	} else {
		s.log("FAULT the operator's cache stands still for %ds", e.N)
		s.api.Lag()
	}
}

func (s *script) catchUp() {
	s.staleUntil = time.Time{}
	s.api.CatchUp()
	s.manager.wake()
}

// springs reports whether a fault of that kind hits the present call.
func (s *script) springs(kind Kind) bool {
	at := slices.IndexFunc(s.traps, func(e Event) bool { return e.Kind == kind })
	if at < 0 {
		return false
	}
	if s.traps[at].N--; s.traps[at].N >= 0 {
		return false
	}
	s.traps = slices.Delete(s.traps, at, at+1)
	return true
}
