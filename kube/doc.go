// Package kube has the parts of a Kubernetes operator that are the same for every engine. It calls no API server, and imports
// nothing from k8s.io, so it does not move your versions of those.
//
// For your [quorate.Host]:
//
//   - [Instances] turns a StatefulSet's pods and volume claims into what Observe returns.
//   - [StatefulSet.Replicas] is the replica count that a step implies, and [StatefulSet.InitialReplicas] the one to
//     create the StatefulSet with.
//   - [StatefulSet.Revision] is the revision of the pod template that a step implies.
//
// For your resource's status:
//
//   - [Conditions] and [ErrorConditions] turn a result or an error into Ready, Reconciling, Stalled and Degraded.
//   - [EventFor] says whether a result is worth an event, and [WarningEvents] which of its warnings are.
//   - [Obstacles] finds a dead node or a held claim, and [Explain] puts those into the result first.
//
// For your pods:
//
//   - [Spread] keeps them on different nodes and zones.
//   - [EvictionWebhook] keeps a drain from taking one that quorum needs.
//
// # Your duties
//
//   - Give the StatefulSet the Parallel pod management policy and the OnDelete update strategy, let it retain its
//     claims, and put its template's revision in the template under [RevisionAnnotation]. Make the goal Ordered.
//   - Change the template as [StatefulSet.Revision] says. If you change it with the goal instead, a member that dies just
//     before a roll waits for a person, and OpenSearch's managers may be upgraded too soon.
//   - List from the API server, never from a cache; the pods first, and then every claim in the namespace.
//   - Delete a pod only with Step.Process as a UID precondition, and a claim only with Step.Disk.
//   - Never force a pod's deletion: its process may run on, and its successor would be a second one under its ID.
//   - Let only a voter be ready, so that a learner does not count toward the disruption budget.
//   - For a delete, set the replica count, then delete the claim, and then the pod. The claim outlasts its pod, and a pod
//     that is recreated against it is deleted when the step is sent again.
//
// The repository's examples/operator is a whole operator that does so.
package kube
