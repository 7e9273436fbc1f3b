//go:build real

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-go/quorate/membership"
)

func TestOperatorSurvivesADeletedPod(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(3)
	s.deletePods(s.leader().Name)
	s.sameMembers(before, s.settle())
}

func TestOperatorSurvivesTwoPodsDeletedAtOnce(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before := s.found(3)
	s.deletePods("demo-0", "demo-1")
	s.sameMembers(before, s.settle())
}

func (s *site) leader() Member {
	leads := func(m Member) bool { return m.Leader }
	members := s.await("there is a leader", func(c *EtcdCluster) bool { return slices.ContainsFunc(c.Status.Members, leads) }).Status.Members
	return members[slices.IndexFunc(members, leads)]
}

func TestOperatorReplacesALostVolume(t *testing.T) {
	s := newSite(t)
	o := s.startOperator()
	before := s.found(3)
	replaced := func(i int) {
		t.Helper()
		after := s.settle(before.Status.Members[i].ID)
		s.sameMembers(before, after, i)
		s.awaitEvent(corev1.EventTypeNormal, after.Status.Members[i].Name, membership.ReasonReplaceWipedMember)
		before = after
	}
	gateRefuses := func(member string) {
		t.Helper()
		s.eventually("the gate refuses "+member, func() bool {
			log, _ := os.ReadFile(filepath.Join(s.dir, member+".log"))
			return strings.Contains(string(log), string(membership.ReasonDiskLost))
		})
	}

	t.Log("a founder's volume is wiped under its pod, whose init container does not run again")
	engine := s.engine("demo-0")
	check(t, engine.Signal(syscall.SIGSTOP))
	check(t, os.RemoveAll(filepath.Join(s.node.volumeDir(before.Status.Members[0].Volume), "etcd")))
	check(t, engine.Kill())
	gateRefuses("demo-0")
	replaced(0)

	t.Log("a claim is deleted, and its pod")
	s.delete(&corev1.PersistentVolumeClaim{}, "data-demo-1")
	s.delete(&corev1.Pod{}, "demo-1")
	replaced(1)

	t.Log("a claim is deleted and made anew while no operator is looking")
	o.stop()
	s.delete(&corev1.PersistentVolumeClaim{}, "data-demo-2")
	s.delete(&corev1.Pod{}, "demo-2")
	gateRefuses("demo-2")
	s.startOperator()
	replaced(2)
}

func TestOperatorKilledAtEachStepOfAReplacement(t *testing.T) {
	s := newSite(t)
	o := s.startOperator()
	before, wire := s.found(3), t.TempDir()
	victim := s.leader()
	o.stop()
	s.edit(func(spec *Spec) { spec.Replace = []string{victim.ID} })
	s.startOperator(tripwireEnv + "=" + wire)
	s.sameMembers(before, s.settle(victim.ID), ordinal(victim.Name))

	// There may be more: a transfer unless an election came first, and a start unless the StatefulSet did.
	for _, point := range strings.Fields("stored-remove sent-remove stored-delete halfway-delete sent-delete stored-add sent-add stored-promote sent-promote") {
		if _, err := os.Stat(filepath.Join(wire, point)); err != nil {
			t.Errorf("the operator was never killed at %s", point)
		}
	}
	points, _ := os.ReadDir(wire)
	t.Log("it was killed at", points)
}

func TestOperatorTwoAtOnce(t *testing.T) {
	s := newSite(t)
	operators := []*operator{s.startOperator(), s.startOperator()}
	before := s.found(3)
	s.edit(func(spec *Spec) { spec.Version, spec.Replace = newVersion, []string{before.Status.Members[1].ID} })
	s.sameMembers(before, s.settle(before.Status.Members[1].ID), 1)
	s.neverBelow(2)
	for _, o := range operators {
		s.awaitMetric(o, `quorate_verdict{cluster="demo",verdict="done"} 1`)
	}
}

func TestOperatorSurvivesAWipedStatus(t *testing.T) {
	s := newSite(t)
	s.startOperator()
	before, pods := s.found(3), s.podUIDs()
	s.wipeStatus()
	s.sameMembers(before, s.settle())
	s.samePods(pods)

	t.Log("and again and again during a replacement")
	old := before.Status.Members[2].ID
	s.edit(func(spec *Spec) { spec.Replace = []string{old} })
	s.await("a successor has been added", func(c *EtcdCluster) bool {
		s.wipeStatus()
		return slices.ContainsFunc(ids(c), func(id string) bool { return id != "" && !slices.Contains(ids(before), id) })
	})
	s.sameMembers(before, s.settle(old), 2)
}
