package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

const (
	describesNodes  rule = "a Node has an ID of its own, and a Role unless it is in Query.Known"
	downNeedsList   rule = "a member that does not answer is Down in an authoritative view, and Unknown in any other"
	tellsIdentity   rule = "a view has the ClusterID and the Identities that the members tell"
	silenceIsFine   rule = "members that do not answer are no error, and are still listed"
	asksLive        rule = "Observe asks the live cluster, never a cache"
	givesCause      rule = "if no member answers, Observe returns the cause"
	needsQuorum     rule = "an authoritative view is the list that a cluster with quorum had during the call"
	mayRepeat       rule = "Apply may be called again with the same step"
	mayLandLate     rule = "a step that lands late changes nothing, or adds nobody who votes"
	versionChanges  rule = "ConfigVersion changes whenever the list does, and never comes back"
	newcomersAreNew rule = "Newcomers have a name, and are not members"
)

// CheckDriver checks the rig's Driver against the contracts of [quorate.Driver] and [quorate.View], and its rule set with
// [CheckEngine]. It relies on the Host.
func CheckDriver(ctx context.Context, rig Rig) error {
	base, err := newTrial(ctx, rig)
	if err == nil {
		if err = CheckEngine(rig.Config.Driver.Engine()); err != nil {
			return err
		}
		t := &driverTrial{trial: base, lists: map[string][]string{}}
		// The first replay meets a successor of the member that its steps were for, and the second nobody.
		err = t.run(rig.Config.Host, t, t.reaching(3), t.identity, t.reaching(2), t.reaching(3), t.replaying(3), t.reaching(2),
			t.replaying(2), t.reaching(3), t.failures)
	}
	if err != nil {
		return fmt.Errorf("conformance: the Driver: %w", err)
	}
	return nil
}

// A driverTrial stands between the Reconciler and the driver. It judges each view, and sends each step twice.
type driverTrial struct {
	*trial
	sent      []sentStep
	lists     map[string][]string // by their version
	version   string              // the latest
	lostReply bool
}

type sentStep struct {
	step membership.Step
	view quorate.View
}

func (t *driverTrial) Engine() membership.Engine { return t.Config.Driver.Engine() }

func (t *driverTrial) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	v, err := t.Config.Driver.Observe(ctx, q)
	t.judge(&q, &v)
	return v, err
}

func (t *driverTrial) judge(q *quorate.Query, v *quorate.View) {
	t.expect(!v.Authoritative || v.ClusterID != "" && len(v.Identities) > 0, tellsIdentity, "an authoritative one lacks them")
	ids := map[string]bool{}
	for _, n := range v.Nodes {
		m := &n.Member
		isKnown := slices.ContainsFunc(q.Known, func(k bootstrap.Peer) bool { return k.ID == m.ID || k.ID == "" && k.Name == m.Name })
		t.expect(m.ID != "" && !ids[m.ID] && (m.Role != "" || isKnown), describesNodes, fmt.Sprintf("it listed %+v", *m))
		t.expect(v.Authoritative || m.Health != membership.Down, downNeedsList, m.Name+" is Down in one that is not authoritative")
		ids[m.ID] = true
	}
	for _, n := range v.Newcomers {
		t.expect(n.Member.Name != "" && !ids[n.Member.ID], newcomersAreNew, fmt.Sprintf("it listed %+v", n.Member))
	}
	if !v.Authoritative || v.ConfigVersion == "" {
		return
	}
	list := listOf(v)
	if earlier, known := t.lists[v.ConfigVersion]; known {
		t.expect(v.ConfigVersion == t.version && slices.Equal(earlier, list), versionChanges,
			fmt.Sprintf("version %s was %v, and is %v after version %s", v.ConfigVersion, earlier, list, t.version))
	}
	t.version, t.lists[v.ConfigVersion] = v.ConfigVersion, list
}

// listOf returns the role and the ID of each member, in order.
func listOf(v *quorate.View) []string {
	var list []string
	for _, n := range v.Nodes {
		if !n.Dropped {
			list = append(list, string(n.Member.Role)+" "+n.Member.ID)
		}
	}
	return slices.Sorted(slices.Values(list))
}

// goodView waits for an authoritative one.
func (t *driverTrial) goodView() (v quorate.View) {
	var err error
	if !t.soon(func() bool { v, err = t.view(); return err == nil && v.Authoritative }) {
		t.fail(fmt.Errorf("there is no authoritative view of a cluster that should have quorum; the error is %w", err))
	}
	return v
}

func (t *driverTrial) list() []string {
	v := t.goodView()
	return listOf(&v)
}

