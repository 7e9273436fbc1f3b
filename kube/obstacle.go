package kube

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// The reasons for what only Kubernetes knows to be in the way.
const (
	ReasonClaimHeld       membership.Reason = "ClaimHeld"       // a claim is terminating, and another party's finalizer keeps it
	ReasonNodeUnreachable membership.Reason = "NodeUnreachable" // a pod is terminating, and its node does not end it
)

// An Obstacle is something in Kubernetes that a person has to clear.
type Obstacle struct {
	Reason  membership.Reason
	Message string
}

// overdueAfter is how long an object may outlast its deletionTimestamp, which for a pod is the end of its grace period.
const overdueAfter = 15 * time.Second

// Obstacles returns what keeps the StatefulSet from replacing its pods. The lists are as for [Instances].
func Obstacles[Pod, Claim any](s StatefulSet, pods []Pod, claims []Claim, now time.Time) ([]Obstacle, error) {
	ourPods, ourClaims, err := decodeBoth(s, pods, claims)
	var all []Obstacle
	for _, name := range slices.SortedFunc(maps.Keys(ourPods), membership.CompareNames) {
		if pod := ourPods[name]; pod.isOverdue(now) && pod.Spec.NodeName != "" && len(pod.Metadata.Finalizers) == 0 {
			all = append(all, Obstacle{ReasonNodeUnreachable, fmt.Sprintf("the pod %s is terminating, and its node %s does not answer, so no other "+
				"pod can take its place. Its process may still run. Bring the node back; or make sure that it is off, and then delete the Node "+
				"or give it the taint node.kubernetes.io/out-of-service.", name, pod.Spec.NodeName)})
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(ourClaims), membership.CompareNames) {
		claim := ourClaims[name]
		// Kubernetes' own goes with the last pod that has the claim.
		holders := slices.DeleteFunc(claim.Metadata.Finalizers, func(f string) bool { return f == "kubernetes.io/pvc-protection" })
		if claim.isOverdue(now) && len(holders) > 0 {
			all = append(all, Obstacle{ReasonClaimHeld, fmt.Sprintf("the claim %s is terminating, and is held by the finalizer %s. Until that is "+
				"lifted, the StatefulSet may make no pod for %s or for any higher ordinal.", claim.Metadata.Name, strings.Join(holders, " and "), name)})
		}
	}
	return all, err
}

func (o *object) isOverdue(now time.Time) bool {
	deadline, err := time.Parse(time.RFC3339, o.Metadata.DeletionTimestamp)
	return err == nil && now.Sub(deadline) >= overdueAfter
}

// Explain returns the result with its obstacles, for [Conditions] and [EventFor]. If there are any, a wait or a step of the host's
// becomes Blocked, with the first one's reason. That holds nothing up.
func Explain(r quorate.Result, obstacles []Obstacle) quorate.Result {
	d := &r.Decision
	changesEngine := d.Verdict == membership.Act && !d.Step.Op.OnHost()
	if len(obstacles) == 0 || changesEngine || d.Reason == quorate.ReasonObserveAgain {
		return r
	}
	var messages []string
	for _, o := range obstacles {
		messages = append(messages, o.Message)
	}
	switch d.Verdict {
	case membership.Done, membership.Blocked:
		d.Message += " Also, " + strings.Join(messages, " Also, ")
	default:
		d.Verdict, d.Reason, r.Outcome = membership.Blocked, obstacles[0].Reason, ""
		d.Message = strings.Join(append(messages, d.Message), " Also, ")
	}
	return r
}
