// Package stores tests every statemachine.Store against its real server.
//
// Memory, SQLite and etcd need nothing installed. With the build tag "real" the
// same tests run on MySQL, PostgreSQL and kube-apiserver instead.
package stores
