package fake

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/membership"
)

// Invariant is something that must hold, whatever the faults.
type Invariant string

// The invariants.
const (
	OneCluster Invariant = "one cluster"                // no second cluster is founded, and the first does not fork
	KeepWrites Invariant = "no acknowledged write lost" // except by the faults alone
	KeepQuorum Invariant = "no quorum lost by a step"   // nor the chance that it returns
	Progress   Invariant = "progress"                   // once faults stop, the goal is reached or is rightly blocked
)

// A Violation is a broken invariant.
type Violation struct {
	Invariant Invariant
	Message   string
}

func (v *Violation) Error() string { return "broke \"" + string(v.Invariant) + "\": " + v.Message }

// Err returns the first [*Violation] of OneCluster, KeepWrites or KeepQuorum, or what was wrong with the Config, or nil.
func (c *Cluster) Err() error { return c.err }

func (c *Cluster) violate(invariant Invariant, message string) {
	if c.err == nil {
		c.err = &Violation{Invariant: invariant, Message: message}
		c.note("VIOLATION ", message)
	}
}

// insight is how much a controller can know of the last change that was made with quorum. If quorum is lost before the
// change is seen and stored, no list can be trusted to say whether it landed.
type insight int

const (
	unseen insight = iota
	seen           // in an authoritative observation
	stored         // and the Store has been written since
)

func alive(d *disk) bool { return !d.dead }

// land carries out a controller's call, and blames it for what it does, unless a member has crashed or recovered since
// the call was decided on.
func (c *Cluster) land(call Call, how string, window int, do func() error) error {
	if call.To == ToStore {
		err := do()
		if err == nil && c.insight == seen {
			c.insight = stored
		}
		return err
	}
	e, op := c.engine, membership.Op(call.Op)
	judged := window == c.upsets && c.err == nil
	outage := c.config.AllowDowntime && (op == membership.OpRestart || op == membership.OpStop) && e.tooSmall()
	hadQuorum, lost := e.quorum(), e.lost()
	if hadQuorum {
		c.insight = unseen
	}
	wasViable := judged && !hadQuorum && e.viable(alive, true)
	if c.config.Log != nil {
		c.note("  ", call.String(), how)
	}
	err := do()
	if c.settle(); err != nil && c.config.Log != nil {
		c.note("    fails: ", err.Error())
	}
	switch {
	case !judged:
	case hadQuorum && !outage && !e.quorum():
		c.violate(KeepQuorum, call.String()+" lost quorum, and left "+c.census())
	case e.lost() > lost:
		c.violate(KeepWrites, call.String()+" destroyed the last copy of acknowledged writes")
	case wasViable && !e.viable(alive, true):
		c.violate(KeepQuorum, call.String()+" left too few disks for quorum ever to return: "+c.census())
	}
	return err
}

func (c *Cluster) census() string {
	var parts []string
	for _, m := range c.Members() {
		part := cmp.Or(m.Name, m.ID) + " (" + string(m.Role) + ", " + m.Health.String()
		if m.Wiped {
			part += ", disk gone"
		}
		parts = append(parts, part+")")
	}
	slices.Sort(parts)
	return cmp.Or(strings.Join(parts, ", "), "no cluster")
}
