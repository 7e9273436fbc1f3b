package main

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

// announce records the metrics and the events, and notes in the status which warnings have had theirs.
func (c *controller) announce(cluster *EtcdCluster, r *quorate.Result) {
	recordMetrics(cluster.Name, r)
	var last string
	if was := meta.FindStatusCondition(cluster.Status.Conditions, kube.Reconciling); was != nil {
		last = was.Reason
	}
	var events []kube.Event
	events, cluster.Status.Warnings = kube.WarningEvents(*r, cluster.Status.Warnings)
	if e, ok := kube.EventFor(*r, last); ok {
		events = append(events, e)
	}
	for _, e := range events {
		c.events.Eventf(cluster, nil, e.Type, e.Reason, e.Action, "%s", e.Message)
	}
}

func mayNeedRecovery(r *quorate.Result, goal *membership.Goal) bool {
	isAtWork := r.Decision.Verdict == membership.Act || goal.Asleep
	hasFormed := r.Phase == bootstrap.Formed || r.Phase == bootstrap.Recovering
	return hasFormed && !r.Ready && !isAtWork
}

// report completes the next status, and writes it if it has changed.
func (c *controller) report(ctx context.Context, stored, next *EtcdCluster, r *quorate.Result, failure error) error {
	conditions := kube.ErrorConditions(failure)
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
			Reason: k.Reason, Message: k.Message, ObservedGeneration: stored.Generation})
	}
	if len(conditions) == 0 || equality.Semantic.DeepEqual(next.Status, stored.Status) {
		return nil
	}
	return c.client.Status().Update(ctx, next)
}
