package scenario_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
)

// These scenarios are too rare for a quick run to come upon.
func TestReconcilerInRareScenarios(t *testing.T) {
	t.Parallel()
	const brisk = 100 * time.Millisecond
	type events = []scenario.Event
	for name, s := range map[string]scenario.Scenario{
		"a restart lands late, while the next is due": {Voters: 3, Founded: true, Pace: brisk,
			Events: events{{Kind: scenario.Delay, Skip: 1}, {Kind: scenario.Roll, Turns: 2}, {Kind: scenario.Land}}},
		"a claim is abandoned on a host that cannot see disks": {Voters: 4, SelfStarting: true, OpaqueDisks: true, Pace: time.Second,
			Events: events{{Kind: scenario.Wait, Turns: 2}, {Kind: scenario.Resize, N: 1}}},
		"every voter is wiped while a learner joins": {Voters: 3, Founded: true, Pace: time.Second,
			Events: events{{Kind: scenario.BadRoll, Turns: 8}, {Kind: scenario.Wipe, N: 1}}},
		"a stale peer gives a newcomer its old ID": {Seed: 32250, Voters: 3, Others: 1, Founded: true, Pace: time.Second,
			Events: events{{Kind: scenario.Partition, N: 1, Turns: 7}}},
		"a founder is down when the cluster is first seen": {Engine: fake.Zen2, Seed: 43266, Voters: 4, Others: 1, SelfStarting: true, Pace: time.Second,
			Events: events{{Kind: scenario.Wait, Turns: 3}, {Kind: scenario.Restart, Member: 1}}},
		"a newcomer dies before it has joined": {Engine: fake.Zen2, Voters: 4, Others: 1, Pace: brisk,
			Events: events{{Kind: scenario.Wait, Turns: 1}, {Kind: scenario.Kill}}},
		"only a paused controller saw the last change": {Seed: 7033, Voters: 3, EphemeralDisks: true, Pace: brisk,
			Events: events{{Kind: scenario.Wait, Turns: 1}, {Kind: scenario.Resize, N: 2, Turns: 3}, {Kind: scenario.Pause, N: 1}, {Kind: scenario.Restart, Turns: 1}}},
		"a spare stands in for a dead node with data": {Engine: fake.Zen2, Seed: 59422, Voters: 3, Others: 1, Mixed: true, Spares: 1, Founded: true, Pace: brisk,
			Events: events{{Kind: scenario.Kill, Turns: 3}}},
		"a founder takes its placeholder's seat unseen": {Engine: fake.Zen2, Seed: 16592, Voters: 3, Others: 1, Mixed: true, SelfStarting: true, Pace: time.Second,
			Events: events{{Kind: scenario.Wait, Turns: 3}, {Kind: scenario.Restart, Member: 2}, {Kind: scenario.Delay, Skip: 3}, {Kind: scenario.Stale, Skip: 2, Turns: 3}, {Kind: scenario.Resize, N: 1}}},
		"a member is started after the goal has dropped it": {Engine: fake.AIStore, Seed: 26905, Voters: 2, Others: 3, SelfStarting: true, Pace: time.Second,
			Events: events{{Kind: scenario.Wait, Turns: 2}, {Kind: scenario.FailZone, Turns: 2}, {Kind: scenario.ResizeOthers, N: 1}}},
		"a target comes and goes between two observations": {Engine: fake.AIStore, Voters: 1, Others: 1, Founded: true, Pace: time.Second,
			Events: events{{Kind: scenario.ResizeOthers, N: 2, Turns: 1}, {Kind: scenario.StoreFailure, N: 2, Turns: 3}, {Kind: scenario.Crash, Member: 2},
				{Kind: scenario.StoreFailure, N: 2, Turns: 3}, {Kind: scenario.ResizeOthers, N: 1, Turns: 15}}},
		"a newcomer is restarted, then deleted and recreated": {Engine: fake.AIStore, Seed: 43040, Voters: 1, Others: 1, SelfStarting: true, Pace: brisk,
			Events: events{{Kind: scenario.Resize, N: 4, Turns: 1}, {Kind: scenario.Pause, N: 1, Skip: 1}, {Kind: scenario.BadRoll, Turns: 2},
				{Kind: scenario.Kill, Member: 2, Turns: 4}, {Kind: scenario.FailZone, Turns: 2}}},
		"a removal commits in the one moment of quorum": {Seed: 6111, Voters: 3, Founded: true, Pace: brisk,
			Events: events{{Kind: scenario.Pause, N: 1}, {Kind: scenario.Crash, Member: 2, Turns: 2}, {Kind: scenario.Pause, N: 1, Skip: 2}, {Kind: scenario.Wipe, Member: 1}}},
		"the cluster becomes too small for a pending restart": {Seed: 25912, Voters: 3, Founded: true, Pace: brisk,
			Events: events{{Kind: scenario.CrashController}, {Kind: scenario.Roll, Turns: 1}, {Kind: scenario.Resize, N: 1, Turns: 1},
				{Kind: scenario.DropCall, Skip: 7, Turns: 1}, {Kind: scenario.Freeze, Member: 2, Turns: 1}}},
		"a founder that never joined is needed for quorum": {Engine: fake.Zen2, Seed: 63026, Voters: 3, Others: 1, Pace: time.Second,
			Events: events{{Kind: scenario.Unschedule, Turns: 5}, {Kind: scenario.Wipe, N: 1}}},
		"a cut-off founder meets a blank namesake of one that formed": {Engine: fake.Zen2, Seed: 38321, Voters: 5, Others: 1, Pace: time.Second,
			Events: events{{Kind: scenario.Partition, Member: 1, N: 2, Turns: 4}, {Kind: scenario.Recover, Member: 1, Turns: 5}, {Kind: scenario.Wait, Turns: 8}}},
		"a member is wiped while its removal is pending": {Engine: fake.AIStore, Seed: 53582, Voters: 5, Others: 1, Founded: true, OpaqueDisks: true, Pace: time.Second,
			Events: events{{Kind: scenario.Delay, Skip: 3}, {Kind: scenario.Resize, N: 1}, {Kind: scenario.Stale, Turns: 3}, {Kind: scenario.Wipe, Member: 4, N: 2}}},
		"the heir is wiped as the only voter is excluded": {Engine: fake.Zen2, Seed: 32490, Voters: 1, Others: 1, Mixed: true, Founded: true, Pace: time.Second,
			Events: events{{Kind: scenario.Move, Turns: 1}, {Kind: scenario.Delay, Turns: 4}, {Kind: scenario.Pause, N: 1}, {Kind: scenario.Wipe}}},
		"a target knows only a proxy that has left": {Engine: fake.AIStore, Seed: 36528, Voters: 1, Others: 1, Pace: time.Second,
			Events: events{{Kind: scenario.Partition, Member: 1, Turns: 2}, {Kind: scenario.Move, Turns: 4}}},
		"a wiped newcomer makes an election look hopeless": {Engine: fake.AIStore, Seed: 10628, Voters: 3, Others: 1, Founded: true, SelfStarting: true, Pace: time.Second,
			Events: events{{Kind: scenario.BadRoll, Turns: 1}, {Kind: scenario.ResizeOthers, N: 2, Turns: 1}, {Kind: scenario.Wipe, Member: 4, N: 1, Turns: 1}}},
		"a stray founder is stopped, and cannot be deleted yet": {Engine: fake.Zen2, Seed: 40755, Voters: 3, Others: 1, SelfStarting: true, Pace: time.Second,
			Events: events{{Kind: scenario.Partition, Member: 1, Turns: 3}, {Kind: scenario.Resize, N: 1}, {Kind: scenario.Replace, Turns: 2}}},
		"the founder that is left has formed a cluster unseen": {Engine: fake.Zen2, Seed: 5000, Voters: 2, Others: 1, Pace: brisk,
			Events: events{{Kind: scenario.Wait, Turns: 3}, {Kind: scenario.Crash}, {Kind: scenario.Wipe, Member: 1, Turns: 2}}},
		"two controllers drain one data node each": {Engine: fake.Zen2, Seed: 34741, Voters: 2, Others: 2, Founded: true, Pace: time.Second,
			Events: events{{Kind: scenario.Pause, Skip: 1, Turns: 1}, {Kind: scenario.Replace, Member: 2}, {Kind: scenario.Replace, Member: 3, Turns: 1}}},
	} {
		if lines, err := timeline(s, strict(policy())); err != nil {
			t.Errorf("%s: %v\n%s", name, err, strings.Join(lines, "\n"))
		}
	}
}

