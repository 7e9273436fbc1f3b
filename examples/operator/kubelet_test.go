//go:build real

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The images that can be pulled. Both good versions are the etcd that is linked into the test binary.
const (
	oldVersion, newVersion = "3.7.4", "3.7.4-rebuilt"
	crashingVersion        = "3.7.4-crashes"
	missingVersion         = "3.7.999"
)

var images = []string{"etcd-operator:dev", "etcd:v" + oldVersion, "etcd:v" + newVersion, "etcd:v" + crashingVersion}

// runPod runs each init container to success once, and then the main one again and again, until life ends.
func (s *standIn) runPod(ctx, life context.Context, pod *corev1.Pod) {
	root := filepath.Join(s.dir, "pods", string(pod.UID))
	defer os.RemoveAll(root)
	var claim corev1.PersistentVolumeClaim
	for life.Err() == nil && s.admin.Get(life, s.key(claimOf(pod)), &claim) != nil {
		pause(life, 100*time.Millisecond)
	}
	volumes := map[string]string{}
	for _, v := range pod.Spec.Volumes {
		if volumes[v.Name] = filepath.Join(root, v.Name); v.PersistentVolumeClaim != nil {
			volumes[v.Name] = s.volumeDir(string(claim.UID))
		}
		_ = os.MkdirAll(volumes[v.Name], 0o700) // the container fails if this has
	}
	for _, c := range pod.Spec.InitContainers {
		for life.Err() == nil && !s.runContainer(life, pod, &c, volumes) {
			pause(life, 2*time.Second)
		}
	}
	for ; life.Err() == nil; pause(life, 2*time.Second) {
		if s.nodes[pod.Spec.NodeName].dead.Load() {
			return
		}
		s.runContainer(life, pod, &pod.Spec.Containers[0], volumes)
	}
	for ctx.Err() == nil {
		if err := s.admin.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}); overtaken(err) || client.IgnoreNotFound(err) == nil {
			return
		}
	}
}

// runContainer runs the container's own command, with its paths and ports moved to the pod's folders and to loopback.
func (s *standIn) runContainer(life context.Context, pod *corev1.Pod, c *corev1.Container, volumes map[string]string) (succeeded bool) {
	if !slices.Contains(images, c.Image) {
		s.setState(life, pod, c, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}})
		return false
	}
	moves := []string{"/usr/local/bin/etcd", s.program("etcd")}
	for _, m := range c.VolumeMounts {
		moves = append(moves, m.MountPath+"/", volumes[m.Name]+"/")
	}
	for _, port := range []int{clientPort, peerPort} {
		own := loopback(s.namespace, 2*ordinal(pod.Name)+port-clientPort)
		moves = append(moves, fmt.Sprint("0.0.0.0:", port), own, fmt.Sprint("127.0.0.1:", port), own)
	}
	args := expand(c, pod.ObjectMeta, moves...)
	if args[0] == "/operator" {
		args[0] = s.program("operator")
	}
	if strings.HasSuffix(c.Image, crashingVersion) {
		args = append(args, "--no-such-flag")
	}
	cmd := s.command(life, pod.Name, pod.Spec.ServiceAccountName, args)
	engine := c.Name == pod.Spec.Containers[0].Name
	cmd.WaitDelay, cmd.Cancel = 10*time.Second, func() error {
		if s.t.Context().Err() != nil {
			return cmd.Process.Kill()
		}
		if engine {
			s.mu.Lock()
			s.spared = append(s.spared, len(s.engines)-1)
			s.mu.Unlock()
		}
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	if err := cmd.Start(); err != nil {
		if life.Err() == nil {
			s.t.Errorf("starting %s in %s: %v", c.Name, pod.Name, err)
		}
		return false
	}
	if engine {
		s.setEngine(pod.Name, cmd.Process)
		defer s.setEngine(pod.Name, nil)
	}
	s.setState(life, pod, c, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	probing, stopProbing := context.WithCancel(life)
	var prober sync.WaitGroup
	if c.ReadinessProbe != nil {
		prober.Go(func() {
			s.probe(probing, pod, expand(&corev1.Container{Command: c.ReadinessProbe.Exec.Command}, pod.ObjectMeta, moves...))
		})
	}
	err := cmd.Wait()
	stopProbing()
	prober.Wait()
	s.setReady(life, pod, false)
	s.setState(life, pod, c, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(cmd.ProcessState.ExitCode())}})
	return err == nil
}

func (s *standIn) setEngine(pod string, p *os.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p != nil && s.engines[pod] != nil {
		s.t.Errorf("%s has a second process", pod)
	}
	if s.engines[pod] = p; p == nil {
		delete(s.engines, pod)
	}
}

// probe looks more often than the pod asks while it fails, and less often while it passes, which spares the machine.
func (s *standIn) probe(ctx context.Context, pod *corev1.Pod, args []string) {
	for ready := false; ctx.Err() == nil; pause(ctx, map[bool]time.Duration{false: 2 * time.Second, true: 10 * time.Second}[ready]) {
		passes := s.command(ctx, "probe", pod.Spec.ServiceAccountName, args).Run() == nil
		if passes != ready && !s.slowProbes.Load() {
			ready = passes
			s.setReady(ctx, pod, ready)
		}
	}
}

func (s *standIn) setReady(ctx context.Context, pod *corev1.Pod, ready bool) {
	s.report(ctx, pod, func(status *corev1.PodStatus) {
		others := slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
		status.Conditions = append(others, corev1.PodCondition{Type: corev1.PodReady, Status: map[bool]corev1.ConditionStatus{true: "True", false: "False"}[ready]})
	})
}

func (s *standIn) setState(ctx context.Context, pod *corev1.Pod, c *corev1.Container, state corev1.ContainerState) {
	s.report(ctx, pod, func(status *corev1.PodStatus) {
		if own := []corev1.ContainerStatus{{Name: c.Name, Image: c.Image, State: state}}; c.Name == pod.Spec.Containers[0].Name {
			status.Phase, status.ContainerStatuses = corev1.PodRunning, own
		} else {
			status.InitContainerStatuses = own
		}
	})
}

func (s *standIn) report(ctx context.Context, pod *corev1.Pod, change func(*corev1.PodStatus)) {
	if s.nodes[pod.Spec.NodeName].silent.Load() {
		return
	}
	err := retry.OnError(retry.DefaultRetry, func(error) bool { return ctx.Err() == nil }, func() error {
		var now corev1.Pod
		if err := s.admin.Get(ctx, s.key(pod.Name), &now); err != nil || now.UID != pod.UID {
			return client.IgnoreNotFound(err)
		}
		change(&now.Status)
		return s.admin.Status().Update(ctx, &now)
	})
	if err != nil && ctx.Err() == nil {
		s.t.Errorf("reporting on %s: %v", pod.Name, err)
	}
}
