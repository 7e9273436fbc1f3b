package quorate_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/membership"
)

const replaceAfter = 5 * time.Minute

// healing returns a settled cluster whose Reconciler replaces failed members, and its goal.
func healing(t *testing.T, config fake.Config) (*rig, membership.Goal) {
	r := rigOf(t, config)
	r.config.Policy.ReplaceAfter = replaceAfter
	g := membership.Goal{Members: config.Members, Revision: "v1", Ordered: config.SelfStarting}
	r.reach(g)
	r.Write(1000)
	return r, g
}

func voters(n int) []membership.Slot { return membership.Ordinals("m", n) }

func withData(voters []membership.Slot, n int) []membership.Slot {
	for _, s := range membership.Ordinals("d", n) {
		s.Role = membership.DataOnly
		voters = append(voters, s)
	}
	return voters
}

// onBothHosts runs a test on a host that starts only what it is told to, and on one like a StatefulSet.
func onBothHosts(t *testing.T, test func(*testing.T, fake.Config)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { test(t, fake.Config{}) })
	t.Run("statefulset", func(t *testing.T) { test(t, fake.Config{SelfStarting: true, OpaqueDisks: true}) })
}

func (r *rig) useEtcdDriver() {
	driver, err := etcd.New(etcdfront.New(r.Cluster).DriverConfig())
	if err != nil {
		r.Fatal(err)
	}
	r.config.Driver = driver
}

// during steps every ten seconds for so long, and returns the last result.
func (r *rig) during(g membership.Goal, d time.Duration) (result quorate.Result) {
	r.Helper()
	for end := r.Now().Add(d); r.Now().Before(end); r.Advance(10 * time.Second) {
		result = r.step(g)
		r.Write(1)
	}
	return result
}

func (r *rig) count(op string) (n int) {
	for _, step := range r.taken {
		if strings.HasPrefix(step, op) {
			n++
		}
	}
	return n
}

func (r *rig) gaveNothingUp() {
	r.Helper()
	if r.count("remove")+r.count("delete")+r.count("stop") > 0 {
		r.Fatalf("took %q", r.taken)
	}
}

func (r *rig) says(result quorate.Result, verdict membership.Verdict, reason membership.Reason, words ...string) {
	r.Helper()
	d := result.Decision
	if d.Verdict != verdict || d.Reason != reason || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(d.Message, w) }) {
		r.Fatalf("got %s %s %q, want %s %s with %q; took %q", d.Verdict, d.Reason, d.Message, verdict, reason, words, r.taken)
	}
}

func (r *rig) member(name string) membership.Member {
	all := r.Members()
	return all[slices.IndexFunc(all, func(m membership.Member) bool { return m.Name == name })]
}

func (r *rig) up() (n int) {
	for _, m := range r.Members() {
		if m.Health == membership.Up {
			n++
		}
	}
	return n
}

func (r *rig) followers() (names []string) {
	for _, m := range r.Members() {
		if !m.Leader && m.Role == membership.Voter {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

func warned(result quorate.Result, kind membership.WarningKind) bool {
	return slices.ContainsFunc(result.Warnings, func(w membership.Warning) bool { return w.Kind == kind })
}

func TestAMemberThatFailsIsReplacedAfterReplaceAfter(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		for name, fault := range map[string]func(*fake.Cluster, string) bool{
			"crash loop": (*fake.Cluster).CrashLoop, "wedged": (*fake.Cluster).Wedge, "frozen": (*fake.Cluster).Freeze,
		} {
			t.Run(name, func(t *testing.T) {
				config.Members = voters(3)
				r, g := healing(t, config)
				victim := r.followers()[0]
				old := r.member(victim).ID
				fault(r.Cluster, victim)
				r.during(g, replaceAfter)
				r.gaveNothingUp()
				r.during(g, 30*time.Second)
				if r.count("remove "+victim) != 1 {
					t.Fatalf("took %q", r.taken)
				}
				if r.reach(g); r.member(victim).ID == old {
					t.Error("it has its old ID")
				}
			})
		}
	})
}

func TestTheStragglerOfAnOutageIsNotRemoved(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		config.Members = voters(3)
		r, g := healing(t, config)
		r.during(g, r.Outage(10*time.Minute, 30*time.Second))
		r.reach(g)
		r.gaveNothingUp()
	})
}

