//go:build real

package api_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func TestTheRealControllersFollowTheScripts(t *testing.T) {
	c, err := client.New(startControlPlane(t), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for name, lines := range readScripts(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if err := c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
				t.Fatal(err)
			}
			p := player{c, t.Context(), name}
			for _, line := range lines {
				refusal := p.do(line.command)
				if got := awaitRest(line.want, func() string { return refusal + p.state() }); got != line.want {
					t.Fatalf("%s => %s; the model has %s", line.command, got, line.want)
				}
			}
		})
	}
}

// awaitRest returns the state once it has been the wanted one for a while, or else after 20 s.
func awaitRest(want string, state func() string) (got string) {
	for looks, matches := 0, 0; looks < 400 && matches < 5; looks++ {
		time.Sleep(50 * time.Millisecond)
		matches++
		if got = state(); got != want {
			matches = 0
		}
	}
	return got
}

// startControlPlane starts those of scripts/install-servers. Only etcd and the API server listen, on 127.0.0.1.
func startControlPlane(t *testing.T) *rest.Config {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	cache, err := os.UserCacheDir()
	must(err)
	programs := filepath.Join(cmp.Or(os.Getenv("QUORATE_TOOLS"), filepath.Join(cache, "quorate")), "kubernetes", "bin")
	env := &envtest.Environment{UseExistingCluster: new(false), BinaryAssetsDirectory: programs}
	server := env.ControlPlane.GetAPIServer()
	server.Address = "127.0.0.1"
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	must(err)
	t.Cleanup(func() { must(env.Stop()) })

	dir := t.TempDir()
	must(os.WriteFile(filepath.Join(dir, "kubeconfig"), env.KubeConfig, 0o600))
	manager := exec.Command(filepath.Join(programs, "kube-controller-manager"), "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
		"--flex-volume-plugin-dir=flex", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=statefulset-controller,persistentvolumeclaim-protection-controller,garbage-collector-controller")
	manager.Dir = dir
	must(manager.Start())
	t.Cleanup(func() {
		must(manager.Process.Kill())
		_ = manager.Wait() // it has been killed
	})
	return config
}
