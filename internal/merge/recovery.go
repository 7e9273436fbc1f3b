package merge

import (
	"cmp"
	"errors"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// RecoveryEvidence returns the evidence for a recovery, with who may be running out of sight and how far the running ones
// are. Ended lists the processes that a person has sworn have ended. It also returns the view's error, as [Merge] does.
func RecoveryEvidence(in Input, ended []string) (_ []bootstrap.Evidence, engineErr error) {
	f := gather(&in)
	mayRun := func(name string) bool {
		inst := f.host.instance(name)
		return inst.mayRun() && !slices.Contains(ended, inst.Process)
	}
	all, running := slices.Clone(f.evidence), 0
	for i := range all {
		if all[i].Running = mayRun(all[i].Name); all[i].Running {
			running++
		}
	}
	anyMayServe := f.view.Err != nil || f.view.BadCertificate != "" || f.quorumMayReturn(&in.Record, mayRun)
	for i := range all {
		e, node := &all[i], cmp.Or(f.nodeNamed(all[i].Name), &Node{})
		if e.Running {
			// The record may lack the last change, so one that does not answer may have a quorum with any of the others.
			silentInCompany := e.ClusterID == "" && node.Member.Health != membership.Lagging && running > 1
			e.Unobserved = anyMayServe || silentInCompany || f.host.instance(e.Name).State == Stopping
		}
		if e.Disk.Index == 0 {
			e.Disk.Term, e.Disk.Index = node.Term, cmp.Or(node.Index, node.Member.Progress)
		}
	}
	if f.view.Err == nil && f.view.BadCertificate != "" {
		return all, errors.New(f.view.BadCertificate)
	}
	return all, f.view.Err
}

// quorumMayReturn reports whether the members that may be running make a quorum by the engine's own rule, which need not be
// a majority of the voters. AIStore elects a primary out of one proxy and enough targets, and takes a while over it.
func (f *facts) quorumMayReturn(rec *Record, mayRun func(name string) bool) bool {
	c := f.cluster(readSeats(rec.Bootstrap.Seats))
	for i := range c.Members {
		if m := &c.Members[i]; mayRun(m.Name) && !m.Wiped {
			m.Health = membership.Up
		}
	}
	return f.makeQuorum(c) || f.makeQuorum(f.withUnseenChanges(c, rec.Memory)) || f.makeQuorum(f.asListed(mayRun))
}

// asListed returns the cluster by the running members' own list, which may have newcomers that the record has no ID for.
func (f *facts) asListed(mayRun func(name string) bool) membership.Cluster {
	var c membership.Cluster
	for _, node := range f.view.Nodes {
		m := node.Member
		if m.Health = membership.Down; mayRun(m.Name) {
			m.Health = membership.Up
		}
		if m.Role != "" {
			c.Members = append(c.Members, m)
		}
	}
	return c
}

// withUnseenChanges returns the cluster after the changes that the record may lack: those that the running members know of,
// and removals that may have landed.
func (f *facts) withUnseenChanges(c membership.Cluster, memory membership.Memory) membership.Cluster {
	c.Members = slices.DeleteFunc(slices.Clone(c.Members), func(m membership.Member) bool {
		unlisted := len(f.view.Nodes) > 0 && f.nodes[m.ID] == nil
		removalPending := memory.MayLand(membership.Step{Op: membership.OpRemove, Member: m.Name, ID: m.ID})
		return m.Health != membership.Up && (unlisted || removalPending)
	})
	for i := range c.Members {
		if node := f.nodes[c.Members[i].ID]; node != nil && node.Member.Role == membership.Voter {
			c.Members[i].Role = membership.Voter
		}
	}
	return c
}
