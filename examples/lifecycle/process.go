package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
)

// serverVariable holds a serverConfig, and makes this program a server.
const serverVariable = "QUORATE_LIFECYCLE_SERVER"

type serverConfig struct {
	Name, Cluster string
	Database      database
}

func serveProcess(ctx context.Context, encoded string) error {
	var config serverConfig
	if err := json.Unmarshal([]byte(encoded), &config); err != nil {
		return fmt.Errorf("%s: %w", serverVariable, err)
	}
	store, closeStore, err := config.Database.open(ctx)
	if err != nil {
		return err
	}
	defer closeStore()
	machine, err := statemachine.New(lifecycle.Table(), store, statemachine.Config{Owner: config.Name, LeaseDuration: leaseDuration})
	if err != nil {
		return err
	}
	s := server{machine: machine, cluster: config.Cluster, in: bufio.NewScanner(os.Stdin), out: os.Stdout}
	return s.serve(ctx)
}

// A process is a server, seen from outside.
type process struct {
	name string
	cmd  *exec.Cmd
	in   io.Writer
	out  *bufio.Scanner
}

func startProcess(ctx context.Context, config serverConfig) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), serverVariable+"="+string(encoded))
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{name: config.Name, cmd: cmd, in: in, out: bufio.NewScanner(out)}, cmd.Start()
}

func (p *process) send(command string) {
	_, _ = fmt.Fprintln(p.in, command) // a dead server shows in its next answer
}

// answer returns the server's next line, and the first word of it.
func (p *process) answer() (word, line string) {
	if !p.out.Scan() {
		return "exited", "exited"
	}
	word, _, _ = strings.Cut(p.out.Text(), " ")
	return word, p.out.Text()
}

// kill gives the server no chance to clean up. It may be called twice.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
