//go:build real

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// A controlPlane is a kube-apiserver with the real controllers and scheduler, which all tests share.
type controlPlane struct {
	config   *rest.Config
	admin    client.Client
	cache    cache.Cache // for the kubelets
	dir      string
	programs string
	running  sync.WaitGroup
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
	cp := &controlPlane{programs: bin}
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
		Set("enable-admission-plugins", "PodNodeSelector").Set("default-not-ready-toleration-seconds", "2").Set("default-unreachable-toleration-seconds", "2").
		Set("audit-policy-file", policy).Set("audit-log-path", filepath.Join(cp.dir, "audit.log")).Set("audit-log-maxsize", "10000")

	ctx, cancel := context.WithCancel(context.Background())
	stopControlPlane = func() error {
		cancel()
		cp.running.Wait()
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
	return cp, cp.startControllers(ctx, env.KubeConfig)
})

// The controllers listen nowhere. Their patience with a silent node is shortened from minutes.
var controllers = [][]string{
	{"kube-scheduler"},
	{"kube-controller-manager", "--flex-volume-plugin-dir=flex", "--pvclaimbinder-sync-period=1s", "--kube-api-qps=200", "--kube-api-burst=200",
		"--node-monitor-period=1s", "--node-monitor-grace-period=15s", "--node-eviction-rate=100",
		"--controllers=statefulset-controller,persistentvolume-binder-controller,persistentvolume-protection-controller," +
			"persistentvolumeclaim-protection-controller,disruption-controller,node-lifecycle-controller,taint-eviction-controller," +
			"pod-garbage-collector-controller,garbage-collector-controller"},
}

func (cp *controlPlane) startControllers(ctx context.Context, kubeconfig []byte) error {
	if err := os.WriteFile(filepath.Join(cp.dir, "kubeconfig"), kubeconfig, 0o600); err != nil {
		return err
	}
	for _, args := range controllers {
		cmd := exec.CommandContext(ctx, filepath.Join(cp.programs, args[0]), append(args[1:], "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false")...)
		cmd.Dir, cmd.SysProcAttr = cp.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := cmd.Start(); err != nil {
			return err
		}
		cp.running.Go(func() { _ = cmd.Wait() }) // it is killed in the end
	}
	return nil
}