// Each of these seeds has a scenario that the Reconciler once failed, and that a quick run does not reach.
func TestReconcilerInRareStrictScenarios(t *testing.T) {
	t.Parallel()
	laterKinds := []scenario.Kind{scenario.Demote, scenario.Reserve, scenario.Sleep, scenario.Wake, scenario.Readdress, scenario.ForbiddenRoll,
		scenario.Approve, scenario.Expire} // with them, these seeds have other scenarios
	for engine, seeds := range map[fake.Engine][]uint64{
		fake.Etcd:    {273, 297, 3001, 3726, 8096, 11139, 22989, 39199, 55726, 73359, 95173, 96269},
		fake.Zen2:    {322, 344, 771, 792, 2620, 4865, 6637, 8903, 11686, 12230, 67095, 102780},
		fake.AIStore: {460, 1270, 5353, 5390, 5889, 15437, 175400, 186106, 195141},
	} {
		for _, seed := range seeds {
			if _, f := scenario.Search(strict(policy()), scenario.Options{Engine: engine, Strict: true, Seed: seed, Scenarios: 1, Without: laterKinds}); f != nil {
				t.Errorf("%s, seed %d: %v", engine, seed, f)
			}
		}
	}
}

func TestAMemberThatLeftWithoutANameIsStillReplacedWhenItComesBack(t *testing.T) {
	s := scenario.Scenario{Engine: fake.Zen2, Seed: 22020, Voters: 3, Others: 1, Strict: true, Pace: time.Second, Events: []scenario.Event{
		{Kind: scenario.Hide, Turns: 2}, {Kind: scenario.Replace, Member: 1, Turns: 1}, {Kind: scenario.FailZone, Member: 1}}}
	if lines, err := timeline(s, strict(policy())); err != nil {
		t.Errorf("%v\n%s", err, strings.Join(lines, "\n"))
	}
}

