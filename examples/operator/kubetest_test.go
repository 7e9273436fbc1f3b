package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/kubetest"
	"github.com/quorate-go/quorate/membership"
)

func TestScenarios(t *testing.T) {
	kubetest.Check(t, underTest(t), kubetest.Options{Scenarios: 100})
}

func underTest(t *testing.T) kubetest.Operator[*EtcdCluster] {
	scheme, err := newScheme()
	if err != nil {
		t.Fatal(err)
	}
	return kubetest.Operator[*EtcdCluster]{
		Scheme: scheme,
		New: func(c client.Client) reconcile.Reconciler {
			return &controller{client: kubetest.Uncached(c), events: &events.FakeRecorder{}, log: slog.New(slog.DiscardHandler), url: serviceURL,
				gateImage: "operator", etcdImage: "etcd", policy: membership.Policy{StableFor: 2 * time.Second, ReplaceAfter: time.Minute}}
		},
		Resource:   &EtcdCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "demo"}},
		SetSize:    func(c *EtcdCluster, size int) { c.Spec.Replicas = int32(size) },
		SetVersion: func(c *EtcdCluster, version string) { c.Spec.Version = version },
		Sizes:      []int{1, 2, 3, 4, 5, 6, 7, 8, 9},
		Command:    passTheGate,
		Probe:      "/readyz",
	}
}

// passTheGate does what the pod's command would, on the fake's disk.
func passTheGate(ctx context.Context, l kubetest.Launch) ([]string, error) {
	cluster := &EtcdCluster{}
	if err := l.Client.Get(ctx, client.ObjectKey{Namespace: l.Pod.Namespace, Name: l.Pod.Labels[clusterLabel]}, cluster); err != nil {
		return nil, err
	}
	store, err := openStore(l.Client, cluster)
	if err != nil {
		return nil, err
	}
	const dataDir = "/data/etcd"
	settings, err := quorate.Gate{Store: store, Key: recordKey, Owner: string(cluster.UID)}.Admit(ctx, l.Pod.Name, l.Disk(dataDir))
	if refusal := new(membership.Refusal); errors.As(err, &refusal) && refusal.Verdict == membership.Wait {
		return nil, fmt.Errorf("%w: %w", kubetest.ErrWait, err)
	} else if err != nil {
		return nil, err
	}
	initial, err := etcd.NewInitial(settings, etcd.Config{PeerURL: locator(serviceURL).of(cluster, peerPort)})
	own := []string{"--data-dir=" + dataDir, "--advertise-client-urls=" + serviceURL(cluster, l.Pod.Name, clientPort)}
	return slices.Concat(own, initial.Flags()), err
}

// Only a try on the old version shows that the member is at fault, and not the new one.
func TestAMemberThatDiesJustBeforeARollIsReplaced(t *testing.T) {
	if err := kubetest.Run(t, underTest(t), kubetest.Scenario{Seed: 224, Size: 3, Events: []kubetest.Event{{Kind: kubetest.Kill}, {Kind: kubetest.Upgrade}}}); err != nil {
		t.Error(err)
	}
}