func TestAMemberThatOnlyTheControllerCannotReachIsKept(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		config.Members = voters(3)
		r, g := healing(t, config)
		hidden := r.followers()[0]
		r.Hide(hidden)
		g.Revision = "v2"
		result := r.during(g, 20*time.Minute)
		r.says(result, membership.Wait, membership.ReasonMemberUnreachable, hidden, "the leader hears it", "route")
		if len(r.taken) > 0 || !result.Ready || !warned(result, membership.WarnUnreachable) {
			t.Fatalf("took %q, and ended at %+v", r.taken, result)
		}
		r.says(r.during(g, 11*time.Minute), membership.Blocked, membership.ReasonMemberUnreachable, hidden)
		r.Heal()
		r.reach(g)
		r.gaveNothingUp()
	})
}

func TestARevisionThatShutsTheControllerOutStopsAtOneMember(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		config.Members = voters(3)
		r, g := healing(t, config)
		r.HideRevision("v2")
		g.Revision = "v2"
		r.says(r.during(g, time.Hour), membership.Blocked, membership.ReasonMemberUnreachable)
		if len(r.taken) != 1 {
			t.Fatalf("took %q", r.taken)
		}
		g.Revision = "v1"
		r.reach(g)
		r.gaveNothingUp()
	})
}

func TestWithoutAWitnessASilentVoterIsReplacedWithAWarning(t *testing.T) {
	c := fake.New(fake.Config{Members: voters(3)})
	r := &rig{T: t, Cluster: c, config: c.ReconcilerConfig()}
	r.config.Policy.ReplaceAfter = replaceAfter
	g := membership.Goal{Members: voters(3)}
	r.Freeze(r.followers()[0])
	if result := r.during(g, time.Minute); !warned(result, membership.WarnNoWitness) {
		t.Errorf("the warnings are %+v", result.Warnings)
	}
	if r.during(g, replaceAfter); r.count("remove") != 1 {
		t.Errorf("took %q", r.taken)
	}
}

func TestABadRevisionHasOneVictimWhichKeepsItsDisk(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2} {
			config.Engine, config.Members = engine, voters(5)
			r, g := healing(t, config)
			r.BreakRevision("v2")
			g.Revision = "v2"
			r.says(r.during(g, time.Hour), membership.Blocked, membership.ReasonRevisionFails, "v2", "Roll the revision back")
			if r.up() != 4 {
				t.Fatalf("%d are up after %q", r.up(), r.taken)
			}
			g.Revision = "v1"
			r.reach(g)
			r.gaveNothingUp()
		}
	})
}

func TestNoVoterIsRestartedOntoARevisionThatANewcomerFailsOn(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2} {
			config.Engine, config.Members = engine, voters(5)
			r, g := healing(t, config)
			r.BreakRevision("v2")
			g.Members, g.Revision = voters(6), "v2"
			if d := r.during(g, 90*time.Minute).Decision; d.Verdict != membership.Blocked || r.up() != 5 || r.count("restart") != r.count("restart m-5") {
				t.Fatalf("%s: %+v, with %d up after %q", engine, d, r.up(), r.taken)
			}
			g.Revision = "v1"
			r.reach(g)
		}
	})
}

func TestAProvenRevisionIsNoExcuse(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(5)})
	g.Revision = "v2"
	for r.count("restart") < 5 {
		r.step(g)
		if r.count("restart") < 5 {
			r.Advance(5 * time.Second)
		}
	}
	last := strings.TrimPrefix(r.taken[len(r.taken)-1], "restart ")
	r.Kill(last)
	r.during(g, replaceAfter+time.Minute)
	if r.reach(g); r.count("remove "+last) != 1 {
		t.Errorf("took %q", r.taken)
	}
}

