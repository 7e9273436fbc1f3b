//go:build real

package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"go.etcd.io/etcd/server/v3/etcdmain"
	ctrl "sigs.k8s.io/controller-runtime"
)

// The ports are below the ephemeral range, so that no other traffic takes one while its process restarts. Each test has
// a block of them, and a namespace that is named after the first.
const (
	firstPort, lastPort, portsPerTest = 26000, 28999, 25
	metricsOffset                     = 2 * maxReplicas
	webhookOffset                     = metricsOffset + 3
)

// reservePorts returns the first port of a free block. Listening on its last keeps other tests and other runs out.
func reservePorts() (first int, release func() error, err error) {
	listen := func(port int) (net.Listener, error) { return net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)) }
	for {
		first = firstPort + portsPerTest*int(blocksTried.Add(1)-1)
		if first+portsPerTest-1 > lastPort {
			return 0, nil, errors.New("out of ports; lower -count")
		}
		lock, err := listen(first + portsPerTest - 1)
		if err != nil {
			continue
		}
		for port := first; err == nil && port < first+portsPerTest-1; port++ {
			var probe net.Listener
			if probe, err = listen(port); err == nil {
				err = probe.Close()
			}
		}
		if err == nil {
			return first, lock.Close, nil
		}
		_ = lock.Close()
	}
}

var blocksTried atomic.Int32

// TestMain is also the programs in the images: the test binary is etcd or the operator if it is run under that name.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "etcd":
		etcdmain.Main(append(os.Args, "--unsafe-no-fsync", "--log-level=warn"))
	case "operator":
		p := program{config: ctrl.GetConfig, url: loopbackURL, log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
		if dir := os.Getenv(tripwireEnv); dir != "" {
			p = tripwire(dir).rig(p)
		}
		p.main()
	default:
		ctrl.SetLogger(logr.Discard())
		_ = flag.Set("test.parallel", "6") // the tests mostly wait; the command line overrides this
		code := m.Run()
		if err := stopControlPlane(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
		os.Exit(code)
	}
}

// loopbackURL stands in for the cluster's DNS.
func loopbackURL(cluster *EtcdCluster, member string, port int) string {
	return "http://" + loopback(cluster.Namespace, 2*ordinal(member)+port-clientPort)
}

func loopback(namespace string, offset int) string {
	return "127.0.0.1:" + strconv.Itoa(ordinal(namespace)+offset)
}

func ordinal(name string) int {
	n, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return n
}
