// Package local runs etcd servers as subprocesses on loopback. It is a complete quorate.Host in a few hundred lines,
// and a client that checks for lost writes.
package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
)

// A Host keeps each member's disk in a folder under Dir, and its log beside it. Set its fields before its first use.
type Host struct {
	Dir  string
	Gate quorate.Gate
	// Program is etcd, or a program that calls [ServeIfAsked] first.
	Program string
	// Flags are added to every server's. With TLS they must name the certificates.
	Flags []string
	TLS   bool
	// TwoPeerURLs gives each member a second peer URL, as on a machine that is in two networks.
	TwoPeerURLs bool
	// Revisions has the flags that a revision adds to those.
	Revisions map[string][]string
	// Etcdutl runs that program with the arguments. Without it no snapshot can be restored. A snapshot is named by its path.
	Etcdutl func(args []string) error

	ports ports

	mu      sync.Mutex
	members map[string]*member
}

type member struct {
	disk     string
	zone     string
	revision string
	address  string // where it listens to its peers, if that is not its name's PeerURL
	settings bootstrap.Settings
	process  *process // nil if none has been asked for
}

// PeerURL returns where the member of that name listens to its peers.
func (h *Host) PeerURL(name string) string {
	if h.TwoPeerURLs {
		return h.url("peer "+name) + "," + h.url("second peer "+name)
	}
	return h.url("peer " + name)
}

// OtherPeerURL returns another place where it could, for a slot's Address. With https, Flags must name the peers' certificates.
func (h *Host) OtherPeerURL(scheme, name string) string {
	return scheme + "://" + h.ports.address("other peer "+name)
}

// ClientURL returns where it listens to clients.
func (h *Host) ClientURL(name string) string { return h.url("client " + name) }

func (h *Host) url(listener string) string {
	if h.TLS {
		return "https://" + h.ports.address(listener)
	}
	return "http://" + h.ports.address(listener)
}

// DataDir returns the folder that is the member's disk.
func (h *Host) DataDir(name string) string { return filepath.Join(h.Dir, name+".etcd") }

// Observe implements quorate.Host.
func (h *Host) Observe(context.Context) ([]quorate.Instance, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var list []quorate.Instance
	for name, m := range h.members {
		inst := quorate.Instance{Name: name, Zone: m.zone}
		if m.process != nil {
			inst.Process, inst.Revision = m.process.id, m.revision
			if ended, how := m.process.ended(); ended {
				inst.State, inst.Detail = quorate.Failed, how
			}
		}
		if m.process == nil || inst.State == quorate.Failed {
			var err error
			if inst.Disk, err = etcd.InspectDisk(h.DataDir(name)); err != nil {
				return nil, err
			}
		}
		inst.Disk.ID = m.disk
		list = append(list, inst)
	}
	return list, nil
}

// Handles implements quorate.OptIn.
func (h *Host) Handles(op membership.Op) bool {
	return op == membership.OpSleep || op == membership.OpRebuild
}

