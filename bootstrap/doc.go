// Package bootstrap decides whether a cluster may be founded, and how each of its processes may start.
//
// It is pure: no I/O, clock, randomness or global state, and no change to its arguments. One durable [Record] moves
// forward by compare-and-set: nothing, then claimed, then formed. The functions here take the record and the
// [Evidence] about each name, and return a [Decision], with a new record where it has to change.
//
//   - [MayFound] answers "is a bootstrap allowed?".
//   - [Decide] says what to do about the cluster: found it, adopt it, carry on, wait or refuse.
//   - [Admit] is the start gate: it says whether one process may found, join or resume, and with which [Settings].
//   - [CheckFounders] checks a founder list against the names that will exist.
//   - [Locate] picks the cluster to join from what candidates say. It needs no record.
//   - [PlanRecovery], [BeginRecovery] and [FinishRecovery] bring a cluster back after quorum is lost for good.
//
// # The rules
//
//  1. A cluster is claimed only if there is no record and every disk is known to be empty. Silence is not empty.
//  2. Founders are names that will exist. If the list can no longer form, it is abandoned, the founders' disks are
//     deleted, and only then is there a new claim. A list that may have formed already is never abandoned.
//  3. Founding settings work once, on one disk. A seat is bound to a disk by its stamp, so a wiped founder cannot
//     found a second cluster. Join settings are single-use in the same way. While a founder that has not joined may
//     still be running with the list, no newcomer starts under a founder's name, unless the engine has added it first.
//  4. The cluster is ready only after formed is stored, and its identity is compared at every observation.
//  5. Data or a live cluster with no record is adopted. Two identities are a split brain.
//  6. An empty member joins through any live members, never itself. No ordinal is special.
//  7. Lost quorum with too few disks left needs a person, and a recovery. The disks that it fences never start again.
//  8. After a full stop the members start together, and resizing comes afterwards.
//
// # Your duties
//
// A quorate.Reconciler and a quorate.Gate do all of this for you. If you call this package yourself:
//
//   - Read the record before you gather evidence, and store a changed record by compare-and-set before you act on the
//     decision. Keep it outside the cluster that it describes (or see [AdmitByMark]), and never in a resource's status.
//   - An unreadable record is an error. Never pass the zero Record for it.
//   - Call Admit at every start of a process, and never keep its settings for the next.
//   - Give a newcomer a [Seat] once the engine is ready for it, and mark a seat Removed when its member is.
//     In an engine that nodes join by starting, that is once its process has been stopped.
package bootstrap
