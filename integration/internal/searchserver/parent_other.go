//go:build real && !linux

package searchserver

import "syscall"

// dieWithParent has no means outside Linux, where only the test's cleanup ends the child.
func dieWithParent(*syscall.SysProcAttr) (release func()) { return func() {} }