func TestReplaceOverridesAnUnprovenRevision(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	g.Revision = "v2"
	victim := r.step(g).Decision.Step
	r.Kill(victim.Member)
	r.says(r.during(g, 10*time.Minute), membership.Blocked, membership.ReasonRevisionFails, victim.ID)
	g.Replace = []string{victim.ID}
	r.reach(g)
}

func TestAMemberThatWasDeadBeforeARollIsStillReplaced(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	r.Kill(r.followers()[0])
	r.during(g, time.Minute)
	g.Revision = "v2"
	r.during(g, 3*replaceAfter)
	r.reach(g)
}

func TestElectionsUseNoneOfANewcomersTries(t *testing.T) {
	r, g := healing(t, fake.Config{Engine: fake.Zen2, Members: voters(3)})
	r.Unschedule("m-3")
	g.Members = voters(4)
	r.during(g, time.Minute)
	for range 3 {
		r.Restart(slices.DeleteFunc([]string{"m-0", "m-1", "m-2"}, func(name string) bool { return !r.member(name).Leader })[0])
		if result := r.during(g, time.Minute); len(result.Cluster.Tries) > 0 {
			t.Fatalf("the tries are %+v", result.Cluster.Tries)
		}
	}
}

func TestProcessesThatHaveEndedAreRestartedOnTheirOwnDisks(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		for _, n := range []int{1, 3} {
			config.Members = voters(3)
			r, g := healing(t, config)
			for _, s := range voters(n) {
				r.End(s.Name)
			}
			if r.reach(g); r.count("restart") != n || len(r.taken) != n {
				t.Errorf("took %q", r.taken)
			}
		}
	})
}

func TestAStoppingMemberCountsForReadyAndNotForAStep(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	r.config.Policy.AllowDegraded = true
	followers := r.followers()
	r.Linger(followers[0])
	r.Restart(followers[0])
	g.Revision = "v2"
	if result := r.during(g, 10*time.Minute); len(r.taken) > 0 || !warned(result, membership.WarnMemberStopping) {
		t.Fatalf("took %q, and ended at %+v", r.taken, result)
	}
	r.Crash(followers[1])
	if result := r.step(membership.Goal{Members: g.Members}); !result.Ready {
		t.Errorf("it is not ready: %+v", result.Decision)
	}
}

func TestDataWithoutItsStampIsKeptUntilAPersonSays(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		for _, answer := range []string{"restore", "replace"} {
			config.Engine, config.Members = fake.AIStore, withData(voters(3), 2)
			r, g := healing(t, config)
			r.Restart("d-1") // an adopted member is bound to its stamp at its first start
			r.reach(g)
			id := r.member("d-1").ID
			r.LoseStamp("d-1")
			r.says(r.during(g, time.Hour), membership.Blocked, membership.ReasonDataUnplaced, "d-1", "stamp")
			r.gaveNothingUp()
			if answer == "restore" {
				r.Heal()
				r.reach(g)
				continue
			}
			// It has the only copy of some writes, so even Replace leaves the deleting to the person.
			g.Replace = []string{id}
			if d := r.during(g, time.Minute).Decision; d.Verdict != membership.Blocked || !strings.Contains(d.Message, "deleting") {
				t.Errorf("%+v", d)
			}
		}
	})
}

// An OpenSearch disk names its node, which says more than a stamp.
func TestDataThatNamesItsMemberNeedsNoStamp(t *testing.T) {
	r, g := healing(t, fake.Config{Engine: fake.Zen2, Members: withData(voters(3), 2), SelfStarting: true, OpaqueDisks: true})
	r.Restart("d-1")
	r.reach(g)
	r.LoseStamp("d-1")
	r.reach(g)
	r.gaveNothingUp()
}

func TestAVoterOnAnOldCopyIsRefusedAndReplaced(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		config.Members = voters(3)
		r, g := healing(t, config)
		r.Write(10_000)
		r.Restart("m-2")
		r.reach(g)
		old := r.member("m-2").ID
		if !r.Rewind("m-2") {
			t.Fatal("the gate has not seen m-2")
		}
		if r.reach(g); r.member("m-2").ID == old {
			t.Error("it has its old ID")
		}
	})
}

