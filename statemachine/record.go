package statemachine

import (
	"fmt"
	"strings"
	"time"
)

// A Record is all that is known of one resource. It marshals to JSON.
//
// If you keep it yourself, start from Record{State: initial}, and store State,
// Token and Lease together, under your own lock or version. History is optional.
type Record[S, E ~string] struct {
	State   S             `json:"state"`
	Token   uint64        `json:"token,omitempty"`   // the highest fencing token given out
	Lease   Lease         `json:"lease,omitzero"`    // of the operation in progress, or zero
	History []Entry[S, E] `json:"history,omitempty"` // the last 10 changes, oldest first
}

// A Lease is one owner's right to one operation. It marshals to JSON, so that a
// job can carry it to another server for [Machine.TakeUp].
type Lease struct {
	Owner string `json:"owner"`

	// Token is a fencing token: higher than that of every earlier lease on the
	// record. It starts again from 1 only if the record is deleted.
	Token uint64 `json:"token"`

	Expires time.Time `json:"expires"`
	Resumes int       `json:"resumes,omitempty"` // how often the operation has been resumed
	ID      string    `json:"id,omitempty"`      // of the Call that won it
}

// IsZero reports whether there is no lease.
func (l Lease) IsZero() bool { return l.Owner == "" && l.Token == 0 }

// is compares the IDs too, as a record that was deleted repeats its tokens.
func (l Lease) is(other Lease) bool {
	return !l.IsZero() && l.Owner == other.Owner && l.Token == other.Token && l.ID == other.ID
}

func (l Lease) expired(now time.Time) bool { return !now.Before(l.Expires) }

// An Action is a kind of [Entry]. Later releases may add more.
type Action string

// The actions. Renewals are not recorded.
const (
	Adopted  Action = "adopted"  // the record was created for an existing resource
	Fired    Action = "fired"    // an instant transition
	Began    Action = "began"    // an operation began
	TookUp   Action = "tookUp"   // its lease was passed on
	Finished Action = "finished" // its owner finished it
	Failed   Action = "failed"   // its owner failed it
	Resumed  Action = "resumed"  // a recoverer became its owner
	Orphaned Action = "orphaned" // a recoverer failed it
)

// An Entry says who did what.
type Entry[S, E ~string] struct {
	Time   time.Time `json:"time"`
	Owner  string    `json:"owner"`
	Action Action    `json:"action"`
	Event  E         `json:"event,omitempty"`
	To     S         `json:"to"`              // the state afterwards
	Token  uint64    `json:"token,omitempty"` // of the lease that was won or ended
	Note   string    `json:"note,omitempty"`  // why it failed or was recovered; cut to 256 bytes
	ID     string    `json:"id,omitempty"`    // of the Call
}

const (
	maxHistory = 10
	maxNote    = 256
)

// with returns r in state e.To, with e at the end of a copy of its history.
func (r Record[S, E]) with(c Call, e Entry[S, E]) Record[S, E] {
	e.Time, e.Owner, e.ID = c.Now.UTC(), c.Owner, c.ID
	e.Note = strings.ToValidUTF8(e.Note[:min(len(e.Note), maxNote)], "")
	kept := r.History[max(0, len(r.History)-maxHistory+1):]
	r.History = append(append(make([]Entry[S, E], 0, len(kept)+1), kept...), e)
	r.State = e.To
	return r
}

// shows reports whether the history has the entry that a Call made.
func (r Record[S, E]) shows(id string, action Action) bool {
	for i := range r.History {
		if e := &r.History[i]; id != "" && e.ID == id && e.Action == action {
			return true
		}
	}
	return false
}

// check refuses a record that no transition could have made.
func (r Record[S, E]) check() error {
	switch l := r.Lease; {
	case r.State == "":
		return fmt.Errorf("%w: it has no state", ErrDamaged)
	case r.Token >= 1<<63:
		return fmt.Errorf("%w: token %d is out of range", ErrDamaged, r.Token)
	case l.Resumes < 0, !l.IsZero() && (l.Owner == "" || l.Token == 0 || l.Token != r.Token):
		return fmt.Errorf("%w: its token is %d, and its lease has owner %q, token %d and %d resumes",
			ErrDamaged, r.Token, l.Owner, l.Token, l.Resumes)
	}
	return nil
}

func (r Record[S, E]) last() Entry[S, E] {
	if len(r.History) == 0 {
		return Entry[S, E]{}
	}
	return r.History[len(r.History)-1]
}
