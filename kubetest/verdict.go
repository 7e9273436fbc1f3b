package kubetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/kubetest/internal/api"
	"github.com/quorate-go/quorate/membership"
)

const (
	ruleQuorum      = "quorum-lost"
	ruleWrites      = "write-lost"
	ruleOneCluster  = "second-cluster"
	ruleDisks       = "good-disk-deleted"
	rulePanic       = "panic"
	ruleConvergence = "no-convergence"
)

var rules = []string{ruleQuorum, ruleWrites, ruleOneCluster, ruleDisks, rulePanic, ruleConvergence}

func (w *world) fail(name, message string) {
	if !w.over {
		w.over, w.failure = true, &Failure{Name: name, Message: message, Scenario: w.scenario}
	}
}

// truth is what the world has last seen of the cluster.
type truth struct {
	members  []membership.Member
	disorder *disorder
	served   map[string]bool // the IDs that have been up
	// changes counts those of the membership, and joins the IDs that have been up.
	changes, joins int
}

func (w *world) takeStock() {
	t, members := &w.truth, w.etcd.Members()
	if !slices.EqualFunc(t.members, members, func(a, b membership.Member) bool { return a.ID == b.ID && a.Role == b.Role }) {
		t.changes, w.stirred = t.changes+1, time.Now()
		clear(w.timeline.said)
		w.log("the members are %s", w.census())
	}
	for i := range members {
		if m := &members[i]; m.Health == membership.Up {
			t.served[m.ID] = true
		}
	}
	w.disks.weigh(members)
	d := w.findDisorder(members)
	if unchanged := d == t.disorder || d != nil && t.disorder != nil && *d == *t.disorder; !unchanged {
		w.stirred = time.Now()
	}
	t.members, t.disorder, t.joins = members, d, len(t.served)
}

// judge ends the scenario if the fake has seen one of its invariants broken.
func (w *world) judge() {
	var broken *fake.Violation
	switch err := w.etcd.Err(); {
	case !errors.As(err, &broken):
		w.giveUp(err)
	case broken.Invariant == fake.KeepQuorum:
		w.fail(ruleQuorum+"/"+w.lastChange, broken.Message)
	case broken.Invariant == fake.KeepWrites:
		w.fail(ruleWrites, broken.Message)
	case broken.Invariant == fake.OneCluster:
		w.fail(ruleOneCluster, broken.Message)
	default:
		w.giveUp(err)
	}
}

// isHopeless reports whether too few disks are left for quorum to return. Had the operator caused that, it would have failed
// already. The fake tells by excusing a goal that is not met.
func (w *world) isHopeless() bool {
	return !w.etcd.HasQuorum() && w.etcd.CheckProgress(membership.Goal{Members: membership.Named("-")}, "") == nil
}

func (w *world) isInOrder() bool { return w.truth.disorder == nil }

func (w *world) requireOrder() {
	d := w.truth.disorder
	if d == nil {
		return
	}
	if lacked := w.lacked.Load(); lacked != nil {
		w.giveUp(fmt.Errorf("the cluster has not come in order, and that may be no fault of the operator's: %w", *lacked))
	}
	message := fmt.Sprintf("the cluster has not come in order in %v: %s. The resource asks for %d members, and there are %s",
		w.patience, strings.Replace(d.what, "NAME", d.who, 1), w.size, w.census())
	if w.lastError != nil {
		message += ". The last Reconcile failed: " + w.lastError.Error()
	}
	w.fail(ruleConvergence+"/"+d.name, message)
}

// A disorder is one way in which the cluster is not as its resource asks.
type disorder struct{ name, who, what string }

// findDisorder returns the one that is most likely the cause of the others, or nil.
func (w *world) findDisorder(members []membership.Member) *disorder {
	if members == nil {
		return &disorder{"no-cluster", "", "no cluster has formed. Only StatefulSets and bare pods are run, and only a container with etcd as its " +
			"command, its name or part of its image"}
	}
	podOf := map[string]*corev1.Pod{}
	for _, pod := range api.All[*corev1.Pod](w.api, api.Pods) {
		podOf[w.kubelet.memberOf(pod)] = pod
	}
	first := func(name, what string, applies func(*membership.Member) bool) *disorder {
		for i := range members {
			if applies(&members[i]) {
				return &disorder{name, members[i].Name, what}
			}
		}
		return nil
	}
	isDown := func(m *membership.Member) bool { return m.Health != membership.Up }
	return cmp.Or(
		first("dead-member", "the machine of NAME is gone, and it is still a member", func(m *membership.Member) bool { return w.disks.isDead(m.Name) && isDown(m) }),
		first("wiped-member", "NAME has lost its data, and is still a member", func(m *membership.Member) bool { return m.Wiped }),
		first("member-without-pod", "NAME is a member, and no pod runs it", func(m *membership.Member) bool { return podOf[m.Name] == nil }),
		first("old-disk", "the pod of NAME has the data of a member that was removed", w.kubelet.hasOthersData),
		first("member-down", "NAME is not up", isDown),
		first("learner", "NAME is still a learner", func(m *membership.Member) bool { return m.Role != membership.Voter }),
		w.wrongSize(members),
		first("old-version", "NAME is on another version", w.isOutdated),
		w.strayPod(members, podOf),
	)
}

func (w *world) wrongSize(members []membership.Member) *disorder {
	if len(members) == w.size {
		return nil
	}
	return &disorder{"wrong-size", "", "it has another size"}
}

// isOutdated overlooks a cluster that cannot restart a member with quorum.
func (w *world) isOutdated(m *membership.Member) bool {
	return w.setVersion != nil && w.size >= 3 && !strings.Contains(m.Revision, strings.TrimPrefix(w.versions[w.version], "v"))
}

func (w *world) strayPod(members []membership.Member, podOf map[string]*corev1.Pod) *disorder {
	for _, pod := range api.All[*corev1.Pod](w.api, api.Pods) {
		name := w.kubelet.memberOf(pod)
		isMember := podOf[name] == pod && slices.ContainsFunc(members, func(m membership.Member) bool { return m.Name == name })
		if name != "" && !isMember {
			return &disorder{"stray-pod", pod.Name, "the pod NAME is left, and is no member"}
		}
	}
	return nil
}

func (w *world) census() string {
	members := w.etcd.Members()
	slices.SortFunc(members, func(a, b membership.Member) int { return membership.CompareNames(a.Name, b.Name) })
	var parts []string
	for _, m := range members {
		part := cmp.Or(m.Name, m.ID)
		if m.Role != membership.Voter || m.Health != membership.Up {
			part += fmt.Sprintf(" (%s, %s)", m.Role, m.Health)
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
