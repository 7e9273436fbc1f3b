package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/kubetest"
	"github.com/quorate-go/quorate/membership"
)

func TestScenarios(t *testing.T) {
	kubetest.Check(t, attended(underTest(t)), kubetest.Options{Scenarios: 100})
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

// attended adds the person whom RevisionFails calls for. A member that dies on its first start on a new version cannot be told from
// one that the version has killed, so the operator keeps its disk. After ten minutes, the person does as the condition says.
func attended(operator kubetest.Operator[*EtcdCluster]) kubetest.Operator[*EtcdCluster] {
	build := operator.New
	operator.New = func(c client.Client) reconcile.Reconciler {
		alone, began := build(c), time.Now()
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			if time.Since(began) > 10*time.Minute {
				if err := answerRevisionFails(ctx, c, req); err != nil {
					return reconcile.Result{}, err
				}
			}
			return alone.Reconcile(ctx, req)
		})
	}
	return operator
}

func answerRevisionFails(ctx context.Context, c client.Client, req reconcile.Request) error {
	cluster := &EtcdCluster{}
	if err := c.Get(ctx, req.NamespacedName, cluster); err != nil {
		return err
	}
	stalled := meta.FindStatusCondition(cluster.Status.Conditions, kube.Stalled)
	if stalled == nil || stalled.Reason != string(membership.ReasonRevisionFails) {
		return nil
	}
	cluster.Spec.Replace = regexp.MustCompile(`list its ID (\w+) under Replace`).FindStringSubmatch(stalled.Message)[1:]
	return c.Update(ctx, cluster)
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

func TestAMemberThatDiesOnAnUnprovenVersionWaitsForAPerson(t *testing.T) {
	scenario := kubetest.Scenario{Seed: 382, Size: 3, Events: []kubetest.Event{
		{Kind: kubetest.Upgrade, After: 2 * time.Second}, {Kind: kubetest.Kill, After: 2 * time.Second}}}
	var failure *kubetest.Failure
	if err := kubetest.Run(t, underTest(t), scenario); !errors.As(err, &failure) || failure.Name != "no-convergence/dead-member" {
		t.Errorf("with nobody there: %v", err)
	}
	if err := kubetest.Run(t, attended(underTest(t)), scenario); err != nil {
		t.Error(err)
	}
}
