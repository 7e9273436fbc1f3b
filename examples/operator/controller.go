package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

// shortestWait spares the API server while a cluster is changing.
const shortestWait = 200 * time.Millisecond

// A controller keeps nothing between two calls, so any number may run, and each may die at any moment.
type controller struct {
	client               client.Client // has no cache
	events               events.EventRecorder
	log                  *slog.Logger
	url                  locator
	gateImage, etcdImage string
	policy               membership.Policy
}

// Reconcile takes at most one step, and reports it.
func (c *controller) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &EtcdCluster{}
	if err := c.client.Get(ctx, req.NamespacedName, cluster); apierrors.IsNotFound(err) || cluster.DeletionTimestamp != nil {
		forgetMetrics(req.Name)
		return ctrl.Result{}, nil // the garbage collector takes all but the volumes
	} else if err != nil {
		return ctrl.Result{}, err
	}
	next := cluster.clone()
	result, err := c.step(ctx, next)
	if !overtaken(err) {
		err = errors.Join(err, c.report(ctx, cluster, next, &result, err))
	}
	var invalid *membership.InputError
	switch {
	case overtaken(err):
		return ctrl.Result{RequeueAfter: shortestWait}, nil
	case errors.As(err, &invalid):
		return ctrl.Result{RequeueAfter: time.Minute}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(result.Decision.RetryAfter, shortestWait)}, nil
}

// overtaken reports whether err only says that someone else wrote first.
func overtaken(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, quorate.ErrStaleGoal)
}

// A session is the library, wired up for one cluster.
type session struct {
	*quorate.Reconciler
	host   *host
	driver *etcd.Driver // to be closed
}

func (c *controller) open(cluster *EtcdCluster, goal membership.Goal) (s session, _ error) {
	store, err := openStore(c.client, cluster)
	if err != nil {
		return s, err
	}
	if s.driver, err = c.url.driver(cluster); err != nil {
		return s, err
	}
	s.host = &host{client: c.client, cluster: cluster, goal: goal, set: setOf(cluster.Name)}
	policy := c.policy
	policy.AllowDowntime = cluster.Spec.AllowDowntime
	s.Reconciler, err = quorate.New(quorate.Config{Host: s.host, Driver: s.driver, Store: store, Key: recordKey, Owner: string(cluster.UID),
		Policy: policy, Vouched: cluster.Spec.EmptyVolumes, Logger: c.log.With("cluster", cluster.Name)})
	return s, err
}

// step also puts the recovery plan, if one is needed, into the cluster's status.
func (c *controller) step(ctx context.Context, cluster *EtcdCluster) (quorate.Result, error) {
	goal, err := cluster.goal()
	if err != nil {
		return quorate.Result{}, err
	}
	s, err := c.open(cluster, goal)
	if err != nil {
		return quorate.Result{}, err
	}
	defer s.driver.Close()
	if err := c.ensureWorkload(ctx, s.host); err != nil {
		return quorate.Result{}, err
	}
	result, err := s.Step(ctx, goal)
	if err != nil {
		return result, err
	}
	result = kube.Explain(result, s.host.obstacles)
	c.announce(cluster, &result)
	if cluster.Status.Recovery = (Recovery{}); mayNeedRecovery(&result, &goal) {
		if plan, err := s.PlanRecovery(ctx); err == nil && len(plan.Survivors) > 0 { // if not, quorum is back or nothing is left
			cluster.Status.Recovery = Recovery{Approval{plan.Outage, plan.Survivors[0].Name}, plan.AtRisk}
		}
	}
	if result.Decision.Verdict == membership.Done && !goal.Asleep {
		// A roll that was called off before its first restart has left its version in the template.
		err = s.host.prepare(ctx, membership.Step{Member: goal.Members[0].Name, Revision: goal.Revision})
	}
	if err == nil && len(result.Cluster.Members) > 0 {
		err = c.ensureBudget(ctx, cluster, result.Cluster.Members)
	}
	return result, err
}

// reserve is the eviction webhook's question.
func (c *controller) reserve(ctx context.Context, namespace, name, holder string, d time.Duration) error {
	pod, cluster := &corev1.Pod{}, &EtcdCluster{}
	err := c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, pod)
	// The API server lets a pod go that does not run, or is going already, whatever its budget says.
	goesAnyway := pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
	if err != nil || pod.Labels[clusterLabel] == "" || goesAnyway {
		return client.IgnoreNotFound(err)
	}
	if err = c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: pod.Labels[clusterLabel]}, cluster); err != nil {
		return client.IgnoreNotFound(err)
	}
	s, err := c.open(cluster, membership.Goal{})
	if err != nil {
		return err
	}
	defer s.driver.Close()
	_, err = s.Reserve(ctx, name, holder, d)
	return err
}
