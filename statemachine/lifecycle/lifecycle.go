// Package lifecycle is a ready-made state machine for a managed cluster. Take
// [Table] as it is, or extend [Spec] with states and events of your own.
//
// An operation that fails leaves the cluster in Alert, from where a scanner may
// begin Recover. If that fails too, the cluster is in Error and waits for a
// person. Stop and Destroy are resumed if their owner dies, so their work must be
// safe to repeat; the other operations are failed.
package lifecycle

import "github.com/quorate-go/quorate/statemachine"

// A State is a state of a cluster.
type State string

// The states in which no operation runs.
const (
	Created   State = "Created" // the initial state
	Running   State = "Running"
	Stopped   State = "Stopped"
	Alert     State = "Alert" // unhealthy, or an operation failed
	Error     State = "Error" // recovery or destruction failed
	Destroyed State = "Destroyed"
)

// The states of the operations.
const (
	Starting      State = "Starting"
	Scaling       State = "Scaling"
	Upgrading     State = "Upgrading"
	AddingNodes   State = "AddingNodes"
	RemovingNodes State = "RemovingNodes"
	Stopping      State = "Stopping"
	Recovering    State = "Recovering"
	Destroying    State = "Destroying"
)

// An Event is an operation on a cluster, or a verdict about it.
type Event string

// The operations.
const (
	Start       Event = "Start"
	Scale       Event = "Scale"
	Upgrade     Event = "Upgrade"
	AddNodes    Event = "AddNodes"
	RemoveNodes Event = "RemoveNodes"
	Stop        Event = "Stop"
	Recover     Event = "Recover"
	Destroy     Event = "Destroy"
)

// A scanner's verdicts, which are instant.
const (
	FaultDetected Event = "FaultDetected"
	FaultCleared  Event = "FaultCleared"
)

// Spec returns a fresh copy of the lifecycle, to change and to pass to
// [statemachine.NewTable].
func Spec() statemachine.Spec[State, Event] {
	return statemachine.Spec[State, Event]{
		Initial: Created,
		Operations: []statemachine.Operation[State, Event]{
			{Event: Start, From: []State{Created, Stopped}, During: Starting, Done: Running, Failed: Alert},
			{Event: Scale, From: []State{Running}, During: Scaling, Done: Running, Failed: Alert},
			{Event: Upgrade, From: []State{Running}, During: Upgrading, Done: Running, Failed: Alert},
			{Event: AddNodes, From: []State{Running}, During: AddingNodes, Done: Running, Failed: Alert},
			{Event: RemoveNodes, From: []State{Running}, During: RemovingNodes, Done: Running, Failed: Alert},
			{Event: Stop, From: []State{Running, Alert, Error}, During: Stopping, Done: Stopped, Failed: Alert, MaxResumes: 3},
			{Event: Recover, From: []State{Alert, Error}, During: Recovering, Done: Running, Failed: Error},
			{
				Event: Destroy, From: []State{Created, Running, Stopped, Alert, Error},
				During: Destroying, Done: Destroyed, Failed: Error, MaxResumes: 3,
			},
		},
		Transitions: []statemachine.Transition[State, Event]{
			{Event: FaultDetected, From: []State{Running}, To: Alert},
			{Event: FaultCleared, From: []State{Alert}, To: Running},
		},
	}
}

// Table returns the table of [Spec].
func Table() *statemachine.Table[State, Event] {
	table, err := statemachine.NewTable(Spec())
	if err != nil {
		panic(err) // Spec is a constant, and is tested
	}
	return table
}
