package quorate

import (
	"time"

	"github.com/quorate-go/quorate/internal/decide"
	"github.com/quorate-go/quorate/internal/merge"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A replacement removes a member, deletes it, adds its successor and starts that, all within milliseconds. Only the first of these
// steps can cost quorum. So a Run lets the driver recall the members' health for the rest, and ask only the leader.

// longestRecall is how long after the members were probed their health may be recalled.
const longestRecall = 100 * time.Millisecond

// A trail leads from one step of a Run to the next. The zero value has nothing to recall.
type trail struct{ last *recentStep }

// A recentStep is one that has just been applied, with the observation that it was decided on.
type recentStep struct {
	step    membership.Step
	version statemachine.Version // of the record that has it pending
	view    View
	host    *merge.Inventory
	probed  time.Time
}

// leave keeps a step that has been applied, if it may have a sequel.
func (t *trail) leave(plan *decide.Plan, seen *observation, stored *snapshot) {
	if plan.MayHaveSequel() && seen.view.Authoritative && seen.view.Synchronous {
		t.last = &recentStep{step: plan.Decision.Step, version: stored.version, view: seen.view, host: seen.host, probed: seen.probed}
	}
}

// take returns the last step once, or nil if its observation is too old, or if a gate or another controller has written since.
func (t *trail) take(stored *snapshot, now func() time.Time) *recentStep {
	last := t.last
	if t.last = nil; last == nil || last.version != stored.version {
		return nil
	}
	if age := now().Sub(last.probed); age < 0 || age > longestRecall {
		return nil
	}
	return last
}

// viewFor returns the view that a driver may recall, given the host's new list. Health belongs to the process that was
// probed, so there is none if a process has changed. The receiver may be nil.
func (s *recentStep) viewFor(list []merge.Instance) *View {
	if s == nil || !s.host.AllStillRun(list) {
		return nil
	}
	return &s.view
}
