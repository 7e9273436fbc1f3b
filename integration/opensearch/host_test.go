//go:build real

package opensearch

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/integration/internal/loopback"
	"github.com/quorate-go/quorate/integration/internal/searchserver"
	"github.com/quorate-go/quorate/membership"
)

// A host runs each member as a Java process, which passes the gate at every start. Like a pod's host, it cannot see
// into the disks: only the gate does.
type host struct {
	launcher *searchserver.Launcher
	upgrades map[string]*searchserver.Launcher // by revision
	gate     quorate.Gate
	spelling opensearch.Spelling
	roles    func(name string) string // its node.roles

	mu       sync.Mutex
	machines map[string]*machine
	ports    map[string][2]string
	serial   int
}

type machine struct {
	quorate.Instance
	kill    context.CancelFunc
	exited  chan struct{}
	process *os.Process
}

// address returns the HTTP (0) or the transport (1) address of a name. The ports lie below those that the system hands
// out, so that no outgoing connection takes one while its node is down.
func (h *host) address(name string, kind int) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	pair, ok := h.ports[name]
	if !ok {
		pair = [2]string{freePort(), freePort()}
		h.ports[name] = pair
	}
	return net.JoinHostPort(loopback.Host, pair[kind])
}

var ports struct {
	sync.Mutex
	used int
}

func freePort() string {
	ports.Lock()
	defer ports.Unlock()
	for {
		ports.used++
		port := strconv.Itoa(20000 + (os.Getpid()*97+ports.used)%10000)
		if l, err := net.Listen("tcp", net.JoinHostPort(loopback.Host, port)); err == nil {
			_ = l.Close()
			return port
		}
	}
}

func (h *host) url(name string) string       { return "http://" + h.address(name, 0) }
func (h *host) transport(name string) string { return h.address(name, 1) }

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
	now := h.instance(step.Member)
	switch {
	case step.Op == membership.OpStart && now.Process == "":
		h.start(step.Member, step.Revision)
	case step.Op == membership.OpRestart && now.Process == step.Process:
		h.kill(step.Member)
		h.start(step.Member, step.Revision)
	case step.Op == membership.OpStop && now.Process == step.Process:
		h.stop(step.Member)
	case step.Op == membership.OpDelete && now.Disk.ID == step.Disk:
		h.kill(step.Member)
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.machines, step.Member)
		return os.RemoveAll(filepath.Dir(h.launcher.DataDir(step.Member)))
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

func (h *host) instance(name string) quorate.Instance { return h.machine(name).Instance }

func (h *host) start(name, revision string) {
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
		err := h.run(ctx, m)
		h.mu.Lock()
		defer h.mu.Unlock()
		m.State, m.Detail = quorate.Failed, fmt.Sprint(err)
		close(m.exited)
	}()
}

func (h *host) run(ctx context.Context, m *machine) error {
	dir := h.launcher.DataDir(m.Name)
	disk, err := opensearch.StampDisk(dir)
	if err != nil {
		return err
	}
	admitted, err := h.gate.Await(ctx, m.Name, disk)
	if err != nil {
		return err
	}
	initial, err := opensearch.NewInitial(admitted, opensearch.Discovery{Transport: h.transport, Spelling: h.spelling})
	if err != nil {
		return err
	}
	_, httpPort, _ := net.SplitHostPort(h.address(m.Name, 0))
	_, transportPort, _ := net.SplitHostPort(h.address(m.Name, 1))
	settings := fmt.Sprintf("http.port: %s\ntransport.port: %s\nnode.roles: [%s]\nnode.attr.rack: %s\n", httpPort, transportPort, h.roles(m.Name), m.Name)
	flags := initial.Flags()
	if h.spelling == opensearch.Master { // so that both renderings meet a real server
		settings, flags = settings+initial.YAML(), nil
	}
	return cmp.Or(h.upgrades[m.Revision], h.launcher).Run(ctx, m.Name, settings, flags, func(p *os.Process) {
		h.mu.Lock()
		defer h.mu.Unlock()
		m.State, m.process = quorate.Running, p
	})
}

// kill ends a process as a crash does. It stays failed until it is replaced.
func (h *host) kill(name string) {
	if m := h.machine(name); m.kill != nil {
		m.kill()
		<-m.exited
	}
}

// stop ends a process, and keeps its disk.
func (h *host) stop(name string) {
	h.kill(name)
	h.mu.Lock()
	defer h.mu.Unlock()
	if m := h.machines[name]; m != nil {
		m.Instance = quorate.Instance{Name: name, Disk: m.Disk}
	}
}

func (h *host) close() {
	list, _ := h.Observe(context.Background())
	for _, inst := range list {
		h.kill(inst.Name)
	}
}
