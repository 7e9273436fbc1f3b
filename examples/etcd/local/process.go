package local

import (
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/quorate-go/quorate/driver/etcd"
)

const serveVariable = "QUORATE_SERVE_ETCD"

// ServeIfAsked turns this process into an etcd server if a [Host] has started it. It does not return in that case.
func ServeIfAsked() {
	if os.Getenv(serveVariable) == "" {
		return
	}
	go func() {
		// The host holds the other end, so the server cannot outlive it, however it ends.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	etcdmain.Main(os.Args)
	os.Exit(0)
}

type process struct {
	id   string
	cmd  *exec.Cmd
	done chan struct{}
}

func (h *Host) launch(initial etcd.Initial, more ...string) (*process, error) {
	name := initial.Name
	log, err := os.OpenFile(filepath.Join(h.Dir, name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{id: rand.Text(), done: make(chan struct{})}
	p.cmd = exec.Command(h.Program, slices.Concat(initial.Flags(), []string{
		"--data-dir=" + h.DataDir(name),
		"--listen-peer-urls=" + h.listensAt(name),
		"--listen-client-urls=" + h.ClientURL(name),
		"--advertise-client-urls=" + h.ClientURL(name),
	}, h.Flags, more)...)
	// A bare environment, since etcd reads any ETCD_ variable as a flag.
	p.cmd.Env = []string{serveVariable + "=1"}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if _, err := p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ended reports how
		close(p.done)
	}()
	return p, nil
}

func (p *process) ended() (ended bool, how string) {
	select {
	case <-p.done:
		return true, p.cmd.ProcessState.String()
	default:
		return false, ""
	}
}

// stop gives the server a few seconds to shut down.
func (p *process) stop() {
	if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.done:
		case <-time.After(3 * time.Second):
		}
	}
	p.kill()
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}
