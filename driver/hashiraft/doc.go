// Package hashiraft manages the membership of a service that embeds hashicorp/raft. A newcomer joins without a vote and is
// promoted once it has caught up; a leader hands over before it goes; a cluster is founded only on empty disks; a wiped member is replaced; an
// address that has changed is brought up to date; and every change names the version of the list that it was decided on.
//
// Call [NewNode] in place of [raft.NewRaft], and serve the node over HTTP. A member's name is its raft.ServerID.
//
//	node, err := hashiraft.NewNode(ctx, hashiraft.Config{Raft: config, FSM: fsm, Logs: db, Stable: db, Snapshots: snapshots, Transport: transport})
//	mux.Handle("/raft", node)
//
// # Inside the service
//
// Have every member call [Node.Run]. Whoever leads manages the cluster, and nothing is stored elsewhere. It starts no process and
// deletes no disk.
//
// # From outside
//
// Give a [quorate.Reconciler] a [Driver] and your Host, and give each node the Config.Gate. The Reconciler then starts, rolls and
// replaces the members too. Use one way or the other, never both.
//
// # Limits
//
//   - Whoever can reach the handler can change the membership. Guard it as you guard raft's own port.
//   - Raft's calls do not say whom they are for. So one member must not take over an address that another is still listed under.
//   - The list changes only with quorum. If most addresses may change at once, give the transport a raft.ServerAddressProvider.
//   - Every member of an existing cluster must serve a Node before the first call of Run. One that does not is never up.
package hashiraft
