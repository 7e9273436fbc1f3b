package kubetest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-go/quorate/kubetest"
)

type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size    int    `json:"size"`
		Version string `json:"version"`
	} `json:"spec"`
	Status struct {
		Founded bool `json:"founded"`
	} `json:"status"`
}

func (c *Cluster) DeepCopyObject() runtime.Object {
	copied := *c
	c.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func operatorOf(build func(client.Client) reconcile.Reconciler) kubetest.Operator[*Cluster] {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Group: "toy.example.com", Version: "v1"}, &Cluster{})
	return kubetest.Operator[*Cluster]{Scheme: scheme, New: build, Resource: &Cluster{ObjectMeta: named("db")}, Sizes: []int{1, 2, 3, 4, 5},
		SetSize: func(c *Cluster, size int) { c.Spec.Size = size }}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "ns", Name: name, Labels: map[string]string{"app": "db"}}
}

func headless() *corev1.Service {
	return &corev1.Service{ObjectMeta: named("db"), Spec: corev1.ServiceSpec{ClusterIP: "None", PublishNotReadyAddresses: true, Selector: named("").Labels}}
}

func address(name string, port int) string { return fmt.Sprintf("http://%s.db.ns.svc:%d", name, port) }

// A toy is a small operator of bare pods. It repairs no member, and is careful otherwise, but for the flaws that are set.
type toy struct {
	client.Client
	readsStale, usesLeases                                                                                         bool
	addsVoters, promotesBlindly, removesBlindly, keepsClaims, trustsReplies, blamesTheFirst, startsOnlyAfterAdding bool
}

func (o toy) operator() kubetest.Operator[*Cluster] {
	return operatorOf(func(c client.Client) reconcile.Reconciler {
		o.Client = kubetest.Uncached(c)
		return o
	})
}

func (o toy) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &Cluster{}
	if err := errors.Join(o.Get(ctx, request.NamespacedName, cluster), client.IgnoreAlreadyExists(o.Create(ctx, headless()))); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: 10 * time.Second}, o.step(ctx, cluster)
}

func (o toy) step(ctx context.Context, cluster *Cluster) error {
	claims := &corev1.PersistentVolumeClaimList{}
	if err := o.List(ctx, claims); err != nil {
		return err
	}
	if len(claims.Items) == 0 {
		return o.start(ctx, "db-0", "new", "db-0")
	}
	var endpoints []string
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil && !o.keepsClaims {
			if err := o.revive(ctx, claim.Name); err != nil {
				return err
			}
		}
		endpoints = append(endpoints, address(claim.Name, 2379))
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer etcd.Close()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	list, err := etcd.MemberList(ctx)
	if o.usesLeases {
		_, err = etcd.Grant(ctx, 5)
	}
	if err != nil {
		return err
	}
	slices.SortFunc(list.Members, func(a, b *pb.Member) int { return strings.Compare(a.PeerURLs[0], b.PeerURLs[0]) })
	var names []string
	for i := range list.Members {
		names = append(names, fmt.Sprint("db-", i))
	}
	for _, claim := range claims.Items {
		if !slices.Contains(names, claim.Name) {
			err = errors.Join(err, o.discard(ctx, claim.Name))
		}
	}
	if err != nil || len(claims.Items) > len(names) && !o.keepsClaims {
		return err
	}
	return o.resize(ctx, etcd, list.Members, names, cluster.Spec.Size)
}

func (o toy) resize(ctx context.Context, etcd *clientv3.Client, members []*pb.Member, names []string, size int) error {
	last, newcomer := members[len(members)-1], fmt.Sprint("db-", len(members))
	if last.Name == "" && !o.startsOnlyAfterAdding {
		return o.start(ctx, names[len(names)-1], "existing", names...)
	}
	var down []string
	for _, name := range names {
		if !o.isUp(ctx, etcd, name) {
			down = append(down, name)
		}
	}
	var err error
	switch {
	case len(down) > 0 && down[0] != "db-0" && !last.IsLearner && o.blamesTheFirst:
		return o.discard(ctx, "db-0")
	case last.IsLearner && (len(down) == 0 || o.promotesBlindly):
		_, err = etcd.MemberPromote(ctx, last.ID)
	case len(members) > size && (len(down) == 0 || o.removesBlindly):
		_, err = etcd.MemberRemove(ctx, last.ID)
	case len(members) < size && len(down) == 0:
		add := etcd.MemberAddAsLearner
		if o.addsVoters {
			add = etcd.MemberAdd
		}
		if _, err = add(ctx, []string{address(newcomer, 2380)}); err == nil {
			err = o.start(ctx, newcomer, "existing", append(names, newcomer)...)
		}
	}
	return err
}

// isUp commits an entry, and sees whether the member has applied it.
func (o toy) isUp(ctx context.Context, etcd *clientv3.Client, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for o.readsStale && ctx.Err() == nil {
		if _, err := etcd.Status(ctx, address(name, 2379)); err == nil {
			return true
		}
	}
	written, err := etcd.Put(ctx, "probe", name)
	if err != nil {
		return false
	}
	status, err := etcd.Status(ctx, address(name, 2379))
	return (err == nil || o.trustsReplies) && status.Header.Revision >= written.Header.Revision
}

// revive gives a claim a pod that resumes from it, if it has none that may run.
func (o toy) revive(ctx context.Context, name string) error {
	pod := &corev1.Pod{}
	switch err := o.Get(ctx, client.ObjectKey{Namespace: "ns", Name: name}, pod); {
	case client.IgnoreNotFound(err) != nil:
		return err
	case err == nil && pod.Status.Phase == corev1.PodFailed:
		return o.Delete(ctx, pod)
	case err == nil:
		return nil
	}
	claim := &corev1.PersistentVolumeClaim{}
	if err := o.Get(ctx, client.ObjectKey{Namespace: "ns", Name: name}, claim); err != nil {
		return err
	}
	return o.start(ctx, name, claim.Annotations["state"], strings.Fields(claim.Annotations["peers"])...)
}

func (o toy) start(ctx context.Context, name, state string, peers ...string) error {
	var initial []string
	for _, peer := range peers {
		initial = append(initial, peer+"="+address(peer, 2380))
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name)}
	claim.Annotations = map[string]string{"state": state, "peers": strings.Join(peers, " ")}
	if err := client.IgnoreAlreadyExists(o.Create(ctx, claim)); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(o.Create(ctx, &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{Hostname: name, Subdomain: "db",
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}},
		Containers: []corev1.Container{{Name: "server", Image: "etcd:v3.6.4", VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			Args: []string{"--name", name, "--data-dir=/data/etcd", "--initial-advertise-peer-urls=" + address(name, 2380),
				"--advertise-client-urls=" + address(name, 2379), "--initial-cluster=" + strings.Join(initial, ","), "--initial-cluster-state=" + state}}},
	}}))
}

func (o toy) discard(ctx context.Context, name string) error {
	if !o.keepsClaims {
		if err := client.IgnoreNotFound(o.Delete(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: named(name)})); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(o.Delete(ctx, &corev1.Pod{ObjectMeta: named(name)}))
}
