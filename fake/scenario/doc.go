// Package scenario runs a controller through thousands of failures on a fake cluster, and reports the smallest that
// breaks it.
//
//	func TestController(t *testing.T) {
//		scenario.Check(t, func(c *fake.Cluster) scenario.Controller {
//			return newController(c).Reconcile
//		}, scenario.Options{Strict: true})
//	}
//
// A [Scenario] is a cluster and a short list of events: changes of the goal, faults of members, and faults of the
// controller and its calls. The controller takes turns in between. Then the faults end, and it has to reach the goal
// or be rightly blocked. The invariants are those of package [github.com/quorate-go/quorate/fake].
//
// A controller must be deterministic: it takes its time from the cluster, and does not depend on the order of a map.
//
// # Environment
//
// QUORATE_SCENARIOS and QUORATE_SEED override [Options.Scenarios] and [Options.Seed]. Scenario number k of a run is
// made from the seed plus k, so a long run can be split over processes, and any one scenario replayed alone.
package scenario
