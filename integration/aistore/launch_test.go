//go:build real && linux

package aistore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/quorate-go/quorate/integration/internal/loopback"
)

// A launcher keeps the files and the ports of one cluster's nodes, and starts them.
type launcher struct {
	dir string

	mu    sync.Mutex
	ports map[string]int
}

// lastPort needs no check for a free one, since the namespace is ours alone.
var lastPort atomic.Int32

// port returns the first of a name's three: the public one, and those for control and for data.
func (l *launcher) port(name string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ports[name] == 0 {
		l.ports[name] = 20000 + int(lastPort.Add(3))
	}
	return l.ports[name]
}

func (l *launcher) url(name string) string {
	return fmt.Sprintf("http://%s:%d", loopback.Host, l.port(name))
}

func (l *launcher) diskDir(name string) string   { return filepath.Join(l.dir, name) }
func (l *launcher) configDir(name string) string { return filepath.Join(l.diskDir(name), "config") }
func (l *launcher) logDir(name string) string    { return filepath.Join(l.dir, "logs", name) }

// mountpath is where aisnode puts the one that the local configuration asks for.
func (l *launcher) mountpath(name string) string { return filepath.Join(l.diskDir(name), "mp1", "1") }

func isTarget(name string) bool { return name[0] == 't' }

// clusterConfig has the shortest start-up that aisnode accepts, and does not mind a disk that is nearly full.
const clusterConfig = `{
	"proxy": %s,
	"timeout": {"cplane_operation": "2s", "max_keepalive": "5s", "max_host_busy": "20s", "startup_time": "30s", "send_file_time": "5m"},
	"space": {"cleanupwm": 96, "lowwm": 97, "highwm": 98, "out_of_space": 99},
	"memsys": {"min_free": "256mb"},
	"net": {"l4": {"proto": "tcp"}},
	"resilver": {"enabled": true},
	"backend": {}
}`

const localConfig = `{
	"confdir": %q, "log_dir": %q,
	"host_net": {"hostname": %[3]q, "hostname_intra_control": %[3]q, "hostname_intra_data": %[3]q,
		"port": "%d", "port_intra_control": "%d", "port_intra_data": "%d"},
	"fspaths": {%q: ""},
	"test_fspaths": {"root": %q, "count": 1, "instance": 1}
}`

// command returns the process of one node, which the end of the context kills. Proxy is that section of the configuration.
func (l *launcher) command(ctx context.Context, name, proxy string, env []string) (*exec.Cmd, error) {
	logs, port := l.logDir(name), l.port(name)
	cluster, local := filepath.Join(logs, "cluster.json"), filepath.Join(logs, "local.json")
	err := errors.Join(os.MkdirAll(logs, 0o755), os.WriteFile(cluster, fmt.Appendf(nil, clusterConfig, proxy), 0o644),
		os.WriteFile(local, fmt.Appendf(nil, localConfig, l.configDir(name), logs, loopback.Host, port, port+1, port+2, l.mountpath(name), l.diskDir(name)), 0o644))
	role := "proxy"
	if isTarget(name) {
		role = "target"
	}
	cmd := exec.CommandContext(ctx, aisnode, "-role", role, "-config", cluster, "-local_config", local)
	cmd.Dir, cmd.Env = logs, append(env, "HOME="+logs, "PATH="+os.Getenv("PATH"))
	cmd.Stderr = new(strings.Builder)
	return cmd, err
}

// logTail returns the end of a node's latest log.
func (l *launcher) logTail(name string) string {
	links, _ := filepath.Glob(filepath.Join(l.logDir(name), "*.INFO"))
	if links == nil {
		return ""
	}
	log, _ := os.ReadFile(links[0])
	return string(log[max(len(log)-2500, 0):])
}
