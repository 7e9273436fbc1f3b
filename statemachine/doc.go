// Package statemachine runs one operation at a time on a resource, and leaves
// none stuck, on any compare-and-set [Store].
//
// It prevents three faults of a server that writes a state by ID: a scale and an
// upgrade that run at once; a status scanner that overwrites a newer operation;
// and a resource that is still "Scaling" long after its server died.
//
// # Tables
//
// A [Spec] lists your states and events. An [Operation] takes time and has a
// state of its own; a [Transition] is instant. [NewTable] validates the Spec.
// Package lifecycle has one for clusters, to take or extend.
//
// The methods of [Table] are pure functions from [Record] to Record. Use them
// directly to keep the state in your own column and your own transaction.
//
// # Machines
//
// A [Machine] applies a Table to records in a Store: [MemoryStore], or one from
// packages etcdstore, sqlstore and kubestore.
//
//   - [Machine.Run] enters an operation's state, runs a function under a lease
//     that renews itself, and records how it ended. Of several callers one wins,
//     and the others get a [BusyError].
//   - [Machine.Begin] returns the [Handle] instead, and [Machine.TakeUp] moves it
//     to another server.
//   - [Machine.FireAt] and [Machine.BeginAt] act on a [Snapshot], and are refused
//     if the record has changed since it was read. They are for scanners.
//   - [Machine.Recover] fails or resumes the operations whose owners are gone.
//
// # What the caller must do
//
//   - Call Recover on every key at start-up and then periodically.
//   - Stop work when its context is cancelled.
//   - In a scanner, load the Snapshot before looking at the resource.
//   - Pass the [Lease]'s Token to whatever the work changes, if that can refuse a
//     lower one. An owner that was paused past its lease can never commit here,
//     but only a fence can stop a request that it has already decided to send.
//
// Clock skew between servers moves the moment of recovery, and never lets two
// owners commit. Keep it well under the lease's duration.
package statemachine
