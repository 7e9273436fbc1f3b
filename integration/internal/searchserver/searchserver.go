//go:build real

// Package searchserver starts OpenSearch nodes for tests.
package searchserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/quorate-go/quorate/integration/internal/installed"
	"github.com/quorate-go/quorate/integration/internal/loopback"
)

// A Launcher starts nodes in about a quarter of the time that the stock script takes: it runs Java directly, with only
// the HTTP module, and without the agent that sandboxes plugins.
type Launcher struct {
	dir, java string
	options   []string
	user      *syscall.Credential // nil for our own
}

// New returns a Launcher of an installed server, such as "opensearch-3". Its files go when the test ends.
func New(t *testing.T, server string) *Launcher {
	t.Helper()
	install, err := installed.Dir(server)
	must(t, err)
	install, err = filepath.EvalSymlinks(install) // root's copy is a link to where all can read it
	must(t, err)
	dir, err := os.MkdirTemp("", "quorate-opensearch") // another user cannot enter t.TempDir
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	stock, home := filepath.Join(install, "libexec", "opensearch"), filepath.Join(dir, "home")
	must(t, os.Chmod(dir, 0o755))
	must(t, os.MkdirAll(filepath.Join(home, "plugins"), 0o755))
	must(t, os.Symlink(filepath.Join(stock, "lib"), filepath.Join(home, "lib")))
	const module = "modules/transport-netty4"
	must(t, os.CopyFS(filepath.Join(home, module), os.DirFS(filepath.Join(stock, module))))
	l := &Launcher{dir: dir, java: filepath.Join(install, "lib", "jvm", "bin", "java"), options: []string{
		"-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Dlog4j2.disable.jmx=true",
		"-Dopensearch.path.home=" + home, "-Dopensearch.distribution.type=tar", "-cp", filepath.Join(stock, "lib", "*"),
	}}
	if agent, _ := filepath.Glob(filepath.Join(stock, "agent", "opensearch-agent-bootstrap-*.jar")); agent != nil {
		l.options = append(l.options, "-Xbootclasspath/a:"+agent[0])
	} else {
		l.options = append(l.options, "-Djava.security.manager=allow")
	}
	if os.Geteuid() == 0 { // which OpenSearch refuses
		const nobody = 65534
		l.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, l.own(home))
	}
	return l
}

// Beside returns a Launcher of another version of the server, on the same nodes' files.
func (l *Launcher) Beside(t *testing.T, server string) *Launcher {
	t.Helper()
	other := New(t, server)
	other.dir = l.dir
	return other
}

func (l *Launcher) own(dir string) error {
	if l.user == nil {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, int(l.user.Uid), int(l.user.Gid)))
	})
}

// DataDir returns a node's path.data.
func (l *Launcher) DataDir(name string) string { return filepath.Join(l.dir, name, "data") }

// LogFile returns the file that has a node's output.
func (l *Launcher) LogFile(name string) string { return filepath.Join(l.dir, name+".log") }

const logging = `appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d{ABSOLUTE} %p %.-400m%ex{1}%n
rootLogger.level = info
rootLogger.appenderRef.out.ref = out
`

// Run runs one node until it exits, or the context ends and kills it.
func (l *Launcher) Run(ctx context.Context, name, settings string, flags []string, started func(*os.Process)) error {
	dir := filepath.Join(l.dir, name)
	settings += fmt.Sprintf(`network.host: %s
path.data: %s
path.logs: %s
node.processors: 1
cluster.routing.allocation.disk.threshold_enabled: false
discovery.initial_state_timeout: 0s
discovery.find_peers_interval: 250ms
`, loopback.Host, l.DataDir(name), dir)
	conf := filepath.Join(dir, "conf")
	if err := errors.Join(os.MkdirAll(conf, 0o755), os.WriteFile(filepath.Join(conf, "opensearch.yml"), []byte(settings), 0o644),
		os.WriteFile(filepath.Join(conf, "log4j2.properties"), []byte(logging), 0o644), l.own(dir)); err != nil {
		return err
	}
	log, err := os.OpenFile(l.LogFile(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, l.java, l.options...)
	cmd.Args = append(cmd.Args, "-Djava.io.tmpdir="+dir, "-Dopensearch.path.conf="+conf, "org.opensearch.bootstrap.OpenSearch")
	cmd.Args = append(cmd.Args, flags...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: l.user}
	defer dieWithParent(cmd.SysProcAttr)()
	if err := cmd.Start(); err != nil {
		return err
	}
	started(cmd.Process)
	return cmd.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
