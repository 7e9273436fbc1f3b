package decide

import (
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// Forecast returns all that would follow from the plan. It has no steps where the planner is not the one that decides.
func (p *Plan) Forecast(in Input) (membership.Forecast, error) {
	d, merged := &p.Decision, p.merged
	f := membership.Forecast{End: d.Verdict, EndReason: d.Reason, EndMessage: d.Message, Steps: []membership.PlannedStep{}}
	plannerDecides := merged.Bootstrap.Action != bootstrap.Refuse && d.Reason != bootstrap.ReasonRecovering
	if plannerDecides && (p.Acts() || merged.Record.Bootstrap.Phase == bootstrap.Formed) {
		// A cluster that is seen for the first time has been stable for no time at all, and the forecast would end there.
		c := merged.Cluster
		c.Members = slices.Clone(c.Members)
		for i := range c.Members {
			if m := &c.Members[i]; m.Health == membership.Up {
				m.For = max(m.For, in.Policy.StableFor)
			}
		}
		var err error
		if f, err = membership.Plan(c, plannersGoal(merged, &in), in.Policy); err != nil {
			return f, err
		}
	}
	if f.Verdict, f.Reason, f.Message = d.Verdict, d.Reason, d.Message; len(f.Steps) == 0 {
		f.End, f.EndReason, f.EndMessage, f.Margin = d.Verdict, d.Reason, d.Message, d.Margin
	}
	return f, nil
}
