//go:build real && linux

package aistore

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// isolatedVariable tells the test binary that it is the copy which runs inside the namespaces.
const isolatedVariable = "QUORATE_ISOLATED"

var aisnode = os.Getenv("QUORATE_AISNODE")

// TestMain runs the tests in a network namespace with only loopback, because aisnode listens on every interface.
func TestMain(m *testing.M) {
	var err error
	switch {
	case aisnode == "":
	case os.Getenv(isolatedVariable) != "":
		err = raiseLoopback()
	default:
		var failed *exec.ExitError
		if err = runIsolated(); errors.As(err, &failed) {
			os.Exit(1)
		} else if err == nil {
			return
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests need a network namespace of their own:", err)
		os.Exit(1)
	}
	m.Run()
}

// runIsolated runs this binary again. It gets a PID namespace too, so that every aisnode ends with it, even in a panic.
func runIsolated() error {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig comes when this thread ends
	defer runtime.UnlockOSThread()
	return cmd.Run()
}

// raiseLoopback also makes sure that there is no other way in.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the interface %s is up, so this is not a new namespace", i.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
