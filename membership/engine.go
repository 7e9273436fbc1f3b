package membership

import (
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/quorum"
)

// An Engine is the rule set of one kind of cluster. The planner picks who and when; the Engine says what and how.
//
// Its functions must be pure: they may not change or keep their arguments, nor depend on the order of the members.
// The cluster that they see may hold extra members with the role [None], for names that are yet to be created.
// [Majority] makes the usual one. Name, Quorum, Join and Leave are required. An answer that these comments rule out is an [InputError].
type Engine struct {
	// Name is all that JSON carries, so give a built-in rule set that you have changed another.
	Name string

	// Quorum returns the rule under which c can serve and change. Its positions are those of c.Members, and
	// it must be valid: for "never", return a majority of nobody.
	Quorum func(c Cluster) quorum.Rule
	// HasRole reports whether the engine has such members. Nil means that it has voters only.
	HasRole func(Role) bool

	// Join returns the next op that takes m toward the role want: OpAdd, OpStart or OpPromote. It returns "" if there
	// is none, because m has arrived or is joining by itself. A name without a process has the role None and the
	// health Absent. A member of the cluster that is absent is started without asking Join.
	Join func(m Member, want Role) Op
	// Leave returns the next op that takes m out of the cluster, once its data is drained: OpExclude, or the last one,
	// OpRemove or OpStop.
	Leave func(m Member) Op
	// HandOver returns OpTransfer, or "" if heir cannot lead. Nil means that the engine has no such call,
	// and elects a leader when it needs one.
	HandOver func(heir Member) Op

	// Refuse returns what the engine itself would refuse, or would accept and should not, when op is done to
	// c.Members[i]; otherwise nil. The planner has already checked the rules that all engines share. For OpClear, i
	// is -1. A refusal needs a Verdict and a Reason.
	Refuse func(c Cluster, op Op, i int) *Refusal
	// React returns the states that c passes through as the engine reacts to a change by itself: it picks new voters,
	// or elects a leader. Each has the members of c in the same positions. Quorum must hold in all. Nil means none.
	React func(c Cluster) []Cluster
	// MayFollow returns why members that run those versions must not be rolled to the next, or nil. The versions are sorted
	// as text, and there is at least one. Nil means that any may follow any.
	MayFollow func(running []string, next string) error

	// ListsAddresses says that the engine keeps each member's address until it is told another, by OpReaddress. Without it a
	// slot can have no Address.
	ListsAddresses bool
	// DataNeverVotes says that Quorum and React take no notice of [DataOnly] members. They may then be given the cluster
	// without those, which saves time in a large one.
	DataNeverVotes bool
	// DropsDead says that the engine drops dead nodes from its list, so that absence is no proof of removal.
	DropsDead bool
	// OneRebalance says that the engine moves data in one operation, which a second one aborts. No holder of data is then
	// started as a newcomer while the cluster is Busy, and no drain begins while a newcomer is on its way in.
	OneRebalance bool
	// VotersUpgradeLast says that a [DataOnly] member may be unable to follow a voter on a later revision. Until they all
	// have the goal's, a voter keeps its own, also through a start, and a new voter gets that of the others.
	VotersUpgradeLast bool
	// MaxFounders limits how many voters found a cluster. Zero means all.
	MaxFounders int
}

// EngineNamed returns the built-in rule set of that name: "etcd", "etcd-strict", "zen2" or "aistore".
func EngineNamed(name string) (Engine, error) {
	for _, e := range []Engine{Etcd(), EtcdStrict(), Zen2(), AIStore()} {
		if e.Name == name {
			return e, nil
		}
	}
	return Engine{}, &InputError{Field: "policy.engine", Problem: fmt.Sprintf("%q is not etcd, etcd-strict, zen2 or aistore", name)}
}

// JoinsByItself reports whether a new member enters the cluster as soon as its process runs.
func (e Engine) JoinsByItself() bool {
	return e.Join != nil && e.Join(Member{Role: None, Health: Up}, Voter) == ""
}

// startsFirst reports whether a newcomer's process runs before the engine lists it.
func (e *Engine) startsFirst() bool {
	return e.JoinsByItself() || e.Join(Member{Role: None, Health: Absent}, Voter) == OpStart
}

func (e *Engine) isZero() bool {
	hasFunction := slices.Contains([]bool{e.Quorum != nil, e.HasRole != nil, e.Join != nil, e.Leave != nil, e.HandOver != nil,
		e.Refuse != nil, e.React != nil, e.MayFollow != nil}, true)
	hasSetting := slices.Contains([]bool{e.ListsAddresses, e.DataNeverVotes, e.DropsDead, e.OneRebalance, e.VotersUpgradeLast, e.MaxFounders != 0}, true)
	return e.Name == "" && !hasFunction && !hasSetting
}

func (e *Engine) has(r Role) bool { return r == Voter || e.HasRole != nil && e.HasRole(r) }

// joinByStarting is Engine.Join for engines whose nodes find the cluster themselves.
func joinByStarting(m Member, _ Role) Op {
	if m.Role == None && m.Health == Absent {
		return OpStart
	}
	return ""
}

func hasDataNodes(r Role) bool { return r == DataOnly }

// refuseLastHolder keeps the data from being drained with nowhere to go, which the engines accept in silence.
func refuseLastHolder(c Cluster, op Op, i int) *Refusal {
	if !op.isAny(OpDrain, OpRemove, OpStop) || !c.Members[i].hasData() || c.Members[i].diskLost() {
		return nil
	}
	down := false
	for j := range c.Members {
		if m := &c.Members[j]; j != i && m.hasData() && m.Drain == NotDraining {
			if m.Health == Up {
				return nil
			}
			down = down || !m.diskLost()
		}
	}
	who := c.Members[i].label()
	if down {
		return &Refusal{Verdict: Wait, Reason: ReasonMemberNotUp, Message: "no other member that could take the data of " + who + " is up. Bring one back."}
	}
	return &Refusal{Verdict: Blocked, Reason: ReasonLastMember, Message: who + " is the last member that holds data. Keep it, or add another to the goal."}
}
