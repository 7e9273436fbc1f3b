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

// The invariants that only a Strict cluster judges.
const (
	// KeepDisks says that no good disk is deleted, nor its member removed for good. A disk is good if its member would serve
	// were it left alone or restarted on the last revision that ran, with the faults still in force. Exempt are a disk that
	// the goal has dropped, listed under Replace or given another role; an ephemeral one; and one that no witness could have
	// told from a dead one.
	KeepDisks Invariant = "no good disk deleted"
	// RightIncarnation says that a stop or a delete never hits a successor of the process or the disk that it was meant
	// for, however late it lands.
	RightIncarnation Invariant = "no call on the wrong incarnation"
	// VotersLast says that no Zen2 voter is started on a new revision while a data node runs an old one.
	VotersLast Invariant = "voters upgrade last"
	// RevisionOrder says that no process is started on a revision that [Cluster.ForbidRevision] has named.
	RevisionOrder Invariant = "no forbidden revision"
	// NoEndlessWait says that every wait but a hold ends in Done or Blocked. See [Cluster.CheckWait].
	NoEndlessWait Invariant = "no endless wait"
)

// A Violation is a broken invariant.
type Violation struct {
	Invariant Invariant
	Message   string
}

func (v *Violation) Error() string { return "broke \"" + string(v.Invariant) + "\": " + v.Message }

// Err returns the first [*Violation] that a call or a start has caused, or what was wrong with the Config, or nil.
func (c *Cluster) Err() error { return c.err }

func (c *Cluster) violate(invariant Invariant, message string) {
	if c.err == nil && !c.unjudged {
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

func alive(d *disk) bool { return !d.dead && !d.damaged && !d.rewound }

// land carries out a controller's call, and blames it for what it does, unless a member has crashed or recovered since
// the call was decided on.
func (c *Cluster) land(call Call, how string, window int, do func() error) error {
	if call.To == ToStore {
		err := do()
		if err == nil && c.insight == seen {
			c.noteStored()
		}
		c.sight.blurred = c.sight.blurred || err != nil
		return err
	}
	e, op := c.engine, membership.Op(call.Op)
	judged := window == c.upsets && c.err == nil
	interrupts := slices.Contains([]membership.Op{membership.OpRestart, membership.OpStop, membership.OpReaddress}, op)
	outage := op == membership.OpSleep || c.config.AllowDowntime && interrupts && e.tooSmall()
	hadQuorum, lost := e.quorum(), e.lost()
	good, wouldKeepQuorum := c.goodDisks(), c.quorumWithoutStopping()
	voters, keptOff := c.lineUp(call), c.keepsOffForbidden()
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
	case wouldKeepQuorum && !outage && !c.quorumWithoutStopping():
		c.violate(KeepQuorum, call.String()+" left quorum resting on a member that has been asked to stop, or is reserved: "+c.census())
	case e.lost() > lost:
		c.violate(KeepWrites, call.String()+" destroyed the last copy of acknowledged writes")
	case wasViable && !e.viable(alive, true):
		c.violate(KeepQuorum, call.String()+" left too few disks for quorum ever to return: "+c.census())
	case keptOff && op != membership.OpDelete && c.hasForbidden(): // after a delete, a StatefulSet starts what it likes
		c.violate(RevisionOrder, call.String()+" started a revision that must not follow the one that runs")
	default:
		c.judgeUpgrade(call, voters)
	}
	c.judgeDisks(call, good)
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
