package statemachine

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// A Spec describes a state machine over your own states S and events E. The
// states are those that it mentions. Names are 1 to 256 bytes of UTF-8.
type Spec[S, E ~string] struct {
	Initial     S // the state of a resource that has no record yet
	Operations  []Operation[S, E]
	Transitions []Transition[S, E]
}

// An Operation is work that takes time. While it runs, no other event is allowed.
type Operation[S, E ~string] struct {
	Event E
	From  []S // the states in which it may begin

	// During is the state while it runs. It belongs to this operation alone, and
	// appears nowhere else in the Spec.
	During S

	Done   S // the state once it has finished
	Failed S // the state once it has failed, or its owner has died

	// MaxResumes is how many times the operation is handed to a recoverer when
	// its owner dies, before it is failed. Set it only for work that is safe to
	// start again from any point.
	MaxResumes int
}

// A Transition is an instant change of state, such as a scanner's verdict.
type Transition[S, E ~string] struct {
	Event E
	From  []S
	To    S
}

// A Table is a validated [Spec], made by [NewTable]. It is immutable and safe for
// concurrent use. Its methods do no I/O and never change their arguments.
type Table[S, E ~string] struct {
	initial S
	states  []S // in the order of first mention
	edges   []edge[S, E]
	byEvent map[trigger[S, E]]edge[S, E]
	during  map[S]Operation[S, E]
}

type trigger[S, E ~string] struct {
	from  S
	event E
}

type edge[S, E ~string] struct {
	trigger[S, E]
	to     S
	begins bool
}

// NewTable validates spec: every state is reachable, an event means one thing in
// each state, and every operation has a way out when it finishes, when it fails
// and when its owner dies. The error names the state and the event of each fault.
func NewTable[S, E ~string](spec Spec[S, E]) (*Table[S, E], error) {
	b := builder[S, E]{Table: Table[S, E]{
		initial: spec.Initial,
		byEvent: map[trigger[S, E]]edge[S, E]{},
		during:  map[S]Operation[S, E]{},
	}}
	for _, op := range spec.Operations {
		if other, taken := b.during[op.During]; taken && op.During != "" {
			b.fault("state %q is the During of both event %q and event %q", op.During, other.Event, op.Event)
		}
		op.From = slices.Clone(op.From)
		b.during[op.During] = op
	}
	b.resting(spec.Initial, "Initial")
	for _, op := range spec.Operations {
		where := fmt.Sprintf("event %q, state %q: ", op.Event, op.During)
		b.connect(op.Event, op.From, op.During, true)
		b.mention(op.During, where+"During")
		b.resting(op.Done, where+"Done")
		b.resting(op.Failed, where+"Failed (the way out when it fails or its owner dies)")
		if op.MaxResumes < 0 {
			b.fault("%sMaxResumes is negative", where)
		}
	}
	for _, tr := range spec.Transitions {
		b.connect(tr.Event, tr.From, tr.To, false)
		b.resting(tr.To, fmt.Sprintf("event %q in states %q: To", tr.Event, tr.From))
	}
	if len(b.faults) == 0 {
		b.checkReachable()
	}
	if len(b.faults) > 0 {
		return nil, fmt.Errorf("invalid table: %w", errors.Join(b.faults...))
	}
	return &b.Table, nil
}

// States returns every state, the initial one first.
func (t *Table[S, E]) States() []S { return slices.Clone(t.states) }

// Events returns the events that are allowed in a state: the actions that a user
// interface would offer. There are none in an operation's state.
func (t *Table[S, E]) Events(state S) []E {
	var events []E
	for _, e := range t.edges {
		if e.from == state {
			events = append(events, e.event)
		}
	}
	return events
}

func (t *Table[S, E]) checkState(state S) error {
	if !slices.Contains(t.states, state) {
		return fmt.Errorf("%w: %q", ErrUnknownState, state)
	}
	return nil
}

type builder[S, E ~string] struct {
	Table[S, E]
	faults []error
}

func (b *builder[S, E]) fault(format string, args ...any) {
	b.faults = append(b.faults, fmt.Errorf(format, args...))
}

func (b *builder[S, E]) mention(state S, where string) bool {
	if err := checkName(where, string(state)); err != nil {
		b.faults = append(b.faults, err)
		return false
	}
	if !slices.Contains(b.states, state) {
		b.states = append(b.states, state)
	}
	return true
}

// resting keeps an operation's state to its operation. Any other way in would
// leave it with no owner, and any other way out would pre-empt the owner.
func (b *builder[S, E]) resting(state S, where string) {
	if op, busy := b.during[state]; b.mention(state, where) && busy {
		b.fault("%s is %q, which only event %q may enter or leave", where, state, op.Event)
	}
}

func (b *builder[S, E]) connect(event E, from []S, to S, begins bool) {
	if err := checkName(fmt.Sprintf("the Event that leads to state %q", to), string(event)); err != nil {
		b.faults = append(b.faults, err)
	}
	if len(from) == 0 {
		b.fault("event %q, which leads to state %q, has no From", event, to)
	}
	for _, state := range from {
		b.resting(state, fmt.Sprintf("event %q: From", event))
		e := edge[S, E]{trigger[S, E]{state, event}, to, begins}
		if _, twice := b.byEvent[e.trigger]; twice {
			b.fault("event %q is listed twice for state %q", event, state)
		}
		b.byEvent[e.trigger] = e
		b.edges = append(b.edges, e)
	}
}

// checkReachable also catches most misspelt states.
func (b *builder[S, E]) checkReachable() {
	reached := map[S]bool{b.initial: true}
	for grew := true; grew; {
		grew = false
		for _, e := range b.edges {
			if reached[e.from] && !reached[e.to] {
				reached[e.to], grew = true, true
				if op, ok := b.during[e.to]; ok {
					reached[op.Done], reached[op.Failed] = true, true
				}
			}
		}
	}
	// A state that is not reached is the source of such an edge, or lies beyond one.
	for _, e := range b.edges {
		if !reached[e.from] {
			b.fault("state %q cannot be reached from %q, so its event %q can never lead to %q", e.from, b.initial, e.event, e.to)
		}
	}
}

const maxName = 256

// checkName bounds the size of a record, and refuses what JSON would alter.
func checkName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%s is empty", what)
	case len(name) > maxName || !utf8.ValidString(name):
		return fmt.Errorf("%s (%.40q) is not UTF-8 of at most %d bytes", what, name, maxName)
	}
	return nil
}
