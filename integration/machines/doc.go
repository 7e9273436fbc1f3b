// Package machines runs examples/machines on real etcd and a real kube-apiserver.
package machines
