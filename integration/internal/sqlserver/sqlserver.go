// Package sqlserver starts the installed MySQL and PostgreSQL on loopback, each
// with an empty database and no fsync, as root or as any other user.
package sqlserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	_ "github.com/go-sql-driver/mysql" // the "mysql" driver
	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver

	"github.com/quorate-go/quorate/integration/internal/installed"
	"github.com/quorate-go/quorate/integration/internal/loopback"
)

// A Server is a running database server.
type Server struct {
	Driver, DSN string  // for sql.Open
	DB          *sql.DB // open until Stop

	dir     string
	user    *syscall.Credential // nil for our own
	quit    syscall.Signal
	process *os.Process
	exited  chan struct{}
}

// MySQL starts a MySQL server.
func MySQL() (*Server, error) {
	return start("mysql", func(s *Server, home string) error {
		s.Driver, s.quit = "mysql", syscall.SIGKILL // its data is thrown away
		mysqld := func(args ...string) *exec.Cmd {
			args = append([]string{
				"--no-defaults", "--basedir=" + home, "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir,
				"--skip-log-bin", "--performance-schema=OFF", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync",
				"--innodb-doublewrite=OFF", "--innodb-use-native-aio=OFF", "--secure-file-priv=NULL",
			}, args...)
			if os.Geteuid() == 0 {
				args = append(args, "--user=root")
			}
			return s.command(filepath.Join(home, "bin", "mysqld"), args...)
		}
		setup := filepath.Join(s.dir, "setup.sql")
		if err := os.WriteFile(setup, []byte("CREATE DATABASE quorate;\n"), 0o600); err != nil {
			return err
		}
		return s.launch(mysqld("--initialize-insecure", "--init-file="+setup), func(port string) *exec.Cmd {
			s.DSN = fmt.Sprintf("root@tcp(%s:%s)/quorate", loopback.Host, port)
			return mysqld("--bind-address="+loopback.Host, "--port="+port, "--mysqlx=OFF", "--socket="+filepath.Join(s.dir, "socket"))
		})
	})
}

// PostgreSQL starts a PostgreSQL server.
func PostgreSQL() (*Server, error) {
	return start("postgresql", func(s *Server, home string) error {
		s.Driver, s.quit = "pgx", syscall.SIGQUIT // which ends its children too
		if os.Geteuid() == 0 {
			// It refuses to run as root. Root's copy is a link to where all can read it.
			const nobody = 65534
			s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
			target, err := filepath.EvalSymlinks(home)
			if err := errors.Join(err, os.Chown(s.dir, nobody, nobody)); err != nil {
				return err
			}
			home = target
		}
		data := filepath.Join(s.dir, "data")
		initdb := s.command(filepath.Join(home, "bin", "initdb"), "-D", data, "-U", "quorate", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
		return s.launch(initdb, func(port string) *exec.Cmd {
			s.DSN = fmt.Sprintf("postgres://quorate@%s:%s/postgres?sslmode=disable", loopback.Host, port)
			return s.command(filepath.Join(home, "bin", "postgres"), "-D", data, "-F", "-h", loopback.Host, "-p", port, "-k", "")
		})
	})
}

// Stop ends the server, and deletes its data.
func (s *Server) Stop() error {
	s.halt()
	return os.RemoveAll(s.dir)
}

func start(name string, run func(s *Server, home string) error) (*Server, error) {
	home, err := installed.Dir(name)
	if err != nil {
		return nil, err
	}
	s := new(Server)
	if s.dir, err = os.MkdirTemp("", "quorate-"+name); err != nil {
		return nil, err
	}
	if err := run(s, home); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", name, err), s.Stop())
	}
	return s, nil
}

func (s *Server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), path, args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	return cmd
}

func (s *Server) launch(initialize *exec.Cmd, server func(port string) *exec.Cmd) error {
	out, err := initialize.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	for range 2 { // a port may be taken between choosing and using it
		var ports []string
		if ports, err = loopback.Ports(1); err != nil {
			break
		}
		if err = s.serve(server(ports[0])); err == nil {
			break
		}
		s.halt()
	}
	return err
}

// serve starts the server, and waits until it answers.
func (s *Server) serve(cmd *exec.Cmd) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	err = cmd.Start()
	_ = log.Close() // the server has its own descriptor
	if err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, make(chan struct{})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	go func() {
		_ = cmd.Wait() // the log says more
		cancel()
		close(s.exited)
	}()
	if s.DB, err = sql.Open(s.Driver, s.DSN); err != nil {
		return err
	}
	s.DB.SetMaxOpenConns(16)
	s.DB.SetMaxIdleConns(16)
	for s.DB.PingContext(ctx) != nil {
		if ctx.Err() != nil {
			out, _ := os.ReadFile(log.Name())
			return fmt.Errorf("it exited, or did not answer within a minute:\n%s", out)
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}

func (s *Server) halt() {
	if s.DB != nil {
		_ = s.DB.Close()
	}
	if s.process != nil {
		_ = s.process.Signal(s.quit) // it may have exited
		<-s.exited
	}
}
