// Package opensearch is the driver for OpenSearch 2 and 3, and for Elasticsearch from 7.8 on. It has been run against
// OpenSearch only.
//
// The cluster's own word is not enough: a manager whose followers are frozen goes on claiming to lead for a minute, and
// health is green with a vote missing. So the [Driver] asks each node for itself. A member is up if it answers and
// follows the manager, and a view is authoritative if a majority of the committed voting configuration does.
//
// A member leaves by a drain, a voting exclusion and a stop, which is the host's; then the exclusion and the drain entry
// are cleared. A drain adds two entries to the persistent setting cluster.routing.allocation.exclude._name: the node's
// name, and a mark that matches no node. Entries without a mark are other people's, and are left alone, as are the
// other exclude keys.
//
// A restart waits for the shards, but not for a replica that no wait can place. Managers get a new revision last.
//
// At each start of a node, [StampDisk] gives a quorate.Gate its evidence, and [NewInitial] turns the gate's answer into
// the node's settings. [Driver.Ask] serves quorate.Discover.
//
// A node's node.name must be its member's name, and cluster.auto_shrink_voting_configuration must be left on.
package opensearch
