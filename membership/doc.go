// Package membership decides how to change a cluster without losing quorum or data.
//
// It is pure: no I/O, clock, randomness or global state, and no change to its arguments. Everything that a decision
// depends on is in a [Cluster] (what you observed), a [Goal] (what you want) and a [Policy] (how cautious to be).
// All three marshal to JSON, so a bug report can carry the exact input.
//
//   - [Next] returns the one step to take now, or says why to wait.
//   - [Plan] forecasts all the steps, with the margin after each.
//   - [Check] is the guard alone, for code that chooses its own steps.
//   - [Track] keeps the clocks, the tries and the pending steps from one observation to the next.
//   - [Memory.Spend] is for an engine whose IDs follow from names.
//   - [Memory.Escalate] calls a person for a wait that gets nowhere, and [Warnings] lists what is known to be wrong.
//
// # The rules
//
// The margin is how many further failures the cluster survives. A member is leaving if the goal does not name it or
// lists it under Replace, if its disk was wiped, or if it is a voter that has been failing for ReplaceAfter; see [Failure].
//
//  1. A change of membership, or a restart of a voter that is up, needs quorum before it and keeps quorum throughout.
//     One member changes in a step. Where no restart can keep quorum the verdict is Blocked, unless AllowDowntime.
//  2. Repair comes first, then growth, shrinking and restarts; but restarts precede a shrink to a size where they would
//     be an outage. A step that has to wait does not hold up other safe steps.
//  3. A voter that is up is removed or restarted only while every other voter is up and has been for StableFor.
//     AllowDegraded relaxes this, but never rule 1.
//  4. A leaving voter that is not up goes first. One that is up goes only if the goal's count remains, or one fewer if
//     its replacement has the same name. Newcomers join only while there are no more voters than the goal's count.
//  5. A Raft newcomer is added as a learner, started, and promoted when it is up and stable. One that makes no
//     progress for JoinTimeout is removed and tried again. Tries at one name back off, and stop at MaxRetries.
//  6. The leader goes last and hands over first, by preference to a voter that stays and is updated. Members without a
//     vote restart before voters.
//  7. A member that holds data is drained before it is removed, and a drain that is no longer wanted is undone. A member
//     is deleted only after an authoritative list shows it removed, and before its name is used again. Membership never
//     changes for the sake of a restart, unless the disk is ephemeral.
//  8. What costs no quorum never waits for quorum: absent members are started, and outdated ones that are down are
//     restarted. A wiped voter is never started under its old ID.
//  9. Of the orders that these rules allow, the planner takes one whose lowest margin is highest; then the one that
//     best spreads the voters over the zones; then it removes the highest ordinal and adds the lowest.
//  10. An Ordered goal limits only which names the host has: the next ordinal is created, and the highest dropped.
//  11. A member that the leader hears is never called failed, and no step relies on it.
//  12. A member that fails on a revision which runs nowhere keeps its disk, and nobody else is restarted onto that revision.
//  13. A process that has ended gets a new one on its own disk. One that has been asked to stop counts as down for a step.
//
// # Your duties
//
// If you run the loop yourself and not through a quorate.Reconciler:
//
//   - Observe the live cluster each time, never a cache, and set Cluster.Stale unless the list of members is
//     authoritative. For etcd that is a linearizable list.
//   - Report a member as Up only if it answered for itself, and as Unknown if you could not find out. Before you call one
//     Down, ask the leader about it, and set its Witness.
//   - Pass every observation through [Track]. Before you send a step, store [Memory.Begin] by compare-and-set against
//     the memory that you read before observing. Without that, two controllers or one retry can each take a step that
//     is safe alone.
//   - Carry out a step only on the ID and the incarnations that it names.
//
// # Engines
//
// An [Engine] holds what differs between clusters. [Etcd], [EtcdStrict], [Zen2] and [AIStore] are built in. [Majority]
// makes the usual kind in one call, and you can write your own.
package membership
