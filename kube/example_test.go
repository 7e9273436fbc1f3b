package kube_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/kube"
	"github.com/quorate-go/quorate/membership"
)

func ExampleInstances() {
	// In an operator these are the Items of a corev1.PodList and of a corev1.PersistentVolumeClaimList.
	pods := []json.RawMessage{json.RawMessage(`{"metadata": {"name": "db-0", "uid": "p0"},
		"status": {"containerStatuses": [{"name": "etcd", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}}`)}
	claims := []json.RawMessage{
		json.RawMessage(`{"metadata": {"name": "data-db-0", "uid": "c0"}}`),
		json.RawMessage(`{"metadata": {"name": "data-db-1", "uid": "c1"}}`),
	}
	set := kube.StatefulSet{Name: "db", Volume: "data", Container: "etcd"}
	instances, err := kube.Instances(set, pods, claims)
	if err != nil {
		log.Fatal(err)
	}
	for _, i := range instances {
		fmt.Printf("%s: disk %s, process %q, detail %q\n", i.Name, i.Disk.ID, i.Process, i.Detail)
	}
	fmt.Println("replicas to begin with:", set.InitialReplicas(instances))
	// Output:
	// db-0: disk c0, process "p0", detail "its container etcd is in CrashLoopBackOff"
	// db-1: disk c1, process "", detail ""
	// replicas to begin with: 1
}

func ExampleStatefulSet_Replicas() {
	set := kube.StatefulSet{Name: "db", Volume: "data", Container: "etcd"}
	goal := membership.Goal{Members: membership.Ordinals("db", 3), Ordered: true}
	fmt.Println(set.Replicas(2, membership.Step{Op: membership.OpStart, Member: "db-2"}, goal))
	fmt.Println(set.Replicas(3, membership.Step{Op: membership.OpDelete, Member: "db-2"}, goal)) // it is being replaced
	fmt.Println(set.Replicas(4, membership.Step{Op: membership.OpDelete, Member: "db-3"}, goal))
	// Output:
	// 3
	// 3
	// 3
}

func ExampleConditions() {
	result := quorate.Result{Ready: true, Decision: membership.Decision{Verdict: membership.Wait, Reason: membership.ReasonMemberNotUp}}
	for _, c := range kube.Conditions(result) {
		fmt.Println(c.Type, c.Status, c.Reason)
	}
	// Output:
	// Ready True HasQuorum
	// Reconciling True MemberNotUp
	// Stalled False MemberNotUp
}

func ExampleErrorConditions() {
	for _, c := range kube.ErrorConditions(&membership.InputError{Field: "spec.replicas", Problem: "is 0"}) {
		fmt.Println(c.Type, c.Status, c.Reason, c.Message)
	}
	// Output:
	// Ready Unknown InvalidSpec spec.replicas: is 0
	// Reconciling False InvalidSpec spec.replicas: is 0
	// Stalled True InvalidSpec spec.replicas: is 0
}

func ExampleEventFor() {
	result := quorate.Result{Decision: membership.Decision{Verdict: membership.Blocked, Reason: membership.ReasonQuorumLost}}
	for _, last := range []string{"GoalReached", "QuorumLost"} {
		if e, ok := kube.EventFor(result, last); ok {
			fmt.Println("after", last+":", e.Type, e.Reason)
		}
	}
	// Output:
	// after GoalReached: Warning QuorumLost
}
