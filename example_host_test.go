package quorate_test

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// machines is a Host. Its map stands for your provider's API, which it must ask afresh at every call.
type machines map[string]quorate.Instance

func (h machines) Observe(context.Context) (list []quorate.Instance, _ error) {
	for _, machine := range h {
		list = append(list, machine)
	}
	return list, nil
}

// Apply may get a step twice, or late. So it checks each against the incarnation that the step names.
func (h machines) Apply(_ context.Context, step membership.Step) error {
	m, exists := h[step.Member]
	switch {
	case step.Op == membership.OpStart && m.Process == "",
		step.Op == membership.OpRestart && exists && m.Process == step.Process:
		if !exists {
			m = quorate.Instance{Name: step.Member, Zone: step.Zone, Disk: bootstrap.Disk{ID: rand.Text()}}
		}
		// The process passes a quorate.Gate, and then runs the engine with the settings that it gets there.
		m.Process, m.Revision = rand.Text(), step.Revision
		h[m.Name] = m
	case step.Op == membership.OpStop && exists && m.Process == step.Process:
		m.Process, m.Revision = "", ""
		h[m.Name] = m
	case step.Op == membership.OpDelete && exists && m.Disk.ID == step.Disk:
		delete(h, m.Name)
	}
	return nil
}

// A delete that lands late spares the member that has since taken the name.
func ExampleHost() {
	ctx := context.Background()
	var host quorate.Host = machines{}
	start := membership.Step{Op: membership.OpStart, Member: "db-0", Revision: "v1"}
	_ = host.Apply(ctx, start)
	list, _ := host.Observe(ctx)

	deletion := membership.Step{Op: membership.OpDelete, Member: "db-0", Process: list[0].Process, Disk: list[0].Disk.ID}
	for _, step := range []membership.Step{deletion, start, deletion} {
		_ = host.Apply(ctx, step)
		list, _ = host.Observe(ctx)
		fmt.Println(step, "leaves", len(list))
	}
	// Output:
	// delete db-0 leaves 0
	// start db-0 leaves 1
	// delete db-0 leaves 1
}
