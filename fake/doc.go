// Package fake is a cluster for testing controllers. It enforces quorum, accepts every unsafe call that the real engine
// accepts, and says which of a controller's steps did harm.
//
//	c := fake.New(fake.Config{Members: membership.Ordinals("etcd", 3), Strict: true})
//	r, err := quorate.New(c.ReconcilerConfig())
//	c.Crash("etcd-1")
//
// To run a controller through thousands of failures in one call, see package
// [github.com/quorate-go/quorate/fake/scenario].
//
// # Three kinds of call
//
//   - A controller's calls go through [Cluster.Host], [Cluster.Driver], [Cluster.Store] and [Cluster.Etcd]. They can be
//     dropped, delayed or doubled (see [Cluster.Intercept]), and are blamed for what they do.
//   - Faults are methods of the Cluster, such as [Cluster.Crash] and [Cluster.Partition]. Nobody is blamed for them.
//   - A test reads the truth from [Cluster.Members], [Cluster.HasQuorum], [Cluster.Err], [Cluster.CheckProgress] and
//     [Cluster.CheckWait].
//
// # Time
//
// The clock is virtual, and only [Cluster.Advance] moves it. Messages take no time; starting a process, an election and
// a drain do. A call that would hang returns [ErrHang] at once. There are no goroutines and no global state, so the
// same Config and calls always give the same result. One Cluster is not safe for concurrent use.
package fake
