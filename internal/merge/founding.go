package merge

import (
	"cmp"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

func (f *facts) request(token string) bootstrap.Request {
	founders, others := pickFounders(f.goal, f.engine.MaxFounders)
	return bootstrap.Request{Founders: founders, Others: others, Token: token, Evidence: f.evidence}
}

func roleOf(slot *membership.Slot) membership.Role { return cmp.Or(slot.Role, membership.Voter) }

// pickFounders picks the goal's voters that would found a cluster: all of them, or as many as the goal or the engine wants.
func pickFounders(goal *membership.Goal, most int) (founders, others []string) {
	for i := range goal.Members {
		if slot := &goal.Members[i]; roleOf(slot) == membership.Voter {
			founders = append(founders, slot.Name)
		} else {
			others = append(others, slot.Name)
		}
	}
	n := min(len(founders), cmp.Or(goal.Voters, len(founders)), cmp.Or(most, len(founders)))
	if n == len(founders) {
		return founders, others
	}
	slices.SortFunc(founders, membership.CompareNames)
	if !goal.Ordered {
		spreadOverZones(founders, goal)
	}
	return founders[:n:n], append(others, founders[n:]...)
}

// spreadOverZones reorders the names so that the first of every zone comes before the second of any.
func spreadOverZones(names []string, goal *membership.Goal) {
	zoneOf, inZone, rank := map[string]string{}, map[string]int{}, map[string]int{}
	for _, slot := range goal.Members {
		zoneOf[slot.Name] = slot.Zone
	}
	for _, name := range names {
		rank[name] = inZone[zoneOf[name]]
		inZone[zoneOf[name]]++
	}
	slices.SortStableFunc(names, func(a, b string) int { return rank[a] - rank[b] })
}

// updateFounders is the pass over the seats while the cluster has yet to form.
func (f *facts) updateFounders(seats []seat.Seat) []seat.Seat {
	for i := range seats {
		s, e := &seats[i], f.about(seats[i].Name)
		if slot := f.host.slot(s.Name); slot != nil && slot.HoldsData {
			s.HoldsData = true
		}
		// Note that a founder has run, so that it cannot found again if its data is deleted and its stamp spared.
		hasRun := e.Disk.Contents == bootstrap.Data && !e.Disk.NoLog || e.ClusterID != ""
		if s.Stamp() != "" && hasRun {
			s.Activate()
		}
	}
	if f.engine.MaxFounders > 0 && f.engine.JoinsByItself() {
		return f.reserveEarlyJoiners(seats)
	}
	return seats
}

// reserveEarlyJoiners lets the other members start beside the founders. AIStore is founded by one proxy, and forms only once
// others have registered with it.
func (f *facts) reserveEarlyJoiners(seats []seat.Seat) []seat.Seat {
	for i := range f.goal.Members {
		slot := &f.goal.Members[i]
		if mereCandidate := roleOf(slot) == membership.Voter && f.goal.Voters > 0; !mereCandidate {
			seats = reserve(seats, seat.Reserve(slot.Name, roleOf(slot), slot.HoldsData))
		}
	}
	return seats
}

// A FounderWait keeps newcomers that have a founder's name from being started, while another founder has yet to join. The
// gate would stop them anyway; but left to wait there, they would use up their tries through no fault of their own.
type FounderWait struct {
	// Why names that founder, and the way out.
	Why   string
	Holds []membership.Hold
}

func (f *facts) founderWait(seats []seat.Seat) FounderWait {
	unjoined := slices.IndexFunc(seats, func(s seat.Seat) bool { return s.HasFounderList })
	if unjoined < 0 || !f.formed() || !f.engine.JoinsByItself() {
		return FounderWait{}
	}
	w := FounderWait{Why: "no newcomer starts under a founder's name until " + seats[unjoined].Name +
		", which was started as a founder, has joined, restarted or been deleted"}
	for _, slot := range f.goal.Members {
		if !slices.Contains(f.record.Founders, slot.Name) {
			continue
		}
		ops := []membership.Op{membership.OpStart}
		if at := slices.IndexFunc(seats, func(s seat.Seat) bool { return s.Name == slot.Name }); at >= 0 {
			if !awaitsFirstStart(&seats[at]) {
				continue
			}
			ops = append(ops, membership.OpRestart, membership.OpDelete) // it is at the gate already, and must not time out there
		}
		w.Holds = append(w.Holds, membership.Hold{Member: slot.Name, Ops: ops, Reason: w.Why})
	}
	return w
}

// awaitsFirstStart reports whether the seat is a newcomer's that neither the gate nor the engine has dealt with.
func awaitsFirstStart(s *seat.Seat) bool {
	untouched := s.ID == "" && s.Finding != seat.LostDisk
	return s.Reached() == seat.Reserved && !s.IsOut() && untouched
}
