package merge

import (
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// A View is a quorate.View, which documents the fields, with the error that came with it.
type View struct {
	Authoritative bool
	ClusterID     string
	Nodes         []*Node
	Identities    map[string]string

	ConfigVersion  string
	Newcomers      []string // only their names
	ListsNewcomers bool

	Busy           string
	Unready        string
	BadCertificate string
	Leftovers      bool
	MaxLearners    int
	Alarms         []membership.Alarm

	Err error
}

// A Node is a quorate.Node, which documents the fields.
type Node struct {
	Member            membership.Member
	Term, Index       uint64
	Address, Endpoint string
	Started, Dropped  bool
}

// droppedForGood reports whether the engine has let go of the node: it neither lists it nor counts its vote.
func (n *Node) droppedForGood() bool { return n.Dropped && n.Member.Vote != membership.VoteCounted }

// facts are what every pass reads, and none changes.
type facts struct {
	goal   *membership.Goal
	engine membership.Engine
	host   *Inventory
	view   View

	nodes    map[string]*Node     // by ID
	evidence []bootstrap.Evidence // in the inventory's order
	// earlier are the seats as they were before this observation.
	earlier []bootstrap.Seat
	// record is the record after decision. Its seats are out of date: each pass is given the present ones.
	record   bootstrap.Record
	decision bootstrap.Decision
}

func gather(in *Input) *facts {
	rec := in.Record.Bootstrap
	f := &facts{goal: &in.Goal, engine: in.Engine, host: in.Host, view: trusted(in.View, &rec, in.Host), earlier: rec.Seats, record: rec}
	f.nodes = make(map[string]*Node, len(f.view.Nodes))
	for _, node := range slices.Backward(f.view.Nodes) { // of two with one ID, the first counts
		if node.Member.ID != "" {
			f.nodes[node.Member.ID] = node
		}
	}
	f.evidence = make([]bootstrap.Evidence, len(f.host.entries))
	for i, e := range f.host.entries {
		f.evidence[i] = f.evidenceOf(e.name, e.instance)
		if disk := &f.evidence[i].Disk; disk.ID != "" && disk.Contents == bootstrap.Unknown {
			f.evidence[i].Vouched = slices.Contains(in.Vouched, disk.ID)
		}
	}
	return f
}

// under returns the facts once package bootstrap has decided.
func (f facts) under(rec bootstrap.Record, d bootstrap.Decision) *facts {
	f.record, f.decision = rec, d
	return &f
}

// trusted returns as much of a view as is about this cluster, and can be relied on.
func trusted(v View, rec *bootstrap.Record, host *Inventory) View {
	if otherCluster := rec.ClusterID != "" && v.ClusterID != "" && v.ClusterID != rec.ClusterID; otherCluster {
		v = View{Identities: v.Identities, Err: v.Err}
	}
	v.Authoritative = v.Authoritative && v.Err == nil
	if rec.Phase == bootstrap.Unclaimed && host.bare {
		v.Err = nil // nothing was expected to answer
	}
	return v
}

// evidenceOf returns the evidence about one name. The host lists every disk, so a name that it lacks has an empty one.
func (f *facts) evidenceOf(name string, inst *Instance) bootstrap.Evidence {
	e := bootstrap.Evidence{Name: name, ClusterID: f.view.Identities[name], Disk: bootstrap.Disk{Contents: bootstrap.Empty}}
	if inst != nil {
		e.Disk, e.Process, e.Running = inst.Disk, inst.Process, inst.mayRun()
	} else if e.ClusterID != "" {
		e.Disk.Contents = bootstrap.Data
	}
	e.Quorate = f.view.Authoritative && e.ClusterID != "" && e.ClusterID == f.view.ClusterID
	return e
}

func (f *facts) about(name string) bootstrap.Evidence {
	if e := f.host.byName[name]; e != nil {
		return f.evidence[e.position]
	}
	return f.evidenceOf(name, nil)
}

// nodeNamed returns the engine's entry with that name, or nil.
func (f *facts) nodeNamed(name string) *Node {
	if at := slices.IndexFunc(f.view.Nodes, func(n *Node) bool { return n.Member.Name == name }); at >= 0 {
		return f.view.Nodes[at]
	}
	return nil
}

func (f *facts) formed() bool { return f.record.Phase == bootstrap.Formed }

func (f *facts) hasDataNodes() bool {
	return f.engine.HasRole != nil && f.engine.HasRole(membership.DataOnly)
}

// remainsOf returns what the host has under the seat's name now.
func (f *facts) remainsOf(s *seat.Seat) seat.Remains {
	e := f.about(s.Name)
	return seat.Remains{Disk: e.Disk.ID, Process: e.Process}
}
