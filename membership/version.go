package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// forbiddenChange is rule 25: a revision that must not follow one that runs is given to nobody. etcd 3.7 does not join a cluster of
// 3.5, and the first member to try it may not be able to go back.
func (p *planner) forbiddenChange() *Refusal {
	if r := &p.revisions; !r.judged && (len(p.goal.From) > 0 || p.goal.Version != "") {
		r.forbidden, r.judged = cmp.Or(p.forbiddenByGoal(), p.forbiddenByEngine()), true
	}
	return p.revisions.forbidden
}

// isToChange reports whether member i has data from another revision than the goal has for it.
func (p *planner) isToChange(i int) bool {
	m, want := &p.c.Members[i], p.goalRevision(i)
	bothKnown := want != "" && m.lastRevision() != ""
	return m.inCluster() && !m.diskLost() && bothKnown && m.lastRevision() != want
}

func (p *planner) forbiddenByGoal() *Refusal {
	if len(p.goal.From) == 0 {
		return nil
	}
	mayPrecede := make(map[string]bool, len(p.goal.From))
	for _, revision := range p.goal.From {
		mayPrecede[revision] = true
	}
	someAreUp := anyMember(p.c.Members, func(m *Member) bool { return m.Health == Up })
	i := p.best(func(i int) bool {
		m := &p.c.Members[i]
		switch lastGood := m.Failure.LastGood; {
		case !p.isToChange(i), mayPrecede[m.lastRevision()]:
			return false
		case m.Health == Up:
			return true
		case lastGood == "":
			return !someAreUp // it may never have run on its revision, and the others tell more
		default:
			return lastGood != p.goalRevision(i) && !mayPrecede[lastGood]
		}
	}, p.lowestFirst)
	if i < 0 {
		return nil
	}
	m := &p.c.Members[i]
	return blocked(ReasonRevisionForbidden, "revision "+p.goalRevision(i)+" must not follow "+m.lastRevision()+", which "+m.label()+
		" has, so no member gets it. Go through a revision that the goal lists under From.")
}

func (p *planner) forbiddenByEngine() *Refusal {
	if p.goal.Version == "" || p.policy.Engine.MayFollow == nil || p.best(p.isToChange, p.lowestFirst) < 0 {
		return nil
	}
	var running []string
	for i := range p.observed {
		if m := &p.c.Members[i]; m.inCluster() && m.Version != "" {
			running = append(running, m.Version)
		}
	}
	if slices.Sort(running); running == nil {
		return blocked(ReasonRevisionForbidden, "no member has told its version, so none gets version "+p.goal.Version+
			". Bring one up, or clear the goal's Version.")
	}
	if err := p.policy.Engine.MayFollow(slices.Compact(running), p.goal.Version); err != nil {
		return blocked(ReasonRevisionForbidden, "no member gets the goal's revision: "+err.Error()+".")
	}
	return nil
}

// keepsOffForbidden returns the revision that member i has to make do with while the wanted one is forbidden, or "". So repairs go
// on, on the old revision.
func (p *planner) keepsOffForbidden(i int, want string) string {
	if p.forbiddenChange() == nil {
		return ""
	}
	if m := &p.c.Members[i]; m.lastRevision() != "" && (m.inCluster() || m.Revision != want) {
		return m.lastRevision()
	}
	sameKind := func(j int) bool { return (p.c.Members[j].Role == DataOnly) == (p.kind(i) == DataOnly) }
	model := p.best(p.isToChange, func(j, k int) int {
		return cmp.Or(first(sameKind(j), sameKind(k)), first(p.c.Members[j].Health == Up, p.c.Members[k].Health == Up), p.lowestFirst(j, k))
	})
	return p.c.Members[model].lastRevision()
}

// validateVersion asks the engine about a change to the version from itself, which only a malformed one fails.
func (g *Goal) validateVersion(e *Engine) error {
	switch {
	case g.Version == "":
	case e.MayFollow == nil:
		return bad("goal.version", "the engine "+e.Name+" has no rule for versions; use From")
	default:
		if err := e.MayFollow([]string{g.Version}, g.Version); err != nil {
			return bad("goal.version", err.Error())
		}
	}
	return nil
}

// A release is a version without its patch level.
type release struct{ major, minor int }

func (r release) String() string { return fmt.Sprintf("%d.%d", r.major, r.minor) }

func (r release) compare(o release) int { return cmp.Or(r.major-o.major, r.minor-o.minor) }

// readReleases returns the earliest and the latest of the running versions, and the next.
func readReleases(running []string, next string) (earliest, latest, to release, _ error) {
	all := make([]release, len(running)+1)
	for i, version := range append([]string{next}, running...) {
		if _, err := fmt.Sscanf(strings.TrimPrefix(strings.TrimSpace(version), "v"), "%d.%d", &all[i].major, &all[i].minor); err != nil {
			return earliest, latest, to, fmt.Errorf("%.40q is not a version such as 3.6.4", version)
		}
	}
	return slices.MinFunc(all[1:], release.compare), slices.MaxFunc(all[1:], release.compare), all[0], nil
}

// etcdMayFollow goes by the earliest member, as the cluster's own version does. So a roll that is half done can be taken back.
func etcdMayFollow(running []string, next string) error {
	from, _, to, err := readReleases(running, next)
	switch step := (release{from.major, from.minor + 1}); {
	case err != nil, to == from, to == step:
		return err
	case to.compare(from) < 0:
		return fmt.Errorf("etcd %s cannot go back to %s by a roll; enable a downgrade with etcdctl, and clear the goal's Version", from, to)
	default:
		return fmt.Errorf("etcd %s cannot go straight to %s; roll it to %s first", from, to, step)
	}
}

func zen2MayFollow(running []string, next string) error {
	earliest, latest, to, err := readReleases(running, next)
	switch {
	case err != nil:
		return err
	case to.compare(latest) < 0:
		return fmt.Errorf("a node on %s cannot go back to %s; restore a snapshot into a new cluster", latest, to)
	case to.major > earliest.major+1:
		return fmt.Errorf("a node on %s cannot go straight to %s; roll it to a release of %d first", earliest, to, earliest.major+1)
	}
	return nil
}
