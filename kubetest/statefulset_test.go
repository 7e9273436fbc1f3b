package kubetest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-go/quorate/kubetest"
)

// A chart is an operator that only keeps a StatefulSet of three in shape, and leaves the rest to Kubernetes.
type chart struct {
	client.Client
	change func(*corev1.PodSpec)                // of the pod, if set
	before func(context.Context, client.Client) // each Reconcile, if set
}

func (o chart) operator() kubetest.Operator[*Cluster] {
	operator := operatorOf(func(c client.Client) reconcile.Reconciler {
		o.Client = c
		return o
	})
	operator.Sizes, operator.SetVersion = []int{3}, func(c *Cluster, version string) { c.Spec.Version = version }
	return operator
}

func (o chart) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if o.before != nil {
		o.before(ctx, o.Client)
	}
	cluster, set := &Cluster{}, &appsv1.StatefulSet{ObjectMeta: named("db")}
	settings := &corev1.ConfigMap{ObjectMeta: named("db"), Data: map[string]string{"INITIAL_CLUSTER": fmt.Sprintf("db-0=%s,db-1=%s,db-2=%s",
		address("db-0", 2380), address("db-1", 2380), address("db-2", 2380))}}
	if err := errors.Join(o.Get(ctx, request.NamespacedName, cluster), client.IgnoreAlreadyExists(o.Create(ctx, headless())),
		client.IgnoreAlreadyExists(o.Create(ctx, settings))); err != nil {
		return reconcile.Result{}, err
	}
	_, err := controllerutil.CreateOrPatch(ctx, o.Client, set, func() error {
		set.Spec = appsv1.StatefulSetSpec{Replicas: new(int32(3)), ServiceName: "db", PodManagementPolicy: appsv1.ParallelPodManagement,
			Selector: &metav1.LabelSelector{MatchLabels: named("").Labels}, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: named("data")}},
			Template: corev1.PodTemplateSpec{ObjectMeta: named(""), Spec: chartPod(cluster.Spec.Version)}}
		if o.change != nil {
			o.change(&set.Spec.Template.Spec)
		}
		return controllerutil.SetControllerReference(cluster, set, o.Scheme())
	})
	return reconcile.Result{}, err
}