func TestAManagerOnABadRevisionKeepsItsDiskWhenTheRecordIsLost(t *testing.T) {
	s := scenario.Scenario{Engine: fake.Zen2, Seed: 31648, Voters: 2, Others: 1, Strict: true, Pace: time.Second, Events: []scenario.Event{
		{Kind: scenario.Hide, Turns: 2}, {Kind: scenario.Pause, N: 1, Skip: 1}, {Kind: scenario.BadRoll, Turns: 5}, {Kind: scenario.Heal, Turns: 3},
		{Kind: scenario.LoseRecord}}}
	if lines, err := timeline(s, strict(policy())); err != nil {
		t.Errorf("%v\n%s", err, strings.Join(lines, "\n"))
	}
}

func TestReconcilerInRareScenariosOfJobs(t *testing.T) {
	t.Parallel()
	type events = []scenario.Event
	for name, s := range map[string]scenario.Scenario{
		"two members listen at new addresses, and one is to leave": {Seed: 11653, Voters: 3,
			Events: events{{Kind: scenario.Readdress, Turns: 1}, {Kind: scenario.Resize, N: 1}}},
		"the cluster sleeps in the middle of a move": {Seed: 7701, Voters: 3,
			Events: events{{Kind: scenario.Roll, Turns: 3}, {Kind: scenario.Readdress}, {Kind: scenario.Sleep}}},
		"a member has no slot while it is restarted for a move": {Seed: 14234, Voters: 2,
			Events: events{{Kind: scenario.Readdress}, {Kind: scenario.End, Member: 1}, {Kind: scenario.Resize, N: 1, Turns: 1}, {Kind: scenario.Resize, N: 3}}},
		"a roll begins while a member is lost between two addresses": {Seed: 16612, Voters: 3,
			Events: events{{Kind: scenario.Sleep}, {Kind: scenario.BadRoll, Turns: 2}, {Kind: scenario.Readdress, Turns: 7}, {Kind: scenario.Roll}}},
		"the survivor's disk is put back from an old copy": {Seed: 5983, Voters: 2, Pace: 100 * time.Millisecond,
			Events: events{{Kind: scenario.Outage}, {Kind: scenario.Approve}, {Kind: scenario.Rewind}}},
		"the cluster is woken while a controller is paused": {Seed: 14080, Voters: 2, Pace: 100 * time.Millisecond,
			Events: events{{Kind: scenario.Expire}, {Kind: scenario.Pause, N: 1}, {Kind: scenario.Sleep}, {Kind: scenario.Sleep, Turns: 1}}},
		"a founder is started to show its disk, while the goal has no slot for it": {Engine: fake.Zen2, Seed: 15724, Voters: 2, Others: 1, Mixed: true,
			OpaqueDisks: true, Pace: 100 * time.Millisecond,
			Events: events{{Kind: scenario.Wait, Turns: 2}, {Kind: scenario.Sleep}, {Kind: scenario.Resize, N: 1, Turns: 2}, {Kind: scenario.Resize, N: 2}}},
		"a member runs on when it is to sleep": {Engine: fake.Zen2, Seed: 9964, Voters: 1, Others: 1,
			Events: events{{Kind: scenario.Pause, N: 2}, {Kind: scenario.Sleep}, {Kind: scenario.Linger}, {Kind: scenario.Sleep, Turns: 1}}},
		"a member comes back from an outage while another is between addresses": {Seed: 32397, Voters: 3,
			Events: events{{Kind: scenario.LoseReply}, {Kind: scenario.Readdress, Turns: 2}, {Kind: scenario.Hide}, {Kind: scenario.Outage}}},
		"members that were never seen up come back during a move": {Seed: 9481, Voters: 3, Unseen: true,
			Events: events{{Kind: scenario.Wedge, Member: 2}, {Kind: scenario.Readdress}, {Kind: scenario.End, N: 1}}},
		"the revision changes again while a member is between addresses": {Seed: 40804, Voters: 3, Pace: 30 * time.Millisecond,
			Events: events{{Kind: scenario.Freeze, Member: 2, Turns: 1}, {Kind: scenario.Readdress, Turns: 2}, {Kind: scenario.Linger, Member: 2, N: 1},
				{Kind: scenario.Freeze}, {Kind: scenario.BlindRoll}}},
		"a member that is between addresses loses its slot": {Seed: 24672, Voters: 3,
			Events: events{{Kind: scenario.Readdress, Turns: 1}, {Kind: scenario.Resize, N: 1, Turns: 3}, {Kind: scenario.ForbiddenRoll, Turns: 1}}},
		"a member between addresses loses its slot, and another lags": {Seed: 55210, Voters: 3,
			Events: events{{Kind: scenario.Wait}, {Kind: scenario.Readdress, Turns: 1}, {Kind: scenario.Resize, N: 2, Turns: 2}, {Kind: scenario.Wedge},
				{Kind: scenario.Resize, N: 1}}},
		"a member wakes between addresses, and has no slot": {Seed: 65362, Voters: 3,
			Events: events{{Kind: scenario.Wait}, {Kind: scenario.Readdress, Turns: 1}, {Kind: scenario.Sleep}, {Kind: scenario.Resize, N: 1}}},
		"a member without a slot is down during a move, and then gets one": {Seed: 60823, Voters: 3,
			Events: events{{Kind: scenario.Hide}, {Kind: scenario.Readdress}, {Kind: scenario.Resize, N: 1}, {Kind: scenario.Outage}, {Kind: scenario.Resize, N: 3}}},
		"a member is replaced during a move, while the revision is forbidden": {Seed: 31665, Voters: 3, SelfStarting: true,
			Events: events{{Kind: scenario.Readdress, Turns: 1}, {Kind: scenario.Wait, Turns: 2}, {Kind: scenario.ForbiddenRoll},
				{Kind: scenario.Crash, Member: 1, Turns: 8}, {Kind: scenario.Restart, Member: 2}}},
		"a member keeps ending at its new address, beside a corrupt one": {Seed: 49113, Voters: 3,
			Events: events{{Kind: scenario.Readdress}, {Kind: scenario.BadRoll, Turns: 1}, {Kind: scenario.Corrupt}, {Kind: scenario.Expire, Turns: 3}}},
		"a snapshot is restored over an old copy": {Seed: 37374, Voters: 3,
			Events: events{{Kind: scenario.Readdress, Turns: 2}, {Kind: scenario.Linger, Member: 1, N: 1}, {Kind: scenario.Approve, Member: 1, N: 2, Skip: 1},
				{Kind: scenario.Rewind}}},
		"a voter is demoted before a roll and a shrink": {Seed: 59523, Voters: 4,
			Events: events{{Kind: scenario.Demote}, {Kind: scenario.BlindRoll}, {Kind: scenario.Resize, N: 2}}},
		"a member's own data is approved after it has made way for a snapshot": {Seed: 17399, Voters: 3,
			Events: events{{Kind: scenario.Approve, Member: 1, N: 2, Skip: 1, Turns: 4}, {Kind: scenario.Approve}}},
		"the survivor is rewound just after its recovery": {Seed: 37814, Voters: 3, Pace: 100 * time.Millisecond,
			Events: events{{Kind: scenario.Approve, Member: 1, N: 2, Turns: 7}, {Kind: scenario.Rewind}}},
		"a forbidden revision follows a bad one that the record has forgotten": {Seed: 29792, Voters: 3,
			Events: events{{Kind: scenario.BadRoll, Turns: 1}, {Kind: scenario.LoseRecord}, {Kind: scenario.ForbiddenRoll, Turns: 3}}},
	} {
		s.Founded, s.Strict, s.Pace = !s.OpaqueDisks, true, cmp.Or(s.Pace, time.Second)
		if lines, err := timeline(s, strict(policy())); err != nil {
			t.Errorf("%s: %v\n%s", name, err, strings.Join(lines, "\n"))
		}
	}
}

