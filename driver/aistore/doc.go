// Package aistore is the driver for NVIDIA's AIStore, on net/http. It has been run against AIStore 5.0.
//
// Every node answers from its own copy of the cluster map, so nodes go on naming a dead primary, and a deposed one goes
// on calling itself primary. [FindPrimary] is the one call that sees through both, and needs no Store.
//
// The [Driver] makes a proxy a voter and a target a data-only member. It hands the primary over before that proxy is
// removed or restarted, and never by force. A target leaves by maintenance, which rebalances its objects, and only then
// by decommission. The last target never leaves, and none joins or leaves until the primary is ready to rebalance.
//
// At each start of a node, [StampDisk] gives a quorate.Gate its evidence, and [NewInitial] turns the gate's answer
// into the node's settings. Only the founder is ever told that it is the primary, and only on its first disk.
package aistore
