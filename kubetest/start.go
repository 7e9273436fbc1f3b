package kubetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kubetest/internal/launch"
	"github.com/quorate-go/quorate/membership"
)

// errBusy is for a member whose last process or disk has yet to go.
var errBusy = errors.New("its name is still in use")

// start starts the pod's etcd, or notes why it cannot.
func (k *kubelet) start(w *worker, spec *corev1.Container) {
	if w.askedAt == k.api.Revision() {
		return // what it waits for cannot have come
	}
	w.askedAt = -1
	switch err := k.launch(w, spec); {
	case err == nil:
		w.hasProcess, w.image, w.state.waiting, w.state.message = true, spec.Image, "ContainerCreating", ""
		k.stirred = time.Now()
	case errors.Is(err, launch.ErrUnreadable):
		k.giveUp(fmt.Errorf("the pod %s: %w. Set Operator.Command, to say with which arguments etcd would start", w.pod.Name, err))
	case errors.Is(err, errBusy):
	case errors.Is(err, ErrWait):
		k.log("%s waits: %v", w.pod.Name, err)
		w.askedAt, w.startAt = k.api.Revision(), time.Now().Add(podStartTime)
		k.due(w.startAt)
	case errors.Is(err, launch.ErrMissing):
		k.log("%s cannot start: %v", w.pod.Name, err)
		w.askedAt, w.state.waiting, w.state.message = k.api.Revision(), "CreateContainerConfigError", err.Error()
	default:
		k.log("%s exits: %v", w.pod.Name, err)
		k.exited(w, err.Error(), byFault)
	}
}

func (k *kubelet) launch(w *worker, spec *corev1.Container) error {
	container, err := launch.Prepare(k.api, w.pod, spec)
	if err != nil {
		return err
	}
	flags, err := k.flags(w.pod, container)
	if err != nil {
		return err
	}
	dir := k.disks.at(w.pod, container, flags.DataDir)
	member, settings := dir.member, bootstrap.Settings{Action: bootstrap.Resume}
	switch hasData := k.disks.inspect(dir).Contents == bootstrap.Data; {
	case !hasData:
		member = memberAt(flags.PeerURLs[0])
		if settings, err = k.firstSettings(member, &flags); err != nil {
			return err
		}
	case flags.Force:
		settings.Action = bootstrap.Force
	}
	if err := k.mount(dir, member); err != nil {
		return err
	}
	w.member = member
	known := k.names.of(member)
	known.name, known.clientURLs = flags.Name, flags.ClientURLs
	k.quietly(func() {
		err = k.etcd.Host().Start(context.Background(), membership.Slot{Name: member, Revision: launch.Version(spec)}, settings)
	})
	k.look()
	return err
}

// flags reads etcd's settings, with the user's help if there is any.
func (k *kubelet) flags(pod *corev1.Pod, c *launch.Container) (launch.Flags, error) {
	args, err := c.Args()
	if k.command != nil {
		args, err = k.command(context.Background(), Launch{Pod: pod.DeepCopy(), Command: c.Command, Env: c.Env, Client: k.direct,
			Disk: func(dataDir string) bootstrap.Disk { return k.disks.inspect(k.disks.at(pod, c, dataDir)) }})
	}
	if err != nil {
		return launch.Flags{}, err
	}
	flags, err := c.Flags(args)
	switch {
	case err != nil:
	case flags.MaxLearners != k.maxLearners:
		k.giveUp(fmt.Errorf("the pod %s allows %d learners. Set Operator.MaxLearners to that", pod.Name, flags.MaxLearners))
	case k.command == nil:
		err = c.CheckInit(flags.DataDir)
	}
	return flags, err
}

// firstSettings returns those of a member with no data, after the checks that etcd makes by itself.
func (k *kubelet) firstSettings(member string, flags *launch.Flags) (bootstrap.Settings, error) {
	settings := bootstrap.Settings{Action: bootstrap.Found, Token: flags.Token}
	if flags.Joins {
		settings.Action = bootstrap.Join
	}
	switch at := slices.IndexFunc(flags.Cluster, func(p launch.Peer) bool { return p.Name == flags.Name }); {
	case at < 0:
		return settings, fmt.Errorf("--initial-cluster lacks its own name, %s", flags.Name)
	case memberAt(flags.Cluster[at].URL) != member:
		return settings, fmt.Errorf("--initial-cluster has %s for it, and it advertises %s", flags.Cluster[at].URL, flags.PeerURLs[0])
	}
	for _, peer := range flags.Cluster {
		name := memberAt(peer.URL)
		switch {
		case name == "":
			return settings, fmt.Errorf("--initial-cluster has %q, which is not a URL with a host and a port", peer.URL)
		case slices.Contains(settings.Founders, name):
			return settings, fmt.Errorf("a cluster in which two peer URLs begin with the host %s %w", name, launch.ErrUnreadable)
		}
		settings.Founders, settings.Peers = append(settings.Founders, name), append(settings.Peers, bootstrap.Peer{Name: name})
		if known := k.names.of(name); known.peerURLs == nil {
			known.name, known.peerURLs = peer.Name, []string{peer.URL}
		}
	}
	return settings, nil
}

// mount makes the directory the member's disk. The fake has one disk for each name, so it cannot keep two directories of one member.
func (k *kubelet) mount(dir *directory, member string) error {
	if inst := k.instance(member); inst != nil && inst.Process != "" {
		return errBusy
	}
	if other := k.disks.of(member); other != nil && other != dir {
		switch {
		case k.disks.inspect(other).Contents != bootstrap.Data && !other.dead:
			other.member = ""
		case other.lifetime < withClaim || k.disks.isBeingDeleted(other):
			return errBusy
		default:
			return fmt.Errorf("a second data directory for %s, while its first is kept, %w", member, launch.ErrUnreadable)
		}
	}
	dir.member = member
	return nil
}
