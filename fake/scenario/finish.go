package scenario

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/quorate-go/quorate/membership"
)

const (
	patience = 2 * time.Hour
	lastTurn = 400 // after the faults end
	// A cluster that is beyond help gets a few more turns, in which a controller may still do harm.
	hopelessTurns = 3
	// mostStillTurns ends a wait on which CheckWait sets no bound.
	mostStillTurns = 5000
)

// finish ends the faults, and waits for the goal. Calls that are still on their way land after that.
func (r *run) finish() error {
	if !r.sound() {
		return cmp.Or(r.invalid, r.cluster.Err())
	}
	r.traps = nil
	if err := r.holdStill(); err != nil {
		return err
	}
	r.setAsleep(false)
	r.cluster.Heal()
	// A person who has mended things touches the goal, which gives members that have used up their tries another.
	if r.goal.Generation++; r.bad {
		r.goal.Revision = r.newRevision()
		r.announce()
	}
	err := r.settleRecovery()
	if err == nil {
		err = r.converge()
	}
	if err == nil && r.cluster.LandDelayed() > 0 {
		err = r.converge()
	}
	if err == nil && r.giveUpSpent() {
		err = r.converge()
	}
	if err == nil && !r.cluster.Reached(r.goal) {
		err = r.holdStill()
	}
	if err == nil {
		r.count()
	}
	return err
}

// settleRecovery gives a recovery that has been approved its time, and a person one chance to change their mind.
func (r *run) settleRecovery() error {
	if r.goal.Recover == (membership.Approval{}) {
		return nil
	}
	err := r.holdStill()
	if err == nil && r.reconsiderApproval() {
		err = r.holdStill()
	}
	return err
}

func (r *run) count() {
	if r.cluster.Reached(r.goal) {
		r.stats.Reached++
		return
	}
	if r.stats.Blocked++; r.verdict != membership.Blocked {
		r.stats.Silent++
	}
}

// holdStill changes nothing until the controller of a strict scenario has been done or blocked for a few turns.
func (r *run) holdStill() error {
	settled := 0
	for turns := 0; r.Strict && settled < hopelessTurns && turns < mostStillTurns; turns++ {
		if r.turn(); !r.sound() {
			return r.cluster.Err()
		}
		if r.verdict == membership.Wait || r.verdict == membership.Act {
			settled = 0
		} else {
			settled++
		}
		if err := r.cluster.CheckWait(r.verdict); err != nil {
			return err
		}
	}
	return nil
}

// giveUpSpent is a person's answer to a strict scenario that is blocked. It reports whether the goal has changed.
func (r *run) giveUpSpent() bool {
	if !r.Strict || r.verdict != membership.Blocked {
		return false
	}
	spent := slices.DeleteFunc(r.cluster.Spent(), func(id string) bool { return slices.Contains(r.goal.Replace, id) })
	if len(spent) == 0 {
		return false
	}
	r.goal.Replace = slices.Concat(r.goal.Replace, spent)
	r.goal.Generation++
	r.cluster.Log("GOAL replace " + strings.Join(spent, " "))
	return true
}

func (r *run) converge() error {
	deadline, hopeless := r.cluster.Now().Add(patience), 0
	r.idle = 0
	for turns := 1; ; turns++ {
		if r.turn(); !r.sound() {
			return r.cluster.Err()
		}
		last := turns == lastTurn || r.cluster.Now().After(deadline)
		if r.novel && r.verdict == membership.Act && !last {
			continue
		}
		err := r.cluster.CheckProgress(r.goal, r.verdict)
		if err == nil {
			hopeless++
		}
		if last || err == nil && (hopeless == hopelessTurns || r.cluster.Reached(r.goal)) {
			return err
		}
	}
}
