package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	result, err := c.step(ctx, cluster)
	if !overtaken(err) {
		err = errors.Join(err, c.report(ctx, cluster, &result, err))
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

func (c *controller) step(ctx context.Context, cluster *EtcdCluster) (quorate.Result, error) {
	goal, err := cluster.goal()
	if err != nil {
		return quorate.Result{}, err
	}
	h := &host{client: c.client, cluster: cluster, goal: goal, set: setOf(cluster.Name)}
	if err := c.ensureWorkload(ctx, h); err != nil {
		return quorate.Result{}, err
	}
	store, err := openStore(c.client, cluster)
	if err != nil {
		return quorate.Result{}, err
	}
	driver, err := etcd.New(etcd.Config{PeerURL: c.url.of(cluster, peerPort), ClientURL: c.url.of(cluster, clientPort)})
	if err != nil {
		return quorate.Result{}, err
	}
	defer driver.Close()
	policy := c.policy
	policy.AllowDowntime = cluster.Spec.AllowDowntime
	reconciler, err := quorate.New(quorate.Config{
		Host: h, Driver: driver, Store: store, Key: recordKey, Owner: string(cluster.UID),
		Policy: policy, Vouched: cluster.Spec.EmptyVolumes, Logger: c.log.With("cluster", cluster.Name),
		OnResult: func(r quorate.Result) { c.announce(cluster, &r) },
	})
	if err != nil {
		return quorate.Result{}, err
	}
	result, err := reconciler.Step(ctx, goal)
	if err == nil && len(result.Cluster.Members) > 0 {
		err = c.ensureBudget(ctx, cluster, result.Cluster.Members)
	}
	return result, err
}

func (c *controller) announce(cluster *EtcdCluster, r *quorate.Result) {
	recordMetrics(cluster.Name, r)
	var last string
	if was := meta.FindStatusCondition(cluster.Status.Conditions, kube.Reconciling); was != nil {
		last = was.Reason
	}
	if e, ok := kube.EventFor(*r, last); ok {
		c.events.Eventf(cluster, nil, e.Type, e.Reason, e.Action, "%s", e.Message)
	}
}

// report writes the status, if it has changed.
func (c *controller) report(ctx context.Context, cluster *EtcdCluster, r *quorate.Result, failure error) error {
	next, conditions := cluster.clone(), kube.ErrorConditions(failure)
	if failure == nil {
		conditions = kube.Conditions(*r)
		next.Status.ClusterID, next.Status.Members = r.ClusterID, nil
		for _, m := range r.Cluster.Members {
			next.Status.Members = append(next.Status.Members, Member{Name: m.Name, ID: m.ID, Role: string(m.Role),
				Health: m.Health.String(), Leader: m.Leader, Version: m.Revision, Volume: m.Disk})
		}
		slices.SortStableFunc(next.Status.Members, func(a, b Member) int { return membership.CompareNames(a.Name, b.Name) })
	}
	for _, k := range conditions {
		meta.SetStatusCondition(&next.Status.Conditions, metav1.Condition{Type: k.Type, Status: metav1.ConditionStatus(k.Status),
			Reason: k.Reason, Message: k.Message, ObservedGeneration: cluster.Generation})
	}
	if len(conditions) == 0 || equality.Semantic.DeepEqual(next.Status, cluster.Status) {
		return nil
	}
	return c.client.Status().Update(ctx, next)
}