func chartPod(version string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "etcd", Image: "etcd:v" + version, Command: []string{"/bin/etcd"},
		EnvFrom: []corev1.EnvFromSource{{Prefix: "ETCD_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "db"}}}},
		Env: []corev1.EnvVar{{Name: "ETCD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
			{Name: "ETCD_INITIAL_ADVERTISE_PEER_URLS", Value: address("$(ETCD_NAME)", 2380)}},
		Args:           []string{"--data-dir=/data", "--advertise-client-urls=" + address("$(ETCD_NAME)", 2379)},
		VolumeMounts:   []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz"}}}}}}
}

func scenarioOf(events ...kubetest.Event) kubetest.Scenario {
	return kubetest.Scenario{Size: 3, Events: events}
}

// nameOf returns that of a failure, or the text of any other error.
func nameOf(err error) string {
	if f := new(kubetest.Failure); errors.As(err, &f) {
		return f.Name
	}
	return fmt.Sprint(err)
}

func TestARollIsBlamedOnlyIfItDoesNotWait(t *testing.T) {
	upgrade := kubetest.Event{Kind: kubetest.Upgrade}
	if err := kubetest.Run(t, chart{}.operator(), scenarioOf(upgrade)); err != nil {
		t.Error(err)
	}
	// The probe has yet to notice.
	if err := kubetest.Run(t, chart{}.operator(), scenarioOf(kubetest.Event{Kind: kubetest.Freeze, Member: 2}, upgrade)); nameOf(err) != "quorum-lost/stop" {
		t.Error(err)
	}
}

func TestADataDirectoryOutsideTheClaimGoesWithItsPod(t *testing.T) {
	evict := scenarioOf(kubetest.Event{Kind: kubetest.Evict})
	if err := kubetest.Run(t, chart{}.operator(), evict); err != nil {
		t.Error(err)
	}
	misplaced := chart{change: func(p *corev1.PodSpec) { p.Containers[0].Args[0] = "--data-dir=/database" }}
	if err := kubetest.Run(t, misplaced.operator(), evict); nameOf(err) != "no-convergence/wiped-member" {
		t.Error(err)
	}
}

func TestWhatCannotBeReadIsAnErrorThatNamesItsHook(t *testing.T) {
	script := func(p *corev1.PodSpec) { p.Containers[0].Command = []string{"sh", "-c", `exec etcd "$@"`, "-"} }
	for want, change := range map[string]func(*corev1.PodSpec){
		`"sh -c exec etcd`: script,
		"init container restore": func(p *corev1.PodSpec) {
			p.InitContainers = []corev1.Container{{Name: "restore", VolumeMounts: p.Containers[0].VolumeMounts}}
		},
		"--discovery-srv":      func(p *corev1.PodSpec) { p.Containers[0].Args = append(p.Containers[0].Args, "--discovery-srv=db") },
		"Operator.MaxLearners": func(p *corev1.PodSpec) { p.Containers[0].Args = append(p.Containers[0].Args, "--max-learners", "2") },
		"Operator.Probe":       func(p *corev1.PodSpec) { p.Containers[0].ReadinessProbe.HTTPGet.Path = "/sidecar" },
	} {
		if _, err := kubetest.Search(t, chart{change: change}.operator(), kubetest.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
	helped := chart{change: script}.operator()
	helped.Command = func(_ context.Context, l kubetest.Launch) ([]string, error) { return l.Command[4:], nil }
	if err := kubetest.Run(t, helped, scenarioOf(kubetest.Event{Kind: kubetest.Evict})); err != nil {
		t.Error(err)
	}
}

func TestTheOperatorsOwnClientsMeetTheFake(t *testing.T) {
	seen := map[string]bool{}
	watcher := chart{before: func(ctx context.Context, _ client.Client) {
		etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{"db.ns.svc.cluster.local:2379"}, Username: "root", Password: "secret", DialTimeout: time.Second})
		if err != nil {
			return
		}
		defer etcd.Close()
		ctx, cancel := context.WithTimeout(ctx, 7*time.Second)
		defer cancel()
		if _, err := etcd.Grant(ctx, 1); err != nil {
			seen[err.Error()] = true
		}
		if response, err := (&http.Client{Timeout: time.Second}).Get("https://db-0.db.ns.svc:2379/health"); err == nil {
			body, _ := io.ReadAll(response.Body)
			seen[string(body)] = response.Body.Close() == nil
		}
		ctx, cancel = context.WithTimeout(context.Background(), 7*time.Second)
		defer cancel()
		began := time.Now()
		status, err := etcd.Status(ctx, address("db-2", 2379))
		if err == nil {
			seen["version "+status.Version] = true
		}
		seen[fmt.Sprint(err, " after ", time.Since(began))] = true
	}}
	if err := kubetest.Run(t, watcher.operator(), scenarioOf(kubetest.Event{Kind: kubetest.Freeze, After: 20 * time.Second})); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"LeaseGrant", `"health":"true"`, "version 3.6.4", "context deadline exceeded after 7s"} {
		if !strings.Contains(fmt.Sprint(seen), want) {
			t.Errorf("it never saw %q, only %v", want, seen)
		}
	}
}

func TestFaultsOnTheAPIReachTheOperator(t *testing.T) {
	for kind, want := range map[kubetest.Kind]string{kubetest.FailWrite: "Internal error", kubetest.Conflict: "cannot be fulfilled",
		kubetest.LoseWriteReply: "Timeout", kubetest.StaleRead: "stale", kubetest.CrashOperator: "context canceled"} {
		var seen []string
		counter := chart{before: func(ctx context.Context, c client.Client) {
			live, cached := &corev1.ConfigMap{}, &corev1.ConfigMap{}
			err := kubetest.Uncached(c).Get(ctx, client.ObjectKey{Namespace: "ns", Name: "db"}, live)
			live.Labels = map[string]string{"at": fmt.Sprint(time.Now().Unix())}
			err = errors.Join(err, c.Update(ctx, live), c.Get(ctx, client.ObjectKeyFromObject(live), cached))
			if seen = append(seen, fmt.Sprint(err)); err == nil && cached.ResourceVersion != live.ResourceVersion {
				seen = append(seen, "stale")
			}
		}}
		fault := kubetest.Event{Kind: kind, Calls: 1}
		if kind == kubetest.StaleRead {
			fault.N = 10
		}
		for _, events := range [][]kubetest.Event{nil, {{Kind: kubetest.Recover}, fault}} { // the first event wakes the operator
			seen = nil
			if err := kubetest.Run(t, counter.operator(), scenarioOf(events...)); err != nil {
				t.Fatal(err)
			}
			if met := strings.Contains(strings.Join(seen, "\n"), want); met != (events != nil) {
				t.Errorf("%s, with the events %v: it saw %q", kind, events, seen)
			}
		}
	}
}
