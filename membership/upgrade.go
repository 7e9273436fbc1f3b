package membership

import "cmp"

// dataRevisions is how far the members without a vote have come in an upgrade.
type dataRevisions struct {
	// behind says that one of them has a process on another revision than the goal's.
	behind bool
	// replaces has, for each revision of the goal, an older one that such a member is leaving for it.
	replaces map[string]string
	// working has the revisions on which one of them works, and failing those of the goal on which one is down.
	working, failing map[string]bool
}

func (p *planner) dataRevisions() *dataRevisions {
	if p.revisions.data != nil {
		return p.revisions.data
	}
	d := &dataRevisions{replaces: map[string]string{}, working: map[string]bool{}, failing: map[string]bool{}}
	for i := range p.observed {
		m, want := &p.c.Members[i], p.goalRevision(i)
		if p.kind(i) != DataOnly || m.Revision == "" || m.diskLost() {
			continue
		}
		d.working[m.Revision] = d.working[m.Revision] || m.works()
		if want != "" && m.Revision != want {
			d.behind, d.replaces[want] = true, max(d.replaces[want], m.Revision)
		} else if m.Health == Down {
			d.failing[want] = true
		}
	}
	p.revisions.data = d
	return d
}

// kind returns the role that member i has or, if it is a newcomer, is to have. Unlike role, it may be asked while the goal
// is still being read.
func (p *planner) kind(i int) Role {
	m, k := &p.c.Members[i], p.intents[i].slot
	if m.inCluster() || m.isRemains() || k < 0 {
		return m.Role
	}
	return p.goal.Members[k].role()
}

// votersGoLast is rule 20: no voter gets a new revision until every member without a vote has it. An OpenSearch data node
// may be unable to join a manager of a later version. Restarting the voters last is not enough: one that is evicted in the
// meantime, or is added, would start on the goal's revision.
//
// It returns the revision that member i has to make do with for now, or "" if it may have the wanted one.
func (p *planner) votersGoLast(i int, want string) string {
	if !p.policy.Engine.VotersUpgradeLast || want == "" || p.kind(i) != Voter {
		return ""
	}
	data := p.dataRevisions()
	if failsOnData := data.failing[want] && !data.working[want]; !data.behind && !failsOnData {
		return ""
	}
	m := &p.c.Members[i]
	own := m.lastRevision()
	switch {
	case own == want, p.mustLeaveRevision(m):
		return ""
	case own != "":
		return own
	}
	return cmp.Or(p.revisionOfVoters(i, want), data.replaces[want])
}

// mustLeaveRevision reports whether a voter is down on a revision that may be the cause, while the others cannot be rolled
// without it. Waiting for them would be for ever.
func (p *planner) mustLeaveRevision(m *Member) bool {
	lastGood := m.Failure.LastGood
	knownToRun := m.Revision == lastGood || p.proven(m.Revision, Voter)
	if neverSeenUp := lastGood == ""; neverSeenUp && p.dataRevisions().working[m.Revision] {
		knownToRun = true
	}
	holdsUpTheRoll := p.margin < 0 || m.HoldsData || !m.inCluster()
	return m.Health == Down && !knownToRun && holdsUpTheRoll
}

// revisionOfVoters returns the revision that the other voters are leaving for the wanted one, or the wanted one if they all
// have it. It is empty if none tells.
func (p *planner) revisionOfVoters(i int, want string) string {
	revision := func(j int) string { return p.c.Members[j].lastRevision() }
	model := p.best(func(j int) bool { return p.c.Members[j].Role == Voter && revision(j) != "" }, func(j, k int) int {
		return cmp.Or(first(p.goalRevision(j) == want, p.goalRevision(k) == want), first(p.pool(j) == p.pool(i), p.pool(k) == p.pool(i)),
			first(p.c.Members[j].Health == Up, p.c.Members[k].Health == Up), first(revision(j) != want, revision(k) != want), p.lowestFirst(j, k))
	})
	if model < 0 {
		return ""
	}
	return revision(model)
}

// keepsRevision reports whether member i would be restarted, but for rule 20.
func (p *planner) keepsRevision(i int) bool {
	want := p.goalRevision(i)
	kept := p.votersGoLast(i, want)
	return kept != "" && kept != want && kept == p.c.Members[i].Revision
}

func (p *planner) failsOnKeptRevision(i int) bool {
	return p.c.Members[i].Health == Down && p.keepsRevision(i)
}
