package kube

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// The types of condition.
const (
	Ready       = "Ready"       // the cluster has formed and has quorum, so clients may use it
	Reconciling = "Reconciling" // the verdict is Act or Wait; its reason is always the verdict's
	Stalled     = "Stalled"     // a person must act: the verdict is Blocked, or the spec is invalid
	Degraded    = "Degraded"    // the result has warnings; its reason is the kind of the gravest
)

// The reasons that this package adds to the verdicts' own.
const (
	ReasonHasQuorum      membership.Reason = "HasQuorum"
	ReasonNoWarnings     membership.Reason = "NoWarnings"
	ReasonInvalidSpec    membership.Reason = "InvalidSpec"
	ReasonReconcileError membership.Reason = "ReconcileError"
)

const (
	isTrue, isFalse, isUnknown = "True", "False", "Unknown"

	// The API server's limits, in bytes.
	longestMessage = 32768
	longestNote    = 1024
)

// A Condition has the fields of a metav1.Condition that follow from a result. Add the generation, and pass it to
// meta.SetStatusCondition.
type Condition struct {
	Type    string
	Status  string // "True", "False" or "Unknown"
	Reason  string
	Message string
}

// Conditions returns Ready, Reconciling, Stalled and Degraded for a result. It returns none for a result that only says
// to look again, and no Degraded for one that has seen no member, so that the last ones stand.
func Conditions(r quorate.Result) []Condition {
	reason, message := explain(&r)
	if reason == "" {
		return nil
	}
	v := r.Decision.Verdict
	all := conditions(reason, message, v == membership.Act || v == membership.Wait, v == membership.Blocked)
	switch {
	case r.Ready:
		all[0] = Condition{Ready, isTrue, string(ReasonHasQuorum), "the cluster has formed, and has quorum."}
	case reason != quorate.ReasonHostUnreachable:
		all[0].Status = isFalse
	}
	if len(r.Warnings) == 0 && len(r.Cluster.Members) == 0 {
		return all
	}
	return append(all, degraded(&r))
}

func degraded(r *quorate.Result) Condition {
	if len(r.Warnings) > 0 {
		messages := make([]string, len(r.Warnings))
		for i, w := range r.Warnings {
			messages[i] = w.Message
		}
		return Condition{Degraded, isTrue, string(r.Warnings[0].Kind), cut(strings.Join(messages, " "), longestMessage)}
	}
	if r.Cluster.Stale {
		return Condition{Degraded, isUnknown, string(r.Decision.Reason), "the cluster could not be seen in full."}
	}
	return Condition{Degraded, isFalse, string(ReasonNoWarnings), "nothing is known to be wrong."}
}

// ErrorConditions returns the conditions for a Reconcile that ended in an error, and none for nil. Ready is Unknown,
// because nothing was observed. A [*membership.InputError] stalls the resource, so use that type in your own validation.
func ErrorConditions(err error) []Condition {
	var invalid *membership.InputError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &invalid):
		return conditions(ReasonInvalidSpec, err.Error(), false, true)
	}
	return conditions(ReasonReconcileError, err.Error(), true, false)
}

func conditions(reason membership.Reason, message string, reconciling, stalled bool) []Condition {
	status := map[bool]string{true: isTrue, false: isFalse}
	message = cut(message, longestMessage)
	return []Condition{
		{Ready, isUnknown, string(reason), message},
		{Reconciling, status[reconciling], string(reason), message},
		{Stalled, status[stalled], string(reason), message},
	}
}

// An Event has the arguments for an event recorder. Its Message is text, never a format.
type Event struct {
	Type    string // "Normal" or "Warning"
	Reason  string
	Action  string // the step's op, or the verdict
	Message string
}

// EventFor returns the event for a result, if it is worth one: a step that was not refused, or a reason other than
// the last. That is the reason of the resource's Reconciling condition, so a new controller does not repeat it.
func EventFor(r quorate.Result, lastReason string) (Event, bool) {
	reason, message := explain(&r)
	e := Event{Type: "Normal", Reason: string(reason), Action: string(r.Decision.Verdict), Message: cut(message, longestNote)}
	stepped := r.Decision.Verdict != membership.Blocked && (r.Outcome == quorate.OutcomeApplied || r.Outcome == quorate.OutcomeUnknown)
	if reason == "" || !stepped && e.Reason == lastReason {
		return Event{}, false
	}
	if stepped {
		e.Action = cmp.Or(string(r.Decision.Step.Op), e.Action)
	}
	if r.Decision.Verdict == membership.Blocked || r.Outcome == quorate.OutcomeUnknown ||
		reason == membership.ReasonNoQuorum || reason == quorate.ReasonEngineUnreachable || reason == quorate.ReasonHostUnreachable {
		e.Type = "Warning"
	}
	return e, true
}

// WarningEvents returns an event for each warning that has not been announced, and what to pass as announced next time. Keep that in
// the resource's status, so that a new controller does not repeat them.
func WarningEvents(r quorate.Result, announced []string) (events []Event, next []string) {
	for _, w := range r.Warnings {
		key := strings.TrimSpace(string(w.Kind) + " " + w.Member)
		if !slices.Contains(announced, key) && !slices.Contains(next, key) {
			events = append(events, Event{Type: "Warning", Reason: string(w.Kind), Action: "warn", Message: cut(w.Message, longestNote)})
		}
		next = append(next, key)
	}
	if r.Cluster.Stale {
		next = append(next, announced...) // what could not be seen has not ended
	}
	return events, slices.Compact(slices.Sorted(slices.Values(next)))
}

// explain gives a refused step the reason of the wait that follows it, so that retries do not make a condition flap.
func explain(r *quorate.Result) (membership.Reason, string) {
	reason, message := r.Decision.Reason, r.Decision.Message
	switch {
	case reason == quorate.ReasonObserveAgain:
		return "", ""
	case r.Outcome == quorate.OutcomeRefused:
		reason = membership.ReasonStepRefused
	}
	if r.Decision.Verdict != membership.Blocked && r.Outcome != "" && r.Outcome != quorate.OutcomeApplied && r.Cause != nil {
		message += " The call failed: " + r.Cause.Error() + "."
	}
	return reason, message
}

func cut(text string, most int) string {
	return strings.ToValidUTF8(text[:min(len(text), most)], "")
}
