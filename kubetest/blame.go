package kubetest

// A step is not blamed for a fault that the operator could not have known of. That is any since its Reconcile began, unless it has
// put its first question to the member only afterwards, and has had an answer. One that waits for a newcomer does so.

// A round is what has happened during one Reconcile.
type round struct {
	answered map[string]bool // by member
	harmed   []string
	// unnoticed says that a fault has hit a member which had answered already.
	unnoticed bool
}

func (r *round) noteHarm(member string) {
	r.harmed, r.unnoticed = append(r.harmed, member), r.unnoticed || r.answered[member]
}

func (r *round) noteAnswer(member string) {
	if r.answered == nil {
		r.answered = map[string]bool{}
	}
	r.answered[member] = true
}

// hasSeenEveryHarm reports whether there were faults, and all that the operator has heard from their victims came after them.
func (r *round) hasSeenEveryHarm() bool {
	for _, member := range r.harmed {
		if !r.answered[member] {
			return false
		}
	}
	return len(r.harmed) > 0 && !r.unnoticed
}

// send makes a call to a member.
func (w *world) send(member string, call func() error) (err error) {
	if w.round.hasSeenEveryHarm() {
		w.etcd.Turn(func() { err = call() }) // a turn of its own, which no fault excuses
	} else {
		err = call()
	}
	if err == nil {
		w.round.noteAnswer(member)
	}
	return err
}
