package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// ErrNoCluster is wrapped by the error of a search in which no member of the cluster answered.
var ErrNoCluster = errors.New("no live member of the cluster was found")

// ErrSplitBrain is wrapped by the error of a search that found two clusters, and was not told which to take.
var ErrSplitBrain = errors.New("two clusters were found")

// A Report is what one node says when asked about its cluster.
type Report struct {
	// From is the node that answered. Its Address is one through which others can join it, which need not be the
	// one that was asked: that may be a service's.
	From Peer
	// ClusterID is empty if it is in no cluster, or cannot tell.
	ClusterID string
	// Term and Version order the reports from one cluster, Term first.
	Term, Version uint64
	// Leader is who it takes for the leader, if anyone.
	Leader Peer
	// Members are those that it lists, if it can.
	Members []Peer
}

// A Location is where a cluster can be joined.
type Location struct {
	ClusterID string
	// Leader is the leader in the newest report, if that names one. LeaderAlive says that it has answered itself, and
	// agreed. Nodes go on naming a dead leader for a long time.
	Leader      Peer
	LeaderAlive bool
	// Addresses are those of the members that answered, the leader's first.
	Addresses []string
	// Members are those of the newest report that lists any.
	Members []Peer
}

// Locate finds the cluster in what candidates have said, leaving out self (a name, an ID or an address)
// and, if clusterID is given, every other cluster. Of conflicting reports the newest wins.
func Locate(reports []Report, self, clusterID string) (Location, error) {
	reports = slices.DeleteFunc(slices.Clone(reports), func(r Report) bool {
		otherCluster := clusterID != "" && r.ClusterID != clusterID
		return r.ClusterID == "" || otherCluster || r.From.is(self)
	})
	if len(reports) == 0 {
		return Location{}, ErrNoCluster
	}
	slices.SortFunc(reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(b.Term, a.Term), cmp.Compare(b.Version, a.Version), cmp.Compare(a.From.Address, b.From.Address))
	})
	at := Location{ClusterID: reports[0].ClusterID}
	for _, r := range reports {
		if r.ClusterID != at.ClusterID {
			return Location{}, fmt.Errorf("%w: %s at %s, and %s at %s", ErrSplitBrain, at.ClusterID, reports[0].From.Address, r.ClusterID, r.From.Address)
		}
		if at.Leader.ID == "" && r.Term == reports[0].Term {
			at.Leader = r.Leader
		}
		if at.Members == nil {
			at.Members = slices.Clone(r.Members)
		}
	}
	for _, r := range reports {
		if len(at.Members) > 0 && !slices.ContainsFunc(at.Members, func(p Peer) bool { return p.ID == r.From.ID }) {
			continue // it has been removed, and does not know it
		}
		if at.Leader.ID != "" && r.From.ID == at.Leader.ID && r.Leader.ID == at.Leader.ID {
			at.Leader.Address, at.LeaderAlive = r.From.Address, true
		}
		at.Addresses = append(at.Addresses, r.From.Address)
	}
	slices.Sort(at.Addresses)
	at.Addresses = slices.Compact(at.Addresses)
	if i := slices.Index(at.Addresses, at.Leader.Address); i > 0 && at.LeaderAlive {
		at.Addresses = slices.Insert(slices.Delete(at.Addresses, i, i+1), 0, at.Leader.Address)
	}
	if len(at.Addresses) == 0 {
		return at, ErrNoCluster
	}
	return at, nil
}

func (p Peer) is(who string) bool {
	return who != "" && slices.Contains([]string{p.Name, p.ID, p.Address}, who)
}
