// Package etcd holds the tests and benchmarks that run on real etcd servers. It builds them from examples/etcd; set
// QUORATE_ETCD to the path of another etcd to use that instead.
package etcd
