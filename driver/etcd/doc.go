// Package etcd is the driver for etcd 3.4 to 3.7, on clientv3.
//
// etcd's own checks are not enough: it promotes a learner that has died, and removes a live voter while another is
// frozen. So the [Driver] asks each member for itself, on its own endpoint, at once and with a deadline. A voter is up
// if it serves a linearizable read: its list of members, and on 3.4 a key too. A learner is up if it applies an entry
// that was committed during the observation; to have one on an idle cluster, the driver lists the alarms, which goes
// through the log and changes nothing.
//
// Before it calls a member down, it asks the leader whether that still hears it; see Config.WitnessClient.
//
// At each start of a member, [StampDisk] gives a quorate.Gate its evidence, and [NewInitial] turns the gate's answer
// into etcd's flags. [Driver.Ask] serves quorate.Discover.
//
// With auth on, the user needs the root role.
package etcd
