package kubetest

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kubetest/internal/api"
	"github.com/quorate-go/quorate/kubetest/internal/launch"
	"github.com/quorate-go/quorate/membership"
)

// lifetime is how long a data directory lasts.
type lifetime int

const (
	withContainer lifetime = iota
	withPod
	withClaim
	withNode // which is for good, as a pod of one name is always put on one node
)

// A directory is one of etcd's data directories. The fake has its contents, as the disk of the member that was started on it.
type directory struct {
	lifetime lifetime
	holder   types.UID // the claim or the pod
	path     string

	member string // empty until etcd has been started on it
	stamp  string
	dead   bool
	// A directory is good if its member has served, and nothing has given an operator cause to give it up.
	served, excused bool
	released        bool // its claim is gone
}

// disks has the directories that exist.
type disks struct {
	*world
	all    []*directory
	stamps int
}

// at returns the directory that a container has at a path.
func (d *disks) at(pod *corev1.Pod, c *launch.Container, dataDir string) *directory {
	volume, path := c.Locate(dataDir)
	want := directory{lifetime: withContainer, holder: pod.UID, path: path}
	switch {
	case volume == nil:
	case volume.PersistentVolumeClaim != nil:
		want.lifetime, want.holder = withClaim, ""
		if claim := api.Find[*corev1.PersistentVolumeClaim](d.api, api.Claims, pod.Namespace, volume.PersistentVolumeClaim.ClaimName); claim != nil {
			want.holder = claim.UID
		}
	case volume.HostPath != nil:
		want.lifetime, want.holder, want.path = withNode, types.UID(pod.Name), volume.HostPath.Path+"/"+path
	default:
		want.lifetime, want.path = withPod, volume.Name+"/"+path
	}
	if at := slices.IndexFunc(d.all, func(o *directory) bool { return o.holder == want.holder && o.path == want.path }); at >= 0 {
		return d.all[at]
	}
	d.restamp(&want)
	d.all = append(d.all, &want)
	return &want
}

func (d *disks) restamp(dir *directory) {
	d.stamps++
	dir.stamp = fmt.Sprint("stamp-", d.stamps)
}

// of returns the directory that has a member's disk, or nil.
func (d *disks) of(member string) *directory {
	if at := slices.IndexFunc(d.all, func(dir *directory) bool { return dir.member == member }); at >= 0 && member != "" {
		return d.all[at]
	}
	return nil
}

func (d *disks) inspect(dir *directory) bootstrap.Disk {
	disk := bootstrap.Disk{Contents: bootstrap.Empty}
	if inst := d.kubelet.instance(dir.member); inst != nil {
		disk = inst.Disk
	}
	disk.ID, disk.Stamp = string(dir.holder), dir.stamp
	return disk
}

func (d *disks) excuse(member string) {
	if dir := d.of(member); dir != nil {
		dir.excused = true
	}
}

func (d *disks) wipe(member string) {
	if dir := d.of(member); dir != nil && !dir.dead {
		d.restamp(dir)
		d.etcd.Wipe(member)
	}
}

func (d *disks) kill(member string) {
	if dir := d.of(member); dir != nil {
		dir.dead = true
		d.etcd.Kill(member)
	}
}

func (d *disks) isDead(member string) bool {
	dir := d.of(member)
	return dir != nil && dir.dead
}

// weigh notes which directories an operator has cause to give up. It has cause for any while there are too many members, since the
// choice is its own.
func (d *disks) weigh(members []membership.Member) {
	for i := range members {
		m := &members[i]
		if dir := d.of(m.Name); dir != nil {
			isUp := m.Health == membership.Up
			dir.excused = dir.excused || dir.served && !isUp || len(members) > d.size || d.version > 0
			dir.served = dir.served || isUp && m.Role == membership.Voter
		}
	}
}

func (d *disks) claimChanged(before, after client.Object) {
	for _, dir := range d.all {
		if before == nil || dir.holder != before.GetUID() {
			continue
		}
		if dir.released = after == nil; dir.served && !dir.excused && (after == nil || after.GetDeletionTimestamp() != nil) {
			d.fail(ruleDisks, fmt.Sprintf("the claim %s was deleted, though %s had never failed and was not one too many", before.GetName(), dir.member))
		}
	}
}

// sync destroys the directories whose claims are gone.
func (d *disks) sync() {
	for _, dir := range slices.Clone(d.all) {
		if dir.released {
			d.destroy(dir, byOperator)
		}
	}
}

// A cause is whom the end of a process or a disk is blamed on.
type cause bool

const (
	byFault    cause = false
	byOperator cause = true
)

// expire destroys the directories of a pod that last no longer than that.
func (d *disks) expire(pod types.UID, longest lifetime, by cause) {
	for _, dir := range slices.Clone(d.all) {
		if dir.holder == pod && dir.lifetime <= longest {
			d.destroy(dir, by)
		}
	}
}

func (d *disks) destroy(dir *directory, by cause) {
	d.all = slices.DeleteFunc(d.all, func(o *directory) bool { return o == dir })
	if dir.member == "" {
		return
	}
	if by == byFault {
		d.etcd.Wipe(dir.member)
	}
	d.kubelet.look()
	d.lastChange = "delete-disk"
	d.giveUp(d.etcd.Host().Delete(context.Background(), dir.member))
	d.kubelet.look()
}

func (d *disks) isBeingDeleted(dir *directory) bool {
	return slices.ContainsFunc(d.api.Objects(api.Claims), func(claim client.Object) bool {
		return claim.GetUID() == dir.holder && claim.GetDeletionTimestamp() != nil
	})
}