func TestAIStoreAdoptedWithTwoProxiesCutOffReachesTheGoal(t *testing.T) {
	onBothHosts(t, func(t *testing.T, config fake.Config) {
		config.Engine, config.Members = fake.AIStore, withData(voters(5), 1)
		g := membership.Goal{Members: config.Members, Ordered: config.SelfStarting}
		for first := range 5 {
			for second := range first {
				for turns := range 8 {
					r := rigOf(t, config)
					r.config.Policy.ReplaceAfter = 30 * time.Second
					r.Partition(g.Members[first].Name, g.Members[second].Name)
					r.Advance(time.Minute)
					for range turns {
						r.step(g)
						r.Advance(32 * time.Second)
					}
					r.Heal()
					r.reach(g)
				}
			}
		}
	})
}

func TestNoSpaceIsReportedAndNobodyIsReplaced(t *testing.T) {
	r, g := healing(t, fake.Config{Members: voters(3)})
	r.useEtcdDriver()
	r.FillUp("m-1")
	result := r.during(g, 10*time.Minute)
	if r.says(result, membership.Done, membership.ReasonGoalReached); len(r.taken) > 0 || !warned(result, membership.WarnNoSpace) {
		t.Errorf("took %q, with the warnings %+v", r.taken, result.Warnings)
	}
}

func TestOnlyReplaceDeletesACorruptMember(t *testing.T) {
	for _, corrupt := range []string{"m-0", "m-2"} {
		r, g := healing(t, fake.Config{Members: voters(3)})
		r.useEtcdDriver()
		r.Corrupt(corrupt)
		g.Members = voters(1)
		r.says(r.during(g, 10*time.Minute), membership.Blocked, membership.ReasonMemberCorrupt, corrupt)
		r.gaveNothingUp()
		g.Replace = r.Spent()
		r.reach(g)
	}
}

func TestDoneComparesEveryFieldOfASlot(t *testing.T) {
	slots := func(change func(*membership.Slot)) []membership.Slot {
		all := withData(voters(3), 1)
		all[0].Zone, all[0].Pool = "z1", "main"
		change(&all[0])
		return all
	}
	for field, change := range map[string]func(*membership.Slot){
		"Zone":      func(s *membership.Slot) { s.Zone = "z2" },
		"Pool":      func(s *membership.Slot) { s.Pool = "other" },
		"HoldsData": func(s *membership.Slot) { s.HoldsData = true },
	} {
		r, g := healing(t, fake.Config{Engine: fake.Zen2, Members: slots(func(*membership.Slot) {})})
		g.Members = slots(change)
		r.says(r.step(g), membership.Blocked, membership.ReasonCannotChangeInPlace, "m-0", field)
		g.Replace = []string{r.member("m-0").ID}
		r.reach(g)
	}
}

func (r *rig) beginRecovery() error {
	plan, err := r.reconciler().PlanRecovery(r.Context())
	if err != nil {
		return err
	}
	return r.reconciler().BeginRecovery(r.Context(), plan.Incident)
}

func TestARecoveryKeepsTheSurvivorThatRunsOnAHostThatCannotReadDisks(t *testing.T) {
	for _, survivor := range voters(3) {
		r, g := healing(t, fake.Config{Members: voters(3), OpaqueDisks: true, SelfStarting: true})
		r.useEtcdDriver()
		for _, s := range voters(3) {
			if s != survivor {
				r.Kill(s.Name)
			}
		}
		r.during(g, time.Minute)
		plan, err := r.reconciler().PlanRecovery(t.Context())
		if err != nil || !slices.Equal(plan.Keep, []string{survivor.Name}) || plan.Survivors[0].Index == 0 {
			t.Fatalf("%s runs, and the plan is %+v, %v", survivor.Name, plan, err)
		}
		if !r.Rescue() {
			t.Fatal("the recovery was refused")
		}
		r.reach(g)
	}
}

