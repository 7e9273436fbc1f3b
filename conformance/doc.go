// Package conformance checks that a Host, a Driver or an Engine of your own keeps its contract, as [testing/fstest.TestFS] does
// for a file system.
//
//	if err := conformance.CheckDriver(t.Context(), conformance.Rig{Config: config, Crash: host.Kill}); err != nil {
//		t.Fatal(err)
//	}
//
// Each check ends at the first broken rule. Its error quotes the rule, and says what was seen.
//
// [CheckHost] and [CheckDriver] found a cluster of three voters and mistreat it, so run them on the real engine, and never near
// data that you want. A Store has its check in [github.com/quorate-go/quorate/statemachine/storetest].
package conformance
