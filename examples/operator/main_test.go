//go:build real

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// The ports are below the ephemeral range, so that no other traffic takes one while its process restarts. Each test has
// a block of them, and a namespace that is named after the first.
const (
	firstPort, lastPort, portsPerTest = 26000, 28999, 25
	metricsOffset                     = 2 * maxReplicas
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

// A controlPlane is a kube-apiserver with no controllers, which all tests share.
type controlPlane struct {
	config *rest.Config
	admin  client.Client
	cache  cache.Cache // for the stand-in, which lags as real controllers do
	dir    string
}

var stopControlPlane = func() error { return nil }

const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
	"rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}`

var sharedControlPlane = sync.OnceValues(func() (*controlPlane, error) {
	home := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	bin := filepath.Join(cmp.Or(os.Getenv("QUORATE_TOOLS"), filepath.Join(home, "quorate")), "kubernetes", "bin")
	if _, err := os.Stat(bin); err != nil {
		return nil, fmt.Errorf("kubernetes is not installed; run scripts/install-servers: %w", err)
	}
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	port, release, err := reservePorts()
	if err != nil {
		return nil, err
	}
	cp := &controlPlane{}
	if cp.dir, err = os.MkdirTemp("", "quorate-operator"); err != nil {
		return nil, err
	}
	env := &envtest.Environment{UseExistingCluster: new(false), BinaryAssetsDirectory: bin,
		ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute,
		CRDInstallOptions: envtest.CRDInstallOptions{Paths: []string{"deploy/crd.yaml"}, ErrorIfPathMissing: true, MaxTime: time.Minute}}
	peer := fmt.Sprint("http://127.0.0.1:", port)
	env.ControlPlane.Etcd = &envtest.Etcd{URL: &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port+1)}}
	env.ControlPlane.Etcd.Configure().Set("listen-peer-urls", peer).Set("initial-advertise-peer-urls", peer).Set("initial-cluster", "default="+peer)
	api, policy := env.ControlPlane.GetAPIServer(), filepath.Join(cp.dir, "policy.json")
	api.Address, api.Port = "127.0.0.1", strconv.Itoa(port+2)
	api.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("audit-policy-file", policy).Set("audit-log-path", filepath.Join(cp.dir, "audit.log")).Set("audit-log-maxsize", "10000")

	ctx, cancel := context.WithCancel(context.Background())
	stopControlPlane = func() error {
		cancel()
		return errors.Join(env.Stop(), release(), os.RemoveAll(cp.dir))
	}
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return nil, err
	}
	if cp.config, err = env.Start(); err != nil {
		return nil, err
	}
	cp.config.QPS = -1
	if cp.admin, err = client.New(cp.config, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	if cp.cache, err = cache.New(cp.config, cache.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	go func() { _ = cp.cache.Start(ctx) }()
	cp.cache.WaitForCacheSync(ctx)
	return cp, nil
})
