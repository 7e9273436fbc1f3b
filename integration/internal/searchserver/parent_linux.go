//go:build real

package searchserver

import (
	"runtime"
	"syscall"
)

// dieWithParent ends the child even if the test panics or times out. The signal comes when the thread that started the
// child exits, so the caller keeps its thread until release.
func dieWithParent(attr *syscall.SysProcAttr) (release func()) {
	runtime.LockOSThread()
	attr.Pdeathsig = syscall.SIGKILL
	return runtime.UnlockOSThread
}
