package scenario

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

func (r *run) doJob(e Event) {
	if r.SelfHosted && (e.Kind == Sleep || e.Kind == Approve) {
		return
	}
	switch e.Kind {
	case Reserve:
		r.cluster.Reserve(r.victims(e.Member, 0)[0].Name, time.Duration(e.N+1)*2*time.Minute, e.N%2 == 1)
	case Sleep:
		if r.setAsleep(true); e.N == 0 {
			r.sleepForDays()
		}
	case Wake:
		r.setAsleep(false)
	case Readdress:
		r.readdress()
	case ForbiddenRoll:
		r.goal.Revision, r.bad = r.newRevision(), true
		r.goal.From = []string{"v0"}
		r.cluster.ForbidRevision(r.goal.Revision)
		r.goal.Generation++
		r.announce()
	case Approve:
		r.approve(e)
	default:
		r.cluster.ExpireCertificates()
	}
}

func (r *run) setAsleep(asleep bool) {
	if r.goal.Asleep != asleep {
		r.goal.Asleep = asleep
		r.goal.Generation++
		r.cluster.Log(map[bool]string{true: "GOAL sleep", false: "GOAL wake"}[asleep])
	}
}

func (r *run) sleepForDays() {
	if err := r.holdStill(); err != nil || !r.Strict {
		r.invalid = cmp.Or(r.invalid, err)
		return
	}
	if !r.goal.Asleep {
		return // a later event has woken it, while the controller was paused
	}
	r.invalid = cmp.Or(r.invalid, r.cluster.CheckProgress(r.goal, r.verdict))
	r.cluster.Advance(72 * time.Hour)
	r.setAsleep(false)
	r.idle = 0
}

// readdress does nothing until the cluster has formed, since founders go by their names alone.
func (r *run) readdress() {
	if !isEtcd(r.Engine) || r.cluster.Members() == nil {
		return
	}
	r.scheme = map[bool]string{true: "http", false: "https"}[r.scheme == "https"]
	r.goal.Members = slices.Clone(r.goal.Members)
	for i := range r.goal.Members {
		s := &r.goal.Members[i]
		s.Address = r.scheme + strings.TrimPrefix(fake.PeerURL(s.Name), "http")
	}
	r.goal.Revision, r.bad = r.newRevision(), false
	r.goal.Generation++
	r.cluster.Log("GOAL " + r.scheme + " on " + r.goal.Revision)
}

func (r *run) approve(e Event) {
	victims := r.victims(e.Member, e.N)
	for _, s := range victims[:min(e.N, len(victims))] {
		r.cluster.Kill(s.Name)
	}
	r.turns(1)
	if a := r.cluster.Approve(e.Skip == 1); a != (membership.Approval{}) {
		r.goal.Recover = a
		r.goal.Generation++
	}
}

// reconsiderApproval is a person's answer to a recovery that is blocked: they withdraw the approval, and look again. It reports
// whether the goal has changed.
func (r *run) reconsiderApproval() bool {
	if r.goal.Recover == (membership.Approval{}) || r.verdict != membership.Blocked {
		return false
	}
	r.goal.Recover = r.cluster.Approve(false)
	r.goal.Generation++
	r.cluster.Log("GOAL another approval, or none")
	return true
}
