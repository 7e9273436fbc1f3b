package membership

// Traits are what sets one plain majority engine apart from another.
type Traits struct {
	// Learners says that a newcomer is added without a vote, and promoted once it has caught up.
	//
	// Without learners it votes at once. The engine or its driver must then refuse an add that would leave fewer than a majority
	// of the voters connected, since one that lands late may find its newcomer gone. And unless StartsFirst is set, a cluster of one
	// cannot grow.
	Learners bool
	// StartsFirst says that a newcomer's process is started, and added once it is up. Otherwise it is added, and then started.
	StartsFirst bool
	// Transfers says that the leader can be told to hand over to another voter.
	Transfers bool
	// OneFounder says that one member founds the cluster, and the others join it.
	OneFounder bool
}

// Majority returns the rule set of an engine that needs a majority of its voters, and is told of each member that comes or goes.
// Most that are built on Raft, Paxos or Zab are such. Set the result's other fields, such as ListsAddresses or Refuse, as you need.
func Majority(name string, t Traits) Engine {
	e := Engine{Name: name, Quorum: raftQuorum, Join: raftJoin, Leave: func(Member) Op { return OpRemove }}
	if t.Learners {
		e.HasRole = func(r Role) bool { return r == Learner }
	}
	if t.StartsFirst {
		e.Join = startThenAdd
	}
	if t.Transfers {
		e.HandOver = raftHandOver
	}
	if t.OneFounder {
		e.MaxFounders = 1
	}
	return e
}

func startThenAdd(m Member, want Role) Op {
	switch {
	case m.Role != None || m.Health == Up:
		return raftJoin(m, want)
	case m.Health == Absent:
		return OpStart
	}
	return ""
}