func TestARecoveryIsRefusedWhileTheControllerIsShutOut(t *testing.T) {
	r, _ := healing(t, fake.Config{Members: voters(3)})
	denied := errors.New("authentication failed")
	r.config.Driver = driverFunc{Driver: r.config.Driver, observe: func(quorate.View) (quorate.View, error) { return quorate.View{}, denied }}
	if err := r.beginRecovery(); !errors.Is(err, bootstrap.ErrRecovery) || !errors.Is(err, denied) {
		t.Errorf("got %v", err)
	}
}

func TestARecoveryIsRefusedUntilEachStoppingMemberIsKnownToHaveEnded(t *testing.T) {
	r, _ := healing(t, fake.Config{Members: voters(3)})
	r.Partition("m-0")
	for _, name := range []string{"m-1", "m-2"} {
		r.Hide(name)
		r.Linger(name)
		r.Restart(name)
	}
	if r.Advance(time.Minute); !r.Write(1) {
		t.Fatal("the two should still acknowledge writes")
	}
	for _, name := range []string{"m-1", "m-2"} {
		if err := r.beginRecovery(); !errors.Is(err, bootstrap.ErrRecovery) || !strings.Contains(err.Error(), name) {
			t.Fatalf("with %s stopping: %v", name, err)
		}
		r.config.Ended = append(r.config.Ended, r.member(name).Process)
	}
	if err := r.beginRecovery(); err != nil {
		t.Errorf("after a person has spoken for both: %v", err)
	}
}

func TestARecoveryKeepsTheManagersThatHoldData(t *testing.T) {
	members := voters(5)
	for i := range members {
		members[i].HoldsData = true
	}
	r, g := healing(t, fake.Config{Engine: fake.Zen2, Members: members})
	for _, s := range members[:3] {
		r.Wipe(s.Name)
	}
	r.during(g, time.Minute)
	plan, err := r.reconciler().PlanRecovery(t.Context())
	if slices.Sort(plan.Keep); err != nil || !slices.Equal(plan.Keep, []string{"m-3", "m-4"}) || !r.Rescue() {
		t.Fatalf("%+v, %v", plan, err)
	}
	if r.reach(g); r.count("delete m-3")+r.count("delete m-4") > 0 {
		t.Errorf("took %q", r.taken)
	}
}

// The time for which the gate has kept a member out says nothing against it. It is down for a moment after it is let in.
func TestAVoterWhoseStampIsPutBackHasItsTimeToComeUp(t *testing.T) {
	c := membership.Cluster{Members: []membership.Member{
		{Name: "a", ID: "1", Role: membership.Voter, Health: membership.Up, Leader: true},
		{Name: "b", ID: "2", Role: membership.Voter, Health: membership.Up},
		{Name: "c", ID: "3", Role: membership.Voter, Health: membership.Down, Witness: membership.Unheard, Unplaced: true},
	}}
	var memory membership.Memory
	now := time.Unix(1e9, 0)
	after := func(d time.Duration) membership.Decision {
		var tracked membership.Cluster
		for end := now.Add(d); now.Before(end); now = now.Add(10 * time.Second) {
			memory, tracked = membership.Track(memory, c, now)
		}
		decision, err := membership.Next(tracked, goal("a", "b", "c"), membership.Policy{Engine: membership.Etcd(), ReplaceAfter: replaceAfter})
		if err != nil {
			t.Fatal(err)
		}
		return decision
	}
	if d := after(time.Hour); d.Reason != membership.ReasonDataUnplaced {
		t.Fatalf("while it is kept out: %+v", d)
	}
	c.Members[2].Unplaced = false
	if d := after(replaceAfter - time.Minute); d.Verdict != membership.Wait {
		t.Fatalf("once it is let in: %+v", d)
	}
	if d := after(2 * time.Minute); d.Step.String() != "remove c" {
		t.Fatalf("when it has had its time: %+v", d)
	}
}
