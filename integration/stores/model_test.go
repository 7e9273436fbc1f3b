package stores

import (
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/quorate-go/quorate/statemachine"
)

// An outcome is what one call on one key came to: an action, or sawBusy.
type outcome struct {
	action statemachine.Action
	token  uint64
}

const sawBusy statemachine.Action = "busy"

// A lock is the sequential specification of one key.
type lock struct {
	token    uint64
	held     bool
	refusals int // that have named this token
}

// linearizable checks one key's history. A token is held for one stretch only, so
// every refusal that names it falls within that stretch. Saying so in the model
// loses no valid order, and spares a search through all subsets of 64 refusals.
func linearizable(history []porcupine.Operation) porcupine.CheckResult {
	refusals := map[uint64]int{}
	for _, op := range history {
		if o, _ := op.Output.(outcome); o.action == sawBusy {
			refusals[o.token]++
		}
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return lock{} },
		Step: func(state, _, output any) (bool, any) {
			l, _ := state.(lock)
			o, _ := output.(outcome)
			mayEnd := l.held && l.refusals == refusals[l.token]
			switch o.action {
			case sawBusy:
				return l.held && o.token == l.token, lock{l.token, true, l.refusals + 1}
			case statemachine.Began:
				return !l.held && o.token == l.token+1, lock{token: o.token, held: true}
			case statemachine.Resumed, statemachine.TookUp:
				return mayEnd && o.token == l.token+1, lock{token: o.token, held: true}
			case statemachine.Finished, statemachine.Failed, statemachine.Orphaned:
				return mayEnd && o.token == l.token, lock{token: l.token}
			default:
				return false, l
			}
		},
	}, history, time.Minute)
}

func TestStoreModelRejectsBadHistories(t *testing.T) {
	const began, finished = statemachine.Began, statemachine.Finished
	for name, outcomes := range map[string][]outcome{
		"two holders":      {{began, 1}, {began, 2}},
		"a token repeats":  {{began, 1}, {finished, 1}, {began, 1}},
		"a stale refusal":  {{began, 1}, {finished, 1}, {sawBusy, 1}},
		"a zombie commits": {{began, 1}, {statemachine.Resumed, 2}, {finished, 1}},
		"two recoverers":   {{began, 1}, {statemachine.Orphaned, 1}, {statemachine.Orphaned, 1}},
	} {
		var history []porcupine.Operation
		for i, o := range outcomes {
			history = append(history, porcupine.Operation{Call: int64(2 * i), Return: int64(2*i + 1), Output: o})
		}
		if linearizable(history) != porcupine.Illegal || linearizable(history[:len(history)-1]) != porcupine.Ok {
			t.Errorf("%s: the last call, and only that, must be illegal", name)
		}
	}
}
