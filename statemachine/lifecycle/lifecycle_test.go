package lifecycle_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
)

func ExampleTable() {
	table := lifecycle.Table()
	fmt.Println(table.States())
	fmt.Println(table.Events(lifecycle.Alert))
	// Output:
	// [Created Stopped Starting Running Alert Scaling Upgrading AddingNodes RemovingNodes Error Stopping Recovering Destroying Destroyed]
	// [Stop Recover Destroy FaultCleared]
}

func ExampleSpec() {
	spec := lifecycle.Spec()
	spec.Operations = append(spec.Operations, statemachine.Operation[lifecycle.State, lifecycle.Event]{
		Event: "Backup", From: []lifecycle.State{lifecycle.Running},
		During: "BackingUp", Done: lifecycle.Running, Failed: lifecycle.Running,
	})
	table, err := statemachine.NewTable(spec)
	if err != nil {
		panic(err)
	}
	fmt.Println(table.Events(lifecycle.Running))
	// Output: [Scale Upgrade AddNodes RemoveNodes Stop Destroy Backup FaultDetected]
}

// The names are stored in records, so this also keeps them from changing.
func TestManualShowsTheTable(t *testing.T) {
	manual, err := os.ReadFile("../../docs/statemachine.md")
	if diagram := lifecycle.Table().Mermaid(); err != nil || !strings.Contains(string(manual), diagram) {
		t.Errorf("docs/statemachine.md (%v) should have:\n%s", err, diagram)
	}
}
