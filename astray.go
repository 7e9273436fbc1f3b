package quorate

import (
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// holdNamesakes returns the goal with a hold on each newcomer that the gate would stop for a stray founder's sake, and the
// reason in those holds, if any. Left to wait at the gate, such a newcomer would use up its tries through no fault of its own.
func (rd *round) holdNamesakes(goal membership.Goal) (_ membership.Goal, why string) {
	rec := &rd.next.Bootstrap
	stray := slices.IndexFunc(rec.Seats, func(s bootstrap.Seat) bool { return s.Founding })
	if stray < 0 || rec.Phase != bootstrap.Formed || !rd.engine.JoinsByItself() {
		return goal, ""
	}
	why = "no newcomer starts under a founder's name until " + rec.Seats[stray].Name +
		", which was started as a founder, has joined, restarted or been deleted"
	goal.Holds = slices.Clip(goal.Holds)
	for _, slot := range goal.Members {
		if !slices.Contains(rec.Founders, slot.Name) {
			continue
		}
		hold := membership.Hold{Member: slot.Name, Ops: []membership.Op{membership.OpStart}, Reason: why}
		if at := slices.IndexFunc(rec.Seats, func(s bootstrap.Seat) bool { return s.Name == slot.Name }); at >= 0 {
			if s := &rec.Seats[at]; s.ID != "" || s.Stamp != "" || s.Used || s.Lost || s.Removed {
				continue
			}
			hold.Ops = append(hold.Ops, membership.OpRestart, membership.OpDelete)
		}
		goal.Holds = append(goal.Holds, hold)
	}
	return goal, why
}
