// Package quorate changes the membership of a clustered store without losing quorum or data. It is for the authors of
// Kubernetes operators and other control planes.
//
// # Which package
//
// Each layer is useful without the ones above it.
//
//   - "Is there quorum, and how much can still fail?" Package [github.com/quorate-go/quorate/quorum].
//   - "Is this step safe?" and "which step is next?" Package [github.com/quorate-go/quorate/membership].
//   - "May I found a cluster?" and "how may this process start?" Package [github.com/quorate-go/quorate/bootstrap].
//   - "Do all of that for me." A [Reconciler], with a [Driver] from driver/etcd, driver/opensearch, driver/aistore or
//     driver/hashiraft, a [Host] of your own, and a [Gate] before each process.
//   - "What would it do to my cluster?" [Reconciler.DryRun], or [Inspect] with a Driver alone.
//   - "May I take this member down for a while?" [Reconciler.Reserve].
//   - "And on a StatefulSet." Package [github.com/quorate-go/quorate/kube], which imports nothing from k8s.io.
//   - "Where is the cluster that I should join?" [Discover].
//   - "One operation at a time, and none stuck." Package [github.com/quorate-go/quorate/statemachine], which also has
//     the Store that a Reconciler keeps its record in.
//   - "Does my own controller survive failures?" Package [github.com/quorate-go/quorate/fake]; or, for an etcd operator as
//     it stands, the module [github.com/quorate-go/quorate/kubetest].
//   - "And for my own engine?" [membership.Majority], a Driver, and package [github.com/quorate-go/quorate/conformance].
//
// # The Reconciler
//
// [Reconciler.Step] reads the record, observes the host and the engine, decides, stores one step by compare-and-set,
// and applies it. It fits in a controller-runtime Reconcile; [Reconciler.Run] loops it.
//
// Most engines have no compare-and-set on membership, so the Reconciler supplies one. A stored step is pending until an
// observation shows it done or void. One that cannot be undone is finished even if the goal changes back, and a new
// step is taken only if it is safe whichever of the pending ones land.
//
// # The promises
//
// If no member crashes or recovers between a step's observation and its landing, no number of controllers, crashes of
// controllers or lost replies loses quorum. A fault inside that window can.
//
// A disk is deleted only if the goal gives it up, if it is spent, or if its member has failed for Policy.ReplaceAfter in a
// way that a restart does not cure. The controller's own blindness, an outage of the whole cluster and a revision that runs
// nowhere are no such failure.
//
// A wait that gets nowhere for Policy.StallAfter becomes Blocked, and what is known to be wrong is in Result.Warnings.
//
// # What you must guarantee
//
//   - Every controller of one cluster uses the same Store, Key and Owner, and the Store does not live in that cluster;
//     or see Config.SelfHosted.
//   - The Host reports live state, lists every disk, and applies a step only to the incarnation that it names.
//   - Every process passes the Gate at every start, and its settings are never kept for another.
//   - No client is let in before Result.Ready has been true.
//   - Nobody else changes the membership while a Reconciler is at work.
package quorate