func TestReconcilerInRareFoundingsWithJobs(t *testing.T) {
	t.Parallel()
	type events = []scenario.Event
	for name, s := range map[string]scenario.Scenario{
		"the addresses change while the founders cannot be seen": {Seed: 31913,
			Events: events{{Kind: scenario.BlindRoll, Turns: 2}, {Kind: scenario.Restart}, {Kind: scenario.Readdress, Turns: 2}}},
		"a founder that was kept out for its stamp is slow to serve once it is let in": {Seed: 3574, SelfStarting: true,
			Events: events{{Kind: scenario.Wait, Turns: 1}, {Kind: scenario.Readdress}, {Kind: scenario.Wait, Turns: 1}, {Kind: scenario.LoseStamp},
				{Kind: scenario.Outage, N: 1}, {Kind: scenario.Wait, Turns: 3}, {Kind: scenario.Wedge}}},
		"the cluster sleeps beside a wiped founder": {Seed: 4902, SelfStarting: true,
			Events: events{{Kind: scenario.Readdress, Turns: 2}, {Kind: scenario.Wipe}, {Kind: scenario.Sleep}}},
	} {
		s.Voters, s.Strict, s.Pace = 3, true, time.Second
		if lines, err := timeline(s, strict(policy())); err != nil {
			t.Errorf("%s: %v\n%s", name, err, strings.Join(lines, "\n"))
		}
	}
}

func TestLaxReconcilerInRareScenarios(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		others int
		seed   uint64
		events []scenario.Event
	}{
		"a proxy whose removal is pending is needed for an election": {1, 40238, []scenario.Event{
			{Kind: scenario.LoseReply, Skip: 1}, {Kind: scenario.Crash, Member: 1, Turns: 1}, {Kind: scenario.Pause}, {Kind: scenario.Kill}}},
		"a newcomer that never joined is wiped with the primary": {2, 36278, []scenario.Event{
			{Kind: scenario.Replace, Turns: 4}, {Kind: scenario.FailZone, Member: 1, Turns: 1}, {Kind: scenario.Wipe, N: 1, Turns: 2}}},
	} {
		lines, err := timeline(scenario.Scenario{Engine: fake.AIStore, Seed: test.seed, Voters: 3, Others: test.others, Founded: true,
			AllowDowntime: true, Pace: 100 * time.Millisecond, Events: test.events}, strict(lax()))
		if text := strings.Join(lines, "\n"); err != nil || strings.Contains(text, "quorum is lost") {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}