func (t *driverTrial) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	if t.LoseReply != nil && !t.lostReply && step.Op == membership.OpRemove {
		t.lostReply = true
		t.LoseReply()
	}
	err := t.Config.Driver.Apply(ctx, step, v)
	isFirstTry := !slices.ContainsFunc(t.sent, func(s sentStep) bool { return s.step == step })
	t.sent = append(t.sent, sentStep{step, v})
	t.Sleep(t.quiet)
	once := t.list()
	if isRefusal(err) && isFirstTry {
		t.expect(slices.Equal(once, listOf(&v)), refusesTruly, fmt.Sprintf("%v changed the list to %v, and was refused: %v", step, once, err))
	}
	if err == nil {
		twice := t.resend(sentStep{step, v})
		t.expect(slices.Equal(once, twice), mayRepeat, fmt.Sprintf("%v gave %v, and then %v", step, once, twice))
	}
	return err
}

func (t *driverTrial) resend(s sentStep) (list []string) {
	ctx, cancel := t.call()
	defer cancel()
	_ = t.Config.Driver.Apply(ctx, s.step, s.view) // only its effect counts
	t.Sleep(t.quiet)
	return t.list()
}

// replaying returns the stage that sends every step so far again, long after its time.
func (t *driverTrial) replaying(voters int) func() {
	return func() {
		for _, s := range slices.Clone(t.sent) {
			before, versioned := t.list(), t.version != ""
			after := t.resend(s)
			if !versioned && s.step.Op == membership.OpAdd {
				after = slices.DeleteFunc(after, func(m string) bool { return isLearner(m) && !slices.Contains(before, m) })
			}
			t.expect(slices.Equal(before, after), mayLandLate, fmt.Sprintf("a late %v changed %v to %v; see View.ConfigVersion", s.step, before, after))
			if t.reach(voters); t.err != nil {
				return
			}
		}
	}
}

func isLearner(entry string) bool { return strings.HasPrefix(entry, string(membership.Learner)) }

func (t *driverTrial) identity() {
	v := t.goodView()
	told := slices.ContainsFunc(t.goal(3).Members, func(s membership.Slot) bool { return v.Identities[s.Name] == v.ClusterID })
	t.expect(v.ClusterID != "" && told, tellsIdentity, fmt.Sprintf("the cluster is %q, and its members say %v", v.ClusterID, v.Identities))
	ours := t.query.ClusterID
	t.query.ClusterID = "ffffffff"
	other, _ := t.view() // it may call that an error
	t.expect(other.ClusterID != t.query.ClusterID, tellsIdentity, "asked for another cluster, it gave this one that ID")
	t.query.ClusterID = ours
}

// failures crashes the members one after another, the leader last.
func (t *driverTrial) failures() {
	var c membership.Cluster
	for _, n := range t.goodView().Nodes {
		c.Members = append(c.Members, n.Member)
	}
	slices.SortStableFunc(c.Members, func(a, b membership.Member) int { return crashOrder(&a) - crashOrder(&b) })
	for i := range c.Members {
		m := &c.Members[i]
		t.crash(m.Name)
		t.Sleep(t.quiet)
		m.Health, m.Leader = membership.Down, false
		v, err := t.view()
		t.expect(!t.isUp(m.Name), asksLive, m.Name+" has crashed, and is still up; or Rig.Crash has not ended it")
		switch margin, bad := membership.Margin(c, membership.Policy{Engine: t.Engine()}); {
		case bad != nil:
			t.fail(bad)
		case i == len(c.Members)-1:
			t.expect(err != nil, givesCause, "every member has crashed, and there is no error")
		case margin < 0:
			t.expect(!v.Authoritative || err != nil, needsQuorum, fmt.Sprintf("%d of %d members have crashed, and it is authoritative", i+1, len(c.Members)))
		case i == 0:
			t.listsTheSilent(m)
		}
		t.judge(&t.query, &v)
	}
}

func crashOrder(m *membership.Member) int {
	switch {
	case m.Leader:
		return 2
	case m.Role != membership.Voter:
		return 1
	}
	return 0
}

func (t *driverTrial) listsTheSilent(m *membership.Member) {
	var v quorate.View
	var err error
	answered := t.soon(func() bool { v, err = t.view(); return err == nil && v.Authoritative })
	t.expect(answered, silenceIsFine, fmt.Sprintf("with only %s crashed there is no authoritative view; the error is %v", m.Name, err))
	isIt := func(n quorate.Node) bool { return n.Member.ID == m.ID }
	t.expect(slices.ContainsFunc(v.Nodes, isIt), silenceIsFine, m.Name+" has crashed, and is not listed")
	isDown := t.soon(func() bool {
		return slices.ContainsFunc(t.goodView().Nodes, func(n quorate.Node) bool { return isIt(n) && n.Member.Health == membership.Down })
	})
	t.expect(isDown, downNeedsList, m.Name+" has crashed, and never becomes Down")
}
