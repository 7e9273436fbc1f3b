package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
)

// A provider's machines are folders, each with a supervisor and an etcd process on loopback.
type provider struct {
	dir, etcd string
	gate      quorate.Gate
	// addresses are all that machines will ever have, so that clients can be given them in advance.
	addresses []address

	mu       sync.Mutex
	machines []*box // with those that are gone
}

type address struct{ client, peer string }

type box struct {
	machine
	address
	gone     bool
	powerOff func() // nil while it is off
	kill     func() // ends the present process
}

func (p *provider) list() (all []machine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.machines {
		if !b.gone {
			m := b.machine
			m.hooks = slices.Clone(m.hooks)
			all = append(all, m)
		}
	}
	return all
}

// change returns the machine as it is afterwards, or the zero value if there is none.
func (p *provider) change(name string, do func(*box)) box {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.machines, func(b *box) bool { return b.name == name })
	if at < 0 {
		return box{}
	}
	do(p.machines[at])
	return *p.machines[at]
}

func (p *provider) get(name string) box { return p.change(name, func(*box) {}) }

func (p *provider) driverConfig() etcd.Config {
	return etcd.Config{PeerURL: func(name string) string { return p.get(name).peer }, ClientURL: func(name string) string { return p.get(name).client }}
}

// create makes a machine, boots it, and returns its name.
func (p *provider) create(zone string) string {
	name := "m-" + strings.ToLower(rand.Text()[:6])
	p.mu.Lock()
	p.machines = append(p.machines, &box{address: p.addresses[len(p.machines)],
		machine: machine{name: name, zone: zone, hooks: []string{ourHook}, contents: bootstrap.Empty}})
	p.mu.Unlock()
	p.powerOn(name)
	return name
}

func (p *provider) powerOn(name string) {
	ctx, cancel := context.WithCancel(context.Background())
	var supervisor sync.WaitGroup
	p.change(name, func(b *box) {
		b.process, b.state, b.powerOff = rand.Text(), quorate.Starting, func() { cancel(); supervisor.Wait() }
	})
	supervisor.Go(func() {
		for ; ctx.Err() == nil; sleep(ctx, time.Second) {
			if err := p.runEtcd(ctx, name); err != nil && ctx.Err() == nil {
				say("  (etcd on %s has failed: %v)", name, err)
			}
			disk, _ := etcd.InspectDisk(filepath.Join(p.dir, name)) // one that cannot be read is of unknown contents
			p.change(name, func(b *box) { b.state, b.contents = quorate.Failed, disk.Contents })
		}
	})
}

func (p *provider) powerOff(name string) {
	var off func()
	if p.change(name, func(b *box) { off, b.powerOff = b.powerOff, nil }); off != nil {
		off()
	}
}

// runEtcd is what a machine runs at each start of the service.
func (p *provider) runEtcd(ctx context.Context, name string) error {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	b := p.change(name, func(b *box) { b.process, b.state, b.kill = rand.Text(), quorate.Starting, kill })
	dataDir, gate := filepath.Join(p.dir, name), p.gate
	gate.Mark = quorate.MarkIn(filepath.Join(dataDir, "member"))
	disk, err := etcd.StampDisk(dataDir)
	if err != nil {
		return err
	}
	settings, err := gate.Await(ctx, name, disk)
	if err != nil {
		return err
	}
	initial, err := etcd.NewInitial(settings, p.driverConfig())
	if err != nil {
		return err
	}
	p.change(name, func(b *box) { b.state, b.contents = quorate.Running, bootstrap.Unknown })
	return run(ctx, dataDir+".log", p.etcd, append(initial.Flags(), "--data-dir="+dataDir, "--listen-peer-urls="+b.peer,
		"--listen-client-urls="+b.client, "--advertise-client-urls="+b.client)...)
}

func (p *provider) restart(name, process string) {
	if b := p.get(name); b.process == process && b.kill != nil {
		b.kill()
	}
}

func (p *provider) delete(name string) { p.release(p.change(name, func(b *box) { b.deleted = true })) }

func (p *provider) liftHook(name, hook string) {
	p.release(p.change(name, func(b *box) { b.hooks = slices.DeleteFunc(b.hooks, func(h string) bool { return h == hook }) }))
}

func (p *provider) release(b box) {
	if b.deleted && len(b.hooks) == 0 {
		p.powerOff(b.name)
		p.change(b.name, func(b *box) { b.gone = true })
		_ = os.RemoveAll(filepath.Join(p.dir, b.name)) // what is left goes with the whole folder
	}
}

// run runs a program, with a bare environment, until it exits or the context ends.
func run(ctx context.Context, logFile, program string, args ...string) error {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = []string{}, log
	return errors.Join(cmd.Run(), log.Close())
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
