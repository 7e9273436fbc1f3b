//go:build real

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A site is one test's namespace, with what is in deploy applied to it.
type site struct {
	*controlPlane
	t         *testing.T
	namespace string
	dir       string
	node      *standIn
	writer    *writer
	operators int
	flags     []string // for each operator
	running   sync.WaitGroup
}

func newSite(t *testing.T) *site {
	t.Parallel()
	cp, err := sharedControlPlane()
	check(t, err)
	port, release, err := reservePorts()
	check(t, err)
	t.Cleanup(func() { check(t, release()) })
	s := &site{controlPlane: cp, t: t, namespace: fmt.Sprint("ports-", port), dir: t.TempDir()}
	check(t, s.admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace,
		Annotations: map[string]string{"scheduler.alpha.kubernetes.io/node-selector": siteLabel + "=" + s.namespace}}}))
	for _, file := range []string{"deploy/rbac.yaml", "deploy/operator.yaml"} {
		for _, o := range s.manifests(file) {
			check(t, s.admin.Create(t.Context(), o, client.FieldValidation("Strict")))
			if o.GetKind() == "ServiceAccount" {
				s.writeKubeconfig(o.GetName())
			}
		}
	}
	self, err := os.Executable()
	check(t, errors.Join(err, os.Symlink(self, s.program("etcd")), os.Symlink(self, s.program("operator"))))
	s.node = newStandIn(s)
	s.registerWebhook()
	s.running.Go(func() { s.node.run(t.Context()) })
	t.Cleanup(func() {
		if s.running.Wait(); t.Failed() {
			s.dumpLogs()
		}
	})
	return s
}

// registerWebhook applies deploy/webhook.yaml, for this namespace and with the first operator's port in place of the Service.
func (s *site) registerWebhook() {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(s.t, errors.Join(err, os.WriteFile(filepath.Join(s.dir, "tls.crt"), certificate, 0o600), os.WriteFile(filepath.Join(s.dir, "tls.key"), key, 0o600)))
	var config admissionv1.ValidatingWebhookConfiguration
	check(s.t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(s.manifests("deploy/webhook.yaml")[1].Object, &config, true))
	hook := &config.Webhooks[0]
	config.Name, config.Namespace, hook.NamespaceSelector.MatchLabels[corev1.LabelMetadataName] = s.namespace, "", s.namespace
	hook.ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://" + loopback(s.namespace, webhookOffset) + *hook.ClientConfig.Service.Path), CABundle: certificate}
	check(s.t, s.admin.Create(s.t.Context(), &config))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}

func (s *site) program(name string) string { return filepath.Join(s.dir, name) }

func (s *site) manifests(path string) []*unstructured.Unstructured {
	file, err := os.Open(path)
	check(s.t, err)
	defer file.Close()
	var all []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		o := &unstructured.Unstructured{}
		if err := decoder.Decode(o); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			s.t.Fatalf("%s: %v", path, err)
		}
		o.SetNamespace(s.namespace)
		all = append(all, o)
	}
}

func (s *site) writeKubeconfig(account string) {
	token := &authenticationv1.TokenRequest{}
	check(s.t, s.admin.SubResource("token").Create(s.t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: account}}, token))
	check(s.t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: s.config.Host, CertificateAuthorityData: s.config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, filepath.Join(s.dir, account+".kubeconfig")))
}

// expand returns a container's command with its variables filled in, and then the pairs of moves applied.
func expand(c *corev1.Container, pod metav1.ObjectMeta, moves ...string) []string {
	fields := map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace}
	for _, v := range c.Env {
		moves = append(moves, "$("+v.Name+")", fields[v.ValueFrom.FieldRef.FieldPath])
	}
	var args []string
	for _, arg := range c.Command {
		args = append(args, strings.NewReplacer(moves...).Replace(arg))
	}
	return args
}

// command prepares a process that has only the service account's rights, and does not outlive the test binary.
func (s *site) command(ctx context.Context, logName, account string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = []string{"KUBECONFIG=" + filepath.Join(s.dir, account+".kubeconfig")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stderr = logFile(filepath.Join(s.dir, logName+".log"))
	return cmd
}

type logFile string

func (l logFile) Write(p []byte) (int, error) {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(p)
}

func (s *site) dumpLogs() {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "*.log"))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		lines, most := strings.Split(string(data), "\n"), 6
		if strings.HasPrefix(filepath.Base(path), "operator") {
			most = 30
		}
		var tail strings.Builder
		for _, line := range lines[max(len(lines)-most, 0):] {
			fmt.Fprintf(&tail, "\n%.400s", line)
		}
		s.t.Logf("the end of %s:%s", filepath.Base(path), &tail)
	}
}

// An operator is the Deployment's command as a process, which is started again if it is killed.
type operator struct {
	metrics string
	stop    func()
}

func (s *site) startOperator(env ...string) *operator {
	var deployment appsv1.Deployment
	check(s.t, s.admin.Get(s.t.Context(), s.key("etcd-operator"), &deployment))
	pod, name := deployment.Spec.Template.Spec, fmt.Sprint("operator-", s.operators)
	o := &operator{metrics: loopback(s.namespace, metricsOffset+s.operators)}
	args := append(expand(&pod.Containers[0], deployment.ObjectMeta, "/operator", s.program("operator"), "/certs", s.dir), "-metrics="+o.metrics, "-stable-for=1s",
		"-webhook-host=127.0.0.1", fmt.Sprint("-webhook-port=", ordinal(s.namespace)+webhookOffset+s.operators))
	args = append(args, s.flags...)
	s.operators++
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan struct{})
	o.stop = func() { cancel(); <-done }
	s.running.Go(func() {
		defer close(done)
		for ; ctx.Err() == nil; pause(ctx, 100*time.Millisecond) {
			cmd := s.command(ctx, name, pod.ServiceAccountName, args)
			cmd.Env = append(cmd.Env, env...)
			if err := cmd.Run(); ctx.Err() == nil && (cmd.ProcessState == nil || cmd.ProcessState.Exited()) {
				s.t.Errorf("%s ended by itself: %v", name, err)
				return
			}
		}
	})
	return o
}
