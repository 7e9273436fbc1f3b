package fake

import (
	"context"
	"errors"
)

// The errors of a call that gets no answer.
var (
	// ErrHang stands for a call that hangs until its deadline. It may have taken effect, or may yet.
	ErrHang = errors.New("fake: no answer before the deadline")
	// ErrConnectionRefused means that no process listens, so the call had no effect.
	ErrConnectionRefused = errors.New("fake: connection refused")
)

// A Call is one call that a controller makes.
type Call struct {
	To Target
	// Op names the call, such as "observe" or "remove", and Member whom it is about, if anyone.
	Op, Member string
	// Write says that it can change something.
	Write bool
}

// String returns the op and the member, as in "remove etcd-2".
func (c Call) String() string {
	if c.Member == "" {
		return c.Op
	}
	return c.Op + " " + c.Member
}

// Target is where a call goes.
type Target string

// The targets.
const (
	ToHost   Target = "host"
	ToEngine Target = "engine"
	ToStore  Target = "store"
)

// Fate is what becomes of a call. After Drop, LoseReply and Delay the caller gets [ErrHang].
type Fate string

// The fates.
const (
	Deliver   Fate = ""
	Drop      Fate = "drop"       // it never lands
	LoseReply Fate = "lose-reply" // it lands now
	Delay     Fate = "delay"      // it lands at the next [Cluster.LandDelayed]
	Duplicate Fate = "duplicate"  // it lands now, and again at the next LandDelayed
	// Stale gives an old answer to a call that may get one: a serializable list, or a driver's observation, which then
	// says that it is not authoritative. Any other call is delivered.
	Stale Fate = "stale"
)

// Intercept has decide called before each of a controller's calls, to choose its fate. Nil delivers them all.
//
// While decide runs, the controller is paused between two calls. It may inject faults, advance the clock, and give
// another controller turns. To crash a controller, drop every call that is left in its turn.
func (c *Cluster) Intercept(decide func(Call) Fate) { c.intercept = decide }

// LandDelayed lands the calls that were delayed or duplicated, oldest first, and returns how many there were.
func (c *Cluster) LandDelayed() int {
	calls := c.delayed
	c.delayed = nil
	for _, land := range calls {
		land()
	}
	return len(calls)
}

// Turn runs one round of a controller: an observation, and the steps decided on it. A step is not blamed if a member
// crashed or recovered between the start of its turn and its landing. Outside a turn, that time starts with the call.
func (c *Cluster) Turn(round func()) {
	outer, outerSight := c.window, c.sight
	defer func() {
		c.switchTurn(outer)
		c.sight, c.sight.blurred = outerSight, true
	}()
	c.switchTurn(c.upsets)
	if c.sight = (sight{}); round != nil {
		round()
	}
	if c.sight.host != nil && !c.sight.blurred && c.window == c.upsets {
		c.clearSuspicion()
	}
}

func (c *Cluster) switchTurn(window int) {
	if c.window = window; c.insight == seen {
		c.insight = unseen // what one turn saw, another cannot store
	}
}

func (c *Cluster) fate(call Call) Fate {
	if c.intercept == nil {
		return Deliver
	}
	fate := c.intercept(call)
	c.sight.blurred = c.sight.blurred || fate != Deliver
	return fate
}

// read decides the fate of a call that changes nothing.
func (c *Cluster) read(ctx context.Context, call Call) (stale bool, _ error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	fate := c.fate(call)
	if fate == Drop || fate == LoseReply || fate == Delay {
		return false, ErrHang
	}
	if call.To != ToStore {
		c.weighDisks()
	}
	return fate == Stale, nil
}

// change sends a call that changes something. It may run do later, or twice.
func (c *Cluster) change(ctx context.Context, call Call, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	window := c.window
	if window < 0 {
		window = c.upsets
	}
	call.Write = true
	fate := c.fate(call)
	if fate == Delay || fate == Duplicate {
		c.delayed = append(c.delayed, func() { _ = c.land(call, " (lands late)", window, do) })
	}
	switch fate {
	case Drop:
		return ErrHang
	case Delay:
		c.note("  ", call.String(), " is delayed")
		return ErrHang
	case LoseReply:
		_ = c.land(call, " (the reply is lost)", window, do)
		return ErrHang
	default:
		return c.land(call, "", window, do)
	}
}
