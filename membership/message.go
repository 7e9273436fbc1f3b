package membership

import (
	"strconv"
	"strings"
	"time"
)

func label(name, id string) string {
	if name == "" {
		return "member " + id
	}
	return name
}

func (m *Member) label() string { return label(m.Name, m.ID) }

// condition describes a member's health, as in "etcd-2 has been down for 4m".
func (m *Member) condition() string {
	var text string
	switch {
	case m.diskLost():
		text = m.label() + " has lost its disk"
	case m.Unplaced:
		text = "the disk of " + m.label() + " has data that cannot be shown to be its own and up to date"
	case m.Reserved != "":
		text = m.label() + " is reserved by " + m.Reserved
	case m.Exit == Stopping && (m.Health == Up || m.Health == Unknown):
		text = m.label() + " has been asked to stop, and may still run"
	case m.heardOnly():
		text = m.label() + " does not answer this controller, though the leader hears it"
	case m.Health == Unknown:
		text = "the health of " + m.label() + " is unknown"
	case m.Failure.Restarts > 1 && m.Failure.For > m.For:
		text = m.label() + " has been failing for " + brief(m.Failure.For) + ", in one process after another"
	case m.For < time.Second:
		text = m.label() + " is " + string(m.Health)
	default:
		text = m.label() + " has been " + string(m.Health) + " for " + brief(m.For)
	}
	if m.Detail != "" {
		text += " (" + m.Detail + ")"
	}
	return text
}

// brief writes a duration as someone on call would: 4m, not 4m0.0031s.
func brief(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	text := d.Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = text[:len(text)-2]
	}
	if strings.HasSuffix(text, "h0m") {
		text = text[:len(text)-2]
	}
	return text
}

// tally says how many voters are up, as in "1 of 3 voters up".
func tally(members []Member) string {
	voters, up := 0, 0
	for i := range members {
		if m := &members[i]; m.Role == Voter {
			voters++
			up += count(m.Health == Up)
		}
	}
	return strconv.Itoa(up) + " of " + strconv.Itoa(voters) + " voters up"
}

// casualties describes the first few members that are not up or have lost their disk.
func casualties(members []Member) string {
	const most = 4
	var parts []string
	var last *Member
	for range most {
		var next *Member
		for i := range members {
			m := &members[i]
			isCasualty := m.isLasting() && (m.Health != Up || m.Wiped)
			if isCasualty && (last == nil || compareMembers(m, last) > 0) {
				next = lower(next, m)
			}
		}
		if next == nil {
			break
		}
		parts, last = append(parts, next.condition()), next
	}
	if parts == nil {
		return "every member is up"
	}
	return strings.Join(parts, "; ")
}

// doing names a step as the subject of a sentence.
func doing(op Op, m *Member) string {
	switch op {
	case OpAdd:
		return "adding " + m.label()
	case OpStart:
		return "starting " + m.label()
	case OpPromote:
		return "promoting " + m.label()
	case OpTransfer:
		return "handing the lead to " + m.label()
	case OpDrain:
		return "draining " + m.label()
	case OpUndrain:
		return "calling off the drain of " + m.label()
	case OpExclude:
		return "excluding the vote of " + m.label()
	case OpRemove:
		return "removing " + m.label()
	case OpStop:
		return "stopping " + m.label()
	case OpDelete:
		return "deleting " + m.label()
	case OpRestart:
		return "restarting " + m.label()
	case OpAddVoter:
		return "adding " + m.label() + " as a voter"
	case OpSleep:
		return "putting " + m.label() + " to sleep"
	case OpReaddress:
		return "changing the address of " + m.label()
	case OpRebuild:
		return "rebuilding the cluster on " + m.label()
	default:
		return "clearing the exclusions"
	}
}

// actMessage says what a step does and why.
func actMessage(op Op, reason Reason, m *Member) string {
	switch reason {
	case ReasonAddMember:
		return doing(op, m) + ", which the goal names."
	case ReasonStartMember:
		return "starting " + m.label() + ", which has no process."
	case ReasonRestartEndedMember:
		return doing(op, m) + " on its own disk, because its process has ended."
	case ReasonRestartStuckMember:
		return doing(op, m) + " on its own disk, because nothing else brings it up: " + m.condition() + "."
	case ReasonFallingAsleep:
		return doing(op, m) + ", and keeping its disk."
	case ReasonMoveAddress:
		return doing(op, m) + ", which is listed under " + m.Address + "."
	case ReasonRetryDrain:
		return doing(op, m) + ", which was interrupted, in order to begin it again."
	case ReasonRetryLastRevision:
		return doing(op, m) + " on revision " + m.Failure.LastGood + ", to tell whether the member or revision " + m.Revision + " is at fault."
	case ReasonPromoteLearner:
		return "promoting " + m.label() + ", which has caught up."
	case ReasonUpdateMember:
		return doing(op, m) + ", which runs revision " + m.Revision + "."
	case ReasonReplaceFailedMember, ReasonReplaceWipedMember, ReasonJoinTimedOut:
		return doing(op, m) + ": " + m.condition() + "."
	case ReasonReplaceMember:
		return doing(op, m) + " in order to replace it."
	case ReasonRemoveMember:
		return doing(op, m) + ", for which the goal has no place."
	case ReasonHandOver:
		return doing(op, m) + ", because the leader is next to go."
	case ReasonDeleteRemains:
		return "deleting " + m.label() + ", which is not in the cluster."
	case ReasonFinishPendingStep:
		return doing(op, m) + ", which was begun and cannot be called off."
	default:
		return doing(op, m) + ", as no departure needs it now."
	}
}
