//go:build real && linux

package aistore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/aistore"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// A host runs each member as an aisnode process, which passes the gate at every start. Like a pod's host it cannot see
// into the disks, and it ends a process with SIGTERM. It restarts none by itself.
type host struct {
	*launcher
	gate   quorate.Gate
	config aistore.Config
	// byEnvironment hands the settings over in the environment, and not in the configuration file.
	byEnvironment bool

	mu       sync.Mutex
	machines map[string]*machine
	serial   int
}

type machine struct {
	quorate.Instance
	kill    context.CancelFunc
	exited  chan struct{}
	process *os.Process
}

func (h *host) Observe(context.Context) ([]quorate.Instance, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var list []quorate.Instance
	for _, m := range h.machines {
		list = append(list, m.Instance)
	}
	return list, nil
}

func (h *host) Apply(_ context.Context, step membership.Step) error {
	now := h.machine(step.Member)
	switch {
	case step.Op == membership.OpStart && now.Process == "":
		h.start(step.Member, step.Revision, h.settings)
	case step.Op == membership.OpRestart && now.Process == step.Process:
		h.terminate(step.Member)
		h.start(step.Member, step.Revision, h.settings)
	case step.Op == membership.OpDelete && now.Disk.ID == step.Disk:
		h.terminate(step.Member)
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.machines, step.Member)
		return os.RemoveAll(h.diskDir(step.Member))
	}
	return nil
}

func (h *host) machine(name string) machine {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m := h.machines[name]; m != nil {
		return *m
	}
	return machine{}
}

// A preparation is all that comes before one start of aisnode.
type preparation func(ctx context.Context, name string) (aistore.Initial, error)

// settings is what the manual tells an init container to do.
func (h *host) settings(ctx context.Context, name string) (aistore.Initial, error) {
	for {
		disk, err := aistore.StampDisk(h.configDir(name), h.mountpath(name))
		if err != nil {
			return aistore.Initial{}, err
		}
		admitted, err := h.gate.Await(ctx, name, disk)
		if err != nil {
			return aistore.Initial{}, err
		}
		if initial, err := aistore.NewInitial(ctx, admitted, h.config); err == nil || ctx.Err() != nil {
			return initial, err
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func (h *host) start(name, revision string, prepare preparation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.serial++
	ctx, cancel := context.WithCancel(context.Background())
	m := &machine{kill: cancel, exited: make(chan struct{}), Instance: quorate.Instance{Name: name, Revision: revision,
		Process: fmt.Sprint("process-", h.serial), State: quorate.Starting, Disk: bootstrap.Disk{ID: fmt.Sprint("disk-", h.serial)}}}
	if old := h.machines[name]; old != nil {
		m.Disk = old.Disk
	}
	h.machines[name] = m
	go func() {
		err := h.run(ctx, m, prepare)
		h.mu.Lock()
		defer h.mu.Unlock()
		if m.State, m.Detail = quorate.Ended, httpcall.Brief(fmt.Sprint(err)); ctx.Err() != nil {
			m.State = quorate.Failed
		}
		close(m.exited)
	}()
}

func (h *host) run(ctx context.Context, m *machine, prepare preparation) error {
	initial, err := prepare(ctx, m.Name)
	if err != nil {
		return err
	}
	var env []string
	if h.byEnvironment {
		service := h.url("service") // nothing listens there, as if it had no ready endpoint
		env, initial = initial.Env(), aistore.Initial{PrimaryURL: service, OriginalURL: service, DiscoveryURL: service}
	}
	proxy, err := json.Marshal(initial)
	cmd, cmdErr := h.command(ctx, m.Name, string(proxy), env)
	if err = errors.Join(err, cmdErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	h.mu.Lock()
	m.State, m.process = quorate.Running, cmd.Process
	h.mu.Unlock()
	err = cmd.Wait()
	return fmt.Errorf("aisnode has exited (%w): %s", err, cmd.Stderr)
}

// kill ends a process as the death of its machine does. It stays failed until it is replaced.
func (h *host) kill(name string) {
	if m := h.machine(name); m.kill != nil {
		m.kill()
		<-m.exited
	}
}

// terminate shuts a process down, and waits for its end.
func (h *host) terminate(name string) {
	if m := h.machine(name); m.process != nil && m.process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-m.exited:
		case <-time.After(30 * time.Second):
		}
	}
	h.kill(name)
}

// release has the host forget a process that has ended, and keep its disk.
func (h *host) release(names ...string) {
	for _, name := range names {
		h.kill(name)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range names {
		h.machines[name] = &machine{Instance: quorate.Instance{Name: name, Disk: h.machines[name].Disk}}
	}
}

func (h *host) close() {
	list, _ := h.Observe(context.Background())
	for _, inst := range list {
		h.kill(inst.Name)
	}
}
