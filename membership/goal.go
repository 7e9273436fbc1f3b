package membership

import (
	"slices"
	"strconv"
	"time"
)

// A Goal is the cluster that you want. The order of its lists has no meaning.
type Goal struct {
	// Members must hold at least one voter. A member that is not named here leaves.
	Members []Slot `json:"members"`
	// Revision is the configuration that members should run, unless their slot has its own. Empty means any.
	Revision string `json:"revision,omitempty"`
	// From, if set, lists the revisions that may be followed by the goal's. While a member is on any other, nobody gets the
	// new one, and the verdict is Blocked.
	From []string `json:"from,omitempty"`
	// Version, if set, is that of the engine in the goal's revision, such as "3.6.4". A change that [Engine.MayFollow] forbids
	// is Blocked in the same way.
	Version string `json:"version,omitempty"`
	// Asleep asks for every process to end, and every disk to be kept. Nothing else is done until it is cleared, and then
	// the old members are started before the rest of the goal counts.
	Asleep bool `json:"asleep,omitempty"`
	// Recover has a Reconciler rebuild a cluster that has lost quorum. The planner ignores it.
	Recover Approval `json:"recover,omitzero"`
	// Replace lists IDs to replace. Unlike a name, an ID is spent once the replacement is done. Where the successor has the same
	// ID, a Reconciler remembers that (see [Memory.Spend]), and replaces it again only if the ID is taken out and listed anew.
	Replace []string `json:"replace,omitempty"`
	// Voters, if set, makes the voters in Members mere candidates, of which this many are chosen. With too few
	// candidates the plan waits for one instead of shrinking. Where the loss of one zone would lose quorum, voters are moved
	// to candidates in other zones.
	Voters int `json:"voters,omitempty"`
	// Ordered says that each pool is a StatefulSet: the host can only create its next ordinal and drop its highest,
	// and starts processes on its own.
	Ordered bool   `json:"ordered,omitempty"`
	Holds   []Hold `json:"holds,omitempty"`
	// Generation orders goals in time, like a resource's metadata.generation. The planner ignores it; a Reconciler
	// refuses a goal that is older than one it has seen.
	Generation int64 `json:"generation,omitempty"`
}

// A Slot is one member of a goal.
type Slot struct {
	Name string `json:"name"`
	// Role is Voter if empty.
	Role Role `json:"role,omitempty"`
	// HoldsData marks a voter that will also have a share of the data.
	HoldsData bool   `json:"holdsData,omitempty"`
	Pool      string `json:"pool,omitempty"`
	Zone      string `json:"zone,omitempty"`
	Revision  string `json:"revision,omitempty"`
	// Address, if set, is where the other members are to reach it: for etcd its peer URLs, with commas between them. A member
	// that is listed under another is moved there, after its restart if it is to have a new revision too.
	Address string `json:"address,omitempty"`
}

// An Approval is a person's word that a cluster is to be rebuilt from one member, whatever that loses.
type Approval struct {
	// Outage comes from the recovery plan. It names one loss of quorum, and is void once quorum has been seen again, or
	// nobody has looked for two minutes.
	Outage string `json:"outage"`
	// Member is the survivor whose data is kept, or the member that the snapshot is restored to.
	Member string `json:"member"`
	// Snapshot, if set, says which one to restore, in the host's own terms. It takes the place of that member's data.
	Snapshot string `json:"snapshot,omitempty"`
}

// Named returns a slot for a voter of each name.
func Named(names ...string) []Slot {
	slots := make([]Slot, len(names))
	for i, name := range names {
		slots[i].Name = name
	}
	return slots
}

// Ordinals returns slots for n voters in a pool, named as a StatefulSet names its pods: pool-0, pool-1 and so on.
// An n that is negative or above [MaxMembers] gives a list that [Goal.Validate] refuses.
func Ordinals(pool string, n int) []Slot {
	slots := make([]Slot, min(max(n, 0), MaxMembers+1))
	for i := range slots {
		slots[i] = Slot{Name: pool + "-" + strconv.Itoa(i), Pool: pool}
	}
	return slots
}

func (s *Slot) role() Role {
	if s.Role == "" {
		return Voter
	}
	return s.Role
}

// A Hold keeps steps from being taken until the caller lifts it. One without Member and Ops is a pause.
type Hold struct {
	// Member is a name. Empty means every member.
	Member string `json:"member,omitempty"`
	// Ops are the steps that are held. Empty means all.
	Ops    []Op   `json:"ops,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (h *Hold) covers(op Op) bool { return len(h.Ops) == 0 || slices.Contains(h.Ops, op) }

// A Policy says how cautious to be. The zero value is safe: etcd's rules, and nothing replaced unasked.
type Policy struct {
	// Engine is [Etcd] if zero. In JSON it is a name that [EngineNamed] knows.
	Engine Engine `json:"engine"`
	// StableFor is how long a learner must have been up to be promoted, and every other voter before one that is up
	// is removed or restarted. Ten seconds or more suits production.
	StableFor time.Duration `json:"stableFor,omitempty"`
	// ReplaceAfter is how long a voter must have been failing to be replaced, and its disk deleted. [Failure] says what
	// counts. Zero turns automatic replacement off.
	ReplaceAfter time.Duration `json:"replaceAfter,omitempty"`
	// JoinTimeout is how long a newcomer may make no progress. Zero means ten minutes.
	JoinTimeout time.Duration `json:"joinTimeout,omitempty"`
	// StallAfter is how long a wait may get nowhere before the verdict is Blocked; see [Memory.Escalate]. Zero means 30
	// minutes, and a negative value never.
	StallAfter time.Duration `json:"stallAfter,omitempty"`
	// MaxRetries is how many times a name is tried again after its member failed, before the verdict is Blocked.
	// Zero means 3.
	MaxRetries int `json:"maxRetries,omitempty"`
	// AllowDegraded lets a member that is up be removed or restarted while others are not up and stable. It never
	// costs quorum.
	AllowDegraded bool `json:"allowDegraded,omitempty"`
	// AllowDowntime lets a voter be restarted in a cluster so small that no restart can keep quorum.
	AllowDowntime bool `json:"allowDowntime,omitempty"`
}

func (p *Policy) fillDefaults() {
	if p.Engine.isZero() {
		p.Engine = Etcd()
	}
	if p.JoinTimeout == 0 {
		p.JoinTimeout = 10 * time.Minute
	}
	if p.StallAfter == 0 {
		p.StallAfter = defaultStallAfter
	}
	if p.MaxRetries == 0 {
		p.MaxRetries = 3
	}
}
