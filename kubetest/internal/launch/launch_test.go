package launch_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quorate-go/quorate/kubetest/internal/api"
	"github.com/quorate-go/quorate/kubetest/internal/launch"
)

// read starts a pod that has the text as /etc/etcd/etcd.yaml.
func read(t *testing.T, file string, env []corev1.EnvVar, args ...string) (launch.Flags, error) {
	types, err := api.NewTypes(runtime.NewScheme())
	if err != nil {
		t.Fatal(err)
	}
	server := api.New(types)
	server.Put(api.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "config"}, Data: map[string]string{"key": file}})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"x/y": "labelled"}}, Spec: corev1.PodSpec{
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: "config"}, Items: []corev1.KeyToPath{{Key: "key", Path: "etcd.yaml"}}}}}},
		Containers: []corev1.Container{{Name: "backup", Image: "etcd-backup"}, {Name: "etcd", Env: env, Args: args,
			VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/etc/etcd/"}}}}}}
	c, err := launch.Prepare(server, pod, launch.EtcdContainer(pod))
	if err != nil {
		return launch.Flags{}, err
	}
	if args, err = c.Args(); err != nil {
		return launch.Flags{}, err
	}
	return c.Flags(args)
}

func TestAConfigFileOutranksTheRestHoweverItIsSaved(t *testing.T) {
	const clean = "name: a\ninitial-cluster: 'a=http://a:1,a=http://a:2,b=http://b:1'\ninitial-cluster-state: existing\nforce-new-cluster: true\npeer-transport-security:\n  auto-tls: true\n"
	for _, file := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean)} {
		f, err := read(t, file, []corev1.EnvVar{{Name: "ETCD_NAME", Value: "b"}}, "--config-file", "/etc/etcd/etcd.yaml", "--name=c")
		if got := fmt.Sprint(f.Name, f.Cluster, f.Joins, f.Force, " ", f.DataDir); err != nil || got != "a[{a http://a:1} {b http://b:1}] true true a.etcd" {
			t.Errorf("%q gives %s, %v", file, got, err)
		}
	}
}

func TestVariablesAreReplacedAsTheKubeletDoes(t *testing.T) {
	label := corev1.EnvVar{Name: "L", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['x/y']"}}}
	f, err := read(t, "", []corev1.EnvVar{label, {Name: "ETCD_INITIAL_CLUSTER_TOKEN", Value: "$(L)-$$(L)-$(UNSET)"}}, "-name", "$(L)")
	if err != nil || f.Name != "labelled" || f.Token != "labelled-$(L)-$(UNSET)" {
		t.Errorf("%+v, %v", f, err)
	}
}

func TestWhatEtcdWouldRefuseIsToldFromWhatCannotBeRead(t *testing.T) {
	secret := corev1.EnvVar{Name: "X", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "k"}}}
	for _, test := range []struct {
		env  []corev1.EnvVar
		arg  string
		kind error
	}{
		{[]corev1.EnvVar{{Name: "ETCD_NAME", Value: "a"}}, "--name=a", nil},
		{nil, "--name a", nil},
		{nil, "--initial-cluster-state=old", nil},
		{nil, "--initial-advertise-peer-urls=a", nil},
		{nil, "--config-file=/etc/etcd/other.yaml", nil},
		{nil, "--config-file=/shared/made-by-a-script.yaml", launch.ErrUnreadable},
		{nil, "/start.sh", launch.ErrUnreadable},
		{[]corev1.EnvVar{secret}, "--name=a", launch.ErrMissing},
	} {
		_, err := read(t, "", test.env, test.arg)
		isFatal := err != nil && !errors.Is(err, launch.ErrUnreadable) && !errors.Is(err, launch.ErrMissing)
		if test.kind == nil && !isFatal || test.kind != nil && !errors.Is(err, test.kind) {
			t.Errorf("%s gives %v", test.arg, err)
		}
	}
}
