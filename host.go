package quorate

import (
	"context"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// A Host runs the cluster's processes and keeps their disks: pods, machines, or anything else.
type Host interface {
	// Observe lists every name that has a process or a disk. It must read the live state, never a cache, and return an
	// error in place of a partial list: a name that is missing has no disk.
	Observe(ctx context.Context) ([]Instance, error)

	// Apply asks for a start, restart, stop or delete, and need not wait for it to take effect. It may be called
	// again with the same step, or late. So a start must leave an existing process alone, a restart or a stop must
	// spare any process but Step.Process, and a delete any disk but Step.Disk. A delete ends the process first.
	//
	// A start or a restart is on Step.Revision, which need not be the goal's. A host that also starts processes on its own
	// gives them the revision of its latest such step, as package kube does. It may give them the goal's instead, except to voters
	// under Engine.VotersUpgradeLast.
	//
	// Every process must pass a [Gate] each time it starts. Wrap an error in [Refused] only if nothing was done.
	Apply(ctx context.Context, step membership.Step) error
}

// An Instance is what a [Host] has under one name.
type Instance struct {
	Name string
	Pool string
	Zone string
	// Revision is that of the process. Leave it empty if there is none.
	Revision string

	// Process identifies one process, or one pod, and changes when another takes its place. It is empty if none has
	// been asked for. One that has exited by itself keeps it, with the State Failed or Ended: a member without a
	// process is started again, however often that fails.
	Process string
	State   ProcessState
	// Detail explains a State of Failed, Stopping or Ended.
	Detail string

	// Disk should have an ID that changes when the disk is replaced. Its Contents are Empty if there is no volume, and
	// Unknown unless you have looked.
	Disk bootstrap.Disk
	// Ephemeral says that the disk does not outlive the process.
	Ephemeral bool
}

// ProcessState is what a host knows of a process that has been asked for.
type ProcessState string

// The states of a process.
const (
	Running  ProcessState = ""         // the engine runs in it, or may
	Starting ProcessState = "starting" // the engine does not run yet: it is being scheduled, or waits at the gate
	Failed   ProcessState = "failed"   // it has died or cannot be scheduled, and restarting it is up to the host
	// Stopping says that it has been asked to stop, and may still run: a pod that is terminating, perhaps on a node that
	// the host has lost touch with.
	Stopping ProcessState = "stopping"
	// Ended says that the host has seen it end, and will not restart it: a pod in the phase Failed. It is sent a restart.
	Ended ProcessState = "ended"
)

// An OptIn is a [Host] or a [Driver] that can do more than every one must. Without it, a goal that needs one of these ops is
// Blocked, with the reason NotSupported, before anything is done toward it.
//
//   - A Host that handles OpSleep allows Goal.Asleep.
//   - A Driver that handles OpReaddress allows a Slot.Address to change.
//   - A Host that handles OpSleep and OpRebuild, with a Driver that handles OpRebuild, allows Goal.Recover. Such a Host carries
//     out the settings that its gates then give, whose Action is Force or Restore.
//
// A sleep must spare any process but Step.Process, and a rebuild must leave an existing process alone.
type OptIn interface {
	Handles(op membership.Op) bool
}