// Apply implements quorate.Host. Each op spares any incarnation but the one that the step names.
func (h *Host) Apply(ctx context.Context, step membership.Step) error {
	if !filepath.IsLocal(step.Member) || filepath.Base(step.Member) != step.Member {
		return quorate.Refused(fmt.Errorf("%q cannot be the name of a folder", step.Member))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	m := h.members[step.Member]
	starts := step.Op == membership.OpStart || step.Op == membership.OpRebuild
	hasProcess := m != nil && m.process != nil
	switch {
	case starts && !hasProcess:
		return quorate.Refused(h.start(ctx, step))
	case step.Op == membership.OpRestart && hasProcess && m.process.id == step.Process:
		m.process.stop()
		m.process = nil
		return h.start(ctx, step)
	case step.Op == membership.OpSleep && hasProcess && m.process.id == step.Process:
		m.process.stop()
		m.process = nil
	case step.Op == membership.OpDelete && m != nil && m.disk == step.Disk:
		return h.destroy(step.Member)
	}
	return nil
}

// start passes the gate, and starts etcd with the settings that it gives.
func (h *Host) start(ctx context.Context, step membership.Step) error {
	name, dir := step.Member, h.DataDir(step.Member)
	if h.members == nil {
		h.members = map[string]*member{}
	}
	if h.members[name] == nil {
		h.members[name] = &member{disk: rand.Text(), zone: step.Zone}
	}
	m := h.members[name]
	disk, err := etcd.StampDisk(dir)
	if err != nil {
		return err
	}
	disk.ID = m.disk
	if m.settings, err = h.Gate.Admit(ctx, name, disk); err != nil {
		return err
	}
	m.address = cmp.Or(step.Address, m.address)
	initial, err := etcd.NewInitial(m.settings, etcd.Config{PeerURL: h.listensAt})
	if err == nil && initial.Snapshot != "" {
		err = h.restore(initial, dir)
	}
	if err != nil {
		return err
	}
	m.revision = step.Revision
	m.process, err = h.launch(initial, h.Revisions[step.Revision]...)
	return err
}

func (h *Host) listensAt(name string) string {
	if m := h.members[name]; m != nil && m.address != "" {
		return m.address
	}
	return h.PeerURL(name)
}

// restore puts a snapshot in place of a data directory. The old one stays until the new one is whole, and is then kept beside it.
func (h *Host) restore(initial etcd.Initial, dir string) error {
	if h.Etcdutl == nil {
		return errors.New("this host has no Etcdutl to restore a snapshot with")
	}
	restored := dir + ".restored"
	if err := os.RemoveAll(restored); err != nil {
		return err
	}
	if err := h.Etcdutl(initial.RestoreArgs(initial.Snapshot, restored)); err != nil {
		return err
	}
	if err := os.Rename(dir, dir+".before-"+rand.Text()); err != nil {
		return err
	}
	return os.Rename(restored, dir)
}

func (h *Host) destroy(name string) error {
	if m := h.members[name]; m != nil && m.process != nil {
		m.process.kill()
	}
	delete(h.members, name)
	return os.RemoveAll(h.DataDir(name))
}

// Close kills every server, and leaves the folders.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range h.members {
		if m.process != nil {
			m.process.kill()
		}
	}
	h.ports.release()
}

// Running returns the names of the members whose process is alive, in order.
func (h *Host) Running() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.members)), func(name string) bool {
		p := h.members[name].process
		if p == nil {
			return true
		}
		ended, _ := p.ended()
		return ended
	})
}

// The rest of this file does what accidents and people do behind a controller's back.

var errNoProcess = errors.New("no such process")

func (h *Host) meddle(name string, do func(*member) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m := h.members[name]; m != nil && m.process != nil {
		return do(m)
	}
	return fmt.Errorf("%s: %w", name, errNoProcess)
}

// Kill crashes a member, which stays down.
func (h *Host) Kill(name string) error {
	return h.meddle(name, func(m *member) error { m.process.kill(); return nil })
}

// Signal sends a signal to a member's process.
func (h *Host) Signal(name string, signal os.Signal) error {
	return h.meddle(name, func(m *member) error { return m.process.cmd.Process.Signal(signal) })
}

// Evict ends a member's process and forgets it, as when a pod is deleted. Its disk stays.
func (h *Host) Evict(name string) error {
	return h.meddle(name, func(m *member) error { m.process.kill(); m.process = nil; return nil })
}

// Wipe ends a member's process and destroys its disk.
func (h *Host) Wipe(name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.destroy(name)
}

// Settings returns what the gate said at the member's last start.
func (h *Host) Settings(name string) bootstrap.Settings {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m := h.members[name]; m != nil {
		return m.settings
	}
	return bootstrap.Settings{}
}

// Bypass starts a server by hand, with no gate and unknown to the host. The caller must stop it.
func (h *Host) Bypass(initial etcd.Initial, flags ...string) (kill func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, err := h.launch(initial, flags...)
	if err != nil {
		return nil, err
	}
	return p.kill, nil
}
