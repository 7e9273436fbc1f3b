// Package kubeserver starts the installed kube-apiserver and its etcd on loopback.
package kubeserver

import (
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quorate-go/quorate/integration/internal/installed"
	"github.com/quorate-go/quorate/integration/internal/loopback"
)

// Start returns an administrator's configuration, and a function that stops the
// servers. It never uses an existing cluster. No controllers run, so nothing is
// garbage-collected.
func Start() (config *rest.Config, stop func() error, err error) {
	dir, err := installed.Dir("kubernetes")
	if err != nil {
		return nil, nil, err
	}
	for range 2 { // a port may be taken between choosing and using it
		var ports []string
		if ports, err = loopback.Ports(3); err != nil {
			break
		}
		env := environment(filepath.Join(dir, "bin"), ports)
		if config, err = env.Start(); err == nil {
			config.QPS = -1 // no client-side rate limit
			return config, env.Stop, nil
		}
		_ = env.Stop() // whatever did start
	}
	return nil, nil, fmt.Errorf("starting kube-apiserver: %w", err)
}

func environment(bin string, ports []string) *envtest.Environment {
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		BinaryAssetsDirectory:    bin,
		ControlPlaneStartTimeout: time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	peer := "http://" + net.JoinHostPort(loopback.Host, ports[0])
	env.ControlPlane.Etcd = &envtest.Etcd{URL: &url.URL{Scheme: "http", Host: net.JoinHostPort(loopback.Host, ports[1])}}
	env.ControlPlane.Etcd.Configure().
		Set("listen-peer-urls", peer).Set("initial-advertise-peer-urls", peer).Set("initial-cluster", "default="+peer)
	api := env.ControlPlane.GetAPIServer()
	api.Address, api.Port = loopback.Host, ports[2]
	api.Configure().Set("advertise-address", loopback.Host).Set("endpoint-reconciler-type", "none")
	return env
}
